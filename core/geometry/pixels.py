"""The geometry of an image's pixels, whose centres are at whole numbers."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.types import XY, Array, Mask, Points, Size
from .stages import Affine


def pixel_grid(size: Size, samples: Size | None = None) -> Array:
    """Return the (rows, columns, 2) pixel centres of an image resized to `samples`.

    They are x, y in the pixels of the image at its full `size`.
    """
    return np.stack(np.meshgrid(*grid_axes(size, samples)), axis=-1)


def grid_axes(size: Size, samples: Size | None = None) -> tuple[Array, Array]:
    """Return the x of each of `pixel_grid`'s columns, and the y of each of its rows."""
    x, y = (
        (np.arange(count) + 0.5) * (extent / count) - 0.5
        for extent, count in zip(size, samples or size, strict=True)
    )
    return x, y


def resizing(size: XY, to_size: Size) -> Affine:
    """Return the map from an image's pixels to those of a resized copy."""
    x, y = np.divide(to_size, size)
    return Affine.of(np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]]))


def rescale_points(points: ArrayLike, size: ArrayLike, to_size: ArrayLike) -> Points:
    """Map (..., 2) pixels of an image to those of a resized copy."""
    return np.asarray(np.add(points, 0.5) * np.divide(to_size, size) - 0.5)


def scaled_size(size: Size, factor: float) -> Size:
    """Return `size` times `factor`, in whole pixels."""
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def samples_for(size: Size, longest_side: float) -> Size:
    """Return the size of an image scaled to have this longest side."""
    width, height = (max(round(side * longest_side / max(size)), 2) for side in size)
    return width, height


def bounds(mask: Mask, size: Size) -> Points:
    """Return the top left and bottom right of a mask, in full-size pixels. Empty is whole."""
    spans = [np.flatnonzero(mask.any(axis=axis) | ~mask.any()) for axis in (0, 1)]
    corners = np.array([(span[0], span[-1] + 1) for span in spans]).T
    return np.asarray(corners * np.divide(size, mask.shape[::-1]) - 0.5)


def corners(size: Size) -> Points:
    """Return an image's outer corners, clockwise from its origin."""
    return np.asarray(np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], size) - 0.5)


def border(size: Size, steps: int = 64) -> Points:
    """Return a closed path around an image, fine enough to bend with a warp."""
    ends = corners(size)
    return np.linspace(ends, np.roll(ends, -1, axis=0), steps, axis=1).reshape(-1, 2)


def rotation(angle: float) -> Array:
    """Return the 2 x 2 matrix that turns an image clockwise by an angle in radians."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
