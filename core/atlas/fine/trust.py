"""Judging a fit point by point, from signs of a misfit that were weighed on known displacements."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from ...base.types import Array, Points
from ...geometry.paths import simplify_path
from ...geometry.sheet import Spline
from ...geometry.trust import LocalTrust
from .fit import MIDDLE, Fit, jacobian_of
from .grid import Grid
from .level import Level
from .paint import fit_palette
from .raster import blur

SIGNS = {
    # Each sign's weight in the log-odds that a point is far off. See benchmarks/atlas_trust.py.
    "stain": -3.8,
    "gap": 15.5,
    "strain": 3.3,
}
INTERCEPT = -6.0
"""It includes the threshold, so a point is doubtful where the log-odds are positive."""

# These two need no calibration: tissue outside the atlas is misplaced, as is what matches nothing.
_OUTSIDE_WEIGHT = 7.0
_LEAST_STAIN_MATCH, _LEAST_DIRECTIONS_MATCH = 0.3, 0.06
_NEARBY, _AROUND, _WIDE = ((units / MIDDLE.step) ** 2 for units in (10, 24, 40))
"""The variances of the windows, in square pixels. A gap displaces the tissue far beyond itself."""
_SPACING = 8
_LEAST_OUTLINED = 0.005


def measure_signs(fit: Fit, mapping: Callable[[Points], Points]) -> tuple[Array, Array]:
    """Return a map's (signs, rows, columns) images of `SIGNS`, and the log-odds that add to them.

    The match is relative to the section's own, since stains differ in how well they can match.
    """
    level, sampler = fit.level_at(MIDDLE), fit.sampler
    positions = fit.displacements(mapping, level.centres).astype(np.float32)
    positions[:2] += level.centres
    voxels, jacobian = fit.to_voxels(positions)[:, None], jacobian_of(positions, MIDDLE.step)
    grey, labels = sampler(voxels)
    stain, usual_stain, usual_directions = _matches(fit, grey, labels)

    inside = sampler.is_tissue(grey[0], labels[0])
    outside = level.tissue * ~ndimage.binary_dilation(inside)

    def amount(image: Array, variance: float) -> Array:
        share = blur(image, variance) / (blur(level.tissue, variance) + 0.05)
        return np.asarray(np.sqrt(share.clip(0, 1)))

    # Glass with tissue on both sides should cover none of the atlas. Other glass is a lost part.
    (a, b), (c, d) = jacobian
    area_scale = a * d - b * c
    between = level.glass * ((blur(level.tissue, _AROUND) - 0.45) / 0.1).clip(0, 1)
    gap = between * (inside & ~sampler.is_cavity(grey[0])) * area_scale.clip(0, 2)
    strain = np.abs(np.log(area_scale.clip(0.3, 3))) * level.tissue
    signs = np.array([stain - usual_stain, amount(gap, _WIDE), amount(strain, _AROUND)], np.float32)
    certain = _OUTSIDE_WEIGHT * amount(outside, _NEARBY)
    is_unmatched = (usual_stain < _LEAST_STAIN_MATCH) & (usual_directions < _LEAST_DIRECTIONS_MATCH)
    return signs, certain - 2 * INTERCEPT * is_unmatched


def measure_match(fit: Fit) -> float:
    """Return the sum of a fit's correlations with the stain and with the directions of edges."""
    voxels = fit.to_voxels(fit.positions(fit.level_at(MIDDLE)))[:, None]
    _, stain, directions = _matches(fit, *fit.sampler(voxels))
    return float(stain[0, 0] + directions[0, 0])


