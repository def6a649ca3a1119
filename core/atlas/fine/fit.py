"""Fitting a smooth 3D displacement to the tissue, by Gauss-Newton from coarse to fine."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...base.types import Array, Points
from ...geometry.stages import Plane
from .edges import surface_distances
from .grid import DIAGONAL, Elasticity, Grid, area_scales, outer_products
from .level import Level, Scale
from .paint import Palette, StainEquations, fit_palette
from .raster import Raster, blur
from .sampler import Sampler

COARSE = (
    Scale(step=2, blur=5.0, spacing=36, slab=6.0, terms=20, rounds=4),
    Scale(step=2, blur=3.0, spacing=18, slab=4.5, terms=20, rounds=4),
)
MIDDLE = Scale(step=2, blur=1.8, spacing=12, slab=2.2, terms=40, rounds=4)
FINEST = Scale(step=1, blur=1.1, spacing=9, slab=1.3, terms=40, rounds=3)
_SHARPEST = replace(FINEST, blur=0.8)
"""It takes the place of `FINEST` where the voxels are too small to show as steps at this blur."""

_STRETCHING = 0.4
_BENDING = 30.0
_RELIEF_STRETCHING = 0.1
_RELIEF_BENDING = 15.0
_GAP_STIFFNESS = 0.1
"""Of glass and of the atlas's cavities, relative to tissue."""
_ANCHORING = 1e-5
_BRAIN_ANCHORING, _SERIES_ANCHORING = 1.5e-4, 3e-4
"""The pull, for each square unit of tissue, to the depth that the search or a series gives. The
search and this fit err about equally, and independently, so the best depth lies between them."""
_STAIN_WEIGHT = 0.15
_EDGE_WEIGHT = 2.0
_LANDMARK_WEIGHT = 3000.0
_BENT_SLAB = 0.22
"""The share of a scale's slab that is read in an atlas that is not a brain."""
_ROBUST = 2.0
"""Where the stain differs from the atlas's by this many deviations, it counts half."""
_AREA_SCALES = (0.5, 2.0)
_LEAST_AREA_SCALE = 0.15
_STRIDES = (0.5, 1.0, 1.5)
"""The least, first and greatest multiple of a Gauss-Newton step that a node takes."""


