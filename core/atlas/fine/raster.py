"""A section resampled for the fit, in units that depend on the atlas alone.

A unit is 33 µm in the Allen mouse atlas. All of the fit's lengths are in units, so that it works
alike in a rat, in an embryo and in an atlas with no voxel size.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask, Points
from ...geometry.pixels import bounds
from ...geometry.resampling import resize_image
from ...geometry.stages import Plane
from ..tissue.edges import outline_tissue
from ..tissue.segmentation import Tissue
from ..volume import Atlas

_UNITS_ACROSS_ATLAS = 320
_LEAST_UNIT_VOXELS = 0.66
_MOST_UNITS = 640
_MARGIN = 8
_MOST_CHANNELS = 3
_LEAST_VARIANCE = 0.02
"""A mixture of channels that varies less, relative to the first, is left out."""
_OUTLIER = 6.0
"""A lesion, a fold or an injection lies this many deviations from the usual stain."""
_THICKEST_LAYER = 11


@dataclass(frozen=True)
class Raster:
    """A section's stain and masks, cropped to its tissue, at one pixel a unit.

    Attributes
    ----------
    stain
        (channels, rows, columns) uncorrelated mixtures of the section's channels.
    mixtures
        The weights of the standardised channels in each of those, row by row.
    cover
        The share of each pixel that is tissue.
    unknown
        Where neither the stain nor the outline counts: damage, and beyond the picture.
    corner, pixels_a_unit
        The raster's top left corner and its scale, as x and y in the section's full-size pixels.
    sharpness
        The width, in units, of the pixels that it was made from.
    """

    stain: Array
    mixtures: Array
    cover: Array
    unknown: Mask
    corner: Array
    pixels_a_unit: Array
    unit_um: float
    sharpness: float

    @property
    def tissue(self) -> Mask:
        """Where there is tissue to fit."""
        return np.asarray((self.cover > 0.5) & ~self.unknown)

    def to_pixels(self, units: Points) -> Points:
        """Map (..., 2) x and y, in units from the corner, to the section's pixels."""
        return np.asarray(self.corner + units * self.pixels_a_unit)

    def to_units(self, pixels: Points) -> Points:
        """Map (..., 2) pixels of the section to units from the corner."""
        return np.asarray((pixels - self.corner) / self.pixels_a_unit)


def unit_of(atlas: Atlas) -> float:
    """Return the length of a unit, in micrometres."""
    width = float(np.prod(atlas.extent_um)) ** (1 / 3)
    return max(width / _UNITS_ACROSS_ATLAS, _LEAST_UNIT_VOXELS * min(atlas.voxel_um))


def measured_mask(tissue: Tissue) -> Mask:
    """Return the finest mask of the tissue that can be had, at a size of its own."""
    outline = tissue.outline
    if outline is None and tissue.pixels is not None and not tissue.crop_pixel_um:
        outline = outline_tissue(tissue.pixels.astype(np.float32), tissue.mask)
    if outline is None or tissue.crop_pixel_um or outline.all() or not outline.any():
        return tissue.mask
    if tissue.damaged is not None:
        outline = outline & (resize_image(tissue.damaged, outline.shape[::-1]) < 0.2)
    return outline


