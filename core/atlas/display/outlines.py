"""The borders between the regions of a label image, as smooth lines."""

import numpy as np

from ...base.types import Array, Points, Size


def outline_segments(regions: Array, size: Size, rounds: int = 3) -> Points:
    """Return the borders between an image's regions as (n, 2, 2) lines in full-size pixels.

    The borders follow the pixels' edges, with the stairs smoothed out. Where three regions meet,
    and at the image's edge, they stay in place.
    """
    rows, columns = regions.shape
    stride = columns + 1  # corners are numbered row by row
    y, x = np.divmod(np.flatnonzero(regions[:, 1:] != regions[:, :-1]), columns - 1)
    upright = y * stride + x + 1
    y, x = np.divmod(np.flatnonzero(regions[1:] != regions[:-1]), columns)
    level = (y + 1) * stride + x
    edges = np.column_stack([np.r_[upright, level], np.r_[upright + stride, level + 1]])
    used = np.zeros((rows + 1) * stride, bool)
    used[edges] = True
    corners, numbers = np.flatnonzero(used), np.empty(len(used), np.int32)
    numbers[corners] = np.arange(len(corners))
    ends = numbers[edges.ravel()].astype(np.intp)
    neighbours = ends.reshape(-1, 2)[:, ::-1].ravel()
    free = np.bincount(ends) == 2
    coordinates = []
    for along, scale in zip(
        np.divmod(corners, stride)[::-1], np.divide(size, (columns, rows)), strict=True
    ):
        along = along.astype(float)
        for _ in range(rounds):
            along = np.where(free, along / 2 + np.bincount(ends, along[neighbours]) / 4, along)
        coordinates.append((along * scale - 0.5)[ends])
    return np.column_stack(coordinates).reshape(-1, 2, 2)
