"""What the B-scans of a raster say about each other. Depths are in the network's rows."""

import numpy as np

from ...base.types import Array

_REACH = 2
_ROUNDS = 6
_GREATEST_MISFIT = 1.2
"""B-scans whose lines differ by more than this, once aligned, do not show the same place."""


def expect_depths(depths: Array, confidence: Array) -> Array:
    """Return each line as its B-scan and the nearest ones vote for it, all as (n, 2, columns)."""
    count = len(depths)
    votes, weights = [depths], [confidence + 1e-6]
    for step in (*range(-_REACH, 0), *range(1, _REACH + 1)):
        others = np.arange(count) + step
        exists, others = (others >= 0) & (others < count), others.clip(0, count - 1)
        gaps = depths - depths[others]
        motion = _motion(gaps, confidence * confidence[others])
        is_alike = np.median(np.abs(gaps - motion), axis=(1, 2)) < _GREATEST_MISFIT
        votes.append(depths[others] + motion)
        weights.append(confidence[others] * (exists & is_alike)[:, None, None])
    return _weighted_median(np.array(votes), np.array(weights))


def _motion(gaps: Array, trust: Array) -> Array:
    """Fit the shift, tilt and bend by which the eye moved between two B-scans, robustly."""
    gaps, trust = gaps.reshape(len(gaps), -1), trust.reshape(len(gaps), -1) + 1e-6
    terms = np.vander(np.tile(np.linspace(-1, 1, gaps.shape[1] // 2), 2), 3)
    motion = np.median(gaps, axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        weighted = terms.T * (trust / (1 + np.square(gaps - motion)))[:, None]
        motion = (terms @ np.linalg.solve(weighted @ terms, weighted @ gaps[..., None]))[..., 0]
    return np.asarray(motion.reshape(len(gaps), 2, -1))


def _weighted_median(values: Array, weights: Array) -> Array:
    order = values.argsort(axis=0)
    running = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    middle = (running >= running[-1] / 2).argmax(axis=0)[None]
    return np.asarray(np.take_along_axis(values, np.take_along_axis(order, middle, 0), 0)[0])
