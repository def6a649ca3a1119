"""The tables of lesions, their growth, and the agreement between graders."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...analysis.lesions.agreement import Agreement, Comparison
from ...analysis.lesions.growth import Growth
from ...analysis.lesions.measuring import EyeLesions, LesionVisit, Series, measure_lesions
from ...analysis.lesions.sectors import SECTORS
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...io.file_names import distinct_stems
from ...io.tables.csv_writing import write_records
from ...project.eye import Eye
from ...project.frame.study_eye import StudyEye
from ...project.project import Project
from ...project.specimen import name_key
from ..study_columns import time_cell, visit_name

_Row = dict[str, Any]
_EYE = ("subject", "eye", "group")
_LESION = ("lesion", "class", "grader")
_GROWTH = (
    *("growth_mm2_per_year", "growth_uncertainty_mm2_per_year"),
    *("sqrt_growth_mm_per_year", "sqrt_growth_uncertainty_mm_per_year"),
)
_SECTOR_COLUMNS = {name: f"{name.replace(' ', '_')}_mm2" for name in SECTORS}
_VISIT_COLUMNS = (
    *(*_EYE, "visit", "day", *_LESION, "status", "area_mm2", "area_uncertainty_mm2"),
    *(*_GROWTH, "fovea_distance_mm", *_SECTOR_COLUMNS.values(), "foci"),
    *("item", "modality", "scale_from", "scale", "message"),
)
_SERIES_COLUMNS = (*_EYE, *_LESION, "status", "visits", "days", *_GROWTH, "item", "message")
_PAIR = ("class", "grader_1", "grader_2", "status")
_COMPARISON_COLUMNS = (
    *(*_EYE, "visit", "day", *_PAIR, "dice", "area_1_mm2", "area_2_mm2", "difference_mm2"),
    *("foci_1", "foci_2", "item", "message"),
)
_LIMITS = {
    1.0: ("bias_mm2", "lower_limit_mm2", "upper_limit_mm2"),
    0.5: ("sqrt_bias_mm", "sqrt_lower_limit_mm", "sqrt_upper_limit_mm"),
}
_AGREEMENT_COLUMNS = (*_PAIR, "visits", "mean_dice", *_LIMITS[1], *_LIMITS[0.5], "message")


@dataclass(frozen=True)
class GradedEye:
    """An eye with its measured lesions, as an export may name it."""

    study_eye: StudyEye
    group: str
    measured: EyeLesions
    identified: bool
    grader: str | None = None

    @property
    def title(self) -> str:
        """Its subject and side, or else its one image's id."""
        eye = self.study_eye
        named = f"{eye.subject}, {eye.side} eye" if eye.side else f"{eye.subject}, {eye.ids[0]}"
        return named if eye.subject else eye.ids[0]

    @property
    def cells(self) -> _Row:
        """Whose eye it is."""
        return {"subject": self.study_eye.subject, "eye": self.study_eye.side, "group": self.group}

    def with_shown_shapes(self, image: Eye) -> Eye:
        """Return one of its images with only the chosen grader's annotations."""
        if (grader := self.grader) is None:
            return image
        own = (each for each in image.annotations if name_key(each.grader) == name_key(grader))
        return image.model_copy(update={"annotations": tuple(own)})

    def visit_cells(self, index: int) -> _Row:
        """Return the same, with the name and the day of one of its visits."""
        visit = self.study_eye.visits[index]
        name = visit_name(self.study_eye, visit, self.identified)
        date = visit.date.isoformat() if visit.date and self.identified else None
        return self.cells | {"visit": name, "day": visit.day, "date": date}


def grade_eyes(
    project: Project, grader: str | None, identified: bool, progress: Progress = silent
) -> list[GradedEye]:
    """Measure the lesions of every eye that has an image which is not excluded."""
    study_eyes = [e for e in project.study_eyes() if not all(i.excluded for i in e.images)]
    graded = []
    for number, study_eye in enumerate(study_eyes):
        progress(number / len(study_eyes), "Measuring the lesions")
        measured = measure_lesions(study_eye, grader, reads_files=True)
        group = project.group_of(study_eye.images[0])
        graded.append(GradedEye(study_eye, group, measured, identified, grader))
    return graded


def file_stems(eyes: Sequence[GradedEye]) -> list[str]:
    """Return a stem for each eye's files, such as `S01_left_eye`."""
    return distinct_stems([re.sub(r"[^\w-]+", "_", eye.title)[:80] for eye in eyes])


def with_lesions(eyes: Sequence[GradedEye], grader: str | None) -> list[GradedEye]:
    """Return the eyes that have a lesion, or raise if none has."""
    if found := [eye for eye in eyes if eye.measured.lesions]:
        return found
    whose = "" if grader is None else f' by "{grader}"'
    raise RegistraError(
        f"No eye has an outline{whose}. Draw one in the window, or use `registra add-outlines`."
    )


