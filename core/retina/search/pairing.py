"""Pairs a scan with a photograph: likely placements first, then ever wider searches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...base.errors import FitError
from ...base.progress import Progress, portion
from ...base.types import Array, Points
from ...geometry.stages import Affine
from ..images.working_images import WorkingImage
from ..nonrigid.annealing import fit_warp
from ..nonrigid.solver import WarpFit
from ..trust.verdict import FitQuality
from .global_search import (
    SHARES,
    TURNED,
    UPRIGHT,
    USUAL_SHARES,
    RoughPlacement,
    search,
    search_near,
)

_FEWEST_POINTS = 60
_PROMISING = 25.0
_COMMON_ASPECTS = (1.0, 0.75, 0.85, 1.17, 1.35)
_RARE_ASPECTS = (0.65, 0.56, 0.5, 0.42, 0.33, 0.25, 1.55, 1.8, 2.05)

ScanAtAspect = Callable[[float | None], WorkingImage]
"""Gives the scan's working image at an aspect, or with None at its likeliest."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """A fit and its cross-validated quality."""

    fit: WarpFit
    quality: FitQuality

    @property
    def is_sure(self) -> bool:
        """Whether the verdict is `ok`."""
        return self.quality.verdict().status == "ok"


def better(first: Pairing | None, second: Pairing) -> Pairing:
    """Return the pairing whose match is the more significant."""
    return max(filter(None, (first, second)), key=lambda p: p.quality.significance)


def placement_through(
    scan: WorkingImage, photo: WorkingImage, sources: Points, targets: Points
) -> Array:
    """Return the matrix between two working images that best fits pairs of full-size pixels."""
    matrix = Affine.through(scan.from_full(sources), photo.from_full(targets)).array()
    longer, shorter = np.linalg.svd(matrix[:2, :2], compute_uv=False)
    if shorter < max(0.02, 0.03 * longer):
        raise FitError("The scan's window has no area. Drag its corners apart.")
    return matrix


def pair(
    scan_at: ScanAtAspect,
    photo: WorkingImage,
    aspects: Sequence[float],
    moving: bool,
    progress: Progress,
    guess: tuple[Points, Points] | None = None,
    searches: int | None = None,
) -> Pairing:
    """Return the best pairing found.

    Parameters
    ----------
    aspects
        The scan's likely ratios of height to width.
    guess
        Scan pixels, and about where they lie on the photograph. It is tried first.
    searches
        The most rounds of global search to run if the guess does not hold.
    """
    scan = scan_at(None)
    for working, name in ((scan, "scan"), (photo, "photograph")):
        if (working.lines.weights > 0.3).sum() < _FEWEST_POINTS:
            raise FitError(f"No vessels were found in the {name}. Paint some, or add landmarks.")
    rounds: list[Callable[[Progress], RoughPlacement]] = []
    if guess:
        rounds.append(partial(search_near, scan, photo, placement_through(scan, photo, *guess)))
    rounds += [
        partial(search, scan, photo, *scope) for scope in _search_ranges(scan, aspects)[:searches]
    ]
    best: Pairing | None = None
    leader = RoughPlacement(np.eye(3), -np.inf)
    for number, attempt in enumerate(rounds):
        # A wrong shape can match much of a scan, so a merely good result does not end the search.
        if best and best.is_sure and best.quality.is_overwhelming:
            break
        # Most scans are found in the first round, so it gets half of the bar.
        step = portion(progress, 1 - 0.5**number, 1 - 0.5 ** (number + 1))
        found = attempt(portion(step, 0, 0.5))
        is_new, leader = found.score > leader.score, max(leader, found, key=lambda c: c.score)
        if (is_new and found.score > _PROMISING) or (best is None and number == len(rounds) - 1):
            best = better(
                best, _fit_placement(scan_at, photo, leader.matrix, moving, portion(step, 0.5, 1))
            )
    assert best is not None
    return best


def _search_ranges(
    scan: WorkingImage, aspects: Sequence[float]
) -> list[tuple[Sequence[int], Sequence[float], Sequence[float]]]:
    """Return the turns, stretches and sizes of each round of the search."""

    def stretches(wanted: Sequence[float], tried: Sequence[float] = ()) -> list[float]:
        kept = list(tried)
        for aspect in wanted:
            if all(abs(np.log(aspect / other)) > 0.06 for other in kept):
                kept.append(aspect)
        return [aspect * scan.size[0] / scan.size[1] for aspect in kept[len(tried) :]]

    first, common = aspects[:1], [*aspects, *_COMMON_ASPECTS]
    return [
        (UPRIGHT, stretches(first), USUAL_SHARES),
        (UPRIGHT, stretches(first), [share for share in SHARES if share not in USUAL_SHARES]),
        (UPRIGHT, stretches(common, first), SHARES),
        (TURNED, stretches(first), SHARES),
        (UPRIGHT, stretches(_RARE_ASPECTS, common), SHARES),
        (TURNED, stretches([*aspects, 1, 0.75, 0.87], first), SHARES),
    ]


def _fit_placement(
    scan_at: ScanAtAspect, photo: WorkingImage, matrix: Array, moving: bool, progress: Progress
) -> Pairing:
    scan = scan_at(None)
    across, down = np.linalg.norm(matrix[:2, :2], axis=0)
    if abs(np.log(down / across)) > 0.15:
        # The scan's true shape is now known, and vessels are found best when it is undistorted.
        aspect = float(np.exp(round(np.log(down / across * scan.size[1] / scan.size[0]), 1)))
        if len((reshaped := scan_at(aspect)).lines) >= _FEWEST_POINTS:
            matrix = matrix @ scan.scaling.array() @ np.linalg.inv(reshaped.scaling.array())
            scan = reshaped
    fit = fit_warp(scan, photo, matrix, moving, progress)
    return Pairing(fit, FitQuality.of(fit))
