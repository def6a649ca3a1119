"""Rates of growth, and the uncertainty that registration adds to areas and rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

DAYS_A_YEAR = 365.25
# Both stretches are fitted by `benchmarks.retina_visits fit`. The length is assumed.
_STRETCH = 3.5
_SMOOTH_MM = 1.0
_SCALE_STRETCH_PER_MM = 2.0


@dataclass(frozen=True)
class Growth:
    """The change a year in an area, and in its square root. Errors are 95% half-widths."""

    mm2_per_year: float
    sqrt_mm_per_year: float
    mm2_error: float | None = None
    sqrt_error: float | None = None


def stretch_error_mm2(area_mm2: float, error_um: float) -> float:
    """Return how far a registration with this error may stretch an area, 95% of the time.

    A warp's error is smooth, so it moves a small lesion whole. Only its change across the lesion
    alters the area.
    """
    radius = math.sqrt(area_mm2 / math.pi)
    return _STRETCH * area_mm2 * error_um / 1000 / (_SMOOTH_MM + radius)


def scale_error(error_um: float) -> float:
    """Return the share by which all areas may be off, if a registration brings the scale."""
    return _SCALE_STRETCH_PER_MM * error_um / 1000


def fit_growth(
    days: Sequence[int],
    areas_mm2: Sequence[float],
    errors_mm2: Sequence[float | None],
    shared_error: float = 0,
) -> Growth | None:
    """Fit straight lines by least squares, or return None if all areas are of one day.

    `errors_mm2` are each visit's own. `shared_error` is a share of every area alike, which can
    scale a rate but never make one.

    Examples
    --------
    >>> growth = fit_growth([0, 1461], [1, 9], [0, 0.4])
    >>> growth.mm2_per_year, growth.sqrt_mm_per_year, growth.mm2_error
    (2.0, 0.5, 0.1)
    """
    if len(set(days)) < 2:
        return None
    years = (np.array(days) - np.mean(days)) / DAYS_A_YEAR
    weights, roots = years / (years @ years), np.sqrt(areas_mm2)
    rate, sqrt_rate = float(weights @ areas_mm2), float(weights @ roots)
    if None in errors_mm2:
        return Growth(rate, sqrt_rate)
    own = weights * np.array(errors_mm2)
    return Growth(
        rate,
        sqrt_rate,
        math.hypot(*own, shared_error * rate),
        math.hypot(*own / (2 * roots), shared_error * sqrt_rate / 2),
    )
