"""What the window shows of a result: where vessels support it, and its fuzzy clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...base.types import XY, Array, Points
from ...geometry.resampling import resize_image
from ...geometry.transform import Transform
from ..images.maps import EyeMaps
from ..images.working_images import WorkingImage

_SUPPORT_CELL = 4
_SUPPORT_REACH = 7


def map_vessels(
    scan: WorkingImage, photo: WorkingImage, transform: Transform
) -> tuple[Points, Array]:
    """Return the scan's centrelines in `photo`, and their stretched tangents."""
    lines = scan.lines
    here, ahead = (
        np.nan_to_num(photo.from_full(transform(scan.to_full(points))), nan=-1)
        for points in (lines.points, lines.points + lines.tangents)
    )
    return here, ahead - here + 1e-9


def support_map(
    transform: Transform | None, maps: EyeMaps, rejected: Sequence[Sequence[XY]]
) -> Array:
    """Return, over the scan and from 0 to 1, how near each place is to vessels that match."""
    if transform is None or maps.scan.pattern != "raster" or not len(maps.photo.lines):
        return np.zeros(maps.en_face.shape, np.float32)
    scan, photo = maps.scan_image, maps.photo.without(rejected)
    lines = scan.lines
    here, tangents = map_vessels(scan, photo, transform)
    tolerance = 1.2 * np.clip(np.linalg.norm(tangents, axis=1), 1, 3)
    gained = photo.index.match(here, tangents).hits(tolerance)
    gained -= photo.index.chance(here, tangents, tolerance, 6)
    edges = [np.linspace(-0.5, side - 0.5, side // _SUPPORT_CELL + 1) for side in scan.size]
    density = np.histogramdd(lines.points, edges, weights=lines.weights * gained)[0].T
    density = np.maximum(ndimage.gaussian_filter(density, _SUPPORT_REACH), 0)
    return scan.on_full(resize_image(-np.expm1(-density / 0.12), scan.size))


def clusters(transform: Transform | None, maps: EyeMaps) -> Array:
    """Return the rule that fires most at each of the maps' vessel points, or -1 if none does."""
    points = maps.vessel_points
    for stage in transform.stages if transform else ():
        if stage.kind == "tsk":
            return np.asarray(stage.rules.firing(points).argmax(axis=1))
        points = stage.forward(points)
    return np.full(len(points), -1)
