"""Finds the cells of a picture a tile at a time, with the same result as if it were done whole."""

import numpy as np
import torch

from ...base.compute import one_thread
from ...base.types import Array
from ...data.pictures.picture import Picture
from ...data.pictures.raster import Box, Level, resample_level
from ...data.stains import LEAST_SCORE
from . import contrast, network
from .channels import read_channel
from .contrast import GRID, PATCH
from .network import CellNet
from .search import Search

_TRUST_AT_EDGE = 0.6
"""A peak on the picture's very edge is often a cut fibre, or a cell whose centre lies beyond."""
_MARGIN = contrast.REACH + network.REACH


@one_thread()
def find_cells_in(
    picture: Picture,
    search: Search,
    box: Box,
    least_score: float = LEAST_SCORE,
    model: CellNet | None = None,
) -> Array:
    """Return (n, 3): the x and y in the picture's pixels, and the score, of each cell in a box."""
    first, last = np.array(box[:2]), np.array(box[2:])
    origin = np.maximum((first - _MARGIN) // GRID * GRID, 0)
    end = np.minimum(-(-(last + _MARGIN) // GRID) * GRID, search.working_size)
    pixels = _working_pixels(picture, search, origin, end)
    if pixels.min() == pixels.max():
        return np.empty((0, 3))
    padded = contrast.pad_to_grid(torch.from_numpy(pixels))
    promising = contrast.find_promising(padded, search.dark).numpy()

    # The network is the slow part, so it is spared the glass around what may be a cell.
    wanted = np.zeros_like(promising)
    (left, top), (right, bottom) = (first - origin) // PATCH, -(-(last - origin) // PATCH)
    wanted[top:bottom, left:right] = promising[top:bottom, left:right]
    if not wanted.any():
        return np.empty((0, 3))
    ends = np.array([np.flatnonzero(wanted.any(axis))[[0, -1]] for axis in (0, 1)]).T * PATCH
    start = np.maximum((ends[0] - network.REACH) // 8 * 8, 0)
    stop = (ends[1] + network.REACH) // 8 * 8 + 8
    part = contrast.measure_contrast(padded)[:, start[1] : stop[1], start[0] : stop[0]]
    peaks, found = network.find_centres(model or network.shipped_network(), part, least_score)

    # A cell belongs to the box that holds its peak's pixel, which no rounding can move.
    peaks = peaks + start
    kept = ((peaks >= first - origin) & (peaks < last - origin)).all(axis=1)
    kept &= promising[peaks[:, 1] // PATCH, peaks[:, 0] // PATCH]
    at_edge = (peaks + origin < 1) | (peaks + origin > np.subtract(search.working_size, 2))
    found[at_edge.any(axis=1), 2] *= _TRUST_AT_EDGE
    kept &= found[:, 2] >= least_score
    xy = (found[kept, :2] + start + origin + 0.5) * search.steps - 0.5
    return np.column_stack([xy.clip(0, np.subtract(search.size, 1)), found[kept, 2]])


def _working_pixels(picture: Picture, search: Search, origin: Array, end: Array) -> Array:
    level = Level(picture.size, lambda box: read_channel(picture, search.channel, box)[..., None])
    box = np.minimum([origin * search.steps, end * search.steps], picture.size).ravel().tolist()
    width, height = (end - origin).tolist()
    pixels = resample_level(level, box, (width, height), len(picture.channel_names), np.asarray)
    low, high = picture.value_range
    pixels = pixels[..., 0]
    pixels -= high if search.dark else low
    pixels /= low - high if search.dark else high - low
    return pixels
