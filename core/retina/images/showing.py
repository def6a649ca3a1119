"""What the window and the figures need to know of a picture in order to show it well."""

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask
from .field import field_mask

_BAND_MARGIN = 0.1  # of the B-scan's depth


def is_green(rgb: Array) -> bool:
    """Whether green marks would be lost on a picture, as on an ultra-widefield photograph."""
    red, green, blue = np.moveaxis(rgb[::8, ::8, :3].astype(int), -1, 0)
    is_lit = np.maximum(red, green) > 30
    is_greenish = is_lit & (green > 0.9 * red) & (green > blue + 15)
    return bool(is_greenish.sum() > 0.2 * is_lit.sum())


def retina_field(rgb: Array) -> Mask:
    """Return the part of a picture to lay over another: its retina, short of the dark rim."""
    rim = 2 * (max(rgb.shape) // 300) + 1
    return np.asarray(ndimage.minimum_filter(field_mask(rgb), rim))


def retina_band(volume: Array) -> tuple[float, float]:
    """Return the depths between which a volume's retina lies, with a margin."""
    rows, depth, width = volume.shape
    sample = volume[:: max(rows // 16, 1), :, :: max(width // 48, 1)]
    profile = np.percentile(sample, 95, axis=(0, 2))
    floor = np.percentile(profile, 20)
    bright = np.flatnonzero(profile >= floor + 0.35 * (profile.max() - floor))
    margin = _BAND_MARGIN * depth
    return max(float(bright[0]) - margin, 0), min(float(bright[-1]) + margin, depth - 1)
