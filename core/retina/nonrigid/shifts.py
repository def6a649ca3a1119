"""Exhaustive searches for parts of a scan that lie beyond the reach of nearest-point matching."""

import numpy as np
from scipy.spatial.distance import cdist

from ...base.types import Array, Points, Size
from ...geometry.pixels import pixel_grid
from ..vessels.centrelines import Centrelines, VesselIndex

_SPACING = 3.0
_STEPS = np.arange(-21, 22, _SPACING)
_SHIFTS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_PROBES = 600
_BANDS = 20
_PATCHES_ACROSS = 8


def band_shifts(lines: Centrelines, matrix: Array, index: VesselIndex, height: int) -> Points:
    """Return a shift for each point, shared within bands of B-scans, as after large saccades.

    Every shift is tried for every band, and dynamic programming picks a path with few jumps.
    """
    probes = lines.subset(slice(None, None, 1 + len(lines) // _PROBES))

    def band(y: Array) -> Array:
        return np.asarray(np.clip(y * _BANDS / height, 0, _BANDS - 1), int)

    gains = _hits(probes, probes.points, matrix, index) @ np.eye(_BANDS)[band(probes.points[:, 1])]
    gains = gains.T / probes.weights.sum() * _BANDS - 0.002 * np.linalg.norm(_SHIFTS, axis=1)
    jumps = np.minimum(0.07 * cdist(_SHIFTS, _SHIFTS), 0.5)
    total, came_from = gains[0], []
    for gain in gains[1:]:
        options = total - jumps
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain
    path = [total.argmax()]
    for previous in reversed(came_from):
        path.append(previous[path[-1]])
    chosen: Points = _SHIFTS[path[::-1]][band(lines.points[:, 1])]
    return chosen


def patch_shifts(
    lines: Centrelines, placed: Points, matrix: Array, index: VesselIndex, size: Size
) -> tuple[Points, Array]:
    """Look for patches whose `placed` points would lie far better after a shift.

    Returns each point's shift, mostly zero, and from 0 to 1 how well its patch then lies.
    """
    some = slice(None, None, 1 + len(lines) // _PROBES)
    probes = lines.subset(some)
    centres = pixel_grid(size, (_PATCHES_ACROSS,) * 2).reshape(-1, 2)
    nearness = np.exp(-cdist(probes.points, centres, "sqeuclidean") / (0.02 * np.prod(size)))
    mass = probes.weights @ nearness
    # On a coarser photograph the steps can be longer, and so reach farther.
    stride = float(np.clip(abs(np.linalg.det(matrix)) ** -0.5, 1, 2))
    gains = (
        _hits(probes, placed[some], matrix, index, stride) @ nearness / (mass + 0.3 * mass.mean())
    )
    still = len(_SHIFTS) // 2
    typical = np.average(gains[still], weights=mass) + 1e-9
    better = (gains.max(axis=0) > 1.35 * gains[still]) & (gains.max(axis=0) > 0.6 * typical)
    chosen = np.where(better, gains.argmax(axis=0), still)
    patch = cdist(lines.points, centres).argmin(axis=1)
    return stride * _SHIFTS[chosen[patch]], np.minimum(gains[chosen[patch], patch] / typical, 1)


def _hits(
    probes: Centrelines, placed: Points, matrix: Array, index: VesselIndex, stride: float = 1
) -> Array:
    """Return how well each probe lies on a vessel under each shift, times its weight."""
    linear = matrix[:2, :2].T
    points = (placed + stride * _SHIFTS[:, None]) @ linear + matrix[:2, 2]
    tolerance = 0.7 * stride * _SPACING * np.sqrt(abs(np.linalg.det(linear)))
    return np.asarray(
        index.match(points, probes.tangents @ linear).hits(tolerance) * probes.weights
    )
