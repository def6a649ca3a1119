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
from .shadows import MOST_ROWS, shadow_evidence

_SURE_SHADOWS = 3.5


def place_through_localizer(
    maps: EyeMaps, photo: WorkingImage, progress: Progress
) -> Result | None:
    """Return the scan's place by the device's own record, or None if the file has none.

    To be `ok`, the scan's shadows must fall on the photograph's vessels.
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
    message = "Placed where the device recorded it."
    if verdict.status != "ok":
        message += " Its localizer matches the photograph only doubtfully."
    elif not _shadows_confirm(maps.en_faces.image("rpe"), transform, photo):
        message += " Its vessel shadows do not confirm that place."
    else:
        message += " Its vessel shadows confirm that place."
        return Result(transform=transform, verdict=verdict.replace(message=message))
    verdict = Verdict(status="check", confidence=0.4 * verdict.confidence, message=message)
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


def _shadows_confirm(en_face: Array, transform: Transform, photo: WorkingImage) -> bool:
    rows = slice(None, None, 1 + len(en_face) // MOST_ROWS)
    points = photo.scaling.forward(transform(pixel_grid(en_face.shape[::-1])[rows]))
    return shadow_evidence(en_face[rows], points, photo) > _SURE_SHADOWS
