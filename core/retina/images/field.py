"""The retinal field of a picture: the part that is neither border nor burnt-in text."""

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from ...base.types import Array, Mask, Size
from ...geometry.pixels import scaled_size
from ...geometry.resampling import resize_image

_SIDE = 256
_BAR_SAMPLES = 160
_BAR_STEP, _BAR_NOISE = 0.025, 0.012  # of the picture's highest level
_THINNEST_BAR = 0.012  # of the picture's side: anything thinner is too low for text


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
    black, white or grey. Bars of any colour may lie around it. A picture with neither is all field.
    """
    own_size = pixels.shape[1], pixels.shape[0]
    inner = within_bars(pixels)
    if pixels[inner].shape == pixels.shape:
        return _field_within_border(pixels, size)
    field = np.zeros(pixels.shape[:2], bool)
    field[inner] = _field_within_border(pixels[inner])
    return resize_image(field, size or own_size) > 0.75


def within_bars(pixels: Array) -> tuple[slice, slice]:
    """Return the rows and columns of a picture that lie inside its caption bars and frames."""
    pixels = np.atleast_3d(pixels)[..., :3]
    level = float(pixels[::8, ::8].max())
    top, left, (bottom, right) = 0, 0, pixels.shape[:2]
    # A side panel runs only between the bars above and below it, so it shows once they are gone.
    for _ in range(3):
        before = top, bottom, left, right
        top += _bar_height(pixels[top:bottom, left:right], level)
        bottom -= _bar_height(pixels[top:bottom, left:right][::-1], level)
        left += _bar_height(pixels[top:bottom, left:right].swapaxes(0, 1), level)
        right -= _bar_height(pixels[top:bottom, left:right].swapaxes(0, 1)[::-1], level)
        if (top, bottom, left, right) == before:
            break
    return slice(top, bottom), slice(left, right)


def _bar_height(pixels: Array, level: float) -> int:
    """Return the height of the bar along the top: no noise, then a straight edge right across."""
    height, width = pixels.shape[:2]
    if min(height, width) < 32:
        return 0
    sample = pixels[: height * 2 // 5, :: -(-width // _BAR_SAMPLES)]
    rows = np.ascontiguousarray(np.moveaxis(sample, 2, 0), np.float32)
    # A bar may match the picture's own border, or part of a retina, but not most of both.
    steps = np.abs(rows[:, 3:] - rows[:, :-3]).max(axis=0)
    is_edge = (steps > _BAR_STEP * level).mean(axis=1) > 0.85
    is_edge[: int(_THINNEST_BAR * height)] = False
    if not is_edge.any():
        return 0
    # Second differences are blind to a gradient, and their median to text.
    is_flat = np.median(np.abs(np.diff(rows[:, :-3], 2)).max(axis=0), axis=1) <= _BAR_NOISE * level
    is_edge &= is_flat & (np.cumsum(is_flat) > 0.6 * np.arange(1, len(is_flat) + 1))
    if not is_edge.any():
        return 0
    first = int(is_edge.argmax())
    jumps = np.abs(np.diff(rows[:, first : first + 6], axis=1)).max(axis=0).mean(axis=1)
    return first + int(jumps.argmax()) + 1


def _field_within_border(pixels: Array, size: Size | None = None) -> Mask:
    own_size = pixels.shape[1], pixels.shape[0]
    small_size = scaled_size(own_size, min(1, _SIDE / max(own_size)))
    step = max(1, max(own_size) // (2 * _SIDE))
    channels = np.atleast_3d(pixels[::step, ::step])[..., :3]
    small = np.stack([resize_image(c, small_size) for c in np.moveaxis(channels, 2, 0)], axis=2)
    field = _small_field(small)
    return resize_image(field, size or own_size) > 0.75


def _small_field(small: Array) -> Mask:
    everything = np.ones(small.shape[:2], bool)
    corner = max(2, min(small.shape[:2]) // 20)
    ends = slice(corner), slice(-corner, None)
    corners = np.array([small[y, x].reshape(-1, small.shape[2]) for y in ends for x in ends])
    levels = np.median(corners, axis=1)
    # Two flat corners of one level are enough, since a bar of text may cover the others.
    deviations = np.median(np.abs(corners - levels[:, None, None]).max(axis=3), axis=2)
    second_least = np.sort(deviations, axis=1)[:, 1]
    distance = np.abs(small - levels[second_least.argmin()]).max(axis=2)
    contrast, noise = float(np.percentile(distance, 80)), float(second_least.min())
    four_alike = np.sort(deviations, axis=1)[:, 3].min() < 0.06 * contrast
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
