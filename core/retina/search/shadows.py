"""Evidence that needs no vessel map of the scan: its shadows against a photograph's vessels."""

import numpy as np
from scipy import ndimage

from ...base.types import Array, Points
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import interpolate_at
from ..images.working_images import WorkingImage

MOST_ROWS = 32
_CLEAR_CORRELATION = 0.5  # Along one B-scan, chance alone gives up to about 0.4.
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
    used = np.ones(rows.shape, bool) if used is None else used
    if used.sum() < 50:
        return 0
    here, *nearby = _correlate(
        shadows_of(rows)[used], points[used], photo, np.vstack([(0, 0), _OFFSETS])
    )
    return float((here - np.mean(nearby)) / (np.std(nearby) + 1e-9)) if here > max(nearby) else 0


def match_better_elsewhere(rows: Array, points: Points, photo: WorkingImage) -> bool:
    """Say whether the shadows clearly fit another place nearby. A few faint ones fit nowhere."""
    offsets = 3 * (pixel_grid((29, 29)).reshape(-1, 2) - 14)
    scores = _correlate(shadows_of(rows).ravel(), points.reshape(-1, 2), photo, offsets)
    here = scores[np.linalg.norm(offsets, axis=1) < 7].max()
    return bool(scores.max() > max(_CLEAR_CORRELATION, 1.5 * here))


def _correlate(shadows: Array, points: Points, photo: WorkingImage, offsets: Points) -> Array:
    """Return the shadows' correlation with the photograph's vessels, at each offset."""
    vessels = ndimage.gaussian_filter(photo.probability, 1.5)
    crossed = interpolate_at(vessels, points + offsets[:, None], 0)
    crossed -= crossed.mean(axis=1, keepdims=True)
    norms = (np.linalg.norm(crossed, axis=1) + 1e-3) * (shadows.std() * len(shadows) ** 0.5 + 1e-9)
    return np.asarray(crossed @ shadows / norms)