def write_visit_table(eyes: Sequence[GradedEye], out: Path, totals: bool = False) -> Path:
    """Write a row for each lesion, or each class's total, at each visit by each grader."""
    rows = [
        _visit_row(eye, series, row)
        for eye in eyes
        for series in (eye.measured.totals if totals else eye.measured.lesions)
        for row in series.visits
    ]
    write_records(out, _VISIT_COLUMNS + ("date", "drawn_at") * eyes[0].identified, rows)
    return out


def write_growth_table(eyes: Sequence[GradedEye], out: Path, totals: bool = False) -> Path:
    """Write a row for each lesion, or each class's total, with its growth over all visits."""
    rows = [
        _series_row(eye, series)
        for eye in eyes
        for series in (eye.measured.totals if totals else eye.measured.lesions)
    ]
    write_records(out, _SERIES_COLUMNS, rows)
    return out


def write_comparisons(found: Sequence[tuple[GradedEye, Comparison]], out: Path) -> Path:
    """Write a row for each visit, class and pair of graders."""
    rows = (_comparison_row(eye, comparison) for eye, comparison in found)
    write_records(out, _COMPARISON_COLUMNS + ("date",) * found[0][0].identified, rows)
    return out


def write_agreements(agreements: Sequence[Agreement], out: Path) -> Path:
    """Write a row for each class and pair of graders."""
    write_records(out, _AGREEMENT_COLUMNS, map(_agreement_row, agreements))
    return out


def _visit_row(eye: GradedEye, series: Series, row: LesionVisit) -> _Row:
    first = row.foci[0]
    scale = first.frame.scale if row.region else None
    latest = max((f.outline.drawn_at for f in row.foci if f.outline.drawn_at), default=None)
    return {
        **eye.visit_cells(row.index),
        **{"lesion": series.name, "class": series.lesion_class, "grader": row.grader},
        **{_SECTOR_COLUMNS[name]: _round(area) for name, area in row.sectors_mm2.items()},
        **dict(_growth_cells(row.growth)),
        "status": row.status,
        "area_mm2": _round(row.area_mm2),
        "area_uncertainty_mm2": _round(row.area_error_mm2),
        "fovea_distance_mm": _round(row.fovea_distance_mm, 3),
        "foci": row.focus_count,
        "item": " ".join(row.images),
        "modality": first.modality,
        "scale_from": scale and scale.source,
        "scale": scale and scale.text,
        "message": row.message,
        "drawn_at": time_cell(first.image, latest, eye.identified),
    }


def _series_row(eye: GradedEye, series: Series) -> _Row:
    days = [row.day for row in series.visits if row.region and row.day is not None]
    return {
        **eye.cells,
        **{"lesion": series.name, "class": series.lesion_class, "grader": series.grader},
        **dict(_growth_cells(series.growth)),
        "status": series.status,
        "visits": len(days),
        "days": max(days) - min(days) if days else None,
        "item": " ".join(dict.fromkeys(each for row in series.visits for each in row.images)),
        "message": series.message,
    }


def _growth_cells(growth: Growth | None) -> Iterator[tuple[str, float | None]]:
    if growth:
        values = (growth.mm2_per_year, growth.mm2_error, growth.sqrt_mm_per_year, growth.sqrt_error)
        yield from zip(_GROWTH, map(_round, values), strict=True)


def _pair_cells(comparison: Comparison) -> _Row:
    graders = {"grader_1": comparison.first.grader, "grader_2": comparison.second.grader}
    return {"class": comparison.lesion_class} | graders


def _comparison_row(eye: GradedEye, comparison: Comparison) -> _Row:
    first, second, areas = comparison.first, comparison.second, comparison.areas_mm2
    return {
        **eye.visit_cells(first.index),
        **_pair_cells(comparison),
        "status": comparison.status,
        "dice": _round(comparison.dice, 4),
        "area_1_mm2": _round(first.area_mm2),
        "area_2_mm2": _round(second.area_mm2),
        "difference_mm2": _round(areas[1] - areas[0]) if areas else None,
        "foci_1": first.focus_count,
        "foci_2": second.focus_count,
        "item": " ".join(dict.fromkeys(first.images + second.images)),
        "message": comparison.message,
    }


def _agreement_row(agreement: Agreement) -> _Row:
    row = _pair_cells(agreement.comparisons[0]) | {
        "status": agreement.status,
        "visits": len(agreement.areas_mm2),
        "mean_dice": _round(agreement.mean_dice, 4),
        "message": agreement.message,
    }
    for power, columns in _LIMITS.items():
        if limits := agreement.limits(power):
            values = map(_round, (limits.bias, limits.lower, limits.upper))
            row |= dict(zip(columns, values, strict=True))
    return row


def _round(value: float | None, digits: int = 5) -> float | None:
    return None if value is None else round(value, digits) + 0.0
