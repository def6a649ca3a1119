"""A part of a specimen in the atlas's voxels, such as a lesion or a domain of expression."""

from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from ...atlas.volume import Atlas
from ...base.types import Array
from ...data.verdict import Verdict
from ..measures import sum_by_zone
from ..samples import zones_at
from .stacking import Grid

_structure_volumes: WeakKeyDictionary[Atlas, Array] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Solid:
    """The voxels that a site or a domain fills, in whole or in part.

    Attributes
    ----------
    sections
        The ids of the sections on which it lies.
    voxels, shares
        Flat indices into `grid`, in order, and the share of each voxel that it fills.
    by_zone
        Its cubic µm by label index and hemisphere code.
    has_depth
        False if its thickness is unknown. Its shares of structures are then shares of its area.
    spacing_um
        The usual distance between its sections along each axis, which is 0 for two of them.
    """

    name: str
    specimen: str
    sections: tuple[str, ...]
    verdict: Verdict
    grid: Grid
    voxels: Array
    shares: Array
    by_zone: Array
    has_depth: bool
    spacing_um: Array

    @classmethod
    def of(cls, volume: Array, grid: Grid, atlas: Atlas, **fields: Any) -> Self:
        """Keep the filled voxels of a volume of shares."""
        voxels = np.flatnonzero(volume).astype(np.int32)
        shares = volume.ravel()[voxels]
        by_zone = volume_by_zone(atlas, grid, voxels, shares)
        return cls(grid=grid, voxels=voxels, shares=shares, by_zone=by_zone, **fields)

    @property
    def volume_um3(self) -> float | None:
        """Its volume in the atlas, or None if its thickness is unknown."""
        return float(self.by_zone.sum()) if self.has_depth else None

    @property
    def centre_um(self) -> Array:
        """Its centre of mass, or NaN if it is empty."""
        if not len(self.voxels):
            return np.full(3, np.nan)
        return np.asarray(np.average(self.grid.positions(self.voxels), 0, self.shares))

    def as_volume(self) -> Array:
        """Return the float32 share of every voxel of the grid."""
        volume = np.zeros(self.grid.shape, np.float32)
        volume.flat[self.voxels] = self.shares
        return volume


def volume_by_zone(atlas: Atlas, grid: Grid, voxels: Array, shares: Array) -> Array:
    """Add up the filled parts of voxels, in cubic µm, by label index and hemisphere code."""
    blocks = (slice(start, start + 2**19) for start in range(0, len(voxels) + 1, 2**19))
    sums = [
        sum_by_zone(atlas, zones_at(atlas, grid.positions(voxels[block])), shares[block])
        for block in blocks
    ]
    return np.asarray(np.sum(sums, axis=0) * grid.voxel_um3)


def structure_volumes(atlas: Atlas) -> Array:
    """Return the atlas's own cubic µm by label index and hemisphere code. It is remembered."""
    if atlas not in _structure_volumes:
        grid = Grid.over(atlas)
        step = round(grid.voxel_um[0] / atlas.voxel_um[0])
        labels = np.zeros(0) if atlas.labels is None else atlas.labels[::step, ::step, ::step]
        voxels = np.flatnonzero(labels)
        _structure_volumes[atlas] = volume_by_zone(atlas, grid, voxels, np.ones(len(voxels)))
    return _structure_volumes[atlas]
