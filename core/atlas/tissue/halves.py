"""Completing one hemisphere with its mirror image, so that it can be searched for as a whole."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine
from .segmentation import WORKING_SIDE, Tissue

_LEAST_LENGTH = 0.5
"""A cut along the midline is at least this share of the tissue's length in that direction."""
_STRAIGHTNESS = 0.09
"""How far the tissue may lie from its cut, in root-mean-square radii."""
_ANGLES = 180


def complete_half(tissue: Tissue) -> tuple[Tissue, Affine] | None:
    """Mirror the tissue in its longest straight edge, if it has one.

    Return the completed section, and the map from the picture's pixels to its own.
    """
    points = np.argwhere(tissue.mask & ~ndimage.binary_erosion(tissue.mask))[:, ::-1]
    corners = points[ConvexHull(points, qhull_options="QJ").vertices]
    radius = np.sqrt(np.argwhere(tissue.mask).var(axis=0).sum())
    edges = []
    for angle in np.arange(_ANGLES) * 2 * np.pi / _ANGLES:
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        across, along = axes @ points.T
        near = across > across.max() - _STRAIGHTNESS * radius
        length = len(np.unique(along[near].round()))
        if length > _LEAST_LENGTH * np.ptp(along):
            score = length * (1 - across[near].std() / radius)
            edges.append((score, np.median(across[near]), axes))
    if not edges:
        return None
    _, midline, axes = max(edges, key=lambda edge: edge[0])
    across, along = axes @ corners.T
    extent = np.array([2 * (midline - across.min()), np.ptp(along)]) + 0.5 * radius
    scale = min(WORKING_SIDE / extent.max(), 1)
    width, height = (extent * scale).astype(int)
    middle = (np.array([width, height]) - 1) / 2
    shift = middle - scale * np.array([midline, (along.min() + along.max()) / 2])
    to_whole = Affine.of(np.column_stack([scale * axes, shift]))
    grid = pixel_grid((width, height))
    grid[..., 0] = middle[0] - np.abs(grid[..., 0] - middle[0])
    at = to_whole.backward(grid.reshape(-1, 2)).T[::-1].reshape(2, height, width)
    grey, mask = (
        ndimage.map_coordinates(image.astype(np.float32), at, order=1)
        for image in (tissue.grey, tissue.mask)
    )
    from_full = Affine.of(to_whole.array() @ tissue.from_full.array())
    return Tissue(grey, mask > 0.5, (int(width), int(height))), from_full
