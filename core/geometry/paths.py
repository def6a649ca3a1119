"""Paths through points."""

import numpy as np

from ..base.types import Points


def simplify_path(path: Points, tolerance: float) -> Points:
    """Return few of a path's (n, 2) points, with none of the rest further than `tolerance` off.

    This is Douglas and Peucker's method. scikit-image's takes half a second to import.
    """
    is_kept, spans = np.zeros(len(path), bool), [(0, len(path) - 1)] * (len(path) > 0)
    while spans:
        first, last = spans.pop()
        is_kept[[first, last]] = True
        offsets, chord = path[first + 1 : last] - path[first], path[last] - path[first]
        along = (offsets @ chord / (chord @ chord or 1)).clip(0, 1)
        distances = np.hypot(*(offsets - along[:, None] * chord).T)
        if distances.max(initial=0) > tolerance:
            furthest = first + 1 + int(distances.argmax())
            spans += [(first, furthest), (furthest, last)]
    return np.asarray(path[is_kept])
