"""The atlas as the matcher sees it: cropped, on a cubic grid, at several amounts of blur."""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import ndimage
from skimage.filters import threshold_otsu
from torch import Tensor

from ...base.caches import cached_arrays
from ...base.compute import best_device
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.types import Array, Mask
from ..volume import Atlas
from .labels import labels_on_grid

_MOST_CELLS = 10_000_000
_MARGIN = 8
_LEVELS = ((0.8, 1), (1.6, 2), (2.3, 2), (3.3, 3), (4.7, 4), (6.6, 4))
"""The blur of each level and the step of its grid, in cells."""


@dataclass(frozen=True, eq=False)
class Field:
    """Grey value and distance to the tissue's surface, with their gradients, anywhere in an atlas.

    Positions are in cells: `atlas_um = origin_um + cell_um * position`.

    Attributes
    ----------
    table
        One row for each grid point of each level, so that a sample costs one memory access.
    tissue
        Which cells hold tissue.
    middle
        The middle of the atlas's volume.
    mirror_axis
        The axis about whose middle the atlas is symmetric, if there is one.
    labels
        Each cell's label, if the atlas has no real grey values to match.
    """

    identity: str
    origin_um: Array
    cell_um: float
    table: Tensor
    shapes: Tensor
    tissue: Mask
    middle: Array
    mirror_axis: int | None
    labels: Tensor | None = None

    def grey(self) -> Array:
        """Return the grey value of every cell, with the tissue bright and around 1."""
        return self.table[: self.tissue.size, 0].cpu().numpy().reshape(self.tissue.shape)

    def level_for(self, blur: Tensor) -> Tensor:
        """Return the level whose blur is nearest to each of these, given in cells."""
        blurs = blur.new_tensor([sigma for sigma, _ in _LEVELS])
        return (blur[:, None] / blurs).log().abs().argmin(dim=1)

    def sample(self, positions: Tensor, levels: Tensor) -> Tensor:
        """Sample (3, candidates, points) positions, each candidate at its own level.

        The result is (2, 4, candidates, points): grey value and surface distance (negative
        inside), each followed by its gradient.
        """
        steps = positions.new_tensor([step for _, step in _LEVELS])[levels, None]
        sizes = self.shapes.prod(dim=1)
        starts = (sizes.cumsum(0) - sizes)[levels, None].int()
        shapes = self.shapes[levels].T[..., None].int()
        nodes = torch.minimum((positions / steps).round_().clamp_(min=0), shapes - 1)
        index = nodes.int()
        rows = (index[0] * shapes[1] + index[1]) * shapes[2] + index[2] + starts
        samples = positions.new_empty(8, rows.numel())
        samples.copy_(self.table.index_select(0, rows.view(-1)).T)
        samples = samples.view(2, 4, *rows.shape)
        # A first-order step from the nearest grid point is several times cheaper than trilinear.
        offsets = positions - nodes * steps
        for axis in range(3):
            samples[:, 0].addcmul_(samples[:, 1 + axis], offsets[axis])
        return samples


def field_of(atlas: Atlas, progress: Progress = silent) -> Field:
    """Return an atlas's field, building and caching it the first time."""
    slot = _slot(atlas)
    if not slot:
        spacing = "x".join(f"{size:g}" for size in atlas.voxel_um)
        identity = f"{atlas.identity}-{spacing}-v2"
        arrays = cached_arrays(f"field-{identity}", lambda: _build(atlas, progress))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            table = torch.from_numpy(arrays["table"])  # warns that the mapping is read-only
        device = best_device()
        *origin_um, cell_um, mirror_axis = arrays["frame"].tolist()
        if atlas.symmetric and atlas.axes:
            mirror_axis = atlas.axis_of("lr")
        labels = None
        if atlas.synthetic_grey:
            grid = labels_on_grid(atlas, np.array(origin_um), cell_um, arrays["tissue"].shape)
            labels = torch.tensor(grid.astype(np.int32), device=device)
        slot.append(
            Field(
                identity,
                np.array(origin_um),
                cell_um,
                table.to(device),
                torch.tensor(arrays["shapes"], device=device),
                arrays["tissue"],
                (atlas.centre_um - origin_um) / cell_um,
                int(mirror_axis) if mirror_axis >= 0 else None,
                labels,
            )
        )
    return slot[0]


@lru_cache(maxsize=2)
def _slot(atlas: Atlas) -> list[Field]:
    """Hold the field of a recent atlas. The progress callback must stay out of the key."""
    return []


