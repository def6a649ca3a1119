"""Finding where a series' depth jumps, as it does where sections were lost but not counted."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array

# These are shares of the atlas's length.
_LEAST_JUMP, _LEAST_NOISE, _OUTLIER = 0.028, 0.005, 0.02
_NEIGHBOURS = 6
"""The sections on each side that are fitted. Further away, a real series is no straight line."""
_STANDARD_ERRORS = 4
_LEAST_SPACINGS = 0.7
_MOST_JUMPS = 8


@dataclass(frozen=True)
class Jump:
    """A step in depth between two section numbers, beyond what the numbers account for."""

    before: float
    after: float
    size_um: float
    spacing_um: float
    """The change in depth from one number to the next, on both sides of the jump."""


def find_jumps(numbers: Array, depths_um: Array, length_um: float) -> list[Jump]:
    """Return the jumps among well-placed sections. Each has two or more of them on each side."""
    order = np.argsort(numbers, kind="stable")
    numbers, depths = numbers[order], depths_um[order] / length_um
    jumps: list[Jump] = []
    while len(numbers) >= 5 and len(jumps) < _MOST_JUMPS:
        steps = {
            split: step
            for split in range(2, len(numbers) - 1)
            if numbers[split - 1] < numbers[split] and (step := _fit_step(numbers, depths, split))
        }
        if not steps:
            break
        split = max(steps, key=lambda split: steps[split][0])
        _, size, spacing = steps[split]
        depths[split:] -= size
        before, after = numbers[split - 1 : split + 1].tolist()
        jumps.append(Jump(before, after, float(size * length_um), float(spacing * length_um)))
    return jumps


def _fit_step(numbers: Array, depths: Array, split: int) -> tuple[float, float, float] | None:
    """Fit a line with a step before `split`. Return its significance, size and slope, if clear."""
    near = np.arange(max(split - _NEIGHBOURS, 0), min(split + _NEIGHBOURS, len(numbers)))
    beyond, values = near >= split, depths[near]
    terms = np.column_stack([beyond, numbers[near] - numbers[split], np.ones(len(near))])
    # The start is robust: the median slope, and the median level on each side.
    apart = np.diff(terms[:, 1]) > 0
    levels = values - terms[:, 1] * np.median(np.diff(values)[apart] / np.diff(terms[:, 1])[apart])
    misses = levels - np.where(beyond, np.median(levels[beyond]), np.median(levels[~beyond]))
    for _ in range(5):
        weights = 1 / (1 + np.square(misses / _OUTLIER)) ** 2
        covariance = np.linalg.pinv(terms.T * weights @ terms)
        size, slope, _ = fit = covariance @ (terms.T * weights @ values)
        misses = values - terms @ fit
    fits = np.abs(misses) < _OUTLIER
    beside = (near == split - 1) | (near == split)
    if min(fits[beyond].sum(), fits[~beyond].sum()) < 2 or not fits[beside].all():
        return None
    noise = max(np.sqrt(weights @ np.square(misses) / max(weights.sum() - 3, 1)), _LEAST_NOISE)
    significance = abs(size) / (noise * np.sqrt(covariance[0, 0]) + 1e-12)
    is_large = abs(size) > max(_LEAST_JUMP, _LEAST_SPACINGS * abs(slope))
    return (significance, size, slope) if is_large and significance > _STANDARD_ERRORS else None
