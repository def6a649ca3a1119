"""The alignment that an .e2e file stores with each B-scan, and that HEYEX applies to show it."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ...base.types import Array

# A counter, then the twelve terms of a warp. The others are always 0 or 1.
_RECORD = struct.Struct("<4xf4xf12xf4xf")
_UNKNOWN = 1e30


@dataclass(frozen=True)
class Alignment:
    """Where each pixel of the aligned B-scan lies in the stored one.

    With x counted from the middle column, that is (`scale` x + `right`, y + `slope` x + `down`).
    """

    scale: float
    right: float
    slope: float
    down: float

    @classmethod
    def of_record(cls, record: bytes) -> Self | None:
        """Read a record of type 10012, unless its numbers cannot be an alignment."""
        if len(record) < _RECORD.size:
            return None
        scale, right, slope, down = _RECORD.unpack_from(record)
        is_possible = 0.5 < scale < 2 and abs(slope) < 2 and abs(right) + abs(down) < 10_000
        return cls(scale, right, slope, down) if is_possible else None

    def align_pixels(self, stored: Array) -> Array:
        """Return the aligned B-scan, black where nothing was scanned."""
        middle = stored.shape[1] / 2
        matrix = [[1, self.slope], [0, self.scale]]
        offset = (self.down - self.slope * middle, self.right + (1 - self.scale) * middle)
        return np.asarray(
            ndimage.affine_transform(stored, matrix, offset, order=1, mode="grid-constant")
        )

    def align_layer(self, stored: Array) -> Array:
        """Return a boundary's depths in the aligned B-scan. The file has them in the stored one."""
        columns, middle = np.arange(len(stored)), len(stored) / 2
        sources = self.scale * (columns - middle) + middle + self.right
        known = np.where(np.abs(stored) < _UNKNOWN, stored, np.nan)
        depths = np.interp(sources, columns, known, left=np.nan, right=np.nan)
        return np.asarray(depths - self.slope * (columns - middle) - self.down)
