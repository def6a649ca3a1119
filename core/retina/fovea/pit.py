"""Finding the foveal pit in an OCT's layer boundaries.

A pit is a narrow hollow from which the retina thickens in every direction. Lengths are in µm.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...base.errors import RegistraError
from ...base.types import XY, Array
from ...data.scan import Scan

_USUAL_DEPTH = 2000
_SURVEY_STEP = 300
_MOST_SURVEYED = 40
_AIMED = 400
_CELL = 50
_BLUR = 70
_RAY = np.arange(0, 1401, _CELL)
_NEAR, _RIM = 250, 800
_USUAL_SCAN_MM = (6.0, 6.0)
_LONGEST_SCAN = 30_000
_WIDEST_STEP = 550
_MOST_HOLLOWS = 40
_DEPTHS = (0.16, 0.6)
"""As a share of the rim's thickness. A deeper hollow is the disc's cup, a hole or lost tissue."""
_LEAST_RISE = 0.1
_HALF_WIDTHS = (150, 800)
_FLOORS = (110, 300)
_THICKEST_RIM = 480
_CLEAR_LEAD = 1.5


@dataclass(frozen=True)
class _Hollow:
    centre: Array
    depth: float


def find_pit(scan: Scan, scan_mm: XY | None = None) -> XY | None:
    """Return the pit's A-scan and B-scan, or None unless the layers show one clear pit.

    `scan_mm` is used only if the file gives no size.
    """
    thickness = _retinal_thickness(scan)
    if thickness is None or scan.pattern == "circle":
        return None
    is_raster = scan.pattern == "raster" and scan.size[1] > 2
    spacing = scan.pixel_um(scan.scan_mm or scan_mm or _USUAL_SCAN_MM)
    assert spacing is not None
    along, across = scan.ascan_um() or spacing[0], spacing[1]
    if not 0 < along * scan.size[0] < _LONGEST_SCAN:
        return None
    columns = np.arange(0, scan.size[0] - 1, _CELL / along)
    if is_raster and across <= _WIDEST_STEP:
        return _in_raster(thickness, columns, scan.row_positions * across, across, scan.depth_um)
    # Each B-scan stands alone here, and the deepest cut passes nearest to the fovea.
    pits = []
    for row, profile in enumerate(thickness):
        even = np.interp(columns, np.arange(len(profile)), profile)
        if pit := _only_pit(even, scan.depth_um):
            pits.append((pit.depth, float(pit.centre[0] * _CELL / along), float(row)))
    return max(pits)[1:] if pits and not is_raster else None


def survey_pit(scan: Scan, scan_mm: XY | None = None) -> XY | None:
    """Return the pit as `find_pit` does. Without layers, some B-scans are traced for it."""
    from ..layers.finding import survey_layers  # The file's own layers need no torch.

    pit = find_pit(scan, scan_mm)
    if pit or "BM" in scan.layers or scan.volume is None or scan.pattern == "circle":
        return pit
    rows, positions = np.arange(scan.size[1]), scan.row_positions
    size_mm = scan.scan_mm or scan_mm or _USUAL_SCAN_MM
    step = -(-len(rows) // _MOST_SURVEYED)
    if scan.pattern == "raster":
        step = max(step, int(_SURVEY_STEP * (np.ptp(positions) + 1) / (1000 * size_mm[1])))
    rows = rows[(len(rows) - 1) % step // 2 :: step]
    # A guess saves the search for the scale, which still follows if the guess fits badly.
    depth_um = scan.depth_um or _USUAL_DEPTH / scan.volume.shape[1]
    kept = (positions[rows] - positions[rows].min()) / step
    height_mm = size_mm[1] * (np.ptp(kept) + 1) * step / (np.ptp(positions) + 1)
    thinned = replace(
        scan,
        volume=scan.volume[rows],
        positions=kept,
        scan_mm=(size_mm[0], height_mm) if scan.pattern == "raster" else scan.scan_mm,
    )
    # The eye was asked to look at the middle, so a pit there spares tracing the rest.
    away = np.abs(kept - kept.mean()) * 1000 * height_mm / (np.ptp(kept) + 1)
    is_middle = (away < _AIMED + _RIM + _SURVEY_STEP) | (scan.pattern != "raster")
    ilm, bm = np.full((2, len(rows), scan.size[0]), np.nan)
    for part in filter(np.any, (is_middle, ~is_middle)):
        try:
            found = survey_layers(scan.volume[rows[part]], depth_um)
        except RegistraError:
            return None
        ilm[part], bm[part] = found.ilm, found.ilm + found.thickness()
        pit = find_pit(replace(thinned, layers={"ILM": ilm, "BM": bm}), scan_mm)
        if pit and away[round(pit[1])] < _AIMED:
            break
    return pit and (pit[0], float(np.interp(pit[1], np.arange(len(rows)), rows)))


def _retinal_thickness(scan: Scan) -> Array | None:
    """Return the thickness in voxels from the ILM to Bruch's membrane, or else to the last line."""
    measured = [name for name, depths in scan.layers.items() if np.isfinite(depths).any()]
    if len(measured) < 2:
        return None
    outer = "BM" if "BM" in measured else measured[-1]
    return np.asarray(np.abs(scan.layers[outer] - scan.layers[measured[0]]), float)


