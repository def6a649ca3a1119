"""Straightens B-scans along the eye's curve, so that only the band around the retina is read."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from ...base.types import Array
from .tones import resize

_STIFFNESS = np.diag([1e-6, 1e-4, 1e-3, 0.1, 0.2, 0.4, 0.8])
"""For each degree of the curve. It must follow a circle scan's wave, but not a lesion."""
_ROUNDS = 5
_ROWS_ABOVE, _ROWS_BELOW = 30, 34
_SEEN = 0.3


@dataclass(frozen=True, eq=False)
class Band:
    """A strip of each B-scan, `rows` high, whose top follows a polynomial.

    Attributes
    ----------
    frame_rows
        The height of a whole B-scan, in the same rows.
    curves
        (B-scan, degree): the Legendre coefficients of the strip's first row.
    """

    frame_rows: int
    rows: int
    curves: Array

    def tops(self, columns: int) -> Array:
        """Return the strip's first row in the whole B-scan, as (B-scan, column)."""
        return np.asarray(self.curves @ _terms(columns).T)

    def cut(self, bscan: Array, index: int, columns: int) -> Array:
        """Return one B-scan's strip. What lies outside the frame is white, like a wedge."""
        # Whole steps at twice the size are four times faster than interpolating, and as good.
        large = resize(bscan, 2 * self.frame_rows, 2 * columns)
        padded = np.pad(large, ((self.rows * 2,) * 2, (0, 0)), constant_values=255)
        tops = np.rint(2 * _terms(2 * columns) @ self.curves[index]).astype(int) + 2 * self.rows
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * self.rows, axis=0)
        strip = windows[tops.clip(0, len(windows) - 1), np.arange(2 * columns)].T
        return resize(strip, self.rows, columns)


def band_around(depths: Array, confidence: Array, frame_rows: int) -> Band:
    """Return the band that holds the retina, given rough boundaries as (B-scan, 2, column)."""
    terms, floor = _terms(depths.shape[2]), depths[:, 1]
    trust = weights = confidence[:, 1] + 1e-3
    for _ in range(_ROUNDS):
        weighted = terms.T * weights[:, None]
        curves = np.linalg.solve(weighted @ terms + _STIFFNESS, weighted @ floor[..., None])[..., 0]
        misfit = floor - curves @ terms.T
        # A line that strays from Bruch's membrane mostly climbs a lesion, so that counts less.
        weights = trust / (1 + np.square(misfit / np.where(misfit < 0, 2, 5)))
    heights = depths - (curves @ terms.T)[:, None]
    seen = heights[confidence >= min(_SEEN, confidence.max())]
    highest, lowest = np.percentile(seen, [0.02, 99.9])
    top, bottom = min(highest, -40) - _ROWS_ABOVE, max(lowest, 0) + _ROWS_BELOW
    curves[:, 0] += top
    return Band(frame_rows, 16 * int(np.ceil((bottom - top) / 16)), curves)


def _terms(columns: int) -> Array:
    return legendre.legvander((np.arange(columns) + 0.5) * 2 / columns - 1, len(_STIFFNESS) - 1)
