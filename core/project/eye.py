"""An eye in a project: an OCT scan, a photograph, their registration and its edits."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..geometry.pixels import corners
from ..types import XY, StoredSize
from .item import Item, Result, Source, Stroke, Verdict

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
    fovea, disc
        In fundus pixels. None if the photograph does not show them clearly.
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


class Eye(Item):
    """An OCT scan (the item's `source`) to register to a photograph.

    Attributes
    ----------
    fundus
        None if the OCT file holds the picture.
    scan_mm
        The length along a B-scan, then across them.
    depth_um
        A person's height of a voxel, in place of the file's.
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

    kind = "eye"

    automatic: Registration | None = None
    fundus: Source | None = None
    fundus_size: StoredSize | None = None
    scan_mm: XY | None = None
    depth_um: float | None = Field(default=None, gt=0)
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

    @property
    def fovea_px(self) -> XY | None:
        """The fovea on the photograph: a person's, else the automatic one."""
        return self.fovea or (self.automatic.fovea if self.automatic else None)

    @property
    def disc_px(self) -> XY | None:
        """The optic disc on the photograph: a person's, else the automatic one."""
        return self.disc or (self.automatic.disc if self.automatic else None)

    @property
    def known_scan_mm(self) -> XY | None:
        """The scan's size: a person's, else the file's."""
        return self.scan_mm or (self.automatic.scan_mm if self.automatic else None)

    @property
    def fundus_um(self) -> float | None:
        """The mean size of a fundus pixel under the scan, if the scan's size is known."""
        transform, scan_mm = self.transform(), self.known_scan_mm
        if scan_mm is None or transform is None or self.size is None:
            return self.automatic.fundus_um if self.automatic else None
        a, b, c, d = transform(corners(self.size))
        area = abs(np.linalg.det([c - a, d - b])) / 2
        return float(1000 * np.sqrt(scan_mm[0] * scan_mm[1] / area)) if area > 0 else None

    @property
    def known_side(self) -> tuple[Side | None, str]:
        """Which eye it is, and how that is known."""
        in_file, pictured = self._file_side, self._pictured_side
        if self.side:
            return self.side, "set by a person"
        if in_file and pictured and in_file != pictured:
            return in_file, f"the file says {in_file}, but the disc's side says {pictured}"
        if in_file:
            return in_file, "the file and the disc's side" if pictured else "the file"
        return pictured, "the disc's side" if pictured else "neither the file nor the disc tells"

    def verdict(self) -> Verdict:
        verdict = super().verdict()
        in_dispute = {self._file_side, self._pictured_side} == {"left", "right"}
        if verdict.status == "failed" or self.accepted or self.side or not in_dispute:
            return verdict
        doubt = f"Which eye is it? The{self.known_side[1].removeprefix('the')}."
        return Verdict(
            status="check",
            confidence=min(verdict.confidence, 0.5),
            message=f"{doubt} {verdict.message}".strip(),
        )

    @property
    def _file_side(self) -> Side | None:
        return self.automatic.file_side if self.automatic else None

    @property
    def _pictured_side(self) -> Side | None:
        """The disc is nasal to the fovea: to its right in an upright photograph of a right eye."""
        if self.disc_px is None or self.fovea_px is None:
            return None
        return "right" if self.disc_px[0] > self.fovea_px[0] else "left"
