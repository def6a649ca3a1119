"""Expressing a fit as a transform, about the plane that suits it best."""

import numpy as np
from scipy import ndimage

from ...base.types import Array
from ...geometry.sheet import DenseWarp, Sheet, Spline
from ...geometry.stages import Plane
from ...geometry.transform import Transform
from .fit import Fit

_QUANTUM = 1 / 16
"""In units. Coefficients are rounded to this, which keeps the saved warp small."""
_RELIEF_SPACING = 12


def best_plane(fit: Fit, keep_tilt: bool = False) -> Plane:
    """Return the plane that lies nearest to the warped tissue, or its like in the fit's own."""
    tissue = fit.view.tissue > 0
    pixels = fit.raster.to_pixels(fit.view.centres[:, tissue].T[::5])
    positions = fit.positions()[:, tissue].T[::5] * (1, 1, not keep_tilt)
    terms = np.column_stack([pixels, np.ones(len(pixels))])
    return Plane.of(np.linalg.lstsq(terms, positions @ fit.axes.T + fit.origin)[0].T)


def transform_of(fit: Fit) -> Transform:
    """Return the fit as a dense warp that does not fold, and a sheet."""
    raster, grid = fit.raster, fit.view.grid
    plane = best_plane(fit, fit.keep_tilt)
    nodes = grid.nodes.reshape(2, -1).T
    displaced = fit.coefficients.reshape(3, -1).T + np.pad(nodes, ((0, 0), (0, 1)))
    positions = displaced @ fit.axes.T + fit.origin
    pixels = raster.to_pixels(nodes)
    shifts = (plane.backward(positions) - pixels).T.reshape(2, *grid.shape)
    heights = ((positions - plane.origin) @ plane.normal()).reshape(grid.shape)

    def spline(coefficients: Array, quantum: float) -> Spline:
        spacing = grid.spacing * raster.pixels_a_unit
        return Spline.of(coefficients, pixels[0].tolist(), spacing.tolist(), quantum)

    quantum = _QUANTUM * float(raster.pixels_a_unit.min())
    while True:
        warp = DenseWarp(x=spline(shifts[0], quantum), y=spline(shifts[1], quantum))
        if warp.area_scale(warp.x.lattice(3)).min() > 0.05:
            break
        shifts = 0.95 * ndimage.gaussian_filter(shifts, (0, 0.5, 0.5), mode="nearest")

    # The relief comes after the warp, so it is a function of the warped pixels.
    warped = warp.forward(pixels)
    low, spacing = warped.min(axis=0), _RELIEF_SPACING * raster.pixels_a_unit
    counts = np.ceil(np.ptp(warped, axis=0) / spacing).astype(int) + 1
    places = low + np.indices(counts[::-1])[::-1].reshape(2, -1).T * spacing
    sources = warp.backward(places)
    sources = np.where(np.isnan(sources), places, sources)
    relief = spline(heights, _QUANTUM)(sources).reshape(counts[::-1])
    relief = ndimage.spline_filter(relief, 2, mode="nearest")
    packed = Spline.of(relief, low.tolist(), spacing.tolist(), _QUANTUM * raster.unit_um)
    sheet = Sheet.over(plane, packed, plane.normal())
    return Transform(source="section_px", target="atlas_um", stages=(warp, sheet))
