"""Turning triangles into pixels, with whole-array operations."""

import numpy as np

from ...base.types import Array, Size


def rasterise(vertices: Array, faces: Array, size: Size) -> tuple[Array, list[Array]]:
    """Return the flat index of each pixel whose centre a triangle covers, and the values there.

    Parameters
    ----------
    vertices
        float32 (2 + k, n): x, y, and k values to interpolate. Pixel centres are at whole numbers.
    faces
        (m, 3) indices of vertices. Triangles that share an edge never both cover a pixel.
    """
    width, height = size
    ys = vertices[1][faces]
    top, bottom = np.clip(np.ceil([ys.min(axis=1), ys.max(axis=1)]), 0, height).astype(np.intp)
    seen = np.flatnonzero(bottom > top)
    faces = np.take_along_axis(faces[seen], ys[seen].argsort(axis=1), 1)
    high, middle, low = (vertices.take(corner, axis=1) for corner in faces.T)
    short, long, last = middle - high, low - high, low - middle
    area = short[0] * long[1] - short[1] * long[0]
    area[np.abs(area) < 1e-6] = np.inf  # A sliver takes the values of its long edge.
    slopes = (short[2:] * long[1] - long[2:] * short[1]) / area

    # One entry for each row of each triangle. The row runs from the long edge to a short one.
    triangle, y = _expand(top[seen], (bottom - top)[seen])
    rows = y.astype(np.float32)
    below_top, below_middle = rows - high[1][triangle], rows - middle[1][triangle]
    on_long = high.take(triangle, 1) + (long / long[1]).take(triangle, 1) * below_top
    upper, lower = (edge[0] / np.maximum(edge[1], 1e-9) for edge in (short, last))
    on_short = np.where(
        below_middle < 0,
        high[0][triangle] + upper[triangle] * below_top,
        middle[0][triangle] + lower[triangle] * below_middle,
    )
    ends = [np.minimum(on_long[0], on_short), np.maximum(on_long[0], on_short)]
    left, right = np.clip(np.ceil(ends), 0, width).astype(np.intp)

    row, x = _expand(left, right - left)
    along = x.astype(np.float32) - on_long[0][row]
    values = [
        start[row] + slope[triangle][row] * along
        for start, slope in zip(on_long[2:], slopes, strict=True)
    ]
    return (y * width)[row] + x, values


def _expand(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Return, for every member of some ranges, the range's index and the member."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner]
