"""The retinal field of a picture: the part that is neither border nor burnt-in text."""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from ..geometry.pixels import scaled_size
from ..geometry.resampling import resized
from ..types import Array, Mask, Size

_SIDE = 256


def vessel_channel(pixels: Array) -> Array:
    """Return the (H, W) channel in which vessels show best: green, unless it is all but empty."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    spread = pixels[::4, ::4, :3].std(axis=(0, 1))
    return pixels[..., 1 if spread[1] >= 0.1 * spread.max() else int(spread.argmax())]


def field_mask(pixels: Array, size: Size | None = None) -> Mask:
    """Return where an (H, W) or (H, W, C) picture shows retina, at `size` or its own.

    The border is whatever is flat, has the corners' level and touches the frame, so it may be
    black, white or grey. A picture without one is all field.
    """
    own_size = pixels.shape[1], pixels.shape[0]
    small_size = scaled_size(own_size, min(1, _SIDE / max(own_size)))
    step = max(1, max(own_size) // (2 * _SIDE))
    channels = np.atleast_3d(pixels[::step, ::step])[..., :3]
    small = np.stack([resized(c, small_size) for c in np.moveaxis(channels, 2, 0)], axis=2)
    field = _small_field(small)
    return resized(field, size or own_size) > 0.75


def _small_field(small: Array) -> Mask:
    everything = np.ones(small.shape[:2], bool)
    corner = max(2, min(small.shape[:2]) // 20)
    ends = slice(corner), slice(-corner, None)
    corners = np.array([small[y, x].reshape(-1, small.shape[2]) for y in ends for x in ends])
    levels = np.median(corners, axis=1)
    # How far each corner strays from each level. Two flat ones suffice, as with a bar of text.
    strays = np.median(np.abs(corners - levels[:, None, None]).max(axis=3), axis=2)
    second_least = np.sort(strays, axis=1)[:, 1]
    distance = np.abs(small - levels[second_least.argmin()]).max(axis=2)
    contrast, noise = float(np.percentile(distance, 80)), float(second_least.min())
    four_alike = np.sort(strays, axis=1)[:, 3].min() < 0.06 * contrast
    if noise >= (0.06 if four_alike else 0.01) * contrast:
        return everything
    differs = distance > max(0.1 * contrast, 4 * noise)
    # A majority vote and an opening drop letters; the hull restores retina as dark as the border.
    solid = ndimage.binary_fill_holes(ndimage.uniform_filter(differs.astype(float), 9) > 0.5)
    parts, count = ndimage.label(ndimage.grey_opening(solid, 11))
    if not count:
        return everything
    areas = np.bincount(parts.ravel())[1:]
    field: Mask = convex_hull_image(np.isin(parts, 1 + np.flatnonzero(areas > 0.2 * areas.max())))
    flat, _ = ndimage.label(distance <= max(0.02 * contrast, 2 * noise))
    field &= ~np.isin(flat, flat[~field & (flat > 0)])
    return ndimage.binary_erosion(field, border_value=1) if field.mean() > 0.1 else everything


def field_diameter(field: Mask) -> int:
    """Return the longer side of the field's bounding box, in pixels."""
    return max(int(field.any(axis=0).sum()), int(field.any(axis=1).sum()), 1)
