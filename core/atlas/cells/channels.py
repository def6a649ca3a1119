"""Reading and measuring one channel of a picture, at full resolution."""

import numpy as np
from scipy import ndimage

from ...base.progress import Progress, silent
from ...base.types import Array
from ...data.pictures.picture import Picture
from ...data.pictures.raster import Box
from ...geometry.resampling import resize_image

_TILE = 2048
_MIDDLE = 0.7
"""This much of a cell's diameter is measured, to keep clear of its neighbours."""


def read_channel(picture: Picture, channel: int | None, box: Box) -> Array:
    """Return a box of one channel, or of the channels' mean, in the file's own values.

    `Picture.read` would not do: it takes a few saturated cells for marks, and erases them.
    """
    left, top, right, bottom = box
    values = picture.values(region=(left, top, right - left, bottom - top))
    if channel is not None or values.shape[2] == 1:
        return values[..., channel or 0]
    return np.asarray(values @ np.full(values.shape[2], 1 / values.shape[2], np.float32))


def measure_skew(picture: Picture, channel: int | None, box: Box, diameter_px: float) -> Array:
    """Return a count, and the sums of squares and cubes of a box's detail at a cell's scale.

    Summed over a picture they give its skewness, which is negative if its spots are dark.
    """
    values = read_channel(picture, channel, box)
    size = tuple(max(round(2 * side / diameter_px), 1) for side in values.shape[::-1])
    coarse = resize_image(values, (size[0], size[1])).astype(float)
    detail = coarse - ndimage.uniform_filter(coarse, 7)
    return np.array([detail.size, np.sum(detail**2), np.sum(detail**3)])


def values_in_cells(
    picture: Picture, channel: int, xy: Array, diameter_px: float, progress: Progress = silent
) -> Array:
    """Return a channel's median over the middle of each cell, or NaN beyond the picture."""
    radius = _MIDDLE * diameter_px / 2
    steps = np.linspace(-1, 1, 7)
    square = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = radius * square[np.hypot(*square.T) <= 1]
    last = np.subtract(picture.size, 1)
    inside = np.flatnonzero(((xy >= -0.5) & (xy <= last + 0.5)).all(axis=1))
    tiles = xy[inside].clip(0) // _TILE @ [1, picture.size[0]]
    order = np.argsort(tiles)
    groups = np.split(inside[order], np.flatnonzero(np.diff(tiles[order])) + 1)
    medians = np.full(len(xy), np.nan)
    for done, members in enumerate(filter(len, groups)):
        progress(done / len(groups), f"Measuring {picture.path.name}")
        samples = np.rint(xy[members, None] + offsets).clip(0, last).astype(np.intp)
        first, end = samples.min(axis=(0, 1)), samples.max(axis=(0, 1)) + 1
        values = read_channel(picture, channel, (*first.tolist(), *end.tolist()))
        columns, rows = np.moveaxis(samples - first, 2, 0)
        medians[members] = np.median(values[rows, columns], axis=1)
    return medians
