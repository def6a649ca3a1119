"""Mapping a whole grid of a section's pixels, with the area that each pixel takes in the atlas.

The positions are those of `Transform`. They come many times faster, because a dense warp is
separable on a grid, and the areas follow from the chain rule.
"""

import numpy as np

from ..base.types import Array, Mask, Points
from .sheet import DenseWarp, Sheet
from .stages import Stage
from .transform import Transform


def grid_points(x: Array, y: Array, chosen: Mask) -> Points:
    """Return the (n, 2) chosen points of a (y, x) grid, row by row."""
    return np.array([np.broadcast_to(x, chosen.shape)[chosen], y.repeat(chosen.sum(axis=1))]).T


class GridMap:
    """A section's transform on a (y, x) grid of its pixels."""

    def __init__(self, transform: Transform, x: Array, y: Array) -> None:
        self._x, self._y, self._surface = x, y, transform.surface
        self._warps: list[Stage] = list(transform.stages[:-1])
        self._dense = None
        if self._warps and isinstance(first := self._warps[0], DenseWarp):
            self._dense = first.x.on_grid(x, y), first.y.on_grid(x, y)
            del self._warps[0]
        across, down, origin = self._surface.array().T
        lift = self._surface.lift if isinstance(self._surface, Sheet) else np.zeros(3)
        self._matrix = np.transpose([across, down, lift, origin])
        # The sheet's normal is these three, weighted by the relief's two slopes and by 1.
        self._normals = np.cross([lift, across, across], [down, lift, down]).T

    def map_rows(self, rows: slice, chosen: Mask) -> tuple[Points, Array]:
        """Return the (n, 3) positions of some rows' chosen points, and a pixel's area at each."""
        terms, scale = np.ones((4, np.count_nonzero(chosen))), np.ones(1)
        terms[:2] = grid_points(self._x, self._y[rows], chosen).T
        if self._dense:
            (dx, a, b), (dy, c, d) = ([each[rows] for each in part] for part in self._dense)
            terms[0] += dx[chosen]
            terms[1] += dy[chosen]
            scale = ((1 + a) * (1 + d) - b * c)[chosen]
        for warp in self._warps:
            points = terms[:2].T
            scale = scale * warp.area_scale(points)
            terms[:2] = warp.forward(points).T
        if isinstance(self._surface, Sheet):
            terms[2], *slopes = self._surface.relief.with_slopes(terms[0], terms[1])
            normals = self._normals @ np.array([*slopes, terms[3]])
            areas = np.sqrt(np.einsum("in,in->n", normals, normals))
        else:
            areas = terms[3] * np.linalg.norm(self._normals[:, 2])
        return (self._matrix @ terms).T, np.abs(scale) * areas
