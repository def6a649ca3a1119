"""The frame that a CNN answers in: the µm of the atlas that it was trained on."""

import numpy as np

from ...base.types import Array, Frozen, Triple
from ..normals import cross, upright_axes

BINS = 64
"""Each coordinate is a distribution over this many bins, so that it can stay undecided."""


class Space(Frozen):
    """The box that the network's bins span, and the atlas's plane of symmetry if it has one."""

    low_um: Triple
    high_um: Triple
    mirror_axis: int | None = None
    mirror_um: float = 0

    @property
    def bin_um(self) -> Array:
        """The width of a bin along each axis."""
        return np.asarray(np.subtract(self.high_um, self.low_um) / (BINS - 1))

    @property
    def length_um(self) -> float:
        """The longest side of the box."""
        return float(np.subtract(self.high_um, self.low_um).max())

    def mirror(self, matrix: Array) -> Array:
        """Return a plane's 3 x 3 array reflected to the other side, or as it is if asymmetric."""
        reflected = matrix.copy()
        if self.mirror_axis is not None:
            reflected[self.mirror_axis] = (0, 0, 2 * self.mirror_um) - matrix[self.mirror_axis]
        return reflected


def normal_of(matrix: Array) -> Array:
    """Return the unit normal of a plane's 3 x 3 array."""
    normal = cross(matrix[:, 0], matrix[:, 1])
    return np.asarray(normal / (np.linalg.norm(normal) + 1e-30))


def upright_turn(matrix: Array) -> Array:
    """Return the rotation or reflection that takes an upright view to a plane's pixels."""
    left, _, right = np.linalg.svd(matrix[:, :2].T @ upright_axes(normal_of(matrix))[:2].T)
    return np.asarray(left @ right)
