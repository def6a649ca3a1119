"""Matching one picture's brightness to another's, so that what differs is the retina."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander2d
from scipy import ndimage

from ...base.types import Array, Mask
from .grid import Grid

_OFFSET = 8
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + _OFFSET)
"""Each grey's logarithm. The offset keeps the noise of nearly black pixels from dominating."""
_FEWEST_SAMPLES = 60
_CONTRASTS = (0.5, 2.0)
_SHADING_BLUR = 4  # pixels of the coarse grid
_FADE = 12  # of those pixels
_CLEAREST = 90  # percentile
_ROUNDS = 8
_TUKEY = 4.0


@dataclass(frozen=True, eq=False)
class Matching:
    """For each channel, a power and a smooth gain. The gain is too stiff to follow a lesion.

    Attributes
    ----------
    powers
        (3,) factors of the logarithm.
    gains
        (3, rows, columns) logarithms, on `grid`. Beyond it, they hold still.
    """

    powers: Array
    gains: Array
    grid: Grid

    @classmethod
    def fit(cls, moving: Array, fixed: Array, shared: Mask, grid: Grid, degree: int) -> Self | None:
        """Match uint8 RGB on a coarse grid where it is `shared`, unless too little is."""
        if shared.sum() < _FEWEST_SAMPLES:
            return None
        at = np.argwhere(shared)
        at = 2 * (at - at.min(axis=0)) / np.maximum(np.ptp(at, axis=0), 1) - 1
        orders = np.add.outer(*[np.arange(degree + 1)] * 2).ravel()
        terms = legvander2d(at[:, 0], at[:, 1], [degree] * 2)[:, orders <= degree]
        powers, gains = np.ones(3), np.zeros((3, *shared.shape), np.float32)
        for channel in range(3):
            own, wanted = (LOG_LEVELS[each[..., channel]] for each in (moving, fixed))
            powers[channel] = _contrast_between(details_of(own, shared), details_of(wanted, shared))
            gains[channel][shared] = terms @ _fit(terms, (wanted - powers[channel] * own)[shared])
        return cls(powers, _continue_beyond(gains, shared), grid)

    def apply(self, pixels: Array, grid: Grid) -> Array:
        """Return uint8 (rows, columns, 3 or more) on any grid, with its colours matched."""
        along = np.arange(max(grid.size))[:, None].repeat(2, axis=1)
        across, down = (
            _interpolation(at[:count], length)
            for at, count, length in zip(
                self.grid.from_frame(grid.to_frame(along)).T, grid.size, self.grid.size, strict=True
            )
        )
        matched = pixels.copy()
        for channel, (power, gains) in enumerate(zip(self.powers, self.gains, strict=True)):
            levels = (LOG_LEVELS * np.float32(power))[pixels[..., channel]]
            levels += down @ gains @ across.T
            np.exp(np.minimum(levels, 6, out=levels), out=levels)
            matched[..., channel] = np.clip(levels - (_OFFSET - 0.5), 0, 255)
        return matched


def details_of(levels: Array, shared: Mask) -> Array:
    """Return the `shared` levels of a coarse grid, less the shading around each."""
    sums, weights = (
        ndimage.gaussian_filter(each, _SHADING_BLUR, output=float)
        for each in (levels * shared, shared * 1.0)
    )
    return np.asarray(levels[shared] - sums[shared] / weights[shared])


def _contrast_between(own: Array, wanted: Array) -> float:
    """Compare the details that are clear in both, such as vessels.

    A regression's slope would flatten the picture wherever there is noise or a change.
    """
    agreement = own * wanted
    clear = agreement > max(np.percentile(agreement, _CLEAREST), 1e-6)
    ratio = np.median(wanted[clear] / own[clear]) if clear.any() else 1
    return float(np.clip(ratio, *_CONTRASTS))


def _continue_beyond(gains: Array, shared: Mask) -> Array:
    """Carry gains outwards from their edge. The polynomials themselves would run wild there."""
    distance, (rows, columns) = ndimage.distance_transform_edt(~shared, return_indices=True)
    nearest = gains[:, rows, columns]
    smooth = ndimage.gaussian_filter(nearest, (0, _FADE, _FADE), mode="nearest")
    return np.asarray(nearest + (smooth - nearest) * np.minimum(distance / _FADE, 1), np.float32)


def _interpolation(at: Array, length: int) -> Array:
    """Return the (n, length) weights that read a row of values at n places."""
    offsets = np.clip(at, 0, length - 1)[:, None] - np.arange(length)
    return np.asarray(np.maximum(1 - np.abs(offsets), 0), np.float32)


def _spread(residuals: Array) -> float:
    return 1.4826 * float(np.median(np.abs(residuals))) + 1e-4


def _fit(terms: Array, values: Array) -> Array:
    """Fit with Tukey's weights, starting from a constant, so that a lesion has no say."""
    residuals = values - np.median(values)
    ridge = 1e-6 * np.eye(terms.shape[1])
    for _ in range(_ROUNDS):
        weights = np.clip(1 - (residuals / (_TUKEY * _spread(residuals))) ** 2, 0, 1) ** 2
        weighted = terms.T * weights
        coefficients = np.linalg.solve(weighted @ terms + ridge, weighted @ values)
        residuals = values - terms @ coefficients
    return np.asarray(coefficients)
