"""The retina engine's choices, and what it finds."""

from typing import Literal

from ..base.types import XY
from .verdict import Result

Side = Literal["right", "left"]
Projection = Literal["auto", "std", "mean", "max", "min", "rpe", "shadow"]
Method = Literal["fuzzy", "paper", "rigid", "similarity", "affine", "tps-rpm"]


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
