"""Filling the atlas from a series of sections, by Cavalieri's principle.

Each section stands for the tissue half way to its neighbours. That is decided for every column of
voxels on its own, so the sections may be tilted against each other, curved or split into pieces.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from skimage.measure import points_in_poly

from ...atlas.volume import Atlas
from ...base.progress import Progress, portion
from ...base.types import Array, Mask, Points
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Plane
from ...project.section import Section

_MOST_VOXELS = 20_000_000
_SAMPLES_A_VOXEL = 3
_FEWEST_SAMPLES_A_SIDE, _MOST_SAMPLES_A_SIDE = 320, 1200
_SCOUTS = 64
_FARTHEST_REACH = 1.5
"""In usual spacings. It bridges two lost sections, and no more."""
_SAME_CUT = np.cos(np.radians(30))
_SAME_DEPTH = 0.05
"""In voxels. Sections that are closer than this say nothing of the series' spacing."""

Sampler = Callable[[Section, Points, Progress], Array]
"""Gives a section's (n, k) shares, from 0 to 1, at (n, 2) pixels."""


@dataclass(frozen=True)
class Grid:
    """A box of voxels along the atlas's axes. `origin_um` is the first one's centre."""

    origin_um: tuple[float, ...]
    voxel_um: tuple[float, ...]
    shape: tuple[int, ...]

    @classmethod
    def over(cls, atlas: Atlas, around: Points | None = None) -> Self:
        """Take the atlas's voxels around some points, or all. Too many are thinned out."""
        first, end = np.zeros(3), np.array(atlas.grey.shape, float)
        if around is not None:
            first = np.clip(np.floor(around.min(axis=0) / atlas.voxel_um) - 1, 0, end - 1)
            end = np.clip(np.ceil(around.max(axis=0) / atlas.voxel_um) + 2, first + 1, end)
        stride = np.ceil(np.cbrt((end - first).prod() / _MOST_VOXELS))
        shape = np.ceil((end - first) / stride).astype(int)
        origin, voxel = first * atlas.voxel_um, stride * np.array(atlas.voxel_um)
        return cls(tuple(origin.tolist()), tuple(voxel.tolist()), tuple(shape.tolist()))

    @property
    def voxel_um3(self) -> float:
        """The volume of a voxel."""
        return float(np.prod(self.voxel_um))

    def indices(self, points_um: Points) -> Points:
        """Return (n, 3) points as fractional indices."""
        return np.asarray((points_um - self.origin_um) / self.voxel_um)

    def positions(self, voxels: Array) -> Points:
        """Return the centres of voxels that are given by their flat indices."""
        indices = np.column_stack(np.unravel_index(voxels, self.shape))
        return np.asarray(indices * self.voxel_um + self.origin_um)


@dataclass(frozen=True, eq=False)
class Series:
    """The sections of a specimen that were cut one way, in order along the nearest atlas axis.

    Attributes
    ----------
    depths_um
        Where each crosses the line along that axis through the point of interest.
    spacing_um
        The usual distance between neighbours along the axis, or None with only one depth.
    strays
        The sections that are left out, since they were cut another way.
    """

    sections: tuple[Section, ...]
    axis: int
    depths_um: Array
    spacing_um: float | None
    strays: tuple[Section, ...]

    @classmethod
    def of(cls, sections: Sequence[Section], atlas: Atlas, through: Points) -> Self:
        """Order placed sections where they pass the point `through`."""
        normals = np.array([_plane_of(section).normal() for section in sections])
        agreement = np.abs(normals @ normals.T)
        usual = agreement.sum(axis=1).argmax()
        axis, is_alike = int(np.abs(normals[usual]).argmax()), agreement[usual] > _SAME_CUT
        kept = [sections[index] for index in np.flatnonzero(is_alike).tolist()]
        depths = np.array([_plane_depths(section, axis, through) for section in kept])
        gaps = np.diff(np.sort(depths))
        gaps = gaps[gaps > _SAME_DEPTH * atlas.voxel_um[axis]]
        return cls(
            tuple(kept[index] for index in depths.argsort()),
            axis,
            np.sort(depths),
            float(np.median(gaps)) if len(gaps) else None,
            tuple(sections[index] for index in np.flatnonzero(~is_alike).tolist()),
        )

    @property
    def reach_um(self) -> float:
        """The farthest that a section stands for, to either side."""
        return _FARTHEST_REACH * (self.spacing_um or 0)

    @property
    def step_um(self) -> Array:
        """The usual spacing as a vector along the axis."""
        return np.asarray(np.eye(3)[self.axis] * (self.spacing_um or 0))

    def wide_gaps(self) -> Mask:
        """Return, for each pair of neighbours, whether tissue between them is left unsampled."""
        return np.asarray(np.diff(self.depths_um) > 2.01 * self.reach_um)


