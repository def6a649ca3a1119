"""The nonrigid fit: an affine map, a TSK warp and eye motion, solved together.

Each scan vessel point is pulled onto the nearest like-directed vessel of the photograph, across
that vessel only. All three parts are linear in their unknowns, so a step is one weighted least
squares problem. Lengths are in the pixels of the scan's working image.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ...base.types import Array, Points, Size
from ...geometry.fuzzy import FuzzyWarp, Rules
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine, RowShift
from ...geometry.transform import AnyStage, Transform
from ..images.working_images import WorkingImage
from ..vessels.centrelines import Centrelines, VesselMatches
from .motion import Motion

_FOLDS = 4
_SAMPLES = 14
_OVERLAP = 1.35
_RIDGE = 0.3
_OPTICS_SPREADS = (0.06, 0.06, 0.06, 0.06, 0.12, 0.1)
"""How large each of `_optical_terms` usually is, as a share of the scan's side."""
_STRETCHES_ACROSS = 10


@dataclass(frozen=True, eq=False)
class WarpModel:
    """The terms of a displacement (affine, then fuzzy, then motion) and the penalty on each.

    Attributes
    ----------
    optics
        (2, smooth terms, n): the bends that two cameras' optics explain, each at its usual size.
        However stiff the warp, these cost little.
    """

    size: Size
    rules: Rules
    bending: Array
    optics: Array
    motion: Motion | None
    stiffness: float = 0.03
    drift_stiffness: float = 3.0

    @classmethod
    def covering(cls, points: Points, count: int, size: Size, motion: Motion | None) -> "WarpModel":
        """Cluster vessel points into rules, which must hold over the whole scan."""
        some = points[:: 1 + len(points) // 500]
        rules = Rules.covering(some, min(count, len(points) // 4))
        # Narrow rules ripple between their centres, which would change a small lesion's area.
        spacing = _OVERLAP * float(np.sqrt(np.prod(size) / len(rules.centres)))
        rules = rules.replace(spacing=spacing, reach=max(rules.reach or 0, 0.6 * max(size)))
        # Penalising second and third derivatives carries the warp smoothly over the empty fovea.
        grid = pixel_grid(size, (_SAMPLES, _SAMPLES)).reshape(-1, 2)
        basis = rules.basis(grid).reshape(_SAMPLES, _SAMPLES, -1)
        dx, dy = np.divide(size, _SAMPLES * np.sqrt(np.prod(size)))
        bends = [
            weight
            * np.sqrt(comb(order, across))
            * np.diff(np.diff(basis, across, axis=1), order - across, axis=0)
            / (dx**across * dy ** (order - across))
            for order, weight in ((2, 0.3), (3, 0.15))
            for across in range(order + 1)
        ]
        bend = np.vstack([b.reshape(-1, basis.shape[2]) for b in bends]) / _SAMPLES
        model = cls(size, rules, bend.T @ bend + _RIDGE * np.eye(basis.shape[2]), np.zeros(0), None)
        smooth = model.basis(grid)
        normal = smooth.T @ smooth + 1e-5 * np.eye(model.smooth_terms)
        optics = np.linalg.solve(normal, smooth.T @ _optical_terms(grid, size))
        return replace(model, optics=optics, motion=motion)

    @property
    def smooth_terms(self) -> int:
        """How many of the terms, the first ones, are not motion."""
        return 3 + len(self.bending)

    def basis(self, points: Points, shifts: Points | float = 0) -> Array:
        """Return the (points, terms) design, for points that eye motion has shifted."""
        moved = points + shifts
        columns = [np.ones((len(points), 1)), moved / self.size - 0.5, self.rules.basis(moved)]
        return np.hstack(columns + ([self.motion.basis(points[:, 1])] if self.motion else []))

    def penalty(self) -> Array:
        """Return the Tikhonov matrix, for the x and then the y of every term."""
        ridges = [2e-3] * 3 + [0.0] * len(self.bending)
        if self.motion:
            ridges += [self.drift_stiffness] * self.motion.drift_terms
            ridges += [0.02] * len(self.motion.saccades)
        penalty = np.diag(ridges * 2)
        for start in (3, 3 + len(ridges)):
            fuzzy = slice(start, start + len(self.bending))
            penalty[fuzzy, fuzzy] = self.stiffness * self.bending
        # Woodbury's identity adds the optics to the covariance that this matrix is the inverse of.
        padding = (0, 0), (0, len(ridges) - self.smooth_terms), (0, 0)
        optics = np.pad(self.optics, padding).reshape(len(penalty), -1)
        costs = penalty @ optics
        freed = costs @ np.linalg.solve(optics.T @ costs + np.eye(optics.shape[1]), costs.T)
        return np.asarray(penalty - freed)


def _optical_terms(points: Points, size: Size) -> Array:
    """Return the (2, points, n) bends from a turn of the eye, and from a lens's distortion."""
    side = np.sqrt(np.prod(size))
    z = (points - np.divide(size, 2)) @ (1, 1j) / side
    squared = np.abs(z) ** 2
    terms = np.column_stack([z * z, 1j * z * z, squared, 1j * squared, z * squared, z * squared**2])
    return np.asarray(np.array([terms.real, terms.imag]) * side * _OPTICS_SPREADS)


@dataclass(frozen=True, eq=False)
class Correspondences:
    """Point-to-line constraints: each scan point should move by `offsets` along `normals`."""

    normals: Array
    offsets: Array
    weights: Array

    def rows(self, basis: Array) -> tuple[Array, Array]:
        """Return the weighted design and right-hand side."""
        root = np.sqrt(self.weights)
        design = (self.normals * root[:, None])[..., None] * basis[:, None]
        return design.reshape(len(basis), -1), root * self.offsets


@dataclass(frozen=True, eq=False)
class WarpFit:
    """A model with its solution. A point's displacement comes before `placement`.

    Attributes
    ----------
    placement
        The 3 x 3 matrix between the two working images from which the fit started.
    solution
        (terms, 2).
    shifts
        The eye motion at each point of `lines`.
    reach
        The scale of the robust weights: more distant vessels count for little.
    """

    scan: WorkingImage
    photo: WorkingImage
    lines: Centrelines
    placement: Array
    model: WarpModel
    solution: Array
    shifts: Points
    reach: float

    @cached_property
    def basis(self) -> Array:
        """The model's design at the fit's points."""
        return self.model.basis(self.lines.points, self.shifts)

    @cached_property
    def zoom(self) -> float:
        """The photograph's pixels in one of the scan's."""
        return float(np.sqrt(abs(np.linalg.det(self.placement))))

    @property
    def coarse_px(self) -> float:
        """The coarser of the two working images' pixels."""
        return max(1.0, 1 / self.zoom)

    @cached_property
    def pairs(self) -> Correspondences:
        """The correspondences of the points where they now lie."""
        return self.correspond(self.basis @ self.solution, self.reach)

    def on_photo(self, displacements: Points) -> tuple[Points, Array]:
        """Return the displaced points and their tangents, in the photograph's working image."""
        linear = self.placement[:2, :2].T
        points = (self.lines.points + displacements) @ linear + self.placement[:2, 2]
        return points, self.lines.tangents @ linear

    def matches(self, displacements: Points) -> VesselMatches:
        """Match the displaced points with the photograph's vessels."""
        return self.photo.index.match(*self.on_photo(displacements))

    def correspond(self, displacements: Points, reach: float) -> Correspondences:
        """Return the correspondences of displaced points."""
        matches = self.matches(displacements)
        normals = matches.normals @ self.placement[:2, :2]
        lengths = np.linalg.norm(normals, axis=1)
        start = self.on_photo(np.zeros(2))[0]
        offsets = (matches.normals * (matches.targets - start)).sum(axis=1) / lengths
        nearness = 1 / np.square(1 + np.square(matches.distances / lengths / (1.5 * reach)))
        # A wide vessel's centre is less sure than a thin one's.
        precision = 1 / (1 + np.square(self.lines.widths / 12))
        weights = self.lines.weights * matches.similarity * nearness * precision
        if motion := self.model.motion:
            # The vessel map bends a vessel to bridge a jump, which would understate the jump.
            for row in motion.saccades:
                away = self.lines.points[:, 1] - motion.rows[row : row + 2].mean()
                weights = weights * (1 - 0.9 * np.exp(-np.square(away / 6)))
        return Correspondences(normals / lengths[:, None], offsets, weights)

    def solve(self, model: WarpModel, pairs: Correspondences, reach: float) -> "WarpFit":
        """Return the fit of a model to correspondences."""
        basis = self.basis if model is self.model else model.basis(self.lines.points, self.shifts)
        design, offsets = pairs.rows(basis)
        solution = _solve(design.T @ design + model.penalty(), design.T @ offsets)
        shifts = basis[:, model.smooth_terms :] @ solution[model.smooth_terms :]
        return replace(self, model=model, solution=solution, shifts=shifts, reach=reach)

    def anneal(self, model: WarpModel, reaches: tuple[float, ...]) -> "WarpFit":
        """Alternate matching and solving."""
        fit = self
        for reach in reaches:
            fit = fit.solve(model, fit.pairs, reach * self.coarse_px)
        return fit

    @cached_property
    def _squares(self) -> Array:
        side = np.sqrt(np.prod(self.scan.size)) / _STRETCHES_ACROSS
        return np.asarray(self.lines.points // side, int).clip(0).T

    @cached_property
    def stretches(self) -> Array:
        """Each point's stretch of vessel. The errors along one are correlated."""
        return np.asarray(np.ravel_multi_index(tuple(self._squares), self._squares.max(axis=1) + 1))

    @cached_property
    def folds(self) -> Array:
        """Each point's fold, which a whole stretch shares."""
        column, row = self._squares
        return np.asarray((column + 2 * row + row // 2) % _FOLDS)

    def held_out(self) -> Points:
        """Return each point's displacement under a fit that left out its fold."""
        return cross_validate(self, self.basis, [self.model])[0]

    def uncertainty(self, points: Points) -> Array:
        """Return the standard error of the mapping at points of the scan's working image."""
        design, offsets = self.pairs.rows(self.basis)
        noise = np.square(design @ self.solution.T.ravel() - offsets).sum()
        noise /= self.pairs.weights.sum() + 1e-9
        # A stiff warp would understate the error far from vessels, so a flexible one is used.
        flexible = replace(self.model, stiffness=min(self.model.stiffness, 0.01))
        covariance = np.linalg.inv(design.T @ design + flexible.penalty())
        basis = self.model.basis(points)
        count = basis.shape[1]
        summed = covariance[:count, :count] + covariance[count:, count:]
        return np.asarray(np.sqrt(4 * noise * ((basis @ summed) * basis).sum(axis=1)))

    def transform(self) -> Transform:
        """Return the fit as a map from scan pixels to the photograph's."""
        model, scan = self.model, self.scan
        affine = np.eye(3)
        affine[:2, :2] += (self.solution[1:3] / np.array(model.size)[:, None]).T
        affine[:2, 2] = self.solution[0] - self.solution[1:3].sum(axis=0) / 2
        # The solution adds its parts, whereas stages follow one another.
        inward = np.linalg.inv(affine[:2, :2]).T
        consequents = self.solution[3 : model.smooth_terms] @ inward
        shifts = np.array(scan.gaps.shifts)
        if model.motion:
            motion = model.motion.basis(scan.rows) @ self.solution[model.smooth_terms :]
            shifts = shifts + motion / np.diag(scan.scaling.array())[:2]
        to_photo = np.linalg.inv(self.photo.scaling.array()) @ self.placement @ affine
        stages: tuple[AnyStage, ...] = (
            *([RowShift(shifts=shifts.round(4).tolist())] if shifts.any() else []),
            scan.scaling,
            FuzzyWarp(rules=model.rules, consequents=consequents.tolist()),
            Affine.of(to_photo),
        )
        return Transform(source="scan_px", target="fundus_px", stages=stages)


def cross_validate(fit: WarpFit, basis: Array, models: list[WarpModel]) -> list[Points]:
    """Cross-validate models that differ only in their penalties."""
    design, offsets = fit.pairs.rows(basis)
    folds = [fit.folds == fold for fold in range(_FOLDS)]
    parts = [(design[fold], offsets[fold]) for fold in folds]
    normals = np.array([rows.T @ rows for rows, _ in parts])
    rights = np.array([rows.T @ values for rows, values in parts])
    normals, rights = normals.sum(axis=0) - normals, rights.sum(axis=0) - rights
    bases = [basis[fold] for fold in folds]
    results: list[Points] = []
    for model in models:
        penalty, displacements = model.penalty(), np.empty((len(basis), 2))
        for fold, unseen, normal, right in zip(folds, bases, normals, rights, strict=True):
            displacements[fold] = unseen @ _solve(normal + penalty, right)
        results.append(displacements)
    return results


def _solve(normal: Array, right: Array) -> Array:
    factor = cho_factor(normal, check_finite=False)
    return np.asarray(cho_solve(factor, right, check_finite=False).reshape(2, -1).T)
