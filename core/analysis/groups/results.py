"""A value for each animal in each structure, and the comparison of the groups."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...atlas.sides import has_hemispheres
from ...base.errors import RegistraError
from ...base.types import Array, Mask
from ...project.specimen import Specimen, known_spelling
from .regions import Regions, choose_regions, remainders
from .section_sums import Quantity
from .statistics import Comparison, compare_groups
from .study import MeasuredSection, Question, Study

NOTABLE_DOUBT = 0.1
"""Pictures flag a value once this share of it rests on doubtful tissue."""
_SIDES = {"both": (1, 1, 1), "left": (0, 1, 0), "right": (0, 0, 1)}
_REFERENCE = re.compile(r"control|ctrl|wt|wild.?type|sham|vehicle|saline|baseline", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Results:
    """The answer to a question. Arrays are (specimen, region, side), and NaN is missing.

    Attributes
    ----------
    sides
        `both`, `left` and `right`, or the one side "" of an atlas that has no hemispheres.
    area
        The tissue that was searched, in `area_unit`.
    doubt
        The share of that area, or of its cells if that is greater, on doubtful tissue. It counts
        the tissue that the question leaves out, and is NaN only where there is none at all.
    """

    study: Study
    question: Question
    regions: Regions
    sides: list[str]
    specimens: list[Specimen]
    groups: list[str]
    area_unit: str
    area: Array
    count: Array
    density: Array
    doubt: Array
    values: Array
    comparison: Comparison

    @property
    def is_sampled(self) -> Mask:
        """(region, side): whether any specimen has tissue there."""
        return np.asarray(np.isfinite(self.doubt).any(axis=0))

    @property
    def is_flagged(self) -> Mask:
        """Whether a notable share of each value rests on doubtful tissue."""
        return np.asarray((self.doubt >= NOTABLE_DOUBT) & (not self.question.without_doubtful))

    @property
    def measure_name(self) -> str:
        """What the values are, with their unit."""
        question, unit = self.question, self.area_unit.replace("2", "²")
        cells = ", ".join(filter(None, (question.cells, question.cell_class)))
        if question.measure == "stained":
            return f"{cells}, stained share (%)"
        if question.measure == "area":
            return f"Area on the sections ({unit})"
        return f"{cells} (count)" if question.measure == "count" else f"{cells} per {unit}"

    @cached_property
    def remainders(self) -> "Results":
        """The same for each larger structure's own tissue, which a map must not give its total."""
        regions = remainders(self.study.atlas.structures, self.question.level)
        return compute_results(self.study, self.question, regions)

    def members(self, group: str) -> Mask:
        """Return which specimens are in a group."""
        return np.array([each.group == group for each in self.specimens], bool)

    def most_significant(self, count: int) -> list[int]:
        """Return the sampled rows of the lowest q, for both sides together. Ties go by area."""
        test, sampled = self.comparison, np.flatnonzero(self.is_sampled[:, 0])
        keys = [-np.nansum(self.area, axis=0), test.p, test.q]
        order = np.lexsort([np.nan_to_num(key[sampled, 0], nan=1) for key in keys])
        return [int(row) for row in sampled[order[:count]]]

    def sections_showing(self, row: int) -> list[tuple[MeasuredSection, float]]:
        """Return the sections that show a region, each with the region's area on it."""
        labels, names = self.regions.labels_in(row), {each.name for each in self.specimens}
        areas = (
            (each, float(each.sums.sums["atlas_area",][0] @ labels[each.sums.zones // 3]))
            for each in self.study.sections
            if each.section.specimen in names
        )
        return [(each, area) for each, area in areas if area > 0]


def compute_results(study: Study, question: Question, regions: Regions | None = None) -> Results:
    """Add up each animal's sections, and compare the groups. The animal is the unit."""
    question = _resolve(study, question)
    groups = list(question.groups) or study_groups(study)
    measured = {each.section.specimen for each in study.sections}
    specimens = [
        specimen
        for group in groups + [""] * (not question.groups)
        for specimen in study.specimens
        if specimen.group == group and specimen.name in measured
    ]
    regions = regions or choose_regions(study.atlas.structures, question.level, study.own_regions)
    sides = _SIDES if has_hemispheres(study.atlas) else {"": _SIDES["both"]}
    by_zone = _sum_specimens(study, question, specimens)
    by_side = by_zone.reshape(-1, *by_zone.shape[2:]) @ np.transpose([*sides.values()])
    sums = np.array([regions.within @ each for each in by_side])
    area, count, doubtful_area, doubtful_count = sums.reshape(4, len(specimens), *sums.shape[1:])
    is_metric = study.is_calibrated or study.atlas.calibrated
    with np.errstate(divide="ignore", invalid="ignore"):
        doubt = np.fmax(doubtful_area / area, doubtful_count / count).clip(0, 1)
        if question.without_doubtful:
            # Subtraction leaves a trace of an area that was wholly doubtful.
            area = np.where(doubtful_area < area * (1 - 1e-9), area - doubtful_area, 0)
            count = count - doubtful_count
        area = np.where(area > 0, area * (1e-6 if is_metric else 1), np.nan)
        count = np.where((area > 0) & bool(question.cells), count, np.nan)
        density, common_density = count / area, np.nansum(count, 0) / np.nansum(area, 0)
    values, counting_variance = {
        "density": (density, common_density / area),
        "count": (count, common_density * area),
        "area": (area, None),
        "stained": (100 * density * (1e-6 if is_metric else 1), None),
    }[question.measure]
    if question.measure == "stained":  # What was added up as a count is the stained area.
        count = density = np.full(area.shape, np.nan)
    members = [np.array([each.group == group for each in specimens], bool) for group in groups]
    return Results(
        study=study,
        question=question,
        regions=regions,
        sides=list(sides),
        specimens=specimens,
        groups=groups,
        area_unit="mm2" if is_metric else "voxels2",
        area=area,
        count=count,
        density=density,
        doubt=doubt,
        values=values,
        comparison=compare_groups(values, members, counting_variance),
    )


def study_groups(study: Study) -> list[str]:
    """List the groups that have a measured section. One that is named like a control is first."""
    measured = {each.section.specimen for each in study.sections}
    groups = dict.fromkeys(s.group for s in study.specimens if s.group and s.name in measured)
    return sorted(groups, key=lambda name: not _REFERENCE.fullmatch(name.removesuffix("s")))


def _resolve(study: Study, question: Question) -> Question:
    """Spell the question's names as the study does, and refuse one that it lacks."""

    def spell(name: str, known: list[str], kind: str) -> str:
        if (spelt := known_spelling(name, known)) not in known:
            listed = ", ".join(known) or "none"
            raise RegistraError(
                f'The placed sections have no {kind} "{name}". They have: {listed}.'
            )
        return spelt

    if question.measure == "stained":
        cells = spell(question.cells, [*study.stains], "threshold for the channel")
    else:
        cells = question.cells and spell(question.cells, [*study.classes], "cells called")
    classes, known = study.classes.get(cells, []), study_groups(study)
    return Question(
        cells=cells,
        cell_class=question.cell_class and spell(question.cell_class, classes, "class"),
        measure=question.measure if cells else "area",
        level=question.level,
        groups=tuple(dict.fromkeys(spell(name, known, "group") for name in question.groups)),
        without_doubtful=question.without_doubtful,
    )


def _sum_specimens(study: Study, question: Question, specimens: list[Specimen]) -> Array:
    """Return (4, specimen, label, hemisphere): area, count, and the doubtful part of each."""
    rows = {specimen.name: row for row, specimen in enumerate(specimens)}
    totals = np.zeros((len(specimens), 4, 3 * (len(study.atlas.structures) + 1)))
    area: Quantity = ("specimen_area" if study.is_calibrated else "atlas_area",)
    cells: Quantity = ("share" if question.measure == "stained" else "count", question.cells)
    counted = (*cells, question.cell_class) if question.cell_class else cells
    for each in study.sections:
        sums, row = each.sums.sums, rows.get(each.section.specimen)
        # A section that was never searched for these cells says nothing of them, not even zero.
        if row is None or (question.cells and cells not in sums):
            continue
        parts = np.stack([sums[area], sums.get(counted, 0 * sums[area])], axis=1)
        if question.measure == "stained":
            parts[:, 1] *= parts[0, 0]
        totals[row][:, each.sums.zones] += parts.reshape(4, -1)
    return totals.swapaxes(0, 1).reshape(4, len(specimens), -1, 3)
