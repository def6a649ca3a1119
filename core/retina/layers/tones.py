"""Brings B-scans from any device or export to one size and range of brightness."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ...base.types import Array, Mask

_WHITE = 240
_FRAME_ROWS = 2
"""An export may draw a thin dark frame around its white wedges."""
_BURNT_SHARE, _FULL_SHARE = 0.95, 0.85
_GLARE, _GLARE_MARGIN = (11, 5), (8, 6)
"""Rows and columns of the close look, whose rows are 7.5 µm high."""


def resize(bscan: Array, rows: int, columns: int) -> Array:
    """Resample a uint8 B-scan, averaging where it shrinks."""
    picture = Image.fromarray(np.ascontiguousarray(bscan))
    kind = Image.Resampling.HAMMING if rows <= len(bscan) else Image.Resampling.BICUBIC
    return np.asarray(picture.resize((columns, rows), kind))


def find_wedges(bscan: Array) -> Mask:
    """Return the white that reaches a uint8 B-scan's top or bottom, where nothing was scanned."""
    white = bscan >= _WHITE
    white[:_FRAME_ROWS] |= white[_FRAME_ROWS]
    white[-_FRAME_ROWS:] |= white[-_FRAME_ROWS - 1]
    wedges = np.logical_and.accumulate(white) | np.logical_and.accumulate(white[::-1])[::-1]
    return np.asarray(ndimage.maximum_filter(wedges, 3) if wedges.any() else wedges)


def find_glare(strip: Array) -> Mask:
    """Return what lies in or beside a burnt-out patch that is thicker than the outer bands are."""
    inside = ~find_wedges(strip)
    is_burnt = inside & (strip >= _BURNT_SHARE * strip.max(where=inside, initial=1))
    if is_burnt.sum() < _GLARE[0] * _GLARE[1]:
        return np.zeros(strip.shape, bool)
    middles = ndimage.uniform_filter(is_burnt, _GLARE, np.float32) > _FULL_SHARE
    return np.asarray(ndimage.maximum_filter(middles, np.add(_GLARE, _GLARE_MARGIN)))


def normalise(bscan: Array, wedges: Mask) -> Array:
    """Return a uint8 B-scan with its background and wedges at 0, and its brightest band at 1."""
    if wedges.all():
        return np.zeros(bscan.shape, np.float32)
    counts = np.bincount(bscan[~wedges], minlength=256).cumsum()
    low = np.float32(np.searchsorted(counts, 0.15 * counts[-1]))
    signal = np.where(wedges, 0, bscan - low)
    high = max(float(np.percentile(signal.max(axis=0), 60)), 8)
    return np.asarray((signal / high).clip(-0.3, 1.5), np.float32)
