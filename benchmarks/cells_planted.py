"""Synthetic pictures with cells at known places, for the benchmarks and the tests."""

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from registra.core.base.types import Array, Size


def plant_cells(size: Size, diameter_px: float, seed: int = 0, spacing: float = 4) -> Array:
    """Return (n, 2) whole-pixel centres on a shaken grid, `spacing` diameters apart."""
    step = spacing * diameter_px
    grid = np.meshgrid(*(np.arange(step / 2, side - step / 2, step) for side in size))
    centres = np.stack(grid, axis=-1).reshape(-1, 2)
    shaken = centres + np.random.default_rng(seed).uniform(-0.25, 0.25, centres.shape) * step
    return np.asarray(shaken.round())


def draw_cells(size: Size, centres: Array, diameter_px: float, seed: int = 0) -> Array:
    """Return uint8 pixels with a bright cell at each centre, on noisy tissue."""
    rng = np.random.default_rng(seed)
    spots = np.zeros(size[::-1], np.float32)
    spread = diameter_px / 3.2
    heights = rng.uniform(70, 150, len(centres)) * 2 * np.pi * spread**2
    spots[tuple(centres[:, ::-1].astype(int).T)] = heights
    pixels = ndimage.gaussian_filter(spots, spread) + rng.normal(40, 4, spots.shape)
    return np.asarray(pixels.clip(0, 255), np.uint8)


def count_matches(found: Array, truth: Array, tolerance: float) -> int:
    """Return the most pairs within `tolerance` that can be made, using each point once."""
    if not (len(found) and len(truth)):
        return 0
    near = KDTree(found[:, :2]).sparse_distance_matrix(
        KDTree(truth), tolerance, output_type="ndarray"
    )
    pairs = csr_array((np.ones(len(near)), (near["i"], near["j"])), (len(found), len(truth)))
    return int((maximum_bipartite_matching(pairs) >= 0).sum())
