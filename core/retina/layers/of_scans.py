"""A scan's boundaries: the file's own where it has them, and found ones elsewhere."""

from collections.abc import Callable

import numpy as np

from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.types import XY, Array
from ...data.scan import Scan
from .boundaries import DEVICE, REGISTRA, Boundaries
from .finding import find_layers

Finder = Callable[[Array, float | None, bool, Progress], Boundaries]
_USUAL_RASTER_UM = 6000
_FARTHEST_NEIGHBOUR_UM = 130


def scan_boundaries(
    scan: Scan, progress: Progress = silent, find: Finder = find_layers
) -> Boundaries:
    """Return the ILM and Bruch's membrane in every A-scan. `find` runs only for gaps."""
    if scan.volume is None:
        raise RegistraError("An en face image has no depth, so it shows no layers.")
    unknown = np.full(scan.size[::-1], np.nan)
    stored = np.array([scan.layers.get(name, unknown) for name in ("ILM", "BM")], np.float32)
    stored[:, stored[0] > stored[1]] = np.nan
    gaps = np.isnan(stored)
    authors = np.where(gaps, REGISTRA, DEVICE).astype(np.uint8)
    if not gaps.any():
        return Boundaries(stored, gaps, authors)
    spacing = bscan_spacing_um(scan)
    is_dense = spacing is not None and spacing <= _FARTHEST_NEIGHBOUR_UM
    try:
        found = find(scan.volume, scan.depth_um, is_dense, progress)
    except RegistraError:
        if gaps.all():
            raise
        found = Boundaries(np.zeros_like(stored), gaps, authors)  # The file's own still count.
    depths = np.where(gaps, found.depths, stored)
    crossed = gaps & (depths[0] > depths[1])
    return Boundaries(
        np.where(crossed, depths[::-1], depths), gaps & found.doubts | crossed, authors
    )


def bscan_spacing_um(scan: Scan, scan_mm: XY | None = None) -> float | None:
    """Return the distance between a raster's B-scans, taking an unknown height for 6 mm."""
    if scan.pattern != "raster" or scan.size[1] < 3:
        return None
    spacing = scan.pixel_um(scan_mm)
    return spacing[1] if spacing else _USUAL_RASTER_UM / scan.size[1]
