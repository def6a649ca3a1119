"""Cutting the atlas through a transform, fast enough to follow the mouse.

A cut is an image that covers the section exactly, at a resolution of its own: its pixel centres
are `pixel_grid(size, samples)`. Warps are interpolated from a coarser lattice, so these cuts are
for display and comparison. Counts and exports map their points with `Section.map`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from skimage.measure import points_in_poly

from ..geometry.stages import Plane
from ..geometry.transform import AnyStage, Transform, pixel_grid
from ..project.section import Piece
from ..types import Array, Mask, Points, Size
from .volume import Atlas

_LATTICE_NODES = 56
_LONGEST_SIDE = 640
_SHORTEST_LONG_SIDE = 320
_BLOCK = 10_000  # keeps temporaries in the CPU's cache, and out of freshly mapped memory

_Sampler = Callable[[Array, list[int], Array, Array], Array]
"""Takes a volume in memory order, the step of each axis, (3, n) indices and the last index."""


@dataclass(frozen=True, eq=False)
class Cut:
    """The atlas as a section would show it. Each image is computed when first asked for.

    Attributes
    ----------
    size
        The section's full size.
    voxels
        (3, rows, columns) fractional array indices, NaN where the transform is undefined.
    """

    atlas: Atlas
    size: Size
    voxels: Array

    @cached_property
    def grey(self) -> Array:
        """The grey values as uint8, interpolated, with the atlas's background beyond its edges."""
        return self._sampled(self.atlas.grey, _trilinear, background_level(self.atlas))

    @cached_property
    def labels(self) -> Array:
        """The label indices of the nearest voxels."""
        if self.atlas.labels is None:
            return np.zeros(self.voxels.shape[1:], np.uint16)
        return self._sampled(self.atlas.labels, _nearest, 0)

    @cached_property
    def tissue(self) -> Mask:
        """Where the cut is not background."""
        if self.atlas.labels is not None and (self.atlas.is_brain or self.atlas.synthetic_grey):
            return np.asarray(self.labels > 0)
        # Other atlases often label only some organs.
        contrast = np.abs(self.grey.astype(np.int16) - background_level(self.atlas))
        return np.asarray((contrast > 16) | (self.labels > 0))

    @cached_property
    def outlines(self) -> Points:
        """The structures' borders, or the tissue's if there are no labels."""
        regions = self.tissue if self.atlas.labels is None else self.labels
        # Stairs are a voxel wide, and each round of smoothing spreads like diffusion.
        row = self.voxels[:, self.voxels.shape[1] // 2]
        step = float(np.nan_to_num(np.linalg.norm(row[:, -1] - row[:, 0]) / row.shape[1], nan=1))
        return outline_segments(regions, self.size, min(round(3 / np.clip(step, 0.1, 1) ** 2), 16))

    def _sampled(self, volume: Array, sample: _Sampler, outside: int) -> Array:
        if not volume.flags.f_contiguous:
            volume = np.ascontiguousarray(volume)
        flat = np.asarray(volume).ravel("K")
        steps = [stride // volume.itemsize for stride in volume.strides]
        last = np.array(volume.shape, np.float32)[:, None] - 1
        voxels = self.voxels.reshape(3, -1)
        image = np.full(voxels.shape[1], outside, volume.dtype)
        for start in range(0, len(image), _BLOCK):
            block = voxels[:, start : start + _BLOCK]
            clipped = np.fmin(np.fmax(block, 0), last)  # unlike `clip`, they turn NaN into 0
            inside = (np.abs(block - clipped) <= 0.5).all(axis=0)
            if inside.any():
                values = sample(flat, steps, clipped, last)
                np.copyto(image[start : start + _BLOCK], values, "unsafe", inside)
        return image.reshape(self.voxels.shape[1:])


def cut_through(
    atlas: Atlas,
    transform: Transform,
    size: Size,
    samples: Size | None = None,
    pieces: Sequence[Piece] = (),
) -> Cut:
    """Cut the atlas for a section of `size`, at `samples` (by default about one a voxel)."""
    samples = samples or voxel_samples(atlas, transform.plane, size)
    voxels = _voxels(atlas, transform, size, samples)
    for piece in pieces:
        grid = pixel_grid(size, samples)
        corners = np.array(piece.outline)
        inside = ((grid >= corners.min(axis=0)) & (grid <= corners.max(axis=0))).all(axis=2)
        inside[inside] = points_in_poly(grid[inside], corners)
        np.copyto(voxels, _voxels(atlas, piece.transform, size, samples), where=inside)
    return Cut(atlas, size, voxels)


def samples_for(size: Size, longest_side: float) -> Size:
    """Return the size of an image scaled to have this longest side."""
    width, height = (max(round(side * longest_side / max(size)), 2) for side in size)
    return width, height


def bounds(mask: Mask, size: Size) -> Points:
    """Return the top left and bottom right of a mask, in full-size pixels. Empty is whole."""
    spans = [np.flatnonzero(mask.any(axis=axis) | ~mask.any()) for axis in (0, 1)]
    corners = np.array([(span[0], span[-1] + 1) for span in spans]).T
    return np.asarray(corners * np.divide(size, mask.shape[::-1]) - 0.5)


def background_level(atlas: Atlas) -> int:
    """Return the grey value of empty space: the median of the volume's eight corners."""
    return int(np.median(atlas.grey[np.ix_(*[(0, -1)] * 3)]))


def outline_segments(regions: Array, size: Size, rounds: int = 3) -> Points:
    """Return the borders between an image's regions as (n, 2, 2) lines in full-size pixels.

    The borders follow the pixels' edges, with the stairs smoothed out. Where three regions meet,
    and at the image's edge, they stay in place.
    """
    rows, columns = regions.shape
    stride = columns + 1  # corners are numbered row by row
    y, x = np.divmod(np.flatnonzero(regions[:, 1:] != regions[:, :-1]), columns - 1)
    upright = y * stride + x + 1
    y, x = np.divmod(np.flatnonzero(regions[1:] != regions[:-1]), columns)
    level = (y + 1) * stride + x
    edges = np.column_stack([np.r_[upright, level], np.r_[upright + stride, level + 1]])
    used = np.zeros((rows + 1) * stride, bool)
    used[edges] = True
    corners, numbers = np.flatnonzero(used), np.empty(len(used), np.int32)
    numbers[corners] = np.arange(len(corners))
    ends = numbers[edges.ravel()].astype(np.intp)
    neighbours = ends.reshape(-1, 2)[:, ::-1].ravel()
    free = np.bincount(ends) == 2
    coordinates = []
    for along, scale in zip(
        np.divmod(corners, stride)[::-1], np.divide(size, (columns, rows)), strict=True
    ):
        along = along.astype(float)
        for _ in range(rounds):
            along = np.where(free, along / 2 + np.bincount(ends, along[neighbours]) / 4, along)
        coordinates.append((along * scale - 0.5)[ends])
    return np.column_stack(coordinates).reshape(-1, 2, 2)


def voxel_samples(atlas: Atlas, plane: Plane, size: Size) -> Size:
    """Return the size of a cut that has about one sample a voxel, within bounds."""
    voxels_a_pixel = np.linalg.norm(plane.array()[:, :2].T / atlas.voxel_um, axis=1).max()
    longest = np.clip(voxels_a_pixel * max(size), _SHORTEST_LONG_SIDE, _LONGEST_SIDE)
    return samples_for(size, float(longest))


def _voxels(atlas: Atlas, transform: Transform, size: Size, samples: Size) -> Array:
    matrix = (transform.plane.array() / np.reshape(atlas.voxel_um, (3, 1))).astype(np.float32)
    voxels = np.tensordot(matrix[:, :2], _warped(transform.stages[:-1], size, samples), 1)
    voxels += matrix[:, 2, None, None]
    return voxels


@lru_cache(maxsize=4)  # a drag of the plane leaves the warp as it is
def _warped(stages: tuple[AnyStage, ...], size: Size, samples: Size) -> Array:
    """Warp the cut's (2, rows, columns) pixels: exactly on a lattice, and linearly between."""
    nodes = samples_for(size, _LATTICE_NODES) if stages else (2, 2)
    x, y = (
        np.linspace(0.5, count - 0.5, node_count) * (side / count) - 0.5
        for side, count, node_count in zip(size, samples, nodes, strict=True)
    )
    lattice: Points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    for stage in stages:
        lattice = stage.forward(lattice)
    pixels = lattice.T.reshape(2, *nodes[::-1]).astype(np.float32)
    for axis, count in ((2, samples[0]), (1, samples[1])):
        position = np.linspace(0, pixels.shape[axis] - 1, count)
        before = np.minimum(position.astype(np.intp), pixels.shape[axis] - 2)
        share = (position - before).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        rise = np.diff(pixels, axis=axis).take(before, axis=axis)
        rise *= share
        pixels = pixels.take(before, axis=axis)
        pixels += rise
    return pixels


def _offsets(indices: Array, steps: list[int]) -> Array:
    i, j, k = indices.astype(np.int32)
    return np.asarray(i * np.intp(steps[0]) + j * np.intp(steps[1]) + k * np.intp(steps[2]))


def _nearest(flat: Array, steps: list[int], voxels: Array, last: Array) -> Array:
    return flat.take(_offsets(voxels + np.float32(0.5), steps))


def _trilinear(flat: Array, steps: list[int], voxels: Array, last: Array) -> Array:
    """Interpolate, and round. It is several times faster than `map_coordinates`."""
    low = np.minimum(np.floor(voxels), np.maximum(last - 1, 0))
    first, shares = _offsets(low, steps), voxels - low

    def along(axis: int, offset: int) -> Array:
        if axis == 3:
            return np.asarray(flat[offset:].take(first).astype(np.float32))
        near = along(axis + 1, offset)
        if last[axis, 0]:
            near += (along(axis + 1, offset + steps[axis]) - near) * shares[axis]
        return near

    return along(0, 0) + np.float32(0.5)
