"""The paper's method as published: its ROI search, nearest-point pairs and fuzzy fit."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ...base.errors import FitError
from ...base.types import Array, Points
from ...geometry.fuzzy import FuzzyWarp, Rules

SIDE = 256
CENTRES = range(SIDE // 2 - 10, SIDE // 2 + 10)
WINDOW_SIDES = range(90, 141)
_PAIRING_REACH = 10
_CLUSTER_REACH = 3
_MAX_RULES = 40
_RIDGE = 0.01

Window = tuple[int, int, int]
"""Left, top and side, in the photograph's 256 x 256 vessel map."""


@cache
def _resize_matrix(side: int) -> sparse.csr_array:
    """Return the (256, side) matrix of bilinear resizing."""
    at = np.clip((np.arange(SIDE) + 0.5) * side / SIDE - 0.5, 0, side - 1)
    return sparse.csr_array(np.maximum(1 - np.abs(at[:, None] - np.arange(side)), 0))


@cache
def _window_weights(side: int) -> tuple[Array, Array, Array]:
    """Return, for each centre, the weights that sum an enlarged window's values and products."""
    matrix = _resize_matrix(side)
    gram = (matrix.T @ matrix).toarray()
    placed = np.zeros((3, len(CENTRES), side + len(CENTRES) - 1))
    for offset in range(len(CENTRES)):
        placed[0, offset, offset : offset + side] = matrix.sum(axis=0)
        placed[1, offset, offset : offset + side] = np.diag(gram)
        placed[2, offset, offset : offset + side - 1] = np.diag(gram, 1)
    return placed[0], placed[1], placed[2, :, :-1]


def roi_search(en_face: Array, fundus: Array) -> Window:
    """Return the window whose enlargement best correlates with the en face vessel map.

    Both maps are 256 x 256. The result is that of enlarging all 20,400 windows, but none is:
    resizing is linear, so the en face map is reduced instead, and a window's variance after
    resizing is a weighted sum of the products of its neighbouring pixels.
    """
    centred = (en_face - en_face.mean()).astype(np.float32)
    f = fundus.astype(float)
    squares, across, down = f * f, 2 * f[:, :-1] * f[:, 1:], 2 * f[:-1] * f[1:]
    diagonal = 2 * (f[:-1, :-1] * f[1:, 1:] + f[:-1, 1:] * f[1:, :-1])
    first, last = CENTRES[0] - WINDOW_SIDES[-1] // 2, CENTRES[-1] + WINDOW_SIDES[-1] // 2 + 1
    grid = (last - first,) * 2
    spectrum = np.fft.rfft2(f[first:last, first:last])
    best, best_window = -np.inf, (0, 0, 0)
    for side in WINDOW_SIDES:
        matrix, (plain, own, beside) = _resize_matrix(side).T, _window_weights(side)
        start = CENTRES[0] - side // 2
        whole, short = slice(start, start + plain.shape[1]), slice(start, start + beside.shape[1])
        reduced = np.fft.rfft2((matrix @ (matrix @ centred).T).T, grid)
        shifts = slice(start - first, start - first + len(CENTRES))
        covariance = np.fft.irfft(np.fft.ifft(spectrum * reduced.conj(), axis=0)[shifts], grid[1])
        total = plain @ f[whole, whole] @ plain.T
        power = (own @ squares[whole, whole] + beside @ down[short, whole]) @ own.T
        power += (own @ across[whole, short] + beside @ diagonal[short, short]) @ beside.T
        scores = covariance[:, shifts] / np.sqrt(np.maximum(power - total**2 / SIDE**2, 1e-9))
        if scores.max() > best:
            top, left = np.unravel_index(scores.argmax(), scores.shape)
            best, best_window = scores.max(), (start + int(left), start + int(top), side)
    return best_window


def nearest_pairs(sources: Points, targets: Points) -> tuple[Points, Points]:
    """Pair each source with the nearest target, if there is one close by."""
    distances, nearest = KDTree(targets).query(sources, distance_upper_bound=_PAIRING_REACH)
    paired = np.isfinite(distances)
    if paired.sum() < 12:
        raise FitError("Too few of the scan's vessels lie near one of the photograph's.")
    return sources[paired], targets[nearest[paired]]


def fuzzy_fit(sources: Points, targets: Points) -> FuzzyWarp:
    """Fit a TSK model with a c-means rule for each cluster that DBSCAN finds."""
    from sklearn.cluster import DBSCAN

    clusters = int(DBSCAN(_CLUSTER_REACH, min_samples=5).fit_predict(sources).max()) + 1
    count = min(max(clusters, 1), _MAX_RULES, len(sources) // 4)
    return FuzzyWarp.fit(Rules.covering(sources, count, "cmeans"), sources, targets, _RIDGE)