def assess(fit: Fit, mapping: Callable[[Points], Points]) -> LocalTrust:
    """Return where a map from pixels to the atlas can be trusted."""
    level, raster = fit.level_at(MIDDLE), fit.raster
    signs, odds = measure_signs(fit, mapping)
    odds = odds + np.tensordot(np.array(list(SIGNS.values())), signs, 1) + INTERCEPT
    grid = Grid(odds.shape, MIDDLE.step, _SPACING)
    weights = level.tissue + 1e-3
    nodes = (grid.gather(odds * weights) / (grid.gather(weights) + 1e-9) / 4 + 1).clip(0, 2)
    origin = raster.to_pixels(grid.nodes[:, 0, 0]).tolist()
    doubt = Spline.of(nodes, origin, (_SPACING * raster.pixels_a_unit).tolist(), 1 / 16)

    pixels = raster.to_pixels(np.moveaxis(level.centres, 0, -1))
    excess = (doubt(pixels.reshape(-1, 2)).reshape(odds.shape) - 1).clip(0) * level.tissue
    if not excess.any():
        return LocalTrust(doubt=doubt, doubtful_share=0)
    areas = ndimage.label(excess)[0]
    heaviest = excess * (areas == np.bincount(areas.ravel(), excess.ravel()).argmax())
    worst = pixels.reshape(-1, 2)[(blur(heaviest, 25) * (heaviest > 0)).argmax()]
    large = np.bincount(areas.ravel(), excess.ravel() > 0) >= _LEAST_OUTLINED * level.tissue.sum()
    contours = find_contours(np.pad(ndimage.binary_fill_holes(large[areas]), 1), 0.5)
    outlines = tuple(
        raster.to_pixels((simplify_path(each, 0.8)[:, ::-1] - 0.5) * MIDDLE.step).round(1).tolist()
        for each in contours
    )
    share = round(float(np.count_nonzero(excess) / level.tissue.sum()), 4)
    return LocalTrust(
        doubt=doubt, doubtful_share=share, worst=worst.round(1).tolist(), outlines=outlines
    )


def _matches(fit: Fit, grey: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Return images of how well the stain matches nearby and overall, and the edges overall."""
    level, sampler = fit.level_at(MIDDLE), fit.sampler
    equations = level.spots.compare(sampler, grey, labels, level.stain, level.domain)
    palette = fit_palette(sampler, equations, grey, labels, level.domain, MIDDLE.terms)
    # The grey values are compared too, since a palette can paint over a misfit.
    images = np.vstack([palette.paint(grey[0], labels[0]), sampler.tones.take(grey)])
    *painted, plain = level.band_pass(images)
    noise = np.sqrt(np.square(level.detail * level.domain).sum(axis=(1, 2), keepdims=True) + 1e-6)
    scale = np.sqrt(level.domain.sum()) / noise
    stain, usual_stain = _correlations(level, level.detail * scale, painted * scale)
    _, usual_directions = _correlations(
        level, _directions(level, level.detail), _directions(level, plain[None])
    )
    return stain, usual_stain, usual_directions


def _correlations(level: Level, first: Array, second: Array) -> list[Array]:
    """Return how well two (channels, ...) images agree around each pixel, and overall."""
    pairs = ((first, second), (first, first), (second, second))
    products = np.array([(one * other).mean(axis=0) * level.domain for one, other in pairs], "f4")
    means = products.sum(axis=(1, 2), keepdims=True) / (level.domain.sum() + 1)
    # Where both are blank, the section as a whole has to speak.
    sums = [blur(products, _AROUND) + 0.1 * means, np.broadcast_to(means, products.shape)]
    return [both / np.sqrt(one * other + 1e-12) for both, one, other in sums]


def _directions(level: Level, images: Array) -> Array:
    """Return the cosine and sine of each edge's doubled angle, shortened for a weak edge."""
    down, across = np.gradient(images, axis=(1, 2))
    doubled = np.array([across**2 - down**2, 2 * across * down]).sum(axis=1)
    strength = np.hypot(*doubled)
    usual = np.median(strength[level.domain > 0]) if level.domain.any() else 0
    return np.asarray(doubled / (strength + 2 * usual + 1e-9))
