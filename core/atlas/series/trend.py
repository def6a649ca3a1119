"""The cutting angle that a series shares, and its depth as a function of section number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...base.types import Array
from .jumps import Jump, find_jumps

# As shares of the atlas's length.
_TOLERANCE = 0.04
_PLACEMENT_ERROR = 0.008
_SHAPE_DIFFERENCE = 0.009
"""How far a specimen strays from a straight line because its proportions are not the atlas's."""
_SHAPE_LENGTH = 0.12
_MISNUMBERED = 0.12
_MOVE_BESIDE_JUMPS = 0.01

_EDIT_PULL = 4
"""How many times one full-sized, edited section outweighs all the automatic ones' angle."""
_LEAST_FOR_EVIDENCE = 4
_SURE = 0.5
_MOST_PAIRS_FROM = 60


@dataclass(frozen=True)
class Observation:
    """Where one section seems to lie along the shared normal. A person has set an anchor."""

    number: float | None
    depth_um: float
    weight: float
    anchor: bool = False
    is_small: bool = False
    """A small section's depth is too uncertain to show a jump."""


@dataclass(frozen=True)
class Trend:
    """A series' depth at each section number, and which sections agree with it."""

    depths_um: dict[float, float]
    tolerance_um: float
    is_evidence: bool
    """Whether enough sections agree for agreement to mean something."""
    jumps: tuple[Jump, ...] = ()

    def depth_of(self, seen: Observation) -> float | None:
        """Return where the series puts a section, or None if it has no place for it."""
        if seen.number in self.depths_um:
            return self.depths_um[seen.number]
        return seen.depth_um if seen.weight else None

    def agrees_with(self, seen: Observation) -> bool:
        """Tell whether a section's own placement is near the one that the series gives it."""
        depth = self.depth_of(seen)
        return bool(
            seen.weight and depth is not None and abs(depth - seen.depth_um) < self.tolerance_um
        )


def shared_normal(normals: Array, chances: Array, radii: Array, edited: Array) -> Array:
    """Return a robust mean of unsigned normals, drawn towards those that a person has `edited`.

    A small section says little about the angle, so a nudge to one cannot tilt the whole series.
    """
    sizes = np.square(radii / radii.max())
    weights = chances * sizes + 1e-6
    normal: Array = normals[(((normals @ normals.T) ** 20) @ weights).argmax()]
    aligned = normals * np.where(normals @ normal < 0, -1, 1)[:, None]
    for _ in range(20):
        # Weiszfeld's step towards the geometric median, softened over the last two degrees.
        normal = weights / np.hypot(np.linalg.norm(aligned - normal, axis=1), 0.035) @ aligned
        normal /= np.linalg.norm(normal)
    normal += _EDIT_PULL * (edited * sizes**2) @ aligned
    return np.asarray(normal / np.linalg.norm(normal))


def fit_trend(observations: Sequence[Observation], length_um: float) -> Trend:
    """Fit a line through the sections that agree, bend it gently to them, and pin it to anchors."""
    numbered = [seen for seen in observations if seen.number is not None]
    numbers, depths, weights, anchors = (
        np.array([getattr(seen, name) for seen in numbered], float)
        for name in ("number", "depth_um", "weight", "anchor")
    )
    tolerance = _TOLERANCE * length_um
    if len(set(numbers[weights > 0])) < 2:
        return Trend({}, tolerance, False)

    sure = (weights >= _SURE) & ~np.array([seen.is_small for seen in numbered])
    jumps = tuple(find_jumps(numbers[sure], depths[sure], length_um))
    steps = np.zeros(len(numbers))
    for jump in jumps:
        # A doubtful section within the jump goes to the side that its own depth is nearer to.
        level = depths - jump.spacing_um * numbers
        is_past = (level - level[numbers == jump.before].mean()) / jump.size_um > 0.5
        steps += jump.size_um * ((numbers >= jump.after) | ((numbers > jump.before) & is_past))
    line = _robust_line(numbers, depths - steps, weights, tolerance) + steps
    agree = (np.abs(depths - line) < tolerance) & (weights > 0)
    # A Gaussian process on what the line leaves, so that the depths follow the pictures.
    gaps = (line[:, None] - line[agree]) / (_SHAPE_LENGTH * length_um)
    kernel = _SHAPE_DIFFERENCE**2 * np.exp(-np.square(gaps) / 2)
    noise = np.diag(_PLACEMENT_ERROR**2 / np.maximum(weights[agree], 0.1))
    curve = line + kernel @ np.linalg.solve(kernel[agree] + noise, (depths - line)[agree])

    if jumps:  # The numbers are then known to be unreliable, so they move no section far.
        reach = _MOVE_BESIDE_JUMPS * length_um
        curve = np.where(agree, np.clip(curve, depths - reach, depths + reach), curve)

    is_evidence = bool(agree.sum() >= max(_LEAST_FOR_EVIDENCE, len(numbered) / 2))
    pins = anchors > 0
    if is_evidence:
        pins &= np.abs(depths - curve) < _MISNUMBERED * length_um
    shifts = np.zeros(len(curve))
    if pins.any():
        order = np.argsort(numbers[pins])
        shifts = np.interp(numbers, numbers[pins][order], (depths - curve)[pins][order])
    # The tolerance grows with the anchors' shifts, so that they cause no disagreement.
    places = dict(zip(numbers.tolist(), (curve + shifts).tolist(), strict=True))
    return Trend(places, tolerance + float(np.abs(shifts).max()), is_evidence, jumps)


def _robust_line(numbers: Array, depths: Array, weights: Array, tolerance: float) -> Array:
    """Return, at each number, the line through two sections that most agree with, refitted."""
    surest = np.argsort(-weights, kind="stable")[:_MOST_PAIRS_FROM]
    first, second = (surest[index] for index in np.triu_indices(len(surest), 1))
    apart = numbers[first] != numbers[second]
    first, second = first[apart], second[apart]
    slopes = (depths[second] - depths[first]) / (numbers[second] - numbers[first])
    lines = depths[first, None] + slopes[:, None] * (numbers - numbers[first, None])
    lines = np.vstack([lines, np.full(len(numbers), depths[surest[0]])])

    def closeness(line: Array) -> Array:
        return np.asarray(np.maximum(1 - np.square((depths - line) / tolerance), 0) ** 2)

    line: Array = lines[(closeness(lines) @ weights).argmax()]
    terms = np.column_stack([numbers - numbers.mean(), np.ones(len(numbers))])
    for _ in range(10):
        root = np.sqrt((weights + 1e-9) * closeness(line))
        line = terms @ np.linalg.lstsq(terms * root[:, None], depths * root)[0]
    return line
