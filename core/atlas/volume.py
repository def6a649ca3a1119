"""An atlas in memory."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..base.types import Array, Points, Triple
from .structures import StructureTree

NO_VOXEL_SIZE = "The atlas has no voxel size, so a voxel counts as 1."
AXIS_STARTS = {"a": "front", "p": "back", "s": "top", "i": "bottom", "l": "left", "r": "right"}


@dataclass(frozen=True, eq=False)
class Atlas:
    """A grey volume with optional labels. A position is array index times voxel size.

    Attributes
    ----------
    grey
        uint8, usually memory-mapped. The background may be dark or light.
    labels
        uint16 label indices into `structures`, on the same grid.
    identity
        A hash of the content, which names the atlas in projects and caches.
    calibrated
        False if nothing gave a voxel size, so that a voxel counts as 1.
    axes
        Where each axis starts, in BrainGlobe's letters (`asr`), or None if unknown.
    hemispheres
        1 for left and 2 for right, for an atlas that gives its sides voxel by voxel.
    stage
        The developmental stage or age, if known.
    synthetic_grey
        Whether the grey values were made up, for an atlas that has only labels.
    """

    name: str
    grey: Array
    identity: str
    voxel_um: Triple = (1.0, 1.0, 1.0)
    calibrated: bool = False
    labels: Array | None = None
    structures: StructureTree = field(default_factory=StructureTree)
    axes: str | None = None
    is_brain: bool = False
    symmetric: bool = False
    hemispheres: Array | None = None
    version: str = ""
    stage: str = ""
    synthetic_grey: bool = False
    path: Path | None = None

    @property
    def extent_um(self) -> Array:
        """The length of each axis."""
        return np.multiply(self.grey.shape, self.voxel_um)

    @property
    def centre_um(self) -> Array:
        """The middle of the volume."""
        return np.asarray((self.extent_um - self.voxel_um) / 2)

    def axis_of(self, letters: str) -> int | None:
        """Return the array axis that runs `ap`, `si` or `lr`, or None if the axes are unknown."""
        return next((i for i, start in enumerate(self.axes or "") if start in letters), None)

    def nearest(self, volume: Array, points_um: Points) -> Array:
        """Look up one of this atlas's volumes at (..., 3) points. Outside, and NaN, give 0."""
        flat, inside = np.zeros(points_um.shape[:-1]), np.ones(points_um.shape[:-1], bool)
        with np.errstate(invalid="ignore", over="ignore"):
            for axis, (length, side) in enumerate(zip(volume.shape, self.voxel_um, strict=True)):
                index = np.floor(points_um[..., axis] / np.float64(side) + 0.5)
                inside &= (index >= 0) & (index < length)
                flat *= length
                flat += index
        indices = np.where(inside, flat, 0).astype(np.intp)
        # `take` is the faster, but would copy a volume whose voxels are in another order.
        values = volume.take(indices) if volume.flags.c_contiguous else volume.flat[indices]
        return np.where(inside, values, volume.dtype.type(0))

    def labels_at(self, points_um: Points) -> Array:
        """Return the label index at each of (..., 3) points."""
        if self.labels is None:
            return np.zeros(points_um.shape[:-1], np.uint16)
        return self.nearest(self.labels, points_um)
