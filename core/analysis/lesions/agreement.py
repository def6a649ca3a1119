"""How well two graders agree: Dice at each visit, and Bland and Altman's limits over a study."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import shapely

from ...data.verdict import Status
from ...project.specimen import name_key
from .matching import group_by
from .measuring import EyeLesions, LesionVisit
from .polygons import Area

_LIMIT_IN_SD = 1.96
FEWEST_FOR_LIMITS = 3
_FEWEST_TO_TRUST = 10


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two graders' outlines of all of a class's lesions at one visit, in the order of their names.

    Attributes
    ----------
    dice
        Twice the shared area over the sum of both. None if the outlines cannot be compared.
    """

    lesion_class: str
    first: LesionVisit
    second: LesionVisit
    dice: float | None

    @property
    def areas_mm2(self) -> tuple[float, float] | None:
        """Both areas, if both are measured."""
        first, second = self.first.area_mm2, self.second.area_mm2
        return None if first is None or second is None else (first, second)

    @property
    def message(self) -> str:
        """What speaks against its numbers."""
        doubts = [*self.first.area_doubts, *self.second.area_doubts]
        if self.first.foci[0].frame is not self.second.foci[0].frame:
            doubts.append("The two outlined pictures that are not joined.")
        elif {f.key for f in self.first.foci} != {f.key for f in self.second.foci}:
            doubts.append("The two outlined different pictures.")
        return " ".join(dict.fromkeys(doubts))

    @property
    def status(self) -> Status:
        """`failed` if it has no number, and `check` if one is doubtful or missing."""
        has_number = self.dice is not None or self.areas_mm2
        return "failed" if not has_number else "check" if self.message else "ok"


@dataclass(frozen=True)
class Limits:
    """The mean of the second grader's value less the first's, and where 95% of them lie."""

    bias: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Agreement:
    """All comparisons of one class between two graders."""

    comparisons: tuple[Comparison, ...]

    @property
    def areas_mm2(self) -> list[tuple[float, float]]:
        """The pairs of areas."""
        return [each.areas_mm2 for each in self.comparisons if each.areas_mm2]

    @property
    def mean_dice(self) -> float | None:
        """The mean over the visits."""
        known = [each.dice for each in self.comparisons if each.dice is not None]
        return statistics.fmean(known) if known else None

    def limits(self, power: float = 1) -> Limits | None:
        """Return the limits of agreement in mm², or with a power of 0.5 in mm."""
        differences = [second**power - first**power for first, second in self.areas_mm2]
        if len(differences) < FEWEST_FOR_LIMITS:
            return None
        bias, reach = statistics.fmean(differences), _LIMIT_IN_SD * statistics.stdev(differences)
        return Limits(bias, bias - reach, bias + reach)

    @property
    def message(self) -> str:
        """What speaks against its numbers."""
        doubts, pairs = [], len(self.areas_mm2)
        if pairs < FEWEST_FOR_LIMITS:
            doubts.append(f"Limits need {FEWEST_FOR_LIMITS} visits that both have measured.")
        elif pairs < _FEWEST_TO_TRUST:
            doubts.append(f"Limits from only {pairs} visits are rough.")
        if doubtful := sum(each.status != "ok" for each in self.comparisons):
            doubts.append(f"Doubtful or missing: {doubtful} of {len(self.comparisons)} visits.")
        return " ".join(doubts)

    @property
    def status(self) -> Status:
        """`check` if the visits are few, or any is doubtful."""
        return "check" if self.message else "ok"


def compare_graders(lesions: EyeLesions) -> Iterator[Comparison]:
    """Compare each two graders at each of an eye's visits that both have outlined."""
    for totals in group_by(lesions.totals, lambda total: name_key(total.lesion_class)):
        rows = [row for total in totals for row in total.visits]
        rows.sort(key=lambda row: (row.index, name_key(row.grader)))
        for readings in group_by(rows, lambda row: row.index):
            for first, second in combinations(readings, 2):
                yield Comparison(totals[0].lesion_class, first, second, _dice(first, second))


def pool_comparisons(comparisons: Sequence[Comparison]) -> list[Agreement]:
    """Gather comparisons, from any number of eyes, by class and pair of graders."""
    groups = group_by(
        comparisons, lambda c: (*map(name_key, (c.lesion_class, c.first.grader, c.second.grader)),)
    )
    return [Agreement(tuple(group)) for group in groups]


def _dice(first: LesionVisit, second: LesionVisit) -> float | None:
    foci = (*first.foci, *second.foci)
    if any(f.outline.is_copy or not f.on_reference or f.frame is not foci[0].frame for f in foci):
        return None
    here, there = _covered(first), _covered(second)
    return float(2 * (here & there).area / (here.area + there.area))


def _covered(row: LesionVisit) -> Area:
    return shapely.union_all([focus.on_reference for focus in row.foci])
