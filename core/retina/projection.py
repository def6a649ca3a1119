"""En face images: an OCT volume collapsed along its depth."""

import numpy as np
import torch
from scipy import ndimage

from ..project.eye import Projection
from ..types import Array

_CHUNK_VOXELS = 300_000
_DEPTH_CELLS = 160
_WIDTH_CELLS = 64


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
    cells, squares = _binned(volume)
    mean = cells.mean(1)
    rpe, thickness = _epithelium(cells)
    cells.cumsum_(1)
    slab = _slab(cells, rpe - 0.17 * thickness, rpe + 0.13 * thickness)
    inner = _slab(cells, rpe - 1.1 * thickness, rpe - 0.45 * thickness)
    return {
        "rpe": slab,
        "shadow": slab - inner,
        "std": (squares - mean.square()).clamp_(min=0).sqrt_().numpy(),
        "mean": mean.numpy(),
    }


def epithelium_depth(volume: Array) -> Array:
    """Return about how deep the RPE lies at each (B-scan, A-scan), in voxels."""
    cells = _binned(volume)[0]
    return _epithelium(cells)[0] * _cell_depth(volume) - 0.5


def _cell_depth(volume: Array) -> int:
    return max(1, round(int(volume.shape[1]) / _DEPTH_CELLS))


def _binned(volume: Array) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the volume averaged into coarser cells of depth, and each A-scan's mean square."""
    rows, depth, width = volume.shape
    cell = _cell_depth(volume)
    cells = torch.empty(rows, depth // cell, width)
    squares = torch.empty(rows, width)
    step = max(1, _CHUNK_VOXELS // (depth * width))
    for start in range(0, rows, step):
        chunk = torch.from_numpy(volume[start : start + step, : depth // cell * cell].astype("f4"))
        cells[start : start + step] = chunk.unflatten(1, (-1, cell)).mean(2)
        squares[start : start + step] = chunk.square_().mean(1)
    return cells, squares


def _epithelium(cells: torch.Tensor) -> tuple[Array, float]:
    """Return the depth of the RPE at each A-scan and the retina's usual thickness, in cells."""
    _, depth, width = cells.shape
    group = max(1, width // _WIDTH_CELLS)
    coarse = cells[..., : width // group * group].unflatten(2, (-1, group)).mean(3).numpy()
    coarse = ndimage.uniform_filter1d(ndimage.uniform_filter1d(coarse, 3, axis=1), 3, axis=2)
    background = np.percentile(coarse[:, ::4, ::4], 60, axis=(1, 2), keepdims=True)
    tissue = np.square(np.maximum(coarse - background, 0))
    share = np.cumsum(tissue, axis=1)
    share /= share[:, -1:] + 1e-6
    # The nerve fibre layer can outshine the RPE, but it lies in the upper part of the tissue.
    rpe = np.where(share > 0.62, coarse, 0).argmax(axis=1).astype(np.float32)
    rpe = ndimage.uniform_filter1d(ndimage.median_filter(rpe, (1, 9), mode="nearest"), 3, axis=1)
    thickness = max(float(np.median(rpe - (share < 0.03).sum(axis=1))), depth / 20)
    columns = (np.arange(width) + 0.5) / group - 0.5
    at_a_scans = np.array([np.interp(columns, np.arange(len(row)), row) for row in rpe])
    return at_a_scans + 0.5, thickness


def _slab(sums: torch.Tensor, top: Array, bottom: Array) -> Array:
    """Return the mean between two fractional depths, from the running sums down each A-scan."""

    def above(depth: Array) -> torch.Tensor:
        at = torch.from_numpy(depth - 1).float().clamp(0, max(sums.shape[1] - 1.001, 0))[:, None]
        low = at.long()
        high = (low + 1).clamp(max=sums.shape[1] - 1)
        return torch.lerp(sums.gather(1, low), sums.gather(1, high), at - low)[:, 0]

    return np.asarray((above(bottom) - above(top)).numpy() / (bottom - top), np.float32)
