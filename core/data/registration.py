"""The retina engine's choices, and what it finds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..base.types import XY, Size
from ..geometry.pixels import corners
from ..geometry.transform import Transform
from .strokes import Stroke
from .verdict import Result

Side = Literal["right", "left"]
Projection = Literal["auto", "std", "mean", "max", "min", "rpe", "shadow"]
Method = Literal["fuzzy", "paper", "rigid", "similarity", "affine", "tps-rpm"]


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
    fovea, disc
        In fundus pixels. None if the photograph does not show them clearly.
    macula
        Where the vessels put the fovea, to about a millimetre. It is found with every confirmed
        disc, so a result that lacks it, as all of format version 1 do, has no disc or fovea in use.
    pit
        The foveal pit in the file's layers, in scan pixels.
    """

    projection: Projection = "auto"
    rules: int = 0
    error_px: float | None = None
    error_um: float | None = None
    scan_mm: XY | None = None
    file_side: Side | None = None
    fundus_um: float | None = None
    fovea: XY | None = None
    disc: XY | None = None
    photograph_side: Side | None = None
    macula: XY | None = None
    pit: XY | None = None


def fundus_pixel_um(transform: Transform, size: Size, scan_mm: XY) -> float | None:
    """Return the mean size of a fundus pixel under a scan of `size` A-scans and B-scans."""
    a, b, c, d = transform(corners(size))
    area = abs(np.linalg.det([c - a, d - b])) / 2
    return float(1000 * np.sqrt(scan_mm[0] * scan_mm[1] / area)) if area > 0 else None
