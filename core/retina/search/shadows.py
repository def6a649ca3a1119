"""Evidence that needs no vessel map of the scan: its shadows against a photograph's vessels."""

import numpy as np
from scipy import ndimage

from ...base.types import Array, Points
from ...geometry.resampling import interpolate_at
from ..images.working_images import WorkingImage

MOST_ROWS = 32
_STEPS = np.arange(-24, 25, 4)
_OFFSETS = np.array([(x, y) for x in _STEPS for y in _STEPS if np.hypot(x, y) > 7])


def shadows_of(rows: Array) -> Array:
    """Return how much darker each A-scan is than its neighbours in the same B-scan."""
    wide, narrow = (ndimage.gaussian_filter1d(rows, rows.shape[1] / n, axis=1) for n in (50, 400))
    return np.asarray(wide - narrow)


def shadow_evidence(
    rows: Array, points: Points, photo: WorkingImage, used: Array | None = None
) -> float:
    """Return, in standard deviations, how much better the match is here than at places nearby.

    Parameters
    ----------
    rows, points
        The en face values along some B-scans, and where each lies in `photo`.
    used
        Which of the values to consider. By default all.
    """
    shadows = shadows_of(rows)
    used = np.ones(rows.shape, bool) if used is None else used
    if used.sum() < 50:
        return 0
    shadows = shadows[used] - shadows[used].mean()
    vessels = ndimage.gaussian_filter(photo.probability, 1.5)
    crossed = interpolate_at(vessels, points[used] + np.vstack([(0, 0), _OFFSETS])[:, None], 0)
    crossed -= crossed.mean(axis=1, keepdims=True)
    here, *nearby = crossed @ shadows / (np.linalg.norm(crossed, axis=1) + 1e-3)
    return float((here - np.mean(nearby)) / (np.std(nearby) + 1e-9)) if here > max(nearby) else 0
