"""The stages that a transform chains. Each maps points forward and, where it can, back."""

from abc import abstractmethod
from contextlib import suppress
from typing import Literal, Self

import numpy as np
import scipy  # loads `spatial` on first use, which keeps it out of the window's start-up
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, model_validator

from ..base.errors import FitError
from ..base.types import XY, Array, Frozen, Mask, Points, Triple

_NEWTON_STEPS = 40
_INVERSE_TOLERANCE = 1e-6
_NUDGE = 1e-4
_FEW_LANDMARKS = 32
"""Up to this many, measuring the distance to each is faster than searching a tree."""


class Stage(Frozen):
    """One step of a transform."""

    @property
    def is_warp(self) -> bool:
        """Whether it bends the image to fit, unlike a placement or a scanner's own geometry."""
        return False

    @abstractmethod
    def forward(self, points: Points) -> Points:
        """Map points from this stage's input to its output."""

    def backward(self, points: Points) -> Points:
        """Map points back by Newton's method, giving NaN where it finds no preimage."""
        guess = self._first_guess(points)
        pending = np.flatnonzero(np.isfinite(points).all(axis=1))
        steps, misses = np.zeros_like(guess), np.full(len(guess), np.inf)
        for _ in range(_NEWTON_STEPS):
            mapped = self.forward(guess[pending])
            miss = points[pending] - mapped
            length = np.hypot(*miss.T)
            unsolved = ~(length < _INVERSE_TOLERANCE)
            pending, mapped, miss, length = (
                each[unsolved] for each in (pending, mapped, miss, length)
            )
            if not pending.size:
                break
            (a, c), (b, d) = self._derivatives(guess[pending], mapped)
            # Near a fold the Jacobian is singular; the floor keeps the step finite.
            step = np.column_stack(
                [d * miss[:, 0] - b * miss[:, 1], a * miss[:, 1] - c * miss[:, 0]]
            )
            step /= np.maximum(a * d - b * c, 0.05)[:, None]
            # Half of a step that overshot is taken back.
            overshot = (length >= misses[pending])[:, None]
            steps[pending] = np.where(overshot, steps[pending] / 2, step)
            guess[pending] += np.where(overshot, -steps[pending], step)
            misses[pending] = np.fmin(misses[pending], length)
        guess[pending] = np.nan
        return guess

    def area_scale(self, points: Points) -> Array:
        """Return the Jacobian's determinant at (n, 2) points: how much the area there grows."""
        (a, c), (b, d) = self._derivatives(points, self.forward(points))
        return np.asarray(a * d - b * c)

    def folds_at(self, points: Points) -> Mask:
        """Return whether it folds over at each point. A mirror is no fold, nor is a saccade."""
        return np.zeros(len(points), bool)

    def fold_probes(self) -> Points:
        """Return the (n, 2) inputs at which a fold could hide between the points of a grid."""
        return np.empty((0, 2))

    def _first_guess(self, points: Points) -> Points:
        return points.astype(float)

    def _derivatives(self, points: Points, mapped: Points) -> list[Array]:
        """Return the (2, n) derivatives along x and along y, at points that map to `mapped`."""
        return [((self.forward(points + step) - mapped) / _NUDGE).T for step in np.eye(2) * _NUDGE]


class Warp(Stage):
    """A stage that bends the image within its plane, and so may fold it."""

    @property
    def is_warp(self) -> bool:
        return True

    def folds_at(self, points: Points) -> Mask:
        return self.area_scale(points) <= 0


