"""Finds a picture's own range, leaving out the pixels that lie far beyond it.

There are two kinds. *Marks* are flat, and a gap separates them from everything else: a burnt-in
scale bar, a fill value, saturated specks. They may cover any share of the picture. *Outliers* have
any values, but are very few. Neither is left out if the rest is blank or only noise, since it is
then what the picture shows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from ...base.types import Array, Mask

_SAMPLE_SIDE = 512
_BULK_PERCENT = 99.8
# These two are multiples of the range from the picture's 5th percentile to `_BULK_PERCENT`.
_MARK_HEIGHT, _OUTLIER_HEIGHT = 3, 4
_FLAT_SHARE = 0.15
"""Of a mark's pixels, this many have one value. The others are its soft edges."""
_LARGE_SHARE = 0.1
_FEWEST_LEVELS = 100
"""Over fewer grey levels than this, any picture has many pixels of one value."""


@dataclass(frozen=True, eq=False)
class Extremes:
    """Limits in stored values, with one entry for each channel.

    Attributes
    ----------
    lowest, highest
        The range. It starts at zero, unless the picture has negative values of its own.
    floor, ceiling
        What lies beyond these is a mark. They are infinite where there is none.
    """

    lowest: Array
    highest: Array
    floor: Array
    ceiling: Array

    @classmethod
    def of(cls, colours: Array, known: Mask, is_rgb: bool) -> Self:
        """Measure the `known` pixels. Red, green and blue share limits, to keep their balance."""
        if is_rgb:
            red, green, blue = colours.transpose(2, 0, 1)
            darkest = np.minimum(np.minimum(red, green), blue)
            brightest = np.maximum(np.maximum(red, green), blue)
            lowest, highest, floor, ceiling = _limits(darkest, brightest, known)
            if ceiling < np.inf and _is_overexposed(colours, known & (brightest > ceiling)):
                highest, ceiling = float(brightest[known].max()), np.inf
            limits = [(lowest, highest, floor, ceiling)] * 3
        else:
            limits = [_limits(plane, plane, known) for plane in colours.transpose(2, 0, 1)]
        return cls(*np.array(limits).T)

    @property
    def has_marks(self) -> bool:
        """Whether any channel has a mark."""
        return bool(np.isfinite([self.floor, self.ceiling]).any())

    def marks(self, colours: Array) -> Mask:
        """Return where each channel of some stored pixels is a mark, or a mark's soft edge."""
        marks = (colours < self.floor) | (colours > self.ceiling)
        # A lone pixel has no edge. The two even-sized filters' offsets cancel.
        solid = scipy.ndimage.minimum_filter(marks, (2, 2, 1))
        return np.asarray(
            marks | scipy.ndimage.maximum_filter(solid, (4, 4, 1), origin=(-1, -1, 0))
        )


def _is_overexposed(colours: Array, marks: Mask) -> bool:
    """Whether large marks are flat in one colour only, as a fundus photograph's red can be."""
    if marks.mean() < _LARGE_SHARE:
        return False
    shades = colours.sum(axis=2, dtype=float)
    return not _is_flat(shades[marks]) and _has_detail(shades, marks)


def _limits(darkest: Array, brightest: Array, known: Mask) -> tuple[float, float, float, float]:
    """Return one channel's lowest, highest, floor and ceiling."""
    lowest, floor = 0.0, -np.inf
    if darkest.min(where=known, initial=0) < 0:
        depth, mark_depth = _upper_limits(-darkest.astype(float), known)
        lowest, floor = min(-depth, 0), min(-mark_depth, 0)
        known = known & (darkest >= floor)
    highest, ceiling = _upper_limits(brightest, known)
    return lowest, max(highest, lowest), floor, ceiling


def _upper_limits(plane: Array, known: Mask) -> tuple[float, float]:
    """Return the highest value that is the picture's own, and the one above which all are marks."""
    values = plane.ravel() if known.all() else plane[known]
    highest, ceiling = float(values.max()), np.inf
    step = -(-max(plane.shape) // _SAMPLE_SIDE)
    own = known[::step, ::step]
    if not own.any():
        return highest, ceiling
    sample = np.where(own, plane[::step, ::step], 0).astype(float)
    base, top = np.percentile(sample[own], [5, _BULK_PERCENT])
    has_marks = False
    # An outlier may be brighter than the marks, so they are also sought at the 99.8th percentile.
    for peak in (highest, top):
        bright = own & (sample > (base + peak) / 2)
        if not _is_flat(sample[bright]) or peak - base < _FEWEST_LEVELS * _level(sample[own]):
            continue
        # A drawn mark's edge is narrow, and a speck that is out of focus has a halo.
        for margin in (2, 7):
            rest = own & ~scipy.ndimage.maximum_filter(bright, 2 * margin + 1)
            rest_top = np.percentile(sample[rest], _BULK_PERCENT) if rest.any() else peak
            if peak - base > _MARK_HEIGHT * (rest_top - base) and _has_detail(sample, rest):
                own, top, has_marks = rest, rest_top, True
                break
    reach = base + _OUTLIER_HEIGHT * (top - base)
    if has_marks:
        highest = ceiling = float(sample[own & (sample <= reach)].max())
    elif highest > reach and _has_detail(sample, own & (sample <= reach)):
        highest = float(values[values <= reach].max())
    return highest, ceiling


def _is_flat(values: Array) -> bool:
    if not values.size:
        return False
    usual = np.percentile(values, [40, 70, 100], method="lower")
    repeats = max(np.count_nonzero(values == value) for value in usual)
    return bool(repeats >= max(_FLAT_SHARE * values.size, 4))


def _level(values: Array) -> float:
    """Return the smallest step between two of the values."""
    return float(np.diff(np.unique(values)).min(initial=np.inf))


def _has_detail(sample: Array, where: Mask) -> bool:
    """Whether these pixels show something: neighbours are alike, and the values are many."""
    pairs = where[:, 1:] & where[:, :-1]
    left, right = sample[:, :-1][pairs], sample[:, 1:][pairs]
    if len(np.unique(left)) < 8:
        return False
    # Ranks are used so that a few outliers cannot decide. For noise, this ratio is 2.
    left, right = np.searchsorted(np.sort(left), [left, right])
    return bool(np.var(left - right) < 1.5 * np.var(left))