def _build(atlas: Atlas, progress: Progress) -> dict[str, Array]:
    progress(0, "Finding the atlas's tissue")
    stride = max(1, round((atlas.grey.size / 2e6) ** (1 / 3)))
    coarse = ndimage.gaussian_filter(atlas.grey[::stride, ::stride, ::stride].astype("f4"), 0.6)
    faces = np.concatenate([coarse.take([0, -1], axis).ravel() for axis in range(3)])
    background = float(np.median(faces))
    polarity = 1 if coarse.mean() > background else -1
    coarse = polarity * (coarse - background)
    # A scan has haze around the specimen, and no pale stain to allow for.
    threshold = 0.55 * float(threshold_otsu(coarse.ravel()))
    occupied = np.argwhere(ndimage.binary_opening(coarse > threshold)) * stride
    if not len(occupied):
        raise RegistraError(f"The atlas {atlas.name} shows no tissue to place a section in.")

    voxel_um = np.array(atlas.voxel_um)
    low_um, extent_um = occupied.min(axis=0) * voxel_um, np.ptp(occupied, axis=0) * voxel_um
    cell_um = max(float(voxel_um.min()), float(extent_um.prod() / _MOST_CELLS) ** (1 / 3))
    origin_um = low_um - _MARGIN * cell_um
    shape = np.ceil(extent_um / cell_um).astype(int) + 2 * _MARGIN + 1
    axes = [(origin_um[a] + np.arange(shape[a]) * cell_um) / voxel_um[a] for a in range(3)]
    grey = np.maximum(polarity * (_resample(atlas.grey, axes, background) - background), 0)

    tissue = ndimage.gaussian_filter(grey, 0.8) > threshold
    if atlas.labels is not None:
        labelled = labels_on_grid(atlas, origin_um, cell_um, tissue.shape) > 0
        # Labels give a sharper outline than an averaged template, if they cover the specimen.
        if labelled[tissue].mean() > 0.85:
            tissue = labelled
    grey /= np.median(grey[tissue]) + 1e-6
    distance = _surface_distance(tissue)

    shapes = np.array([-(-shape // step) for _, step in _LEVELS])
    table = np.empty((shapes.prod(axis=1).sum(), 8), np.float16)
    levels = np.split(table, shapes.prod(axis=1).cumsum()[:-1])
    for index, ((sigma, step), level) in enumerate(zip(_LEVELS, levels, strict=True)):
        progress(0.3 + 0.7 * index / len(_LEVELS), "Smoothing the atlas")
        for column, volume, blur in ((0, grey, sigma), (4, distance, sigma / 2)):
            for axis in range(3):
                volume = ndimage.gaussian_filter1d(volume, blur, axis, mode="nearest", truncate=3)
                volume = volume[(slice(None),) * axis + (slice(None, None, step),)]
            level[:, column] = volume.ravel()
            for axis in range(3):
                level[:, column + 1 + axis] = np.gradient(volume, step, axis=axis).ravel()
    frame = np.array([*origin_um, cell_um, _mirror_axis(atlas.grey, stride)])
    return {"table": table, "shapes": shapes, "tissue": tissue, "frame": frame}


def _resample(volume: Array, axes: list[Array], outside: float) -> Array:
    """Resample along each axis in turn, a page at a time so that a huge atlas stays on disk."""
    by_page, by_row, by_column = (
        _averaging_weights(at, count) for at, count in zip(axes, volume.shape, strict=True)
    )
    result = np.full([len(at) for at in axes], outside, np.float32)
    for page in np.flatnonzero(by_page.any(axis=0)):
        reduced = by_row @ (volume[page].astype(np.float32) - outside) @ by_column.T
        for target in np.flatnonzero(by_page[:, page]):
            result[target] += by_page[target, page] * reduced
    return result


def _averaging_weights(positions: Array, count: int) -> Array:
    width = max(1.0, positions[1] - positions[0])
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(count)) / width, 0)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1), np.float32)


def _surface_distance(tissue: Mask) -> Array:
    """Return the signed distance to the tissue's surface: coarse far away, and exact beside it."""
    soft = ndimage.gaussian_filter(tissue.astype(np.float32), 1.0)
    half = soft[::2, ::2, ::2] > 0.5
    far = ndimage.distance_transform_edt(~half) - ndimage.distance_transform_edt(half)
    far = torch.from_numpy(2 * far - np.sign(far)).float()
    doubled = [2 * n - 1 for n in half.shape]
    far = torch.nn.functional.interpolate(
        far[None, None], doubled, mode="trilinear", align_corners=True
    )[0, 0].numpy()
    far = np.pad(far, [(0, n - m) for n, m in zip(tissue.shape, doubled, strict=True)], "edge")
    return np.where(np.abs(soft - 0.5) < 0.35, (0.5 - soft) * 2.8, far)


def _mirror_axis(grey: Array, stride: int) -> int:
    """Return the axis along which a volume is its own mirror image, or -1."""
    sparse = (slice(None, None, 2 * stride),) * 3
    for axis in range(3):
        if np.corrcoef(grey[sparse].ravel(), np.flip(grey, axis)[sparse].ravel())[0, 1] > 0.995:
            return axis
    return -1