class Affine(Stage):
    """A 2D affine map: `matrix @ (x, y, 1)`."""

    kind: Literal["affine"] = "affine"
    matrix: tuple[Triple, Triple]

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Make the stage from a 2 x 3 or 3 x 3 array."""
        return cls(matrix=np.asarray(matrix, float)[:2].tolist())

    @classmethod
    def through(cls, sources: Points, targets: Points) -> Self:
        """Make the map that takes (n, 2) sources nearest to their targets, by least squares."""
        terms = np.column_stack([sources, np.ones(len(sources))])
        return cls.of(np.linalg.lstsq(terms, targets)[0].T)

    def array(self) -> Array:
        """Return the 3 x 3 homogeneous matrix."""
        return np.array([*self.matrix, (0, 0, 1)], float)

    def forward(self, points: Points) -> Points:
        matrix = self.array()
        mapped: Points = points @ matrix[:2, :2].T + matrix[:2, 2]
        return mapped

    def backward(self, points: Points) -> Points:
        try:
            return Affine.of(np.linalg.inv(self.array())).forward(points)
        except np.linalg.LinAlgError:
            return np.full_like(points, np.nan)


class Plane(Stage):
    """Pixels to atlas micrometres: `origin + x * across + y * down`."""

    kind: Literal["plane"] = "plane"
    origin: Triple
    across: Triple
    down: Triple

    @model_validator(mode="after")
    def _spans_a_plane(self) -> Self:
        if not any(self._cross()):
            raise ValueError("a plane's two directions must differ")
        return self

    @classmethod
    def of(cls, matrix: Array) -> Self:
        """Make the stage from a 3 x 3 array whose columns are across, down and origin."""
        across, down, origin = np.asarray(matrix, float).T.tolist()
        return cls(origin=origin, across=across, down=down)

    def array(self) -> Array:
        """Return the 3 x 3 matrix that takes (x, y, 1) to the atlas."""
        return np.array([self.across, self.down, self.origin], float).T

    def normal(self) -> Array:
        """Return the unit vector `across x down`, along the atlas's axes."""
        normal = np.array(self._cross())
        return np.asarray(normal / np.linalg.norm(normal))

    def pixel_um(self) -> float:
        """Return the side of the square that has a pixel's area in the atlas."""
        return float(np.sqrt(np.linalg.norm(self._cross())))

    def _cross(self) -> Triple:
        """Return `across x down`. With NumPy's, checking planes took a quarter of an opening."""
        (a, b, c), (d, e, f) = self.across, self.down
        return b * f - c * e, c * d - a * f, a * e - b * d

    def mapped(self, matrix: Array) -> "Plane":
        """Return the plane carried through a 3 x 4 affine map of the atlas."""
        return Plane.of(matrix @ np.vstack([self.array(), (0, 0, 1)]))

    def flatten(self) -> "Plane":
        """Return the plane without any relief."""
        return self

    def move_to(self, plane: "Plane") -> "Plane":
        """Return another plane, with any relief that this one has."""
        return plane

    def after(self, affine: Affine) -> "Plane":
        """Return the plane that first applies `affine` to the pixels."""
        return Plane.of(self.array() @ affine.array())

    def forward(self, points: Points) -> Points:
        matrix = self.array()
        mapped: Points = points @ matrix[:, :2].T + matrix[:, 2]
        return mapped

    def backward(self, points: Points) -> Points:
        """Return the pixel of each point's perpendicular projection onto the plane."""
        matrix = self.array()
        pixels: Points = (points - matrix[:, 2]) @ np.linalg.pinv(matrix[:, :2]).T
        return pixels


class RowShift(Stage):
    """Moves each B-scan as a whole: for gaps between B-scans, and for eye motion.

    Shifts are interpolated between B-scans and held beyond the first and last.
    """

    kind: Literal["row_shift"] = "row_shift"
    shifts: tuple[XY, ...] = Field(min_length=1)

    @classmethod
    def to_positions(cls, positions: Array) -> Self:
        """Make the stage that opens the gaps between B-scans, given the y of each."""
        return cls(shifts=tuple((0, at - row) for row, at in enumerate(positions.tolist())))

    def forward(self, points: Points) -> Points:
        shifts = np.array(self.shifts)
        rows = np.arange(len(shifts))
        return points + np.column_stack([np.interp(points[:, 1], rows, s) for s in shifts.T])

    def backward(self, points: Points) -> Points:
        """Map back. A place that a saccade made the scanner visit twice goes to the first visit."""
        shifts = np.array(self.shifts)
        rows = np.arange(len(shifts))
        landed = rows + shifts[:, 1]
        first_visit = np.r_[True, landed[1:] > np.maximum.accumulate(landed)[:-1]]
        y = points[:, 1] - np.interp(points[:, 1], landed[first_visit], shifts[first_visit, 1])
        return np.column_stack([points[:, 0] - np.interp(y, rows, shifts[:, 0]), y])


