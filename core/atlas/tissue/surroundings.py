"""What may surround a section without being glass: an empty canvas, or Visium's frame of dots."""

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask

_SMALL_SHARE = 0.15
"""Content that takes less of the picture than this is segmented on its own."""
_MARGIN = 0.12
_DOT_SHARE = 0.02
"""A dot is narrower than this share of the picture's side."""
_SECTORS = 36
_LEAST_CHANGES = 6


def content_box(pixels: Array) -> tuple[slice, slice] | None:
    """Return the rows and columns around what an (H, W, C) canvas holds, if that is small."""
    frame = np.concatenate([*pixels[[0, -1]], *pixels.swapaxes(0, 1)[[0, -1]]])
    colour = np.median(frame, axis=0)
    noise, spread = np.percentile(np.abs(frame - colour), 90), np.ptp(pixels[::2, ::2])
    if noise > 0.03 * spread:
        return None
    least = max(3 * noise, 0.02 * spread)
    if np.mean(np.abs(pixels[::4, ::4] - colour).max(axis=2) > least) > _SMALL_SHARE:
        return None
    differs = np.abs(pixels - colour).max(axis=2) > least
    pieces = ndimage.label(ndimage.minimum_filter(differs, 3))[0]
    areas = np.bincount(pieces.ravel(), minlength=2)[1:]
    if areas.max() < 16:
        return None
    content = np.argwhere(np.r_[False, areas > 0.03 * areas.max()][pieces])
    margin = int(_MARGIN * np.ptp(content, axis=0).max()) + 4
    low, high = np.maximum(content.min(axis=0) - margin, 0), content.max(axis=0) + margin + 1
    box = slice(low[0], high[0]), slice(low[1], high[1])
    return box if differs[box].size < _SMALL_SHARE * differs.size else None


def without_dotted_frame(mask: Mask, stain: Array) -> Mask:
    """Remove a band of dots from a mask, if one runs around the tissue."""
    if not mask.any():
        return mask
    width = 2 * int(_DOT_SHARE * max(mask.shape) / 2) + 1
    level = 0.4 * np.median(stain[mask])
    # Dots show as many changes along the rows. Most pictures have few, and need no closer look.
    if np.count_nonzero(np.diff(stain > level)) < _LEAST_CHANGES * len(stain):
        return mask
    solid = ndimage.grey_opening(stain, width) > level
    if solid.sum() < 0.4 * mask.sum():
        return mask
    near = ndimage.maximum_filter(solid, width)
    dots = np.argwhere((stain > level) & ~ndimage.maximum_filter(near, width))
    if len(dots) < 0.03 * solid.sum():
        return mask
    offsets = dots - (dots.min(axis=0) + dots.max(axis=0)) / 2
    outer = offsets[np.hypot(*offsets.T) > 0.35 * np.ptp(dots, axis=0).min()]
    sectors = np.histogram(np.arctan2(*outer.T), _SECTORS, (-np.pi, np.pi))[0]
    is_frame = np.mean(sectors > 0.3 * len(dots) / _SECTORS) > 0.7
    return mask & near if is_frame else mask
