"""The nonrigid fit: an affine map, a TSK warp and eye motion, solved together.

Each scan vessel point is pulled onto the nearest like-directed vessel of the photograph, across
that vessel only. All three parts are linear in their unknowns, so a step is one weighted least
squares problem. Lengths are in the pixels of the scan's view.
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
from ..images.working_images import View
from ..vessels.centrelines import Centrelines, Matches
from .motion import Motion

_FOLDS = 4
_STRETCHES_ACROSS = 10


@dataclass(frozen=True, eq=False)
class Model:
    """The terms of a displacement (affine, then fuzzy, then motion) and the penalty on each."""

    size: Size
    rules: Rules
    bending: Array
    motion: Motion | None
    stiffness: float = 0.03
    drift_stiffness: float = 3.0

    @classmethod
    def covering(cls, points: Points, count: int, size: Size, motion: Motion | None) -> "Model":
        """Cluster vessel points into rules, which must hold over the whole scan."""
        rules = Rules.covering(points[:: 1 + len(points) // 500], min(count, len(points) // 4))
        rules = rules.replace(reach=max(rules.reach or 0, 0.6 * max(size)))
        # Penalising second and third derivatives carries the warp smoothly over the empty fovea.
        samples = 14
        basis = rules.basis(pixel_grid(size, (samples, samples)).reshape(-1, 2))
        basis = basis.reshape(samples, samples, -1)
        dx, dy = np.divide(size, samples * np.sqrt(np.prod(size)))
        bends = [
            weight
            * np.sqrt(comb(order, across))
            * np.diff(np.diff(basis, across, axis=1), order - across, axis=0)
            / (dx**across * dy ** (order - across))
            for order, weight in ((2, 0.3), (3, 0.15))
            for across in range(order + 1)
        ]
        bend = np.vstack([b.reshape(-1, basis.shape[2]) for b in bends]) / samples
        return cls(size, rules, bend.T @ bend + 2 * np.eye(basis.shape[2]), motion)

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
        return penalty


@dataclass(frozen=True, eq=False)
class Pulls:
    """What the photograph's vessels ask of each scan point: to move `wanted` along `normals`."""

    normals: Array
    wanted: Array
    weights: Array

    def rows(self, basis: Array) -> tuple[Array, Array]:
        """Return the weighted design and right-hand side."""
        root = np.sqrt(self.weights)
        design = (self.normals * root[:, None])[..., None] * basis[:, None]
        return design.reshape(len(basis), -1), root * self.wanted


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with its solution. A point's displacement comes before `placement`.

    Attributes
    ----------
    placement
        The 3 x 3 matrix, from the scan's view to the photograph's, from which the fit started.
    solution
        (terms, 2).
    shifts
        The eye motion at each point of `lines`.
    reach
        The distance at which a vessel's pull has faded.
    """

    scan: View
    photo: View
    lines: Centrelines
    placement: Array
    model: Model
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
    def grain(self) -> float:
        """The coarser of the two views' pixels."""
        return max(1.0, 1 / self.zoom)

    @cached_property
    def pulls(self) -> Pulls:
        """The pulls on the points where they now lie."""
        return self.pulls_at(self.basis @ self.solution, self.reach)

    def on_photo(self, displacements: Points) -> tuple[Points, Array]:
        """Return the displaced points and their tangents, in the photograph's view."""
        linear = self.placement[:2, :2].T
        points = (self.lines.points + displacements) @ linear + self.placement[:2, 2]
        return points, self.lines.tangents @ linear

    def matches(self, displacements: Points) -> Matches:
        """Match the displaced points with the photograph's vessels."""
        return self.photo.index.match(*self.on_photo(displacements))

    def pulls_at(self, displacements: Points, reach: float) -> Pulls:
        """Return the pulls on displaced points."""
        matches = self.matches(displacements)
        normals = matches.normals @ self.placement[:2, :2]
        lengths = np.linalg.norm(normals, axis=1)
        start = self.on_photo(np.zeros(2))[0]
        wanted = (matches.normals * (matches.targets - start)).sum(axis=1) / lengths
        nearness = 1 / np.square(1 + np.square(matches.distances / lengths / (1.5 * reach)))
        # A wide vessel's centre is less sure than a thin one's.
        precision = 1 / (1 + np.square(self.lines.widths / 12))
        weights = self.lines.weights * matches.likeness * nearness * precision
        if motion := self.model.motion:
            # The vessel map bends a vessel to bridge a jump, which would understate the jump.
            for row in motion.saccades:
                away = self.lines.points[:, 1] - motion.rows[row : row + 2].mean()
                weights = weights * (1 - 0.9 * np.exp(-np.square(away / 6)))
        return Pulls(normals / lengths[:, None], wanted, weights)

    def solved(self, model: Model, pulls: Pulls, reach: float) -> "Fit":
        """Return the fit of a model to some pulls."""
        basis = self.basis if model is self.model else model.basis(self.lines.points, self.shifts)
        design, wanted = pulls.rows(basis)
        solution = _solve(design.T @ design + model.penalty(), design.T @ wanted)
        shifts = basis[:, model.smooth_terms :] @ solution[model.smooth_terms :]
        return replace(self, model=model, solution=solution, shifts=shifts, reach=reach)

    def annealed(self, model: Model, reaches: tuple[float, ...]) -> "Fit":
        """Alternate matching and solving."""
        fit = self
        for reach in reaches:
            fit = fit.solved(model, fit.pulls, reach * self.grain)
        return fit

    @cached_property
    def folds(self) -> Array:
        """Each point's fold. Whole stretches of vessel share one, or neighbours would tell."""
        side = np.sqrt(np.prod(self.scan.size)) / _STRETCHES_ACROSS
        column, row = (self.lines.points // side).astype(int).T
        return np.asarray((column + 2 * row + row // 2) % _FOLDS)

    def held_out(self) -> Points:
        """Return each point's displacement under a fit that left out its fold."""
        return cross_validated(self, self.basis, [self.model])[0]

    def uncertainty(self, points: Points) -> Array:
        """Return the standard error of the mapping at points of the scan's view."""
        design, wanted = self.pulls.rows(self.basis)
        noise = np.square(design @ self.solution.T.ravel() - wanted).sum()
        noise /= self.pulls.weights.sum() + 1e-9
        # Judged with a supple warp: a stiff one would claim to know where it has no vessels.
        supple = replace(self.model, stiffness=min(self.model.stiffness, 0.01))
        covariance = np.linalg.inv(design.T @ design + supple.penalty())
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


def cross_validated(fit: Fit, basis: Array, models: list[Model]) -> list[Points]:
    """Cross-validate models that differ only in their penalties."""
    design, wanted = fit.pulls.rows(basis)
    folds = [fit.folds == fold for fold in range(_FOLDS)]
    parts = [(design[fold], wanted[fold]) for fold in folds]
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
