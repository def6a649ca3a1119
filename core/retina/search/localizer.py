"""Placing a scan through its localizer: the picture on which the device aimed it."""

import numpy as np

from ...base.errors import FitError
from ...base.progress import Progress
from ...base.types import Array
from ...data.scan import Scan
from ...data.verdict import Result, Verdict
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine, RowShift
from ...geometry.tracks import Tracks
from ...geometry.transform import AnyStage, Transform
from ..images.maps import EyeMaps
from ..images.working_images import WorkingImage
from .eye_pairing import pair_localizer
from .shadows import MOST_ROWS, match_better_elsewhere, shadow_evidence

FEWEST_BSCANS = 8
"""With fewer, a raster has no en face image to register."""
_SURE_SHADOWS = 3.5


def place_through_localizer(
    maps: EyeMaps, photo: WorkingImage, progress: Progress
) -> Result | None:
    """Return the scan's place by the device's own record, or None if the file has none.

    A raster's shadows must confirm the record. Those of a line or circle must not contradict it.
    """
    scan = maps.scan
    verdict = Verdict(status="ok", confidence=1)
    if scan.on_localizer is not None and scan.localizer is maps.picture:
        transform = _recorded_transform(scan, scan.on_localizer).replace(target="fundus_px")
    elif scan.on_localizer is not None and scan.localizer is not None:
        try:
            found = pair_localizer(maps, photo, progress)
        except FitError:
            return None
        verdict = found.quality.verdict()
        if verdict.status == "failed":
            return None
        onwards = found.transform().replace(source="localizer_px")
        transform = _recorded_transform(scan, scan.on_localizer).then(onwards)
    elif scan.on_fundus is not None and scan.fundus is maps.picture:
        transform = _recorded_transform(scan, scan.on_fundus).replace(target="fundus_px")
    else:
        return None
    en_face = maps.en_faces.image("rpe")
    rows = slice(None, None, 1 + len(en_face) // MOST_ROWS)
    shadows = en_face[rows], photo.scaling.forward(transform(pixel_grid(scan.size)[rows])), photo
    # A few B-scans may cross hardly a vessel. The device tracks its localizer, but not its camera.
    needs_no_proof = scan.on_localizer is not None and (
        scan.pattern != "raster" or len(en_face) < FEWEST_BSCANS
    )
    is_ok = False
    if verdict.status != "ok":
        remark = "The device's own fundus picture may not match the photograph."
    elif shadow_evidence(*shadows) > _SURE_SHADOWS:
        is_ok, remark = True, "The vessels in the B-scans confirm it."
    elif not needs_no_proof:
        remark = "The vessels in the B-scans do not confirm it."
    elif match_better_elsewhere(*shadows):
        remark = "The vessels in the B-scans fit another place better."
    else:
        is_ok, remark = True, ""
    message = f"Placed where the device recorded it. {remark}".strip()
    confidence = verdict.confidence * (1 if is_ok else 0.4)
    verdict = Verdict(status="ok" if is_ok else "check", confidence=confidence, message=message)
    return Result(transform=transform, verdict=verdict)


def _recorded_transform(scan: Scan, positions: Array) -> Transform:
    stages: tuple[AnyStage, ...]
    if scan.pattern == "raster" and len(positions) > 1:
        gaps = RowShift.to_positions(scan.row_positions)
        opened = gaps.forward(pixel_grid(scan.size).reshape(-1, 2))
        stages = gaps, Affine.through(opened, positions.reshape(-1, 2))
    else:
        stages = Tracks.through(positions), Affine.of(np.eye(3))
    return Transform(source="scan_px", target="localizer_px", stages=stages)
