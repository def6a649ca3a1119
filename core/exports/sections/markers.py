"""Approximating a warp by as few of VisuAlign's markers as possible."""

import numpy as np
from scipy.spatial import Delaunay

from ...atlas.volume import Atlas
from ...base.types import Array, Size
from ...geometry.pixels import pixel_grid
from ...geometry.stages import PiecewiseAffine, Plane
from ...geometry.transform import Transform
from ...io.alignments.quicknii import marker_warp

MAX_MARKERS = 400
"""More would slow VisuAlign, which tests each triangle at each pixel, and be hard to edit."""

_TOLERANCE_IN_VOXELS = 0.02
_BACKGROUND_WEIGHT = 0.1
# These lie just outside the image. They are uneven, since a rectangle has two triangulations.
_FRAME = np.array([(-0.01, -0.02), (1.02, -0.01), (-0.03, 1.01), (1.01, 1.04)])


def markers_for(transform: Transform, size: Size, plane: Plane, atlas: Atlas) -> Array:
    """Return (n, 4) markers that, followed by `plane`, map pixels as `transform` does.

    Markers are added where the error is greatest, which puts them where the warp bends. Those of
    an imported VisuAlign file come back as they were.
    """

    def markers_at(pixels: Array) -> Array:
        markers = np.hstack([plane.backward(transform(pixels)), pixels]) + 0.5
        return np.asarray(markers[np.isfinite(markers).all(axis=1)].round(4))

    grid = pixel_grid(size, (96, 96)).reshape(-1, 2)
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, grid.shape) * size / 96
    probes = markers_at(grid + jitter)
    pixels, wanted = probes[:, 2:] - 0.5, probes[:, :2] - 0.5
    in_structure = atlas.labels_at(plane.forward(wanted)) > 0
    weights = np.where(in_structure | (not in_structure.any()), 1, _BACKGROUND_WEIGHT)
    to_voxels = plane.array()[:, :2].T / atlas.voxel_um

    def errors(warp: PiecewiseAffine) -> Array:
        misses = np.linalg.norm((warp.forward(pixels) - wanted) @ to_voxels, axis=1)
        return np.asarray(misses * weights / _TOLERANCE_IN_VOXELS)

    markers = markers_at(_imported_markers(transform))
    if errors(marker_warp(markers, size)).max(initial=0) > 1:
        markers = np.vstack([markers, markers_at(_FRAME * size - 0.5)])
    while len(markers) < MAX_MARKERS:
        warp = marker_warp(markers, size)
        error = errors(warp)
        bad = np.flatnonzero(error > max(1, error.max(initial=0) / 2))
        if not bad.size:
            break
        bad = bad[np.argsort(-error[bad])]
        # Add the worst probe of each of the worst triangles.
        firsts = np.unique(Delaunay(warp.sources).find_simplex(pixels[bad]), return_index=True)[1]
        room = min(len(markers) // 6 + 1, MAX_MARKERS - len(markers))
        markers = np.vstack([markers, probes[bad[np.sort(firsts)[:room]]]])
    return markers


def _imported_markers(transform: Transform) -> Array:
    for index, stage in enumerate(transform.stages):
        if isinstance(stage, PiecewiseAffine):
            pixels = np.reshape(stage.sources[4:], (-1, 2))  # after VisuAlign's fixed corners
            for earlier in reversed(transform.stages[:index]):
                pixels = earlier.backward(pixels)
            return pixels
    return np.empty((0, 2))