def _in_raster(
    thickness: Array, columns: Array, positions: Array, step: float, depth_um: float | None
) -> XY | None:
    if np.ptp(positions) > _LONGEST_SCAN:
        return None
    order = np.argsort(positions)
    down = np.arange(positions.min(), positions.max(), _CELL)
    rows = np.interp(down, positions[order], np.arange(len(order)))
    at = np.meshgrid(rows, columns, indexing="ij")
    even = ndimage.map_coordinates(thickness[order], at, order=1)
    # One missing B-scan is bridged, but a pit could hide in a longer gap.
    even[np.abs(positions[order][np.rint(rows).astype(int)] - down) > 1.01 * step] = np.nan
    pit = _only_pit(even, depth_um)
    if pit is None:
        return None
    y, x = pit.centre
    row = np.interp(down[0] + y * _CELL, positions[order], order)
    return float(x * columns[1]), float(row)


def _only_pit(thickness: Array, depth_um: float | None) -> _Hollow | None:
    """Return the pit of a profile or a map on even cells, unless another hollow rivals it."""
    known = np.isfinite(thickness)
    if not known.any():
        return None
    sums, weights = (
        ndimage.gaussian_filter(layer, _BLUR / _CELL)
        for layer in (np.where(known, thickness, 0), known.astype(float))
    )
    smooth = np.where(weights > 0.5, sums / np.maximum(weights, 0.5), np.nan)
    filled = np.nan_to_num(smooth, nan=np.inf)
    lowest = (filled == ndimage.minimum_filter(filled, 2 * _NEAR // _CELL + 1)) & (weights > 0.5)
    # A flat floor is many equal minima, which are one hollow.
    floors, count = ndimage.label(lowest, np.ones((3,) * thickness.ndim))
    centres = np.array(ndimage.center_of_mass(lowest, floors, np.arange(count) + 1))
    if not count:
        return None
    surround = ndimage.maximum_filter(np.nan_to_num(smooth), 2 * _RIM // _CELL + 1)
    dips = (surround - filled)[tuple(np.rint(centres).astype(int).T)]
    hollows = [_as_pit(smooth, at, depth_um) for at in centres[np.argsort(-dips)[:_MOST_HOLLOWS]]]
    pits = sorted(filter(None, hollows), key=lambda pit: -pit.depth)
    if not pits:
        return None
    rivals = [pit for pit in pits if np.linalg.norm(pit.centre - pits[0].centre) * _CELL > _NEAR]
    return None if rivals and pits[0].depth < _CLEAR_LEAD * rivals[0].depth else pits[0]


def _as_pit(thickness: Array, lowest: Array, depth_um: float | None) -> _Hollow | None:
    """Measure a hollow along rays from its lowest cell. Return None if no fovea looks like it."""
    turns = np.arange(8) * np.pi / 4
    ways = np.column_stack([np.sin(turns), np.cos(turns)])
    ways = ways if thickness.ndim == 2 else ways[::4, 1:]
    at = lowest[:, None, None] + ways.T[..., None] * (_RAY / _CELL)
    rays = ndimage.map_coordinates(thickness, at, order=1, cval=np.nan)
    whole = np.isfinite(rays[:, _RAY <= _RIM]).all(axis=1)
    # A narrow raster reaches the rim only along its B-scans.
    if (
        not np.isfinite(rays[:, _RAY <= _NEAR]).all()
        or not (whole & np.roll(whole, len(whole) // 2)).any()
    ):
        return None
    floor, rims = float(rays[0, 0]), np.nanmax(rays[whole], axis=1)
    rim = float(np.median(rims))
    depth = 1 - floor / rim if rim > 0 else 0
    if not _DEPTHS[0] < depth < _DEPTHS[1] or floor > (1 - _LEAST_RISE) * rims.min():
        return None
    half_way = (rays[whole] > (floor + rims[:, None]) / 2).argmax(axis=1)
    if not _HALF_WIDTHS[0] <= np.median(_RAY[half_way]) <= _HALF_WIDTHS[1]:
        return None
    if depth_um and not (
        _FLOORS[0] < floor * depth_um < _FLOORS[1] and rim * depth_um < _THICKEST_RIM
    ):
        return None
    # The middle of the floor is steadier than its lowest cell, and may lie between B-scans.
    below = np.nan_to_num(floor + (rims.min() - floor) / 4 - thickness).clip(0)
    parts, _ = ndimage.label(below > 0)
    own = parts == parts[tuple(np.rint(lowest).astype(int))]
    centre = np.array(ndimage.center_of_mass(below * own))
    return _Hollow(centre, depth) if np.linalg.norm(centre - lowest) * _CELL < _NEAR else None
