"""An eye in a project: an OCT scan, a photograph, their registration and its edits."""

from typing import Literal

from ..types import XY, Size
from .item import Item, Result, Source, Stroke

Side = Literal["right", "left"]
Projection = Literal["auto", "std", "mean", "max", "min", "rpe"]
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
    side, side_evidence
        Which eye it is, and how that is known.
    fovea, disc
        In fundus pixels.
    """

    projection: Projection = "auto"
    rules: int = 0
    error_px: float | None = None
    error_um: float | None = None
    side: Side | None = None
    side_evidence: str = ""
    fovea: XY | None = None
    disc: XY | None = None


class Eye(Item):
    """An OCT scan (the item's `source`) to register to a photograph.

    Attributes
    ----------
    fundus
        None if the OCT file holds the picture.
    scan_mm
        The length along a B-scan, then across them.
    vessel_weights
        A user's own vessel network, in place of the shipped one.
    window
        A person's ROI window: where the scan's four corners lie on the photograph, clockwise in
        the scan from its origin. The fit starts there instead of searching.
    rejected
        Outlines, in fundus pixels, within which mapped points are left out of the fit.
    side, fovea, disc
        A person's corrections to the automatic ones.
    """

    automatic: Registration | None = None
    fundus: Source | None = None
    fundus_size: Size | None = None
    scan_mm: XY | None = None
    projection: Projection = "auto"
    method: Method = "fuzzy"
    vessel_weights: Source | None = None
    window: tuple[XY, XY, XY, XY] | None = None
    en_face_strokes: tuple[Stroke, ...] = ()
    fundus_strokes: tuple[Stroke, ...] = ()
    rejected: tuple[tuple[XY, ...], ...] = ()
    side: Side | None = None
    fovea: XY | None = None
    disc: XY | None = None

    @property
    def target_dimensions(self) -> int:
        return 2

    @property
    def edited(self) -> bool:
        guided = self.window or self.en_face_strokes or self.fundus_strokes or self.rejected
        return super().edited or bool(guided)
