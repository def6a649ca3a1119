"""The part of an eye's frame that is drawn, and how finely."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...base.types import Points, Size
from ...geometry.pixels import pixel_grid


@dataclass(frozen=True)
class Grid:
    """Square pixels over the reference picture, which they may overhang on any side.

    Attributes
    ----------
    left, top
        The grid's outer corner, in the reference's pixels.
    step
        The side of one of its pixels, in the same.
    """

    left: float
    top: float
    step: float
    size: Size

    @classmethod
    def around(cls, points: ArrayLike, longest_side: float) -> Self:
        """Return the grid that just holds some (n, 2) points."""
        low, span = np.min(points, axis=0), np.maximum(np.ptp(points, axis=0), 1e-6)
        step = float(span.max() / max(round(longest_side), 1))
        width, height = np.maximum(np.ceil(span / step - 1e-6), 1).astype(int).tolist()
        return cls(float(low[0]), float(low[1]), step, (width, height))

    @property
    def corners(self) -> Points:
        """The outer top left and bottom right."""
        return self.to_frame(np.array([(0, 0), self.size]) - 0.5)

    @property
    def region(self) -> tuple[float, float, float, float]:
        """The left, top, width and height, as a canvas takes them."""
        return self.left + 0.5, self.top + 0.5, self.size[0] * self.step, self.size[1] * self.step

    def points(self) -> Points:
        """Return the (rows, columns, 2) centres of the pixels, in the frame."""
        return self.to_frame(pixel_grid(self.size))

    def to_frame(self, pixels: ArrayLike) -> Points:
        """Map (..., 2) pixels of the grid to the frame."""
        return np.asarray(np.add(pixels, 0.5) * self.step + (self.left, self.top))

    def from_frame(self, points: ArrayLike) -> Points:
        """Map (..., 2) points of the frame to pixels of the grid."""
        return np.asarray(np.subtract(points, (self.left, self.top)) / self.step - 0.5)


def shared_bounds(first: Points, second: Points) -> Points | None:
    """Return the two corners of what two boxes have in common, if anything."""
    low, high = np.maximum(first[0], second[0]), np.minimum(first[1], second[1])
    return np.array([low, high]) if (low < high).all() else None
