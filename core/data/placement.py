"""What the atlas engine is told about a section, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from skimage.measure import points_in_poly

from ..base.types import XY, Frozen, Points
from ..geometry.landmarks import Landmark
from ..geometry.stages import Plane
from ..geometry.transform import Transform
from ..geometry.trust import LocalTrust
from .verdict import Result

Orientation = Literal["coronal", "sagittal", "horizontal", "any"]


class Ticks(Frozen):
    """The ids of structures that a person sees, or knows to be missing. The rest are unknown."""

    present: tuple[int, ...] = ()
    absent: tuple[int, ...] = ()


class Candidate(Frozen):
    """A plane that the section may lie in."""

    plane: Plane
    probability: float
    """The combined belief in this plane, among the section's candidates."""
    image_score: float
    """The log-odds from the image alone, to which the ticks' evidence is added."""
    opinions: dict[str, float] = Field(default_factory=dict)
    """What each base model thought, from 0 to 1, by name: `matcher`, `cnn`, `ticks`."""


class Placement(Result):
    """A section's automatic result. The best candidate comes first."""

    trust: LocalTrust | None = None
    """Where the transform fits. Without it, the verdict holds for every point."""
    is_reassembled: bool = False
    """Whether loose parts were put back before the section was placed."""
    candidates: tuple[Candidate, ...] = ()
    misfits: tuple[tuple[XY, ...], ...] = ()
    """Outlines of tissue that did not fit, in a result of format version 1, which has no trust."""
    is_crop: bool = False
    """Whether the picture was matched as a crop, by its pixel size and with no outline."""
    series_hash: str = ""
    """A hash of the series that it was fitted in. It is empty for a section placed alone."""


class Piece(Frozen):
    """A part of a section, such as a limb, that has a plane of its own."""

    name: str
    outline: tuple[XY, ...] = Field(min_length=3)
    transform: Transform


@dataclass(frozen=True)
class Hints:
    """What a person has said about a section. The fields mean what a project section's do."""

    ticks: Ticks = Ticks()  # noqa: RUF009 (it is immutable)
    pixel_um: float | None = None
    flipped: bool = False
    pieces: tuple[Piece, ...] = ()
    landmarks: tuple[Landmark, ...] = ()


NO_HINTS = Hints()


def map_pixels(transform: Transform | None, pieces: Sequence[Piece], points: ArrayLike) -> Points:
    """Map (..., 2) pixels to atlas micrometres, each piece through its own transform."""
    pixels = np.asarray(points, float)
    mapped = transform(pixels) if transform else np.full((*pixels.shape[:-1], 3), np.nan)
    for piece in pieces:
        inside = points_in_poly(pixels.reshape(-1, 2), piece.outline).reshape(pixels.shape[:-1])
        mapped[inside] = piece.transform(pixels[inside])
    return mapped
