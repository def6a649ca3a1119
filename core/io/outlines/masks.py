"""The regions of a binary, label or colour mask. They keep the exact area of its pixels."""

from pathlib import Path

import numpy as np
import shapely
from scipy import ndimage
from skimage.measure import label

from ...base.errors import InputError
from ...base.types import Array, Mask
from ...data.pictures.refusals import reading
from ..points.masks import open_mask
from .regions import MOST_FOCI, Region, Regions

_MOST_PIXELS = 64_000_000
_MOST_RUNS = 200_000
_FEW_VALUES = 8
_NOT_A_MASK = "it is not a mask, with one value or colour for each class or lesion."


def read_mask(path: Path) -> Regions:
    """Read a region for each value but the background's. Soft edges are cut at half height."""
    with reading(path):
        picture = open_mask(path)
    if picture.size[0] * picture.size[1] > _MOST_PIXELS:
        raise InputError(path, f"a mask may have at most {_MOST_PIXELS // 10**6} megapixels.")
    pixels = np.nan_to_num(picture.stored())
    if pixels.shape[2] > 1 and not picture.is_colour:
        raise InputError(path, _NOT_A_MASK)
    values, indices = _index_values(pixels)
    if len(values) > _FEW_VALUES and _is_speckled(indices):
        values, indices = _index_values(_harden(path, pixels))
    background = _background(values, indices)
    indices = np.where(indices == background, 0, indices + 1)
    runs = np.count_nonzero(np.diff(indices, axis=1)) // 2
    if runs > _MOST_RUNS or label(indices, connectivity=2).max() > MOST_FOCI:
        raise InputError(path, f"it is too ragged, or has over {MOST_FOCI:,} separate patches.")
    regions = []
    for index, box in enumerate(ndimage.find_objects(indices)):
        if box:
            area = _trace(indices[box] == index + 1, box[1].start, box[0].start)
            text = f"#{int(values[index]):06x}" if picture.is_colour else f"{values[index]:g}"
            regions.append(Region(area, text))
    return Regions(regions, picture.size)


def _index_values(pixels: Array) -> tuple[Array, Array]:
    """Return the distinct values, a colour as one number, and each pixel's index into them."""
    if pixels.shape[2] == 3:
        shrink = 257 if pixels.max() > 255 else 1
        codes = (pixels // shrink).astype(np.int32) @ np.array([2**16, 2**8, 1], np.int32)
    else:
        codes = pixels[..., 0].astype(np.uint8) if pixels.dtype == bool else pixels[..., 0]
    values = np.unique(codes)
    return values, np.searchsorted(values, codes).astype(np.int32)


def _is_speckled(indices: Array) -> bool:
    """Whether most patches of one value are a pixel or two, as in a JPEG or at a soft edge."""
    return bool(np.median(np.bincount(label(indices + 1, connectivity=1).ravel())) < 3)


def _harden(path: Path, pixels: Array) -> Array:
    shares = (pixels - pixels.min()) / np.float32(np.ptp(pixels))
    is_high = shares > 0.5
    marked = np.count_nonzero(is_high.any(axis=2) != is_high[0, 0].any())
    if np.count_nonzero((np.abs(shares - 0.5) < 0.3).any(axis=2)) > marked / 3:
        raise InputError(path, f"{_NOT_A_MASK} Threshold it, and save it as PNG or TIFF.")
    return np.asarray(is_high * np.uint8(255))


def _background(values: Array, indices: Array) -> int:
    """Return zero's index, unless the border shows black on white, or labels that count from 1."""
    border = np.r_[indices[0], indices[-1], indices[:, 0], indices[:, -1]]
    shares = np.bincount(border) / len(border)
    return 0 if values[0] == 0 and shares[0] > 0.25 else int(shares.argmax())


def _trace(mask: Mask, left: int, top: int) -> shapely.Geometry:
    steps = np.diff(mask.astype(np.int8), axis=1, prepend=0, append=0)
    (rows, starts), ends = np.nonzero(steps > 0), np.nonzero(steps < 0)[1]
    x, y = left - 0.5, rows + top - 0.5
    return shapely.union_all(shapely.box(starts + x, y, ends + x, y + 1)).simplify(0)
