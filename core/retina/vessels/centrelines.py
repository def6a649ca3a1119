"""Vessel centrelines, located to a fraction of a pixel, and the nearest one to any point."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage.morphology import remove_small_objects, skeletonize

from ...base.types import Array, Mask, Points

_DIRECTIONS = 6
_CELL = 2
_ACROSS = np.arange(-9, 9.1, 0.75)
_ANGLE_TOLERANCE = 0.35  # the sine of the angle between two directions that still look alike


@dataclass(frozen=True, eq=False)
class Centrelines:
    """Points along vessels, in the pixels of a vessel map.

    Attributes
    ----------
    tangents
        Unit vectors along the vessel.
    weights
        From 0 to 1: low for a doubtful vessel, and at a junction, which has no one direction.
    """

    points: Points
    tangents: Array
    weights: Array
    widths: Array

    @classmethod
    def of(cls, probability: Array, field: Mask) -> Self:
        """Trace a vessel map. The field's rim is left out, since an edge can pass for a vessel."""
        inside = ndimage.minimum_filter(field, 7, mode="constant")
        skeleton = skeletonize(remove_small_objects(probability > 0.3, connectivity=2, max_size=15))
        rows, columns = np.nonzero(skeleton & inside)
        points = np.column_stack([columns, rows]).astype(float)
        tangents, straightness = _directions(skeleton, rows, columns)
        normals = tangents @ [[0, 1], [-1, 0]]
        across = points[:, None] + _ACROSS[:, None] * normals[:, None]
        profile = ndimage.map_coordinates(
            probability, across[..., ::-1].transpose(2, 0, 1), order=1
        )
        # Keep the profile falling away from the middle, so that a neighbour does not pull on it.
        middle = len(_ACROSS) // 2
        peak = profile[:, middle - 1 : middle + 2].max(axis=1)
        for side in (profile[:, middle + 1 :], profile[:, middle - 1 :: -1]):
            np.minimum.accumulate(side, axis=1, out=side)
        core = np.maximum(profile - 0.4 * peak[:, None], 0) + 1e-9
        offsets = core @ _ACROSS / core.sum(axis=1)
        weights = peak**2 * straightness**2 * np.exp(-np.square(offsets / 2))
        lines = cls(points + offsets[:, None] * normals, tangents, weights, 0.75 * profile.sum(1))
        return lines.subset(weights > 0.05)

    def __len__(self) -> int:
        return len(self.points)

    def subset(self, chosen: Any) -> Self:
        """Return the points that an index or mask selects."""
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def thin(self, count: int) -> Self:
        """Return at most `count` points, drawn evenly but favouring the surest."""
        if len(self) <= count:
            return self
        jitter = np.random.default_rng(0).uniform(0.1, 1, len(self))
        return self.subset(np.sort(np.argsort(-self.weights * jitter)[:count]))


