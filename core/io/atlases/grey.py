"""An atlas's 8-bit grey volume: scaled from its own, or made up from its labels."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from ...atlas.structures import StructureTree
from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress
from ...base.types import Array
from .volumes import slabs, subsample


def scale_grey(voxels: Array, path: Path, progress: Progress) -> Array:
    """Stretch the range from the background to the far end of the tissue over 0-255."""
    low, high = _range(voxels, path)
    grey = scratch_array(voxels.shape, np.uint8)
    precise = np.result_type(np.float32, voxels.dtype)
    for slab in slabs(voxels.shape, progress, "Scaling the grey values"):
        values = (voxels[slab].astype(precise) - low) * (255 / (high - low)) + 0.5
        grey[slab] = np.nan_to_num(values.clip(0, 255, out=values), copy=False)
    return grey


def _range(voxels: Array, path: Path) -> tuple[float, float]:
    sample = subsample(voxels).astype(float)
    sample = sample[np.isfinite(sample)]
    if not sample.size or sample.min() == sample.max():
        raise InputError(path, "the volume is blank: its voxels have one value.")
    # A small specimen may fill under 1% of its box, so the ends come from what stands out from
    # the commonest level. Percentiles keep a few hot voxels from setting them.
    middle = np.median(sample)
    departure = np.abs(sample - middle)
    standing_out = sample[departure >= departure.mean()]
    if len(standing_out) < 0.002 * np.count_nonzero(departure):
        standing_out = sample[departure > 0]
    low, high = np.percentile(standing_out, [0.2, 99.8])
    return float(min(low, middle)), float(max(high, middle))


def synthetic_grey(labels: Array, tree: StructureTree, progress: Progress) -> Array:
    """Give each structure its own brightness and texture, on black.

    The values depend only on the ids and positions, so an atlas always gets the same ones.
    """
    # Steps of the golden ratio keep structures with neighbouring ids apart in brightness.
    brightness = (70 + 150 * (tree.ids % 10_007 * 0.618034 % 1)).astype(np.float32)
    graininess = (0.04 + 0.08 * (tree.ids % 10_007 * 0.414214 % 1)).astype(np.float32)
    brightness[0] = 0
    # The two periods share no factor, so the sum of the textures does not repeat.
    fine, coarse = _periodic_noise(47, 0.8), _periodic_noise(61, 3.0)
    grey = scratch_array(labels.shape, np.uint8)
    for slab in slabs(labels.shape, progress, "Making grey values for the labels"):
        start, stop = max(slab.start - 1, 0), min(slab.stop + 1, len(labels))
        indices = labels[start:stop]
        grain = graininess[indices] * _tile(fine, start, indices.shape)
        values = brightness[indices] * (1 + grain + 0.05 * _tile(coarse, start, indices.shape))
        blurred = ndimage.gaussian_filter(values, 0.5, radius=1)
        grey[slab] = blurred[slab.start - start : slab.stop - start].clip(0, 255)
    return grey


def _periodic_noise(period: int, blur: float) -> Array:
    noise = np.random.default_rng(period).standard_normal((period,) * 3, np.float32)
    smooth: Array = ndimage.gaussian_filter(noise, blur, mode="wrap")
    return np.asarray(smooth / smooth.std())


def _tile(block: Array, start: int, shape: tuple[int, ...]) -> Array:
    for axis, length in enumerate(shape):
        block = block.take(np.arange(length) + start * (axis == 0), axis, mode="wrap")
    return block
