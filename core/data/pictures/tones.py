"""Normalises a picture's range and fills its holes, so that how it was saved does not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...base.types import Array, Mask
from .extremes import Extremes
from .limits import Unreadable

_FLAT = 0.03


@dataclass(frozen=True, eq=False)
class Tones:
    """The stored values that count as 0 and 1, and the background behind transparency and NaN."""

    low: float
    high: float
    extremes: Extremes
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
        is_grey = is_rgb and all(np.array_equal(values[..., 0], values[..., i]) for i in (1, 2))
        extremes = Extremes.of(colours, known, is_rgb)
        low, high = float(extremes.lowest.min()), float(extremes.highest.max())
        high = high if high > low else low + 1
        if extremes.has_marks and (unmarked := known & ~extremes.marks(colours).any(axis=2)).any():
            known = unmarked
        background = np.full(colours.shape[2], low)
        if not known.all():
            shades = (np.clip(colours, low, high, dtype=np.float32) - low) / (high - low)
            background = low + (high - low) * _background(shades, known)
        return cls(low, high, extremes, background.astype(np.float32), has_alpha, is_grey)

    def clean(self, pixels: Array) -> Array:
        """Return stored pixels with their holes filled, and a grey picture's copies dropped."""
        colours = self._fill_holes(pixels)
        return colours[..., :1] if self.is_grey else colours

    def clip(self, pixels: Array, keep_marks: bool) -> Array:
        """Return what `clean` does, within the range. Marks become background unless kept.

        This comes before any resampling, which would spread an extreme value over its neighbours.
        """
        colours, extremes = self._fill_holes(pixels), self.extremes
        if extremes.has_marks and not keep_marks:
            colours = np.where(extremes.marks(colours), self.background, colours)
        if extremes.has_marks or colours.max() > extremes.highest.min() or colours.min() < self.low:
            colours = np.clip(colours, extremes.lowest, extremes.highest, dtype=np.float32)
        return colours[..., :1] if self.is_grey else colours

    def _fill_holes(self, pixels: Array) -> Array:
        colours = pixels[..., :-1] if self.has_alpha else pixels
        if colours.dtype.kind == "f" and not (finite := np.isfinite(colours)).all():
            colours = np.where(finite, colours, self.background)
        if self.has_alpha and (alpha := pixels[..., -1:]).min() < 1:
            colours = colours * alpha + self.background * (1 - alpha)
        return colours


def _background(colours: Array, known: Mask) -> Array:
    """Return the colour of the glass around the holes, or black or white for cut-out tissue."""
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
