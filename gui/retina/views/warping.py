"""Carrying pictures of the scan onto the photograph, quickly enough to follow a drag."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from ....core.base.types import Array, Mask, Points, Size
from ....core.geometry.pixels import border, pixel_grid
from ....core.geometry.resampling import resize_image
from ....core.geometry.stages import Affine
from ....core.geometry.transform import Transform

_UNDEFINED = -1e6
_FEWEST_ROWS = 600
_ROUGH, _FINE = (16, 256), (128, 900)  # nodes and pixels a side
_ROUGH_STEPS = 5


@dataclass(frozen=True, eq=False)
class Lookup:
    """For each pixel of a picture over `region` of the photograph, its place in the scan.

    Attributes
    ----------
    x, y
        From 0 to 1 across the scan.
    """

    region: tuple[float, float, float, float]
    x: Array
    y: Array
    inside: Mask

    @classmethod
    def of(cls, transform: Transform, size: Size, is_rough: bool) -> Self | None:
        """Invert the transform on a grid, and interpolate. A rough one can follow a drag."""
        nodes, side = _ROUGH if is_rough else _FINE
        edge = border(size, 16)
        outline = transform(edge)
        is_mapped = np.isfinite(outline).all(axis=1)
        edge, outline = edge[is_mapped], outline[is_mapped]
        if len(outline) < 3 or np.ptp(outline, axis=0).min() < 1:
            return None
        # A margin of one node, because the interpolation is flat beyond the outermost ones.
        margin = np.ptp(outline, axis=0) / (nodes - 2)
        low, span = outline.min(axis=0) - margin, np.ptp(outline, axis=0) + 2 * margin
        targets = low + (pixel_grid((1, 1), (nodes, nodes)) + 0.5) * span
        if is_rough:
            places = _invert_roughly(transform, Affine.through(outline, edge), targets)
        else:
            places = transform.inverse()(targets)
        fractions = np.nan_to_num((places + 0.5) / size, nan=_UNDEFINED)
        x, y = (resize_image(part, (side, side)) for part in np.moveaxis(fractions, -1, 0))
        inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        left, top = low + 0.5
        return cls((left, top, *span), np.where(inside, x, 0), np.where(inside, y, 0), inside)

    def resample(self, picture: Array) -> Array:
        """Return uint8 grey or RGBA of the scan as it lies on the photograph, and 0 outside it."""
        height, width = picture.shape[:2]
        rows = np.minimum((self.y * height).astype(np.int32), height - 1)
        columns = np.minimum((self.x * width).astype(np.int32), width - 1)
        # An RGBA pixel is fetched as one number.
        whole = picture if picture.ndim == 2 else np.ascontiguousarray(picture).view(np.uint32)
        warped = whole.ravel().take(rows * width + columns) * self.inside
        return np.asarray(warped.view(np.uint8).reshape(*warped.shape, *picture.shape[2:]))

    def squares(self, count: int) -> Mask:
        """Return every other square of a checkerboard laid over the region."""
        cells = np.arange(len(self.x)) * count // len(self.x) % 2
        return np.asarray(cells[:, None] == cells)


def _invert_roughly(transform: Transform, guess: Affine, targets: Points) -> Points:
    """Refine an affine inverse by a few chord steps, which cost a tenth of the exact inverse."""
    places = wanted = guess.forward(targets.reshape(-1, 2))
    for _ in range(_ROUGH_STEPS):
        places = places + wanted - guess.forward(transform(places))
    return places.reshape(targets.shape)


def enlarge(picture: Array) -> Array:
    """Return a uint8 picture that is fine enough to resample. Sparse B-scans would be steps."""
    size = np.maximum(picture.shape[1::-1], _FEWEST_ROWS).tolist()
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.BILINEAR))
