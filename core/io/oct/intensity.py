"""OCT intensities: brought to eight bits of grey from any type, range or colour."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...base.types import Array
from ...data.pictures.limits import MAX_BSCANS, MAX_EN_FACE_SIDE, MAX_VOXELS, Unreadable, check_size
from ...data.pictures.picture import Picture

_LINEAR_MEAN = 0.02
"""Below this share of the range, the mean shows linear reflectivity, which would look black."""


def check_volume(bscans: int, depth: int, ascans: int) -> None:
    """Refuse a volume past the limits, before reading it."""
    if bscans > MAX_BSCANS:
        raise Unreadable(f"it has {bscans:,} B-scans, and the limit is {MAX_BSCANS:,}.")
    check_size((bscans, depth, ascans), MAX_VOXELS, "voxels")


def check_en_face(sides: Sequence[int]) -> None:
    """Refuse an en face image past the limit, before reading it."""
    if max(sides) > MAX_EN_FACE_SIDE:
        raise Unreadable(f"an en face image may be at most {MAX_EN_FACE_SIDE:,} pixels long.")


def en_face_of(picture: Picture) -> Array:
    """Return a picture as an en face image: grey, from 0 to 1."""
    check_en_face(picture.size)
    return np.asarray(picture.read().mean(axis=2))


def as_bytes(volume: Array) -> Array:
    """Return a volume as uint8, on one scale for all of its B-scans."""
    if volume.dtype == np.uint8:
        return np.array(volume, order="C", copy=None if volume.flags.owndata else True, subok=False)
    if volume.dtype.kind not in "buif":
        raise Unreadable("its values are not real numbers.")
    stride = max(int((volume.size / 2e6) ** 0.5), 1)
    sample = np.asarray(volume[::stride, :, ::stride], float)
    sample = sample[np.abs(sample) < 1e30]
    if not sample.size:
        raise Unreadable("it holds no numbers.")
    # Minimum and maximum restore a rescaled 8-bit volume. The bounds leave out a few outliers.
    least, most = np.percentile(sample, [0.1, 99.9])
    low, high = max(sample.min(), 2 * least - most), min(sample.max(), 2 * most - least)
    span = (high - low) or 1.0
    power = 0.25 if (np.clip(sample, low, high).mean() - low) / span < _LINEAR_MEAN else 1.0
    scaled = np.empty(volume.shape, np.uint8)
    for index, bscan in enumerate(volume):
        with np.errstate(all="ignore"):
            values = np.asarray(bscan, np.float32)
            values = np.where(np.abs(values) < 1e30, values, low)
            scaled[index] = np.nan_to_num(np.clip((values - low) / span, 0, 1)) ** power * 255 + 0.5
    return scaled


def to_grey(pixels: Array) -> Array:
    """Drop the last axis. The least of red, green and blue leaves out lines drawn in colour."""
    if pixels.shape[-1] < 3:
        return pixels[..., 0]
    return np.asarray(np.minimum(np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]))


def axis_variation(volume: Array, axis: int) -> float:
    """Return how much the mean varies along an axis, which is far the most through depth."""
    strides = [1 if i == axis else max(side // 24, 1) for i, side in enumerate(volume.shape)]
    sample = np.asarray(volume[tuple(slice(None, None, stride) for stride in strides)], float)
    sample = np.where(np.abs(sample) < 1e30, sample, 0)
    return float(sample.mean(axis=tuple({0, 1, 2} - {axis})).var())


def shadow_agreement(volume: Array) -> float:
    """Return how well the shadows of B-scans half a scan apart agree: near 1 for repeats."""
    half = len(volume) // 2
    firsts = np.unique(np.linspace(0, max(half - 1, 0), 8).astype(int))
    profiles = volume[np.r_[firsts, firsts + half]].mean(axis=1)
    width = volume.shape[2]
    details = ndimage.gaussian_filter1d(profiles, width / 400) - ndimage.median_filter(
        profiles, (1, width // 12 + 1), mode="nearest"
    )
    details /= np.linalg.norm(details, axis=1, keepdims=True) + 1e-9
    return float(np.median((details[: len(firsts)] * details[len(firsts) :]).sum(axis=1)))
