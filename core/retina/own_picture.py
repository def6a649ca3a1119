"""Results that need no search: an image on its own picture. And a check for mirrored pictures."""

import math

import numpy as np

from ..base.compute import one_thread
from ..base.errors import FitError
from ..base.types import XY, Size
from ..data.registration import Registration
from ..data.scan import Scan
from ..data.verdict import Verdict
from ..geometry.pixels import resizing
from ..geometry.stages import RowShift
from ..geometry.transform import AnyStage, Transform
from .fovea.witnesses import Witnesses
from .images.maps import EyeMaps
from .search.localizer import FEWEST_BSCANS

_PROJECTION_SIDE = 512
_NO_VESSELS = "No vessels were found in it. Is it a picture of a retina?"
_MIRRORED = (
    "It matches only as a mirror image, left for right. It was flipped when it was saved, or it "
    "looks like the fellow eye."
)


def projection_size(scan: Scan, scan_mm: XY | None) -> Size:
    """Return a size at which a volume's en face image has square pixels, as far as is known."""
    if scan.pattern != "raster" or scan.size[1] < FEWEST_BSCANS:
        raise FitError("It has no picture and too few B-scans, so nothing can be matched to it.")
    width, height = scan_mm or scan.scan_mm or (1, 1)
    stretch = math.sqrt(np.clip(width / height, 0.1, 10))
    return round(_PROJECTION_SIDE * stretch), round(_PROJECTION_SIDE / stretch)


@one_thread()
def lay_on_own_picture(maps: EyeMaps) -> Registration:
    """Return the result of a flat picture on itself, or of a volume on its en face image."""
    scan = maps.scan
    gaps = [] if scan.positions is None else [RowShift.to_positions(scan.positions)]
    extent = scan.size[0], round(scan.row_positions.max()) + 1
    stages: tuple[AnyStage, ...] = (*gaps, resizing(extent, maps.picture.size))
    verdict = Verdict(status="ok", confidence=1, message=" ".join(scan.notes))
    if not len(maps.photo.lines):
        verdict = Verdict(status="check", message=_NO_VESSELS)
    result = Registration(
        transform=Transform(source="scan_px", target="fundus_px", stages=stages),
        verdict=verdict,
        projection=maps.projection,
        error_px=0,
        models=(maps.network.name,),
        scan_mm=scan.scan_mm,
        file_side=scan.side,
        photograph_side=maps.picture.side,
    )
    result = Witnesses.gather(maps).add_to(result, maps)
    # One picture cannot confirm its own fovea.
    return result.replace(in_scan_picture=None)


def doubt_mirror_image(result: Registration, size: Size) -> Registration:
    """Doubt a picture that matches with left and right changed over.

    Upside down is no cause for doubt, since en face images are often stored that way.
    """
    if result.transform is None:
        return result
    middle = np.divide(size, 2)
    origin, right, below = result.transform(middle * [(1, 1), (1.5, 1), (1, 1.5)])
    across, down = right - origin, below - origin
    if not (across[0] * down[1] < across[1] * down[0] and across[0] < 0):
        return result
    confidence = min(result.verdict.confidence, 0.5)
    return result.replace(verdict=Verdict(status="check", confidence=confidence, message=_MIRRORED))
