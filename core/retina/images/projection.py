"""En face images: an OCT volume collapsed along its depth."""

import numpy as np
from scipy import ndimage

from ...base.types import Array
from ...data.registration import Projection

_DEPTH_CELLS = 160
_WIDTH_CELLS = 64
_BSCANS_AT_ONCE = 32


def project(volume: Array, kind: Projection) -> Array:
    """Return a (B-scan, A-scan) projection of a uint8 (B-scan, depth, A-scan) volume."""
    if kind in ("max", "min"):
        return np.asarray(volume.max(axis=1) if kind == "max" else volume.min(axis=1), np.float32)
    return projections(volume)["std" if kind == "auto" else kind]


def projections(volume: Array) -> dict[Projection, Array]:
    """Return the projections worth trying, from one pass over the volume.

    `rpe` is a thin slab at the pigment epithelium, where vessels' shadows are deepest. `shadow`
    compares that slab with the inner retina, where the vessels themselves are bright.
    """
    cells = _bin_depth(volume)
    rpe, thickness = _find_epithelium(cells)
    # Two slabs, as shares of the retina's thickness below the RPE.
    offsets = thickness * np.array([-0.17, 0.13, -1.1, -0.45])[:, None]
    squares, slab, inner = np.empty((3, len(volume), volume.shape[2]), np.float32)
    for row, bscan in enumerate(volume):
        values = bscan[: cells.shape[1] * _cell_depth(volume)].astype(np.float32)
        squares[row] = np.einsum("ij,ij->j", values, values) / len(values)
    for start in range(0, len(volume), _BSCANS_AT_ONCE):
        rows = slice(start, start + _BSCANS_AT_ONCE)
        running = _running_sums(cells[rows])
        at = np.clip(rpe[rows, None] + offsets, 0, cells.shape[1] - 1e-3)
        low = at.astype(int)
        above = np.take_along_axis(running, low, 1) - (1 - (at - low)) * np.take_along_axis(
            cells[rows], low, 1
        )
        means = (above[:, 1::2] - above[:, ::2]) / (offsets[1::2] - offsets[::2])
        slab[rows], inner[rows] = means.swapaxes(0, 1)
    mean = cells.mean(axis=1, dtype=np.float32) / _cell_depth(volume)
    return {
        "rpe": slab,
        "shadow": slab - inner,
        "std": np.sqrt(np.maximum(squares - mean**2, 0)),
        "mean": mean,
    }


def epithelium_depth(volume: Array) -> Array:
    """Return about how deep the RPE lies at each (B-scan, A-scan), in voxels."""
    return np.asarray(_find_epithelium(_bin_depth(volume))[0] * _cell_depth(volume) - 0.5)


def _cell_depth(volume: Array) -> int:
    return max(1, round(int(volume.shape[1]) / _DEPTH_CELLS))


def _running_sums(cells: Array) -> Array:
    """Return sums down the depth. `np.cumsum` is ten times slower along any axis but the last."""
    sums = cells.astype(np.float32)
    for depth in range(1, sums.shape[1]):
        sums[:, depth] += sums[:, depth - 1]
    return sums


def _bin_depth(volume: Array) -> Array:
    """Return the volume summed into coarser cells of depth."""
    rows, depth, width = volume.shape
    cell = _cell_depth(volume)
    stacked = volume[:, : depth // cell * cell].reshape(rows, -1, cell, width)
    return np.asarray(stacked.sum(axis=2, dtype=np.uint16))


def _find_epithelium(cells: Array) -> tuple[Array, float]:
    """Return the depth of the RPE at each A-scan and the retina's usual thickness, in cells."""
    _, depth, width = cells.shape
    group = max(1, width // _WIDTH_CELLS)
    whole = width // group * group
    coarse = np.zeros((len(cells), depth, width // group), np.float32)
    for first in range(group):
        coarse += cells[..., first:whole:group]
    coarse = ndimage.uniform_filter(coarse, (1, 3, 3))
    background = np.percentile(coarse[:, ::4, ::4], 60, axis=(1, 2), keepdims=True)
    share = _running_sums(np.square(np.maximum(coarse - background.astype(np.float32), 0)))
    share /= share[:, -1:] + 1e-6
    # The nerve fibre layer can be brighter than the RPE, but lies in the upper part of the tissue.
    rpe = (coarse * (share > 0.62)).argmax(axis=1).astype(np.float32)
    rpe = ndimage.uniform_filter1d(ndimage.median_filter(rpe, (1, 9), mode="nearest"), 3, axis=1)
    thickness = max(float(np.median(rpe - (share < 0.03).sum(axis=1))), depth / 20)
    columns = (np.arange(width) + 0.5) / group - 0.5
    at_a_scans = np.array([np.interp(columns, np.arange(len(row)), row) for row in rpe])
    return at_a_scans + 0.5, thickness
