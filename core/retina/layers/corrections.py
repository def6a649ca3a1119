"""A person's corrections to the boundaries: small records, replayed on the automatic result."""

from collections.abc import Iterable

import numpy as np

from ...base.types import Array, Mask
from ...data.corrections import Correction
from .boundaries import PERSON, Boundaries


def apply_corrections(
    boundaries: Boundaries, corrections: Iterable[Correction], height: int
) -> Boundaries:
    """Return the boundaries after these corrections, in order, in B-scans `height` pixels high.

    What a person drew is no longer doubtful, and no later correction on another B-scan moves it.
    A neighbour follows as far as it shared the error, and keeps its doubts. A boundary that is
    drawn across the other one pushes it along, and makes it doubtful.
    """
    result = Boundaries(
        boundaries.depths.copy(), boundaries.doubts.copy(), boundaries.authors.copy()
    )
    drawn = np.zeros_like(result.doubts)
    for correction in corrections:
        _apply(correction, result, drawn, height)
    result.authors[drawn | (np.abs(result.depths - boundaries.depths) > 0.01)] = PERSON
    return result


def corrected_line(boundaries: Boundaries, correction: Correction) -> Array:
    """Return the one line that a correction is drawn on, as it will be. This is quick."""
    row = slice(correction.bscan, correction.bscan + 1)
    alone = Boundaries(*(each[:, row] for each in vars(boundaries).values()))
    corrected = apply_corrections(alone, [correction.replace(bscan=0)], correction.scan_shape[1])
    return np.asarray(corrected.depths[int(correction.boundary == "bm"), 0])


def _apply(correction: Correction, boundaries: Boundaries, drawn: Mask, height: int) -> None:
    depths, doubtful = boundaries.depths, boundaries.doubts
    _, count, width = depths.shape
    which, row, reach = int(correction.boundary == "bm"), correction.bscan, correction.reach
    lines, others = depths[which], depths[1 - which]
    stroke = _rasterise(correction.points, width).clip(0, height - 1)
    on_stroke = np.isfinite(stroke)
    first, last = np.flatnonzero(on_stroke)[[0, -1]]
    nearest = np.arange(width).clip(first, last)
    weight = _taper(np.abs(np.arange(width) - nearest) / (correction.blend + 1))
    before = lines[row].copy()
    change = (stroke - before)[nearest] * weight
    rows = range(max(row - reach, 0), min(row + reach + 1, count))
    for index in rows:
        if index == row:
            lines[row] += change
        else:
            share = _taper(np.abs(index - row) / (reach + 1)) ** 0.5 * ~drawn[which, index]
            lines[index] += share * _shared_error(lines[index], before, change)
        lines[index] = lines[index].clip(0, height - 1)
        crossed = depths[0, index] > depths[1, index]
        others[index, crossed] = lines[index, crossed]
        doubtful[1 - which, index] |= crossed
    # A drag vouches for the middle of the bend that it makes, as well as for its one point.
    vouched = on_stroke if last > first else weight > 0.5
    drawn[which, row] |= vouched
    doubtful[which, row] &= ~vouched


def _shared_error(line: Array, before: Array, change: Array) -> Array:
    """Return the part of a change that a neighbour needs: none where it was already right."""
    untouched = change == 0
    if untouched.sum() < 0.1 * len(line):
        return change
    # The eye's shift and tilt between the two B-scans show where neither was corrected.
    columns = np.flatnonzero(untouched)
    parts = np.array_split(columns, min(len(columns), 8))
    motion = np.interp(
        np.arange(len(line)),
        [np.median(part) for part in parts],
        [np.median((line - before)[part]) for part in parts],
    )
    needed = before + change + motion - line
    return np.asarray(needed.clip(np.minimum(change, 0), np.maximum(change, 0)))


def _rasterise(points: tuple[tuple[float, float], ...], width: int) -> Array:
    """Return a stroke's depth at each A-scan that it passes, and NaN at the others."""
    stroke = np.full(width, np.nan)
    for (x0, z0), (x1, z1) in zip((points[0], *points), points, strict=False):
        start, end = round(x0), round(x1)
        low, high = np.clip(sorted((start, end)), 0, width - 1)
        along = (np.arange(low, high + 1) - start) / (end - start) if end != start else np.ones(1)
        stroke[low : high + 1] = z0 + (z1 - z0) * along.clip(0, 1)
    return stroke


def _taper(distance: Array | float) -> Array:
    """Fall smoothly from 1 at no distance to 0 at a distance of 1."""
    return np.asarray(np.square(1 - np.square(np.minimum(distance, 1))))
