"""Resizing 2D images, and reading them between their pixels."""

import numpy as np
import scipy

from ..base.types import Array, Points, Size


def resize_image(
    image: Array, size: Size, box: tuple[float, float, float, float] | None = None
) -> Array:
    """Resample a 2D image, or a box of it, to `size`, without aliasing. Outer edges stay put."""
    from PIL import Image

    picture = Image.fromarray(np.ascontiguousarray(image, np.float32))
    return np.array(picture.resize(size, Image.Resampling.BILINEAR, box))


def interpolate_at(image: Array, points: Points, outside: float | None = None) -> Array:
    """Interpolate a 2D image at (..., 2) points. Beyond it, the edge holds or `outside` does."""
    defined = np.isfinite(points).all(axis=-1, keepdims=True)
    at = np.moveaxis(np.where(defined, points, -1)[..., ::-1], -1, 0)
    values: Array = scipy.ndimage.map_coordinates(image, at, np.float32, order=1, mode="nearest")
    if outside is not None:
        within = (points >= -0.5) & (points <= np.subtract(image.shape[::-1], 0.5))
        values[~within.all(axis=-1)] = outside
    return values


def values_at(image: Array, size: Size, pixels: Points) -> Array:
    """Look up (..., 2) full-size pixels in a reduced image. Outside it, and NaN, give 0."""
    cells = np.floor((pixels + 0.5) * np.divide(image.shape[::-1], size))
    inside = ((cells >= 0) & (cells < image.shape[::-1])).all(axis=-1)
    values = np.zeros(inside.shape, image.dtype)
    column, row = cells[inside].astype(np.intp).T
    values[inside] = image[row, column]
    return values


def values_on_grid(image: Array, size: Size, x: Array, y: Array) -> Array:
    """Return `values_at` for a whole (y, x) grid of pixels, which must lie inside the image."""
    columns, rows = (
        np.floor((values + 0.5) * (count / extent)).astype(np.intp)
        for values, count, extent in zip((x, y), image.shape[::-1], size, strict=True)
    )
    return np.asarray(image.take(rows, axis=0).take(columns, axis=1))
