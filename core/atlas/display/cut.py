"""Cutting the atlas through a transform, fast enough to follow the mouse.

A cut is an image that covers the section exactly, at a resolution of its own: its pixel centres
are `pixel_grid(size, samples)`. Warps are interpolated from a coarser lattice, so these cuts are
for display and comparison. Counts and exports map their points with `Section.map`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from skimage.measure import points_in_poly

from ...base.types import Array, Mask, Points, Size
from ...data.placement import Piece
from ...geometry.pixels import pixel_grid, samples_for
from ...geometry.sheet import DenseWarp, Sheet, Spline
from ...geometry.stages import Plane
from ...geometry.transform import AnyStage, Transform
from ..volume import Atlas
from .outlines import outline_segments

LEAST_CONTRAST = 16
"""Grey values further than this from the background are tissue."""

_LATTICE_NODES = 56
_DENSE_LATTICE_NODES = 128
_LONGEST_SIDE = 640
_SHORTEST_LONG_SIDE = 320
_SHARP_STEP = 0.75
_BLOCK = 10_000  # keeps temporaries in the CPU's cache, and out of freshly mapped memory


@dataclass(frozen=True, eq=False)
class Cut:
    """The atlas as a section would show it. Each image is computed when first asked for.

    Attributes
    ----------
    size
        The section's full size.
    voxels
        (3, rows, columns) fractional array indices, NaN where the transform is undefined.
    preview
        Whether to skip interpolation where samples are about a voxel apart, as a drag may.
    """

    atlas: Atlas
    size: Size
    voxels: Array
    preview: bool = False

    @cached_property
    def grey(self) -> Array:
        """The grey values as uint8, interpolated, with the atlas's background beyond its edges."""
        inside, offsets = self._nearest
        if self.preview and self._step > _SHARP_STEP:
            values = self.atlas.grey.take(offsets)
        else:
            values = _trilinear(self.atlas.grey, self.voxels.reshape(3, -1).compress(inside, 1))
        return self._image(values, background_level(self.atlas))

    @cached_property
    def labels(self) -> Array:
        """The label indices of the nearest voxels."""
        if self.atlas.labels is None:
            return np.zeros(self.voxels.shape[1:], np.uint16)
        return self._image(self.atlas.labels.take(self._nearest[1]), 0)

    @cached_property
    def tissue(self) -> Mask:
        """Where the cut is not background."""
        if self.atlas.labels is not None and (self.atlas.is_brain or self.atlas.synthetic_grey):
            return np.asarray(self.labels > 0)
        # Other atlases often label only some organs.
        contrast = np.abs(self.grey.astype(np.int16) - background_level(self.atlas))
        return np.asarray((contrast > LEAST_CONTRAST) | (self.labels > 0))

    @cached_property
    def outlines(self) -> Points:
        """The structures' borders, or the tissue's if there are no labels."""
        return self.outlines_of(self.tissue if self.atlas.labels is None else self.labels)

    def outlines_of(self, regions: Array) -> Points:
        """Return the borders in an image on the cut's grid, such as its labels merged."""
        # Stairs are a voxel wide, and each round of smoothing spreads like diffusion.
        rounds = min(round(3 / np.clip(self._step, 0.1, 1) ** 2), 16)
        return outline_segments(regions, self.size, rounds)

    @cached_property
    def _step(self) -> float:
        """The voxels from one sample to the next."""
        row = self.voxels[:, self.voxels.shape[1] // 2]
        return float(np.nan_to_num(np.linalg.norm(row[:, -1] - row[:, 0]) / row.shape[1], nan=1))

    @cached_property
    def _nearest(self) -> tuple[Mask, Array]:
        """Which samples lie in the volume, and the flat index of the voxel of each of those."""
        voxels, shape = self.voxels.reshape(3, -1), self.atlas.grey.shape
        inside = np.ones(voxels.shape[1], bool)
        for along, count in zip(voxels, shape, strict=True):
            inside &= (along >= -0.5) & (along < count - 0.501)  # float32 must not round up
        offsets = np.zeros(np.count_nonzero(inside), np.intp)
        for along, count in zip(voxels, shape, strict=True):
            offsets *= count
            offsets += (along[inside] + np.float32(0.5)).astype(np.int32)
        return inside, offsets

    def _image(self, values: Array, outside: int) -> Array:
        image = np.full(self.voxels[0].size, outside, values.dtype)
        image[self._nearest[0]] = values
        return image.reshape(self.voxels.shape[1:])


def cut_through(
    atlas: Atlas,
    transform: Transform,
    size: Size,
    samples: Size | None = None,
    pieces: Sequence[Piece] = (),
    preview: bool = False,
) -> Cut:
    """Cut the atlas for a section of `size`, at `samples` (by default about one a voxel)."""
    samples = samples or voxel_samples(atlas, transform.plane, size)
    voxels = _voxels(atlas, transform, size, samples, preview)
    for piece in pieces:
        grid = pixel_grid(size, samples)
        corners = np.array(piece.outline)
        inside = ((grid >= corners.min(axis=0)) & (grid <= corners.max(axis=0))).all(axis=2)
        inside[inside] = points_in_poly(grid[inside], corners)
        np.copyto(voxels, _voxels(atlas, piece.transform, size, samples, preview), where=inside)
    return Cut(atlas, size, voxels, preview)


def background_level(atlas: Atlas) -> int:
    """Return the grey value of empty space: the median of the volume's eight corners."""
    return int(np.median(atlas.grey[np.ix_(*[(0, -1)] * 3)]))


def voxel_samples(atlas: Atlas, plane: Plane, size: Size) -> Size:
    """Return the size of a cut that has about one sample a voxel, within bounds."""
    voxels_a_pixel = np.linalg.norm(plane.array()[:, :2].T / atlas.voxel_um, axis=1).max()
    longest = np.clip(voxels_a_pixel * max(size), _SHORTEST_LONG_SIDE, _LONGEST_SIDE)
    return samples_for(size, float(longest))


def _voxels(atlas: Atlas, transform: Transform, size: Size, samples: Size, preview: bool) -> Array:
    matrix = (transform.plane.array() / np.reshape(atlas.voxel_um, (3, 1))).astype(np.float32)
    sheet = last if isinstance(last := transform.stages[-1], Sheet) else None
    x, y, *height = _warped(transform.stages[:-1], sheet and sheet.relief, size, samples, preview)
    voxels = np.empty((3, *x.shape), np.float32)
    # Not a matrix product, for which BLAS would wake its threads.
    for along, (across, down, origin) in zip(voxels, matrix, strict=True):
        np.multiply(x, across, out=along)
        along += y * down
        along += origin
    if sheet:
        for along, lift in zip(voxels, np.divide(sheet.lift, atlas.voxel_um), strict=True):
            along += height[0] * np.float32(lift)
    return voxels


@lru_cache(maxsize=4)  # a drag of the plane leaves the warp as it is
def _warped(
    stages: tuple[AnyStage, ...], relief: Spline | None, size: Size, samples: Size, preview: bool
) -> Array:
    """Warp the cut's (2, rows, columns) pixels: exactly on a lattice, and linearly between.

    A relief adds its heights as a third image.
    """
    is_dense = relief or any(isinstance(stage, DenseWarp) for stage in stages)
    longest = _DENSE_LATTICE_NODES if is_dense and not preview else _LATTICE_NODES
    nodes = samples_for(size, longest) if stages or relief else (2, 2)
    lattice = _lattice(stages, size, samples, nodes)
    if relief:
        lattice = np.column_stack([lattice, relief(lattice)])
    pixels = lattice.T.reshape(-1, *nodes[::-1]).astype(np.float32)
    for axis, count in ((2, samples[0]), (1, samples[1])):
        position = np.linspace(0, pixels.shape[axis] - 1, count)
        before = np.minimum(position.astype(np.intp), pixels.shape[axis] - 2)
        share = (position - before).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        rise = np.diff(pixels, axis=axis).take(before, axis=axis)
        rise *= share
        pixels = pixels.take(before, axis=axis)
        pixels += rise
    return pixels


@lru_cache(maxsize=12)  # a drag of a landmark leaves the stages before it as they are
def _lattice(stages: tuple[AnyStage, ...], size: Size, samples: Size, nodes: Size) -> Points:
    if stages:
        return stages[-1].forward(_lattice(stages[:-1], size, samples, nodes))
    x, y = (
        np.linspace(0.5, count - 0.5, node_count) * (side / count) - 0.5
        for side, count, node_count in zip(size, samples, nodes, strict=True)
    )
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _trilinear(volume: Array, voxels: Array) -> Array:
    """Interpolate at (3, n) indices, and round. It is far faster than `map_coordinates`."""
    flat, last = volume.ravel(), np.array(volume.shape, np.float32)[:, None] - 1
    steps = np.cumprod([1, *volume.shape[:0:-1]])[::-1]

    def blend(first: Array, shares: Array, axis: int = 0, offset: int = 0) -> Array:
        if axis == 3:
            return np.asarray(flat[offset:].take(first).astype(np.float32))
        near = blend(first, shares, axis + 1, offset)
        if last[axis, 0]:
            near += (blend(first, shares, axis + 1, offset + steps[axis]) - near) * shares[axis]
        return near

    values = np.empty(voxels.shape[1], volume.dtype)
    for start in range(0, len(values), _BLOCK):
        block = voxels[:, start : start + _BLOCK].clip(0, last)
        low = np.minimum(np.floor(block), np.maximum(last - 1, 0))
        i, j, k = low.astype(np.int32)
        first = i * steps[0] + j * steps[1] + k
        values[start : start + _BLOCK] = blend(first, block - low) + np.float32(0.5)
    return values