class PiecewiseAffine(Warp):
    """Affine within each Delaunay triangle of `sources`, and undefined outside them all."""

    kind: Literal["piecewise_affine"] = "piecewise_affine"
    sources: tuple[XY, ...] = Field(min_length=3)
    targets: tuple[XY, ...]

    @model_validator(mode="after")
    def _has_triangles(self) -> Self:
        sources = np.array(self.sources)
        if len(self.targets) != len(sources) or np.linalg.matrix_rank(sources - sources[0]) < 2:
            raise ValueError("each source needs a target, and the sources must span an area")
        return self

    def forward(self, points: Points) -> Points:
        mesh = scipy.spatial.Delaunay(np.array(self.sources))
        triangle = mesh.find_simplex(points)
        frames = mesh.transform[triangle]
        weights = np.einsum("nij,nj->ni", frames[:, :2], points - frames[:, 2])
        weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
        corners = np.array(self.targets)[mesh.simplices[triangle]]
        mapped: Points = np.einsum("ni,nij->nj", weights, corners)
        mapped[triangle < 0] = np.nan
        return mapped

    def backward(self, points: Points) -> Points:
        # The same triangles with the roles swapped: triangulating the targets is another map.
        sources, targets = np.array(self.sources), np.array(self.targets)
        mapped = np.full_like(points, np.nan)
        for corners in scipy.spatial.Delaunay(sources).simplices:
            low, high = targets[corners].min(axis=0), targets[corners].max(axis=0)
            near = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
            edges = targets[corners[1:]] - targets[corners[0]]
            if abs(np.linalg.det(edges)) < 1e-12:
                continue
            weights = (points[near] - targets[corners[0]]) @ np.linalg.inv(edges)
            inside = (weights >= -1e-9).all(axis=1) & (weights.sum(axis=1) <= 1 + 1e-9)
            origin = sources[corners[0]]
            mapped[near[inside]] = origin + weights[inside] @ (sources[corners[1:]] - origin)
        return mapped


class LandmarkWarp(Warp):
    """A smooth warp that passes through landmarks and is the identity beyond `reach` of them.

    `reach` is one distance for all the centres, or one for each.
    """

    kind: Literal["landmarks"] = "landmarks"
    centres: tuple[XY, ...] = Field(min_length=1)
    weights: tuple[XY, ...]
    reach: PositiveFloat | tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        count = len(self.centres)
        if len(self.weights) != count or np.size(self.reach) not in (1, count):
            raise ValueError("each centre needs a weight and a reach")
        return self

    @classmethod
    def through(cls, sources: Points, targets: Points, reach: ArrayLike) -> Self:
        """Make the warp that takes each source exactly to its target."""
        reaches, moves = np.asarray(reach, float), targets - sources
        kernel = scipy.sparse.csc_array(_kernel(sources, sources, reaches))
        # The ridge lets two landmarks that agree share a point.
        ridge = 1e-12 * scipy.sparse.eye_array(len(sources), format="csc")
        with suppress(RuntimeError):  # SuperLU's word for a singular matrix
            weights = scipy.sparse.linalg.splu(kernel + ridge).solve(moves)
            if np.abs(kernel @ weights - moves).max() <= 0.25:
                return cls(
                    centres=sources.tolist(), weights=weights.tolist(), reach=reaches.tolist()
                )
        raise FitError("Two landmarks start at one point but end apart. Move or delete one.")

    def forward(self, points: Points) -> Points:
        kernel = _kernel(points, np.array(self.centres), np.array(self.reach))
        mapped: Points = points + kernel @ np.array(self.weights)
        return mapped

    def fold_probes(self) -> Points:
        """Return the centres, and the point halfway from each to its nearest neighbour."""
        centres = np.array(self.centres)
        nearest = scipy.spatial.KDTree(centres).query(centres, [min(2, len(centres))])[1][:, 0]
        return np.vstack([centres, (centres + centres[nearest]) / 2])


def _kernel(points: Points, centres: Points, reach: Array) -> "Array | scipy.sparse.coo_array":
    """Return each centre's pull on each point. With many, only the pairs within reach cost time."""
    defined = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(centres) <= _FEW_LANDMARKS or reach.max() > 0.2 * np.ptp(centres, axis=0).max():
        return _wendland(scipy.spatial.distance.cdist(points, centres) / reach)
    pairs = scipy.spatial.KDTree(points[defined]).sparse_distance_matrix(
        scipy.spatial.KDTree(centres), reach.max(), output_type="ndarray"
    )
    pulls = _wendland(pairs["v"] / np.broadcast_to(reach, len(centres))[pairs["j"]])
    shape = len(points), len(centres)
    return scipy.sparse.coo_array((pulls, (defined[pairs["i"]], pairs["j"])), shape)


def _wendland(distance: Array) -> Array:
    """Wendland's C2 kernel: positive definite, and zero from a distance of 1."""
    inside = np.maximum(1 - distance, 0)
    inside *= inside
    kernel: Array = inside * inside * (4 * distance + 1)
    return kernel
