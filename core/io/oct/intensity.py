"""Brings OCT intensities of any type and range to eight bits."""

import numpy as np

from ...types import Array
from ..images.limits import MAX_BSCANS, MAX_VOXELS, Unreadable, check_size

_LINEAR_MEAN = 0.02
"""Below this share of the range, the mean shows linear reflectivity, which would look black."""


def check_volume(bscans: int, depth: int, ascans: int) -> None:
    """Refuse a volume past the limits, before reading it."""
    if bscans > MAX_BSCANS:
        raise Unreadable(f"it has {bscans:,} B-scans, and the limit is {MAX_BSCANS:,}.")
    check_size((bscans, depth, ascans), MAX_VOXELS, "voxels")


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
    # The extremes keep a rescaled 8-bit volume as it was; the bounds keep out a few wild voxels.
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