def fill_grid(series: Series, grid: Grid, sample: Sampler, progress: Progress) -> list[Array]:
    """Return a float32 volume for each share that `sample` gives. The first weighs the others.

    With no spacing to go by, a section is taken to be one voxel thick.
    """
    axis, count = series.axis, len(series.sections)
    flattened = []
    for index, section in enumerate(series.sections):
        part = portion(progress, index / count, (index + 1) / count)
        part(0, f"Carrying {section.source.path.name} into the atlas")
        flattened.append(_flatten(section, grid, axis, sample, part))
    depths = np.array([depth for depth, _ in flattened])
    spacing = series.spacing_um / grid.voxel_um[axis] if series.spacing_um else 1
    order = depths.argsort(axis=0, kind="stable")
    halves = np.diff(np.take_along_axis(depths, order, 0), axis=0) / 2
    halves = np.minimum(halves, _FARTHEST_REACH * spacing)
    ends = np.full((1, depths.shape[1]), spacing / 2)
    rank = order.argsort(axis=0)
    starts = depths - np.take_along_axis(np.vstack([ends, halves]), rank, 0)
    stops = depths + np.take_along_axis(np.vstack([halves, ends]), rank, 0)
    layers = grid.shape[axis]
    volumes = np.zeros((flattened[0][1].shape[1], layers, depths.shape[1]), np.float32)
    for (_, shares), start, stop in zip(flattened, starts + 0.5, stops + 0.5, strict=True):
        columns = np.flatnonzero(shares[:, 0])
        start, stop = np.clip([start[columns], stop[columns]], 0, layers)
        for step in range(int(np.ceil((stop - start).max(initial=0))) + 1):
            layer = start.astype(np.intp) + step
            part = np.minimum(stop, layer + 1) - np.maximum(start, layer)
            met = columns[part > 0]
            volumes[:, layer[part > 0], met] += shares[met].T * part[part > 0]
    across = np.delete(grid.shape, axis)
    return [np.moveaxis(volume.reshape(layers, *across), 0, axis) for volume in volumes]


def _plane_of(section: Section) -> Plane:
    transform = section.transform()
    assert transform is not None
    return transform.plane


def _plane_depths(section: Section, axis: int, points_um: Points) -> Array:
    """Return where the lines along an axis through (..., 3) points meet a section's plane."""
    plane = _plane_of(section)
    normal = plane.normal()
    return np.asarray(points_um[..., axis] + (plane.origin - points_um) @ normal / normal[axis])


def _flatten(
    section: Section, grid: Grid, axis: int, sample: Sampler, progress: Progress
) -> tuple[Array, Array]:
    """Return a section's depth in voxels and its mean shares, in each of the grid's columns."""
    across = np.delete(grid.shape, axis)
    feet = np.insert(np.indices(tuple(across)).reshape(2, -1).T, axis, 0, axis=1)
    depths = _plane_depths(section, axis, feet * grid.voxel_um + grid.origin_um)
    depths = (depths - grid.origin_um[axis]) / grid.voxel_um[axis]
    pixels = _pixels_over(section, grid, axis)
    indices = grid.indices(section.map(pixels))
    places = np.floor(np.delete(indices, axis, 1) + 0.5)
    inside = ((places >= 0) & (places < across)).all(axis=1)
    pixels, heights = pixels[inside], indices[inside, axis]
    columns = np.ravel_multi_index(tuple(places[inside].astype(np.intp).T), tuple(across))
    values, owners = sample(section, pixels, progress), np.zeros(len(pixels), int)
    for number, piece in enumerate(section.pieces, 1):
        owners[points_in_poly(pixels, piece.outline)] = number
    shares, most = np.zeros((len(depths), values.shape[1])), np.full(len(depths), -1.0)
    # A piece may land where the rest of the section has only glass, which must not dilute it.
    for owner in range(len(section.pieces) + 1):
        own = owners == owner
        counts = np.bincount(columns[own], minlength=len(depths))
        height, *means = (
            np.bincount(columns[own], each[own], len(depths)) / np.maximum(counts, 1)
            for each in (heights, *values.T)
        )
        leads = (counts > 0) & (means[0] > most)
        depths[leads], most[leads] = height[leads], means[0][leads]
        shares += np.column_stack(means)
    return depths, (shares / np.maximum(shares[:, :1], 1)).astype(np.float32)


def _pixels_over(section: Section, grid: Grid, axis: int) -> Points:
    """Return (n, 2) pixels, several to a voxel, over the part of the image that meets the grid."""
    assert section.size is not None
    scouts = pixel_grid(section.size, (_SCOUTS, _SCOUTS)).reshape(-1, 2)
    stride = np.divide(section.size, _SCOUTS)
    voxels_a_pixel = np.linalg.norm(_plane_of(section).array()[:, :2].T / grid.voxel_um, axis=1)
    beyond = np.abs(grid.indices(section.map(scouts)) - np.subtract(grid.shape, 1) / 2)
    beyond = np.delete(beyond - np.divide(grid.shape, 2), axis, 1).max(axis=1)
    near = scouts[beyond < 2 * (voxels_a_pixel * stride).max()]
    if not len(near):
        return np.empty((0, 2))
    corner, span = near.min(axis=0) - stride / 2, np.ptp(near, axis=0) + stride
    # A small box can afford more samples, and needs them to measure a small outline.
    counts = np.maximum(_SAMPLES_A_VOXEL * voxels_a_pixel * span, _FEWEST_SAMPLES_A_SIDE)
    width, height = np.minimum(counts, _MOST_SAMPLES_A_SIDE).astype(int).tolist()
    return np.asarray((pixel_grid((1, 1), (width, height)).reshape(-1, 2) + 0.5) * span + corner)
