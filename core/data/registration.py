"""The retina engine's choices, and what it finds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from ..base.types import XY, Frozen, Points, Size
from ..geometry.pixels import corners
from ..geometry.transform import Transform
from .strokes import Stroke
from .verdict import Result, Status

Side = Literal["right", "left"]
Projection = Literal["auto", "std", "mean", "max", "min", "rpe", "shadow"]
Method = Literal["fuzzy", "paper", "rigid", "similarity", "affine", "tps-rpm"]

SPAN_UM = 4700
"""The usual span: the distance from the centre of the disc to the fovea."""


class Anatomy(Frozen):
    """The fovea and the optic disc in one picture. What is not in view is None.

    Attributes
    ----------
    fovea, disc
        Their centres, as x, y in pixels.
    side
        Which eye it is, if the picture is upright and not mirrored.
    status, message
        The fovea's: `ok`, `check` if its place is rough, or `failed` if it has none.
    span_px
        The distance from the disc to the fovea. With only one of them in view, it is estimated
        from the size of the vessels. It sets tolerances, and is too rough to measure by.
    """

    fovea: XY | None = None
    disc: XY | None = None
    side: Side | None = None
    status: Status = "failed"
    message: str = "Neither the fovea nor the disc was found."
    span_px: float | None = Field(default=None, gt=0)

    def carry(self, transform: Callable[[Points], Points]) -> Self:
        """Return the same in another frame. `transform` maps (n, 2) points, NaN where it cannot."""

        def carry_point(point: XY | None) -> XY | None:
            if point is None:
                return None
            x, y = transform(np.array([point], float))[0].tolist()
            return (x, y) if math.isfinite(x + y) else None

        fovea, disc, span = carry_point(self.fovea), carry_point(self.disc), None
        anchor = self.fovea if fovea else self.disc if disc else None
        if anchor and self.span_px:
            origin, *beside = transform(np.add(anchor, [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
            (a, b), (c, d) = (np.array(beside) - origin).tolist()
            zoom = math.sqrt(abs(a * d - b * c))
            span = self.span_px * zoom if zoom > 0 else None
        carried = self.replace(fovea=fovea, disc=disc, span_px=span)
        if self.fovea and not fovea:
            return carried.replace(status="failed", message="The fovea lies outside this picture.")
        return carried


def side_of(fovea: XY, disc: XY) -> Side | None:
    """Tell the eye in an upright picture, where a right eye's disc is to the right of its fovea."""
    across, down = disc[0] - fovea[0], disc[1] - fovea[1]
    return None if abs(across) <= abs(down) else "right" if across > 0 else "left"


@dataclass(frozen=True)
class RetinaSettings:
    """A user's choices and edits that guide a registration.

    Attributes
    ----------
    scan_mm
        The length along a B-scan, then across them, in place of the file's.
    window
        Where the scan's four corners lie on the photograph, clockwise in the scan from its origin.
        The fit starts there instead of searching.
    en_face_strokes, fundus_strokes
        Vessels painted in or erased.
    rejected
        Outlines, in fundus pixels, within which vessels are left out of the fit.
    """

    scan_mm: XY | None = None
    projection: Projection = "auto"
    method: Method = "fuzzy"
    window: tuple[XY, XY, XY, XY] | None = None
    en_face_strokes: tuple[Stroke, ...] = ()
    fundus_strokes: tuple[Stroke, ...] = ()
    rejected: tuple[tuple[XY, ...], ...] = ()


class Registration(Result):
    """An eye's automatic result.

    Attributes
    ----------
    projection
        The projection that was used, which matters when the eye's setting is `auto`.
    error_px, error_um
        The mean distance to the photograph's vessels, on stretches that the fit did not see.
        Micrometres are given only when the scan's size is known.
    scan_mm, file_side
        What the OCT file says of the scan's size and of the eye.
    fundus_um
        The size of a fundus pixel by the localizer's scale, for a scan that is no raster.
    photograph_side
        The eye that the photograph's own file names.
    in_photograph, in_scan_picture
        What the photograph shows, and the scan's localizer or en face picture, in fundus pixels.
    pit
        The foveal pit in the scan's layers, in scan pixels.
    is_aimed
        Whether the scan's middle is where the eye was looking, if it is a scan of the macula.
    """

    projection: Projection = "auto"
    rules: int = 0
    error_px: float | None = None
    error_um: float | None = None
    scan_mm: XY | None = None
    file_side: Side | None = None
    fundus_um: float | None = None
    photograph_side: Side | None = None
    in_photograph: Anatomy | None = None
    in_scan_picture: Anatomy | None = None
    pit: XY | None = None
    is_aimed: bool = False


def fundus_pixel_um(transform: Transform, size: Size, scan_mm: XY) -> float | None:
    """Return the mean size of a fundus pixel under a scan of `size` A-scans and B-scans."""
    a, b, c, d = transform(corners(size))
    area = abs(np.linalg.det([c - a, d - b])) / 2
    return float(1000 * np.sqrt(scan_mm[0] * scan_mm[1] / area)) if area > 0 else None