def _directions(skeleton: Mask, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return the principal direction of the skeleton around each point, and how pure it is."""
    dy, dx = (offset.ravel() for offset in np.mgrid[-5:6, -5:6])
    near = sliding_window_view(np.pad(skeleton, 5), (11, 11))[rows, columns].reshape(-1, 121)
    terms = np.column_stack([dx**0, dx, dy, dx * dx, dx * dy, dy * dy])
    sums = near @ (terms * np.exp(-(dx**2 + dy**2) / 14)[:, None])
    x, y, xx, xy, yy = (sums[:, 1:] / sums[:, :1]).T
    doubled = (xx - x * x) - (yy - y * y) + 2j * (xy - x * y)
    angle = np.angle(doubled) / 2
    purity = np.abs(doubled) / (xx - x * x + yy - y * y + 1e-9)
    return np.column_stack([np.cos(angle), np.sin(angle)]), purity


@dataclass(frozen=True, eq=False)
class VesselMatches:
    """For each of some points, the nearest centreline that runs the same way.

    Attributes
    ----------
    targets, normals
        A point on that centreline, and the unit vector across it.
    distances
        To the centreline, or to its end if the point lies beyond it.
    similarity
        From 0 to 1: how parallel and how sure the centreline is. It is 0 off the field.
    """

    targets: Points
    normals: Array
    distances: Array
    similarity: Array
    inside: Mask

    def hits(self, tolerance: Array | float) -> Array:
        """Return, from 0 to 1, how well each point lies on a vessel."""
        hits: Array = self.similarity * np.exp(-0.5 * np.square(self.distances / tolerance))
        return hits


class VesselIndex:
    """Finds the nearest like-directed centreline by table look-up, for any number of points."""

    def __init__(self, lines: Centrelines, field: Mask) -> None:
        self.lines = lines
        self._field = np.pad(ndimage.minimum_filter(field, 7, mode="constant")[::_CELL, ::_CELL], 1)
        shape = self._field.shape
        self._nearest = np.zeros((_DIRECTIONS, *shape), np.int32)
        columns, rows = self._cells(lines.points)
        for direction, table in enumerate(self._nearest):
            angle = np.pi * direction / _DIRECTIONS
            alike = np.flatnonzero(np.abs(lines.tangents @ (np.cos(angle), np.sin(angle))) > 0.85)
            if alike.size:
                owner = np.full(shape, -1, np.int32)
                owner[rows[alike], columns[alike]] = alike
                at = ndimage.distance_transform_edt(
                    owner < 0, return_distances=False, return_indices=True
                )
                table[:] = owner[at[0], at[1]]
        self._columns = np.vstack([lines.points.T, lines.tangents.T, lines.weights**0.25])

    def match(self, points: Points, tangents: Array) -> VesselMatches:
        """Match (..., 2) points that lie along (..., 2) tangents, which need not be unit."""
        dx, dy = tangents[..., 0], tangents[..., 1]
        direction = np.rint(np.arctan2(dy, dx) * (_DIRECTIONS / np.pi)).astype(int) % _DIRECTIONS
        columns, rows = self._cells(points)
        x, y, tx, ty, confidence = self._columns.take(self._nearest[direction, rows, columns], 1)
        off_x, off_y = points[..., 0] - x, points[..., 1] - y
        beyond = np.maximum(np.abs(off_x * tx + off_y * ty) - 1.25 * _CELL, 0)
        skew = np.square(dx * ty - dy * tx) / (dx * dx + dy * dy)
        inside = self._field[rows, columns]
        return VesselMatches(
            targets=np.stack([x, y], axis=-1),
            normals=np.stack([-ty, tx], axis=-1),
            distances=np.sqrt(np.square(off_y * tx - off_x * ty) + np.square(beyond)),
            similarity=inside * confidence * np.exp(-0.5 * skew / _ANGLE_TOLERANCE**2),
            inside=inside,
        )

    def chance(
        self, points: Points, tangents: Array, tolerance: Array | float, tries: int
    ) -> Array:
        """Return how well each point would lie on a vessel if it were somewhat misplaced."""
        hits, inside = np.zeros((2, *points.shape[:-1]))
        for attempt in range(tries):
            angle, reach = 2.4 * attempt + 0.5, 7 + 12 * (attempt + 0.5) / tries
            offset = np.multiply.outer(
                reach * np.asarray(tolerance), (np.cos(angle), np.sin(angle))
            )
            matches = self.match(points + offset, tangents)
            hits += matches.hits(tolerance)
            inside += matches.inside
        chance: Array = hits / np.maximum(inside, 1)
        return chance

    def _cells(self, points: Points) -> tuple[Array, Array]:
        height, width = self._field.shape
        cells = points / _CELL + 1.5
        columns, rows = np.clip(cells[..., 0], 0, width - 1), np.clip(cells[..., 1], 0, height - 1)
        return columns.astype(int), rows.astype(int)
