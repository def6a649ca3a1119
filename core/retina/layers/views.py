"""Shows B-scans to the network, at the scale and in the polarity at which it sees them best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.types import Array
from .paths import as_costs, trace
from .tones import find_wedges, normalise, resize

SURVEY_COLUMNS = 128
SURVEY_ROW_UM = 11
_THINNER_PARTS_UM = 270
"""A quarter of a usual scan's retina is thinner than this."""
_TRIAL_ROWS = (64, 112, 176, 288, 464)
_ROW_LIMITS = (32, 640)
_SAMPLES = 3
_CLEAR = 0.6


@dataclass(frozen=True)
class View:
    """How many rows a whole B-scan has in the survey, and whether its tissue is dark."""

    rows: int
    inverted: bool

    def bright(self, bscan: Array) -> Array:
        """Return a B-scan with its tissue bright."""
        return 255 - bscan if self.inverted else bscan


def see_chances(bscans: Sequence[Array]) -> Array:
    """Return each boundary's log chance in uint8 B-scans of one size: (n, 2, rows, columns)."""
    from .network import predict  # Importing this package must not import torch.

    chances = []
    for bscan in bscans:
        wedges = find_wedges(bscan)
        seen = predict(normalise(bscan, wedges)[None])[0]
        if wedges.any():  # Where a wedge cuts the retina, its edge would pass for a boundary.
            wedges[2:] |= wedges[:-2]
            seen[:, wedges] = -20
        chances.append(seen)
    return np.array(chances)


def survey(bscans: Array, view: View) -> tuple[Array, Array]:
    """Return rough depths in the view's rows, and their chances, as (n, 2, column)."""
    small = [view.bright(resize(bscan, view.rows, SURVEY_COLUMNS)) for bscan in bscans]
    return trace(as_costs(see_chances(small)))


def choose_view(volume: Array, depth_um: float | None) -> View:
    """Try a few B-scans at several scales and in each polarity, and keep the clearest view."""
    count, height, _ = volume.shape
    samples = volume[np.unique(((np.arange(_SAMPLES) + 0.5) * count / _SAMPLES).astype(int))]
    judged: dict[View, tuple[float, float]] = {}
    stated = [_limited(height * depth_um / SURVEY_ROW_UM)] if depth_um else []
    for inverted, trials in ((False, stated), (False, _TRIAL_ROWS), (True, _TRIAL_ROWS)):
        judged |= {View(rows, inverted): _judge(samples, View(rows, inverted)) for rows in trials}
        if any(clarity > _CLEAR for clarity, _ in judged.values()):
            break
    best = max(judged, key=lambda view: judged[view][0])
    clarity, suited_rows = judged[best]
    suited = View(_limited(suited_rows), best.inverted)
    # A stated scale stands unless the retina is far from any human size by it.
    if stated and 0.5 < suited.rows / stated[0] < 1.5:
        return View(stated[0], best.inverted)
    return suited if _judge(samples, suited)[0] > 0.85 * clarity else best


def _judge(samples: Array, view: View) -> tuple[float, float]:
    """Return how sure the network is, and the rows that would suit this retina."""
    depths, confidence = survey(samples, view)
    sure = confidence.min(axis=1)
    thickness = (depths[:, 1] - depths[:, 0])[sure >= sure.max() / 2]
    thin = max(float(np.percentile(thickness, 25)), 1)
    # Two rows are a wider miss in a coarser view, which would otherwise always seem the surest.
    is_plausible = 0.5 < thin * SURVEY_ROW_UM / _THINNER_PARTS_UM < 3
    clarity = float(sure.mean()) * (1 if is_plausible else 0.5)
    return clarity, view.rows * _THINNER_PARTS_UM / SURVEY_ROW_UM / thin


def _limited(rows: float) -> int:
    return round(float(np.clip(rows, *_ROW_LIMITS)))
