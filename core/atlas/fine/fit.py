"""Fitting a smooth 3D displacement to one piece of tissue, by Gauss-Newton from coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...base.types import Array, Points
from ...geometry.stages import Plane
from ...geometry.transform import Transform
from .edges import find_edge, surface_distances
from .grid import Grid, outer_products
from .paint import Palette, Sampler, fit_palette
from .raster import Raster, blur, halve


@dataclass(frozen=True)
class Level:
    """One stage of the fit. Its lengths are in units."""

    step: int
    blur: float
    spacing: float
    rounds: int


COARSE = (Level(2, 5.0, 36, 4), Level(2, 3.0, 18, 4))
FINE = (Level(2, 1.8, 12, 4), Level(1, 1.1, 9, 3))

_STRETCHING = 1.0
_BENDING = 60.0
_RELIEF_STRETCHING = 1.0
_RELIEF_BENDING = 600.0
_GLASS_STIFFNESS = 0.1
_ANCHORING = 1e-5
_SERIES_ANCHORING = 3e-4
"""The pull, for each square unit of tissue, to the depth that a series gives."""
_STAIN_WEIGHT = 0.15
_EDGE_WEIGHT = 1.0
_ERODE = 1
_POWER = 2
_DRIFT = 30
_LANDMARK_WEIGHT = 100.0
_SHADING_BLURS = 5.0
"""What varies over more than this many blurs is lighting or staining, not anatomy."""
_ROBUST = 2.0
_AREA_SCALES = (0.5, 2.0)
_LEAST_AREA_SCALE = 0.15
_OVERSHOOT = 1.5


class View:
    """A raster as one level sees it."""

    def __init__(self, raster: Raster, level: Level, voxel_units: float) -> None:
        stain, cover, unknown = raster.stain, raster.cover, raster.unknown
        if level.step == 2:
            stain, cover, unknown = halve(stain), halve(cover), halve(unknown) > 0.3
        self.level, self.stain = level, stain
        self.tissue = ((cover > 0.5) & ~unknown).astype(np.float32)
        # Ventricles are holes, and their stain counts. That of the blurred outer edge does not.
        enclosed = ndimage.binary_fill_holes((cover > 0.5) | unknown) & ~unknown
        self.inner = ndimage.binary_erosion(
            enclosed & ndimage.binary_fill_holes(cover > 0.5), iterations=-(-_ERODE // level.step)
        )
        self.domain = self.inner.astype(np.float32)
        self.edge = find_edge(cover, unknown)
        self.grid = Grid(cover.shape, level.step, level.spacing)
        self.shading = Grid(cover.shape, level.step, _SHADING_BLURS * level.blur)
        self.centres = ((np.indices(cover.shape)[::-1] + 0.5) * level.step).astype(np.float32)
        # Each side gets the blur that the other already has.
        self.atlas_variance = (level.blur**2 + raster.sharpness**2 / 6) / level.step**2
        self._coverage = 1 / (blur(self.domain, self.atlas_variance) + np.float32(1e-3))
        variance = (level.blur**2 + voxel_units**2 / 12) / level.step**2
        self.smooth = blur(stain * self.domain, variance) / (blur(self.domain, variance) + 1e-3)
        self.detail = self.smooth - self.shading.local_mean(self.smooth, self.domain)

    def band_pass(self, images: Array) -> Array:
        """Return images of the atlas with only the detail that this level compares."""
        smooth = blur(images * self.domain, self.atlas_variance) * self._coverage
        return np.asarray(smooth - self.shading.local_mean(smooth, self.domain))


class Fit:
    """The displacement of a raster from a plane, in units along the plane's axes and its normal."""

    def __init__(
        self,
        raster: Raster,
        sampler: Sampler,
        start: Transform,
        keep_tilt: bool = False,
        landmarks: tuple[Points, Points] | None = None,
    ) -> None:
        self.raster, self.sampler, self.keep_tilt = raster, sampler, keep_tilt
        plane: Plane = start.plane
        steps = plane.array()[:, :2] * raster.pixels_a_unit
        self.axes = np.column_stack([steps, plane.normal() * raster.unit_um])
        self.origin = plane.forward(raster.corner[None])[0]
        voxel_um = np.array(sampler.atlas.voxel_um)
        self._axes = (self.axes / voxel_um[:, None]).astype(np.float32)
        self._origin = (self.origin / voxel_um).astype(np.float32)[:, None, None]
        self._voxel_units = float(voxel_um.mean() / raster.unit_um)
        self._landmarks = landmarks and (raster.to_units(landmarks[0]), self.to_units(landmarks[1]))
        self.view = View(raster, COARSE[0], self._voxel_units)
        self.coefficients = np.zeros((3, *self.view.grid.shape))
        self.palette: Palette | None = None

    def to_units(self, points_um: Points) -> Points:
        """Map (n, 3) atlas positions to this fit's axes."""
        return np.asarray((points_um - self.origin) @ np.linalg.inv(self.axes).T)

    def run(self, levels: Sequence[Level]) -> None:
        """Improve the displacement at each level in turn."""
        for level in levels:
            self.look(level)
            weights = self.view.domain
            grid = self.view.grid
            share = grid.gather(self.view.tissue) * (level.step / level.spacing) ** 2
            self._share = share
            self._stiffen(_GLASS_STIFFNESS + (1 - _GLASS_STIFFNESS) * share)
            for round_ in range(level.rounds):
                weights = self._improve(weights, repaint=round_ % 2 == 0)

    def look(self, level: Level) -> None:
        """Carry the displacement over to a level's grid."""
        if level != self.view.level:
            before, self.view = self.view.grid, View(self.raster, level, self._voxel_units)
            self.coefficients = self.view.grid.adopt(self.coefficients, before)

    def positions(self) -> Array:
        """Return the (3, rows, columns) displaced positions of the present level's pixels."""
        positions = self.view.grid.evaluate(self.coefficients)
        positions[:2] += self.view.centres
        return positions

    def voxels(self, positions: Array) -> Array:
        """Return the atlas's fractional indices at (3, rows, columns) positions."""
        return np.asarray(np.tensordot(self._axes, positions, 1) + self._origin)

    def repaint(self, grey: Array, labels: Array, weights: Array) -> Palette:
        """Learn the stain of the atlas's structures from where they lie now."""
        view = self.view
        stain = view.stain
        if self.palette:
            stain = stain - self._drift(stain - self.palette.paint(grey, labels), weights)
        every = 2 // view.level.step
        sparse = np.s_[..., ::every, ::every]
        used = view.inner[sparse]
        self.palette = fit_palette(
            self.sampler.atlas,
            grey[sparse][used],
            labels[sparse][used],
            stain[sparse][:, used],
            4 * weights[sparse][used],
        )
        return self.palette

    def _drift(self, residual: Array, weights: Array) -> Array:
        return Grid(weights.shape, self.view.level.step, _DRIFT).local_mean(residual, weights)

    def _stiffen(self, stiffness: Array) -> None:
        grid = self.view.grid
        self._stiffness = stiffness
        in_plane = grid.energy(stiffness, _STRETCHING, _BENDING)
        relief = grid.energy(np.ones(grid.shape), _RELIEF_STRETCHING, _RELIEF_BENDING)
        self._energies = [in_plane, in_plane, relief]

    def _improve(self, weights: Array, repaint: bool) -> Array:
        """Take one Gauss-Newton step, and return how far each pixel's stain was believed."""
        view, grid = self.view, self.view.grid
        positions = self.positions()
        voxels = self.voxels(positions)
        depth = max(view.level.blur, self._voxel_units)
        lifts = np.multiply.outer(self._axes[:, 2], np.array([0, -depth, depth], np.float32))
        slab = voxels[:, None] + lifts[..., None, None]
        (a, b), (c, d) = (np.gradient(each, view.level.step)[::-1] for each in positions[:2])
        jacobian = np.array([[a, b], [c, d]])

        curvature, slope, weights = self._stain_term(slab, depth, jacobian, weights, repaint)
        self._add_edge_term(curvature, slope, slab, depth, jacobian)
        self._add_anchors(curvature, slope, positions)

        bent = self.coefficients - self._affine_part()
        elastic = [energy @ each.ravel() for energy, each in zip(self._energies, bent, strict=True)]
        downhill = grid.gather(slope) - np.reshape(elastic, bent.shape)
        self._advance(_OVERSHOOT * grid.solve(curvature, downhill, self._energies))
        return weights

    def _stain_term(
        self, slab: Array, depth: float, jacobian: Array, weights: Array, repaint: bool
    ) -> tuple[Array, Array, Array]:
        view, level = self.view, self.view.level
        grey, labels = self.sampler(slab)
        palette = self.palette
        if repaint or palette is None:
            palette = self.repaint(grey[0], labels[0], weights)
        here, below, above = np.moveaxis(palette.paint(grey, labels), 1, 0)
        expected, deeper = view.band_pass(np.stack([here, (above - below) / np.float32(2 * depth)]))

        def total(first: Array, second: Array) -> Array:
            return np.asarray(np.einsum("cij,cij->c", first * weights, second)[:, None, None])

        gain = (total(expected, view.detail) / (total(expected, expected) + 1e-6)).clip(0, 2)
        residual = view.detail - gain * expected
        noise = np.sqrt(total(residual, residual) / (weights.sum() + 1) + 1e-4)
        residual /= noise
        misfit = blur(np.square(residual).mean(axis=0) * view.domain, view.atlas_variance)
        weights = view.domain / (1 + misfit / _ROBUST**2) ** 2

        down, across = np.gradient(expected, level.step, axis=(1, 2))
        (a, b), (c, d) = jacobian / _determinant(jacobian).clip(0.3)
        gradients = np.stack([d * across - c * down, a * down - b * across, deeper])
        gradients *= gain / noise
        # Pixels within a blur of each other tell the same thing.
        worth = weights * np.float32(_STAIN_WEIGHT * level.step**2 / level.blur**_POWER)
        slope = np.einsum("kcij,cij->kij", gradients, residual * worth)
        return outer_products(gradients, worth), slope, weights

    def _add_edge_term(
        self, curvature: Array, slope: Array, slab: Array, depth: float, jacobian: Array
    ) -> None:
        edge, level = self.view.edge, self.view.level
        (a, b), (c, d) = jacobian[:, :, *edge.at]
        x, y = edge.outward
        outward = np.array([d * x - c * y, a * y - b * x])
        outward /= np.hypot(*outward) + 1e-6
        here, below, above = surface_distances(
            self.sampler, slab[:, :, *edge.at], self._axes[:, :2] @ outward, 6 * level.blur
        )
        gap = np.nan_to_num(here - edge.inset * level.step)
        steepness = np.nan_to_num((below - above) / (2 * depth)).clip(-3, 3)
        # Tissue beyond the atlas is surely misplaced. An edge within it may be a tear.
        excess = 1 + np.square(gap / (1.5 * level.blur))
        weights = np.isfinite(here) / np.where(gap < 0, np.sqrt(excess), excess**2)
        weights *= _EDGE_WEIGHT * level.step / level.blur / (1 + steepness**2)
        gradients = np.vstack([outward, steepness])
        curvature[:, *edge.at] += outer_products(gradients[:, None], weights)
        slope[:, *edge.at] += gradients * gap * weights

    def _add_anchors(self, curvature: Array, slope: Array, positions: Array) -> None:
        """Hold the tissue weakly where it started, and the landmarks firmly at their targets."""
        view, diagonal = self.view, (0, 3, 5)
        area = view.tissue * view.level.step**2
        shifts = (*(positions[:2] - view.centres), positions[2])
        pulls = (_ANCHORING, _ANCHORING, _SERIES_ANCHORING if self.keep_tilt else _ANCHORING)
        for axis, (shift, pull) in enumerate(zip(shifts, pulls, strict=True)):
            curvature[diagonal[axis]] += pull * area
            slope[axis] -= pull * area * shift
        if self._landmarks:
            sources, targets = self._landmarks
            indices = (sources[:, ::-1] // view.level.step).astype(int)
            within = ((indices >= 0) & (indices < area.shape)).all(axis=1)
            at = tuple(indices[within].T)
            wanted = (targets - np.pad(sources, ((0, 0), (0, 1))))[within]
            for axis, shift in enumerate(shifts):
                np.add.at(curvature[diagonal[axis]], at, _LANDMARK_WEIGHT)
                np.add.at(slope[axis], at, _LANDMARK_WEIGHT * (wanted[:, axis] - shift[at]))

    def _affine_part(self) -> Array:
        """Return the part of the displacement that only moves the plane, and so costs nothing."""
        grid = self.view.grid
        terms = np.vstack([grid.nodes.reshape(2, -1), np.ones(self._share.size)])
        weighted = terms * (self._share.ravel() + 1e-6)
        fitted = np.linalg.solve(weighted @ terms.T, weighted @ self.coefficients.reshape(3, -1).T)
        affine = (fitted.T @ terms).reshape(self.coefficients.shape)
        if self.keep_tilt:
            affine[2] = 0
        return np.asarray(affine)

    def _advance(self, step: Array) -> None:
        """Take as much of a step as cannot fold, and stiffen the grid where it is strained."""
        grid = self.view.grid
        share = np.ones(grid.shape)
        for attempt in range(12):
            least, most = _area_scales(self.coefficients + share * step, grid.spacing)
            folding = least < _LEAST_AREA_SCALE
            if not folding.any():
                self.coefficients = self.coefficients + share * step
                break
            share[ndimage.maximum_filter(folding, 3 + 2 * (attempt // 2))] /= 2
        on_tissue = self._share > 0.3
        strained = on_tissue & ((least < _AREA_SCALES[0]) | (most > _AREA_SCALES[1]))
        if (strained := strained | (share < 1)).any():
            self._stiffen(self._stiffness * np.where(ndimage.maximum_filter(strained, 3), 2, 1))


def _determinant(jacobian: Array) -> Array:
    (a, b), (c, d) = jacobian
    return np.asarray(a * d - b * c)


def _area_scales(coefficients: Array, spacing: float) -> tuple[Array, Array]:
    """Return the least and greatest area scale of the control net's corners at each node."""
    padded = np.pad(coefficients[:2], ((0, 0), (1, 1), (1, 1)), "edge") / spacing
    across, down = np.diff(padded[:, 1:-1], axis=2), np.diff(padded[:, :, 1:-1], axis=1)
    scales = [
        (1 + a) * (1 + d) - b * c
        for a, c in (across[:, :, 1:], across[:, :, :-1])
        for b, d in (down[:, 1:], down[:, :-1])
    ]
    return np.min(scales, axis=0), np.max(scales, axis=0)