def rasterise(tissue: Tissue, plane: Plane, atlas: Atlas) -> Raster:
    """Resample a section's channels and masks, at the scale that a plane gives it."""
    size, mask, damaged = tissue.size, measured_mask(tissue), tissue.damaged
    channels = tissue.grey if tissue.pixels is None else tissue.pixels
    low, high = bounds(mask, size)
    pixel_um = np.linalg.norm(plane.array()[:, :2], axis=0)
    unit_um = max(unit_of(atlas), float(((high - low) * pixel_um).max()) / _MOST_UNITS)
    pixels_a_unit = unit_um / pixel_um
    corner = low - _MARGIN * pixels_a_unit
    shape = (2 * np.ceil((high - low) / pixels_a_unit / 2 + _MARGIN).astype(int))[::-1]

    def resample(image: Array) -> Array:
        weights = []
        for axis, count in enumerate(image.shape):
            zoom = count / size[1 - axis]
            step = pixels_a_unit[1 - axis] * zoom
            centres = (corner[1 - axis] + 0.5) * zoom + (np.arange(shape[axis]) + 0.5) * step
            distance = np.abs(centres.clip(0.5, count - 0.5)[:, None] - np.arange(count) - 0.5)
            tent = np.maximum(1 - distance / max(step, 1), 0).astype(np.float32)
            weights.append(tent / tent.sum(axis=1, keepdims=True))
        return np.asarray(weights[0] @ np.nan_to_num(image.astype(np.float32)) @ weights[1].T)

    centres = corner + (np.moveaxis(np.indices(shape)[::-1], 0, -1) + 0.5) * pixels_a_unit
    unknown = ((centres < -0.5) | (centres > np.subtract(size, 0.5))).any(axis=-1)
    if damaged is not None:
        unknown |= resample(damaged) > 0.3
    cover = resample(mask)
    images = np.stack([resample(each) for each in np.moveaxis(np.atleast_3d(channels), -1, 0)])
    stain, mixtures, outlying = _standardise(images, (cover > 0.5) & ~unknown)
    sharpness = float(size[0] / channels.shape[1] / pixels_a_unit[0])
    unknown |= outlying
    return Raster(stain, mixtures, cover, unknown, corner, pixels_a_unit, unit_um, sharpness)


def halve(images: Array) -> Array:
    """Average (..., rows, columns) images over blocks of two by two."""
    rows = images[..., ::2, :].astype(np.float32) + images[..., 1::2, :]
    return np.asarray((rows[..., ::2] + rows[..., 1::2]) / 4)


def blur(images: Array, variance: float) -> Array:
    """Blur (..., rows, columns) images by a Gaussian of this variance, in square pixels."""
    rows, columns = (_gaussian(count, round(variance, 2)) for count in images.shape[-2:])
    return np.asarray(rows @ images @ columns.T)


@lru_cache(maxsize=32)
def _gaussian(count: int, variance: float) -> Array:
    """Return the matrix of a blur, whose product is several times faster than `ndimage`."""
    identity = np.eye(count, dtype=np.float32)
    return np.asarray(ndimage.gaussian_filter1d(identity, variance**0.5, axis=0, mode="nearest"))


def _standardise(images: Array, tissue: Mask) -> tuple[Array, Array, Mask]:
    """Return the main mixtures with extremes tamed, their weights, and thick extreme patches."""
    if not tissue.any():
        return np.zeros_like(images[:1]), np.eye(1, len(images)), tissue
    samples = images.reshape(len(images), -1)[:, np.flatnonzero(tissue)[::5]]
    low, middle, high, top = np.percentile(samples, [16, 50, 84, 99.9], axis=1)[..., None, None]
    spread = np.maximum((high - low) / 2, 0.01 * (top - low)) + 1e-12
    scores = ((images - middle) / spread).astype(np.float32)
    extreme = (np.abs(scores) > _OUTLIER).any(axis=0) & tissue
    outlying = ndimage.minimum_filter(extreme, _THICKEST_LAYER)
    if outlying.any():
        outlying = ndimage.maximum_filter(outlying, 2 * _THICKEST_LAYER + 1)
        outlying &= ndimage.maximum_filter(extreme, 7)
    if (tissue & ~outlying).sum() < 0.5 * tissue.sum():
        outlying[:] = False
    tamed = np.arcsinh(scores / 2) * 2
    usual = tamed.reshape(len(images), -1)[:, np.flatnonzero(tissue & ~outlying)[::3]]
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(usual, ddof=0)))
    count = np.clip(np.sum(variances > _LEAST_VARIANCE * variances[-1]), 1, _MOST_CHANNELS)
    mixtures = directions.T[::-1][:count].astype(np.float32)
    return np.tensordot(mixtures, tamed, 1), mixtures, outlying
