"""Pictures of a part of a section, such as one hippocampus, whose edge is not the tissue's."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from ...base.types import Array, Mask
from .segmentation import LEAST_PIXELS, Tissue

_FLAT = 0.02
"""Padding varies by less than this share of the picture's range."""
_FILLED_FRAME = 0.3
"""Tissue that reaches this share of the picture's frame is taken for a crop."""


def as_crop(tissue: Tissue, pixel_um: float) -> Tissue:
    """Take the whole picture as texture to match, with no outline and no background removed."""
    if tissue.pixels is None:
        return replace(tissue, crop_pixel_um=pixel_um)
    pixels = tissue.pixels.astype(np.float32)
    shown = _inside_padding(pixels)
    if tissue.damaged is not None:
        shown &= ~tissue.damaged
    if shown.sum() < LEAST_PIXELS:
        return replace(tissue, mask=shown, crop_pixel_um=pixel_um)
    # The channels are evened out, but not so far that an empty one adds its noise.
    spreads = pixels[shown].std(axis=0)
    grey = pixels @ (1 / np.maximum(spreads, 0.3 * spreads.max() + 1e-9))
    low, high = np.percentile(grey[shown], [0.5, 99.5])
    grey = np.clip((grey - low) / (high - low + 1e-9), 0, 1).astype(np.float32)
    damaged = None if shown.all() else ~shown
    return replace(tissue, grey=grey, mask=shown, damaged=damaged, crop_pixel_um=pixel_um)


def fills_frame(tissue: Tissue) -> bool:
    """Tell whether the picture seems to lie within a section, with little glass around it."""
    if tissue.pixels is None or min(tissue.mask.shape) < 16:
        return False
    grey = tissue.pixels.astype(np.float32).mean(axis=2)
    texture = np.abs(ndimage.gaussian_filter(grey, 1.5) - ndimage.gaussian_filter(grey, 5))
    texture = ndimage.uniform_filter(texture, 9)
    inner = np.percentile(texture[tissue.mask] if tissue.mask.any() else texture, 25)
    return bool(np.mean(_frame(texture) > 0.5 * inner + 1e-6) > _FILLED_FRAME)


def _inside_padding(pixels: Array) -> Mask:
    """Leave out the flat colour around a turned crop or a round field of view."""
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    flat = np.abs(pixels - np.median(corners, axis=0)).max(axis=2) <= _FLAT * np.ptp(pixels)
    content = ndimage.binary_opening(~flat)
    if not flat[[0, 0, -1, -1], [0, -1, 0, -1]].all() or content.sum() < LEAST_PIXELS:
        return np.ones(flat.shape, bool)
    return np.asarray(ndimage.binary_erosion(convex_hull_image(content), iterations=2))


def _frame(image: Array) -> Array:
    return np.concatenate([*image[[0, -1]], *image.T[[0, -1]]])
