"""Expressing a fit as a transform, about the plane that suits it best."""

import numpy as np
from scipy import ndimage

from ...base.types import Array
from ...geometry.sheet import DenseWarp, Sheet, Spline
from ...geometry.stages import Plane
from ...geometry.transform import Transform
from .fit import MIDDLE, Fit
from .grid import basis, unfold

_QUANTUM = 1 / 16
"""In units. Coefficients are rounded to this, which keeps the saved warp small."""
_RELIEF_SPACING = 12


def best_plane(fit: Fit) -> Plane:
    """Return the plane nearest to the warped tissue. In a series it stays in the fit's own."""
    level = fit.level_at(MIDDLE)
    tissue = level.tissue > 0
    pixels = fit.raster.to_pixels(level.centres[:, tissue].T)
    positions = fit.positions(level)[:, tissue].T * (1, 1, not fit.keep_tilt)
    terms = np.column_stack([pixels, np.ones(len(pixels))])
    return Plane.of(np.linalg.lstsq(terms, positions @ fit.axes.T + fit.origin)[0].T)


def build_transform(fit: Fit) -> Transform:
    """Return the fit as a dense warp that does not fold, and a sheet."""
    raster, grid, plane = fit.raster, fit.finest, best_plane(fit)
    nodes = grid.nodes.reshape(2, -1).T
    displaced = fit.total().reshape(3, -1).T + np.pad(nodes, ((0, 0), (0, 1)))
    positions = displaced @ fit.axes.T + fit.origin
    pixels = raster.to_pixels(nodes)
    shifts = (raster.to_units(plane.backward(positions)) - nodes).T.reshape(2, *grid.shape)
    heights = ((positions - plane.origin) @ plane.normal()).reshape(grid.shape)

    def spline(coefficients: Array, unit: float) -> Spline:
        spacing = (grid.spacing * raster.pixels_a_unit).tolist()
        return Spline.of(coefficients * unit, pixels[0].tolist(), spacing, _QUANTUM * unit)

    x, y = map(spline, unfold(shifts, grid.spacing), raster.pixels_a_unit)
    warp = DenseWarp(x=x, y=y)

    # The relief comes after the warp, so it is a function of the warped pixels.
    warped = warp.forward(pixels)
    low, spacing = warped.min(axis=0), _RELIEF_SPACING * raster.pixels_a_unit
    counts = np.ceil(np.ptp(warped, axis=0) / spacing).astype(int) + 1
    places = low + np.indices(counts[::-1])[::-1].reshape(2, -1).T * spacing
    sources = warp.backward(places)
    sources = np.where(np.isnan(sources), places, sources)
    relief = spline(heights, 1)(sources).reshape(counts[::-1])
    relief = ndimage.spline_filter(relief, 2, mode="nearest")
    if fit.landmarks:
        targets = fit.landmarks[1]
        at = (plane.backward(targets) - low) / spacing
        relief = _lift_through(relief, at, (targets - plane.origin) @ plane.normal())
    packed = Spline.of(relief, low.tolist(), spacing.tolist(), _QUANTUM * raster.unit_um)
    sheet = Sheet.over(plane, packed, plane.normal())
    return Transform(source="section_px", target="atlas_um", stages=(warp, sheet))


def _lift_through(relief: Array, indices: Array, heights: Array) -> Array:
    """Change a relief as little as will give it these heights at (n, 2) fractional node indices.

    A landmark bends the warp through itself only within the sheet, so the sheet must hold it.
    """
    down, across = (
        basis(along - 0.5, count, 1)
        for along, count in zip(indices.T[::-1], relief.shape, strict=True)
    )
    misses = heights - np.einsum("ni,ij,nj->n", down, relief, across)
    overlaps = (down @ down.T) * (across @ across.T) + 1e-3 * np.eye(len(heights))
    return np.asarray(relief + (down.T * np.linalg.solve(overlaps, misses)) @ across)
