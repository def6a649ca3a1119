"""Turns the network's chances into continuous lines. Depths are in the network's rows."""

from itertools import pairwise

import numpy as np

from ...base.types import Array

_UNITS = 16
"""Costs are negative log chances, kept as bytes in this many steps to one unit."""
_GREATEST_COST = 10
_STEP_COSTS = np.array([0.7, 1.2], np.float32)[:, None]
"""For a step of one row between columns. Bruch's membrane is the stiffer line."""
_NEAR = np.arange(-2, 3)[:, None]
SLACK = 1.5
"""How far a line may lie from its expected depth at no cost."""
_PULL, _GREATEST_PULL = 0.8, 5


def as_costs(log_chances: Array) -> Array:
    """Pack (n, 2, rows, columns) log chances into bytes, so that a whole volume's can be kept."""
    return np.asarray((0.5 - _UNITS * log_chances).clip(0, 255), np.uint8)


def trace(costs: Array, expected: Array | None = None) -> tuple[Array, Array]:
    """Return the cheapest lines as (n, 2, columns), and the chance that each point is right.

    `expected` depths, of the same shape, settle what the B-scan itself leaves open.
    """
    own = costs * np.float32(1 / _UNITS)
    total = np.minimum(own, _GREATEST_COST)
    rows = np.arange(costs.shape[2], dtype=np.float32)[:, None]
    if expected is not None:
        distance = np.abs(rows - expected[:, :, None].astype(np.float32))
        total += ((distance - SLACK) * _PULL).clip(0, _GREATEST_PULL)
    near = _cheapest_paths(total)[:, :, None] + _NEAR
    inside = near.clip(0, len(rows) - 1)
    chances = np.exp(-np.take_along_axis(own, inside, axis=2)) * (near == inside)
    confidence = chances.sum(axis=2)
    return (chances * near).sum(axis=2) / confidence, confidence


def _cheapest_paths(costs: Array) -> Array:
    """Run Viterbi's algorithm. With a linear step cost, two running minima try every step."""
    totals = np.moveaxis(costs, 3, 0).copy()
    rows = np.arange(costs.shape[2], dtype=np.float32)
    ramp = _STEP_COSTS * rows
    for before, column in pairwise(totals):
        from_above = np.minimum.accumulate(before - ramp, axis=2) + ramp
        from_below = np.minimum.accumulate((before + ramp)[..., ::-1], axis=2)[..., ::-1] - ramp
        column += np.minimum(from_above, from_below)
    path = [totals[-1].argmin(axis=2)]
    for column in totals[-2::-1]:
        steps = np.abs(rows - path[-1][..., None].astype(np.float32))
        path.append((column + _STEP_COSTS * steps).argmin(axis=2))
    return np.stack(path[::-1], axis=2)
