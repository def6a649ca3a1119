"""What the atlas engine is told about a section, and what it finds."""

from typing import Literal

from pydantic import Field

from ..base.types import XY, Frozen
from ..geometry.stages import Plane
from ..geometry.transform import Transform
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

    candidates: tuple[Candidate, ...] = ()
    misfits: tuple[tuple[XY, ...], ...] = ()
    """Outlines, in section pixels, of tissue that does not fit the plane."""
    series_hash: str = ""
    """A hash of the series that it was fitted in. It is empty for a section placed alone."""


class Piece(Frozen):
    """A part of a section, such as a limb, that has a plane of its own."""

    name: str
    outline: tuple[XY, ...] = Field(min_length=3)
    transform: Transform
