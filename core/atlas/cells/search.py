"""The scale at which cells are sought, and the tiles of a picture. This needs no torch."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array, Region, Size
from ...data.pictures.raster import Box

DIAMETER = 7
"""A typical cell's diameter at the working scale, in pixels."""
_TILE = 1536


@dataclass(frozen=True)
class Search:
    """What to look for in a picture of this size. Its boxes are in pixels of the working scale."""

    size: Size
    diameter_px: float
    channel: int | None = None
    dark: bool = False

    @property
    def working_size(self) -> Size:
        """The picture's size at the scale where a cell is `DIAMETER` wide."""
        width, height = (max(round(side * DIAMETER / self.diameter_px), 1) for side in self.size)
        return width, height

    @property
    def steps(self) -> Array:
        """The width and height of a working pixel, in the picture's."""
        return np.asarray(np.divide(self.size, self.working_size))

    def tiles(self, side: int = _TILE) -> list[Box]:
        """Return boxes that cover the picture once."""
        width, height = self.working_size
        return [
            (left, top, min(left + side, width), min(top + side, height))
            for top in range(0, height, side)
            for left in range(0, width, side)
        ]

    def box_around(self, region: Region) -> Box:
        """Return the smallest box that holds a region of the picture."""
        first = np.floor(np.divide(region[:2], self.steps)).clip(0, self.working_size)
        last = np.ceil(np.add(region[:2], region[2:]) / self.steps).clip(0, self.working_size)
        return int(first[0]), int(first[1]), int(last[0]), int(last[1])
