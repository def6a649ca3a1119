"""Laying one picture in an eye's frame, without its black surround."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from ...base.errors import RegistraError
from ...base.types import Array, Mask, Points, Size
from ...geometry.pixels import rescale_points, samples_for
from ...geometry.resampling import resize_image
from ...retina.images.field import field_mask
from .grid import Grid

Carry = Callable[[Points], Points]
"""Maps (..., 2) points, and gives NaN where it is undefined."""

_WEIGHT_SIDE = 256
_RIM = 2.5  # of those pixels: a camera's field darkens just inside its edge
_CELL = 20  # pixels of a grid, within which a warp is taken to be bilinear
_OUTLINE_SAMPLES = 48
_FARTHEST = 4  # times a picture's usual reach: beyond that, a warp is only extrapolating


@dataclass(frozen=True, eq=False)
class FieldPicture:
    """A picture's pixels, each with the weight that it has in a mosaic.

    Attributes
    ----------
    image
        Red, green, blue and the weight, which is 0 off the retina and rises towards the middle.
        Its mode is CMYK only because Pillow resamples those four channels independently.
    size
        Of the whole picture, of which `image` may be a reduced copy.
    """

    image: Image.Image
    size: Size

    @classmethod
    def of(
        cls, pixels: Array, size: Size, field: Mask | None = None, kept: Mask | None = None
    ) -> Self:
        """Take uint8 grey or RGB. The `field` is found unless given. Only what is `kept` shows."""
        rgb = pixels if pixels.ndim == 3 else np.dstack([pixels] * 3)
        own_size = rgb.shape[1], rgb.shape[0]
        small = samples_for(size, _WEIGHT_SIDE)
        inside = field_mask(rgb, small) if field is None else resize_image(field, small) > 0.5
        to_edge = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        weight = Image.fromarray((1 + 254 * to_edge / max(to_edge.max(), 1)).astype(np.uint8))
        weights = np.array(weight.resize(own_size, Image.Resampling.BILINEAR))
        if not inside.all():
            weights *= resize_image(ndimage.gaussian_filter(to_edge, 1.5), own_size) > _RIM
        if kept is not None:
            weights *= resize_image(kept, own_size) > 0.99
        return cls(Image.frombytes("CMYK", own_size, np.dstack([rgb, weights]).tobytes()), size)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return 4 * self.image.width * self.image.height

    @cached_property
    def field_points(self) -> Points:
        """Points that cover the field, out to its edge, in the whole picture's pixels."""
        samples = (_OUTLINE_SAMPLES,) * 2
        inside = np.asarray(self.image.resize(samples, Image.Resampling.NEAREST))[..., 3] > 0
        near = ndimage.binary_dilation(inside, np.ones((3, 3))) if inside.any() else ~inside
        x, y = (np.linspace(-0.5, side - 0.5, _OUTLINE_SAMPLES) for side in self.size)
        return np.asarray(np.stack(np.meshgrid(x, y), axis=-1)[near])


@dataclass(frozen=True, eq=False)
class Placed:
    """A picture, with the maps between its pixels and the frame."""

    picture: FieldPicture
    to_frame: Carry
    from_frame: Carry

    @cached_property
    def bounds(self) -> Points:
        """The top left and bottom right of its field, in the frame."""
        reached = self.to_frame(self.picture.field_points)
        reached = reached[np.isfinite(reached).all(axis=1)]
        if len(reached) < 3:
            raise RegistraError("A picture has no place in the eye's frame.")
        distances = np.hypot(*(reached - np.median(reached, axis=0)).T)
        reached = reached[distances <= _FARTHEST * np.median(distances)]
        return np.array([reached.min(axis=0), reached.max(axis=0)])

    @property
    def step(self) -> float:
        """About how long the shorter side of one of its pixels is, in the frame."""
        span = np.ptp(self.picture.field_points, axis=0)
        return float((np.ptp(self.bounds, axis=0) / span).min())

    def resample(self, grid: Grid) -> Array:
        """Return uint8 (rows, columns, 4): the colours on a grid, and their weight."""
        result = np.zeros((*grid.size[::-1], 4), np.uint8)
        reach = grid.from_frame(self.bounds) + np.array([[-1], [2]])
        (left, top), (right, bottom) = np.clip(reach, 0, grid.size).astype(int).tolist()
        if left >= right or top >= bottom:
            return result
        x, y = (np.r_[0:length:_CELL, length] for length in (right - left, bottom - top))
        nodes = grid.to_frame(np.stack(np.meshgrid(x + left, y + top), axis=-1) - 0.5)
        at = self.from_frame(nodes)
        if np.isfinite(at).all(axis=-1).sum() >= 3:
            result[top:bottom, left:right] = self._warp(_fill_gaps(nodes, at), x, y)
        return result

    def _warp(self, at: Points, x: Array, y: Array) -> Array:
        """Resample the cells between the nodes at `x` and `y`, which lie `at` in the picture."""
        image = self.picture.image
        at = rescale_points(at, self.picture.size, image.size) + 0.5  # Pillow counts from corners
        strides = (np.linalg.norm(np.diff(at, axis=axis), axis=-1).max() for axis in (0, 1))
        # Bilinear sampling alone would skip pixels, and break thin vessels.
        shrink = max(int(min(strides) / _CELL), 1)
        if shrink > 1:
            image, at = image.reduce(shrink), at / shrink
        quads = np.dstack([at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]]).reshape(-1, 8)
        boxes = [
            (left, top, right, bottom)
            for top, bottom in pairwise(y.tolist())
            for left, right in pairwise(x.tolist())
        ]
        mesh = list(zip(boxes, quads.tolist(), strict=True))
        size = int(x[-1]), int(y[-1])
        warped = image.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)
        return np.asarray(warped)


def _fill_gaps(nodes: Points, at: Points) -> Points:
    """Continue a map where it is undefined, so that the cells along its edge are not lost."""
    unknown = ~np.isfinite(at).all(axis=-1)
    if not unknown.any():
        return at
    terms = np.dstack([nodes, np.ones(unknown.shape)])
    affine = terms @ np.linalg.lstsq(terms[~unknown], at[~unknown])[0]
    nearest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return np.asarray(affine + (at - affine)[tuple(nearest)])
