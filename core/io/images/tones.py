"""Gives one picture the same values however it was saved: its range, and what fills its holes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...types import Array, Mask
from .limits import Unreadable

_FLAT = 0.03


@dataclass(frozen=True, eq=False)
class Tones:
    """The stored values that count as 0 and 1, and the background behind transparency and NaN."""

    low: float
    high: float
    background: Array
    has_alpha: bool
    is_grey: bool
    """Whether every channel is the same, as when a grey picture is saved in colour."""

    @classmethod
    def of(cls, pixels: Array, has_alpha: bool, is_rgb: bool) -> Self:
        """Measure an overview of the whole picture."""
        colours = pixels[..., :-1] if has_alpha else pixels
        known = np.ones(pixels.shape[:2], bool)
        if pixels.dtype.kind == "f":
            known &= np.isfinite(colours).all(axis=2)
        if has_alpha:
            known &= pixels[..., -1] > 0.5
        if not known.any():
            raise Unreadable("all of its pixels are transparent or not numbers.")
        values = colours if known.all() else colours[known]
        low, high = min(float(values.min()), 0.0), float(values.max())
        high = high if high > low else low + 1
        is_grey = is_rgb and all(np.array_equal(values[..., 0], values[..., i]) for i in (1, 2))
        background = np.full(colours.shape[2], low)
        if not known.all():
            background = low + (high - low) * _background((colours - low) / (high - low), known)
        return cls(low, high, background.astype(np.float32), has_alpha, is_grey)

    def cleaned(self, pixels: Array) -> Array:
        """Return stored pixels with their holes filled, and a grey picture's copies dropped."""
        colours = pixels[..., :-1] if self.has_alpha else pixels
        if colours.dtype.kind == "f" and not (finite := np.isfinite(colours)).all():
            colours = np.where(finite, colours, self.background)
        if self.has_alpha and (alpha := pixels[..., -1:]).min() < 1:
            colours = colours * alpha + self.background * (1 - alpha)
        return colours[..., :1] if self.is_grey else colours


def _background(colours: Array, known: Mask) -> Array:
    """Continue the glass around the holes or, for tissue that was cut out, take black or white."""
    beside_hole = np.zeros_like(known)
    for axis in (0, 1):
        for shift in (-1, 1):
            beside_hole |= np.roll(~known, shift, axis)
    rim = colours[known & beside_hole]
    low, middle, high = np.percentile(rim.mean(axis=1), [25, 50, 75])
    darker, typical, lighter = np.percentile(colours[known].mean(axis=1), [25, 50, 75])
    if high - low < _FLAT and not darker + _FLAT < middle < lighter - _FLAT:
        return np.asarray(np.median(rim, axis=0))
    return np.full(colours.shape[2], float(typical > 0.5))