class Fit:
    """The displacement of a raster from a plane, in units along the plane's axes and its normal.

    Attributes
    ----------
    rest
        The (3, rows, columns) coefficients, on `finest`, of the displacement that costs nothing:
        the relief that a series' other sections have.
    coefficients
        Those of the elastic displacement that adds to it, on the present level's grid.
    keep_tilt
        Whether the depth is held to the plane, as in a series.
    neighbours
        What other sections tell of the stain. It adds to the section's own equations.
    landmarks
        Pixels and the atlas positions that they are held at.
    """

    def __init__(self, raster: Raster, sampler: Sampler, plane: Plane, keep_tilt: bool) -> None:
        self.raster, self.sampler, self.keep_tilt = raster, sampler, keep_tilt
        steps = plane.array()[:, :2] * raster.pixels_a_unit
        self.axes = np.column_stack([steps, plane.normal() * raster.unit_um])
        self.origin = plane.forward(raster.corner[None])[0]
        voxel_um = np.array(sampler.atlas.voxel_um)
        self._axes = (self.axes / voxel_um[:, None]).astype(np.float32)
        self._origin = (self.origin / voxel_um).astype(np.float32)[:, None, None]
        self._voxel_units = float(voxel_um.mean() / raster.unit_um)
        self._levels: dict[Scale, Level] = {}
        # Placing keeps a brain's section flat, but has already fitted the broad bends of any other.
        is_brain = sampler.atlas.is_brain
        self.coarse = COARSE if is_brain else COARSE[1:]
        self.scales = (*self.coarse, MIDDLE, _SHARPEST if self._voxel_units < 1 else FINEST)
        self._slab_share = 1 if is_brain else _BENT_SLAB
        alone = _BRAIN_ANCHORING if is_brain else _ANCHORING
        self._pulls = (_ANCHORING, _ANCHORING, _SERIES_ANCHORING if keep_tilt else alone)
        self.level = self.level_at(self.coarse[0])
        self.finest = Grid(raster.cover.shape, 1, FINEST.spacing)
        self.rest = np.zeros((3, *self.finest.shape))
        self.coefficients = np.zeros((3, *self.level.grid.shape))
        self.neighbours: StainEquations | None = None
        self.landmarks: tuple[Points, Points] | None = None

    def level_at(self, scale: Scale) -> Level:
        """Return the raster at a scale."""
        if scale not in self._levels:
            self._levels[scale] = Level(self.raster, scale, self._voxel_units)
        return self._levels[scale]

    def to_units(self, points_um: Points) -> Points:
        """Map (n, 3) atlas positions to this fit's axes."""
        return np.asarray((points_um - self.origin) @ np.linalg.inv(self.axes).T)

    def to_voxels(self, positions: Array) -> Array:
        """Return the atlas's fractional indices at (3, rows, columns) positions."""
        return np.asarray(np.tensordot(self._axes, positions.astype("f4"), 1) + self._origin)

    def displacements(self, mapping: Callable[[Points], Points], places: Array) -> Array:
        """Return a map from pixels to the atlas as (3, ...) displacements of (2, ...) places."""
        units = places.reshape(2, -1).T
        moved = self.to_units(mapping(self.raster.to_pixels(units)))
        moved[:, :2] -= units
        return np.asarray(np.nan_to_num(moved).T.reshape(3, *places.shape[1:]))

    def total(self) -> Array:
        """Return the whole displacement's coefficients, on `finest`."""
        return np.asarray(self.rest + self.finest.adopt(self.coefficients, self.level.grid))

    def positions(self, level: Level) -> Array:
        """Return the (3, rows, columns) displaced positions of a level's pixels."""
        grid = Grid(level.tissue.shape, level.scale.step, FINEST.spacing)
        positions = grid.evaluate(self.total())
        positions[:2] += level.centres
        return positions

    def run(self, scales: Sequence[Scale], rounds: int | None = None) -> None:
        """Improve the displacement at each scale in turn, for its own number of rounds or these."""
        for scale in scales:
            before, self.level = self.level.grid, self.level_at(scale)
            level, grid = self.level, self.level.grid
            self.coefficients = grid.adopt(self.coefficients, before)
            positions = self.positions(level)
            at_rest = positions - grid.evaluate(self.coefficients)
            firm = level.tissue * ~self.sampler.is_cavity(
                self.sampler(self.to_voxels(positions))[0]
            )
            self._share, firmness = grid.gather(np.stack([level.tissue, firm]))
            self._share *= (scale.step / scale.spacing) ** 2
            firmness *= (scale.step / scale.spacing) ** 2
            self._stiffen(_GAP_STIFFNESS + (1 - _GAP_STIFFNESS) * firmness)
            self._relief = Elasticity(grid, self._stiffness, _RELIEF_STRETCHING, _RELIEF_BENDING)
            self._weights = level.domain
            self._stride = np.full(grid.shape, _STRIDES[1])
            self._last_step = np.zeros_like(self.coefficients)
            for index in range(rounds or scale.rounds):
                self._improve(at_rest, repaint=index % 2 == 0)

    def _stiffen(self, stiffness: Array) -> None:
        self._stiffness = stiffness
        self._in_plane = Elasticity(self.level.grid, stiffness, _STRETCHING, _BENDING)

    def _improve(self, at_rest: Array, repaint: bool) -> None:
        """Take one Gauss-Newton step."""
        grid, scale = self.level.grid, self.level.scale
        shifts = grid.evaluate(self.coefficients)
        positions = at_rest + shifts
        depth = max(self._slab_share * scale.slab, self._voxel_units)
        lifts = np.multiply.outer(self._axes[:, 2], np.array([0, -depth, depth], np.float32))
        slab = self.to_voxels(positions)[:, None] + lifts[..., None, None]
        jacobian = jacobian_of(positions, scale.step)
        curvature, slope = self._stain_term(slab, depth, jacobian, repaint)
        self._add_edge_term(curvature, slope, slab, depth, jacobian)
        self._add_anchors(curvature, slope, shifts, positions)

        bent = self.coefficients - self._affine_part()
        forces = [*self._in_plane.gradient(bent[:2]), self._relief.gradient(bent[2])]
        elastic = np.stack([self._in_plane.hessian, self._in_plane.hessian, self._relief.hessian])
        step = grid.solve(curvature, grid.gather(slope) - forces, elastic)
        # Noise makes steps too short, and a thin bright layer makes them swing to and fro.
        along, before = (
            ndimage.uniform_filter((each * self._last_step).sum(axis=0), 3)
            for each in (step, self._last_step)
        )
        self._stride = (self._stride / (1 - along / (before + 1e-9)).clip(0.1)).clip(*_STRIDES[::2])
        self._last_step = step
        self._advance(self._stride * step)

    def _repaint(self, grey: Array, labels: Array) -> Palette:
        """Learn the stain of the atlas's structures from where they lie now."""
        level = self.level
        equations = level.spots.compare(
            self.sampler, grey, labels, level.stain, np.sqrt(self._weights)
        )
        self.equations = equations
        if others := self.neighbours:
            equations = StainEquations(
                equations.gram + others.gram, equations.moments + others.moments
            )
        return fit_palette(self.sampler, equations, grey, labels, level.domain, level.scale.terms)

    def _stain_term(
        self, slab: Array, depth: float, jacobian: Array, repaint: bool
    ) -> tuple[Array, Array]:
        level, scale, weights = self.level, self.level.scale, self._weights
        grey, labels = self.sampler(slab)
        # The depth is as uncertain as the rest, so all but the finest scale blur along it too.
        is_finest = scale == self.scales[-1]
        layers = 1 if is_finest else 3
        if repaint and not is_finest:
            self._palette = self._repaint(grey, labels)
        painted = self._palette.paint(grey, labels)
        deeper = (painted[:, 2] - painted[:, 1]) / np.float32(2 * depth)
        expected, deeper = level.band_pass(np.stack([painted[:, :layers].mean(axis=1), deeper]))

        def total(first: Array, second: Array) -> Array:
            return np.asarray(np.einsum("cij,cij->c", first * weights, second)[:, None, None])

        gain = (total(expected, level.detail) / (total(expected, expected) + 1e-6)).clip(0, 2)
        residual = level.detail - gain * expected
        noise = np.sqrt(total(residual, residual) / (weights.sum() + 1) + 1e-4)
        residual /= noise
        misfit = blur(np.square(residual).mean(axis=0) * level.domain, level.variance)
        self._weights = level.domain / (1 + misfit / _ROBUST**2)

        down, across = np.gradient(expected, scale.step, axis=(1, 2))
        (a, b), (c, d) = jacobian
        (a, b), (c, d) = jacobian / (a * d - b * c).clip(0.3)
        gradients = np.stack([d * across - c * down, a * down - b * across, deeper])
        gradients *= gain / noise
        # Pixels within a blur of each other tell the same thing.
        worth = self._weights * np.float32(_STAIN_WEIGHT * (scale.step / scale.blur) ** 2)
        slope = np.einsum("kcij,cij->kij", gradients, residual * worth)
        return outer_products(gradients, worth), slope

    def _add_edge_term(
        self, curvature: Array, slope: Array, slab: Array, depth: float, jacobian: Array
    ) -> None:
        scale, edge = self.level.scale, self.level.edge
        rows, columns = edge.at
        (a, b), (c, d) = jacobian[:, :, rows, columns]
        x, y = edge.outward
        outward = np.array([d * x - c * y, a * y - b * x])
        outward /= np.hypot(*outward) + 1e-6
        here, below, above = surface_distances(
            self.sampler, slab[:, :, rows, columns], self._axes[:, :2] @ outward, 6 * scale.blur
        )
        gap = np.nan_to_num(here - edge.inset * scale.step)
        steepness = np.nan_to_num((below - above) / (2 * depth)).clip(-3, 3)
        # Tissue beyond the atlas is surely misplaced. An edge within it may be a tear.
        excess = 1 + np.square(gap / (1.5 * scale.blur))
        weights = np.isfinite(here) / np.where(gap < 0, np.sqrt(excess), excess**2)
        weights *= _EDGE_WEIGHT * scale.step / scale.blur / (1 + steepness**2)
        gradients = np.vstack([outward, steepness])
        curvature[:, rows, columns] += outer_products(gradients[:, None], weights)
        slope[:, rows, columns] += gradients * gap * weights

    def _add_anchors(self, curvature: Array, slope: Array, shifts: Array, positions: Array) -> None:
        """Hold the tissue weakly at rest, and the landmarks firmly at their targets."""
        level = self.level
        area = level.tissue * level.scale.step**2
        for axis, pull in enumerate(self._pulls):
            curvature[DIAGONAL[axis]] += pull * area
            slope[axis] -= pull * area * shifts[axis]
        if self.landmarks:
            sources = self.raster.to_units(self.landmarks[0])
            indices = (sources[:, ::-1] // level.scale.step).astype(int)
            within = ((indices >= 0) & (indices < area.shape)).all(axis=1)
            at = rows, columns = tuple(indices[within].T)
            misses = self.to_units(self.landmarks[1])[within].T - positions[:, rows, columns]
            misses[:2] += level.centres[:, rows, columns] - sources[within].T
            for axis, miss in enumerate(misses):
                np.add.at(curvature[DIAGONAL[axis]], at, _LANDMARK_WEIGHT)
                np.add.at(slope[axis], at, _LANDMARK_WEIGHT * miss)

    def _affine_part(self) -> Array:
        """Return the part of the displacement that only moves the plane, and so costs nothing."""
        affine = self.level.grid.affine_part(self.coefficients, self._share)
        if self.keep_tilt:
            affine[2] = 0
        return affine

    def _advance(self, step: Array) -> None:
        """Take as much of a step as cannot fold, and stiffen the grid where it is strained."""
        grid = self.level.grid
        share = np.ones(grid.shape)
        floor = np.minimum(area_scales(self.coefficients, grid.spacing)[0], _LEAST_AREA_SCALE)
        for attempt in range(12):
            least, most = area_scales(self.coefficients + share * step, grid.spacing)
            folding = least < floor - 0.01
            if not folding.any():
                self.coefficients = self.coefficients + share * step
                break
            share[ndimage.maximum_filter(folding, 3 + 2 * (attempt // 2))] /= 2
        strained = (self._share > 0.3) & ((least < _AREA_SCALES[0]) | (most > _AREA_SCALES[1]))
        if (strained := strained | (share < 1)).any():
            self._stiffen(self._stiffness * np.where(ndimage.maximum_filter(strained, 3), 2, 1))


def jacobian_of(positions: Array, step: int) -> Array:
    """Return the (2, 2, rows, columns) derivatives of x and y, along x and y."""
    return np.array([np.gradient(each, step)[::-1] for each in positions[:2]])
