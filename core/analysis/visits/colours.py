"""The colours of a change: blue for less, white for none and red for more."""

from functools import cache

import numpy as np

from ...base.types import Array

_RANGES_UM = (20, 50, 100, 200, 400)
_STOPS = np.array(
    [(33, 78, 172), (103, 169, 214), (240, 240, 240), (239, 138, 98), (178, 24, 43)], float
)


@cache
def change_colours() -> Array:
    """Return the RGBA table, in which 0 is clear."""
    table, places = np.zeros((256, 4), np.uint8), np.linspace(1, 255, len(_STOPS))
    for channel in range(3):
        table[1:, channel] = np.interp(np.arange(1, 256), places, _STOPS[:, channel])
    table[1:, 3] = 255
    return table


def range_for(change_um: Array) -> int:
    """Return a round limit for the colours of a change in thickness. A few specks may pass it."""
    known = np.abs(change_um[np.isfinite(change_um)])
    most = np.percentile(known, 99.5) if known.size else 0
    return next((each for each in _RANGES_UM if each >= most), _RANGES_UM[-1])


def in_colour(change: Array, limit: float) -> Array:
    """Return a map as RGBA, with the colours' ends at ± `limit`. NaN is clear."""
    shades = np.nan_to_num(128.5 + 127 * np.clip(change / limit, -1, 1))
    return np.asarray(change_colours()[shades.astype(np.uint8)])
