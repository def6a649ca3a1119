"""The exports of lesions: their tables and plots, the graders' agreement, and each eye's report."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ...analysis.lesions.agreement import compare_graders, pool_comparisons
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import portion
from ...exports.tables import lesions as tables
from ...exports.tables.lesions import GradedEye
from ...io.file_names import distinct_stems
from ...project.specimen import name_key
from .writers import Request

_DPI = 200


def _lesions(job: Request) -> list[Path]:
    eyes = tables.with_lesions(_grade(job, job.options.grader), job.options.grader)
    job.warnings.extend(_lesion_warnings(eyes))
    if job.is_one_file:
        return [tables.write_visit_table(eyes, job.out)]
    from ...exports.figures.grading.plots import growth_plot
    from ...exports.figures.panel import encode_figure

    files = [
        tables.write_visit_table(eyes, job.out / "lesions.csv"),
        tables.write_growth_table(eyes, job.out / "growth.csv"),
        tables.write_visit_table(eyes, job.out / "totals.csv", totals=True),
        tables.write_growth_table(eyes, job.out / "total_growth.csv", totals=True),
    ]
    for number, (eye, stem) in enumerate(zip(eyes, tables.file_stems(eyes), strict=True)):
        job.progress(0.3 + 0.7 * number / len(eyes), "Drawing the growth plots")
        if figure := growth_plot(eye.measured, eye.title):
            files.append(job.out / f"{stem}_growth.png")
            write_atomically(files[-1], encode_figure(figure, "png", _DPI))
    return files


def _agreement(job: Request) -> list[Path]:
    eyes = _grade(job, None)
    found = [(eye, each) for eye in eyes for each in compare_graders(eye.measured)]
    if not found:
        raise RegistraError("No two graders have outlined lesions of one class at the same visit.")
    compared = {row for _, each in found for row in (each.first, each.second)}
    readings = [row for eye in eyes for total in eye.measured.totals for row in total.visits]
    if alone := sum(row not in compared for row in readings):
        job.warnings.append(f"Readings by only one grader are left out: {alone}.")
    agreements = pool_comparisons([each for _, each in found])
    if job.is_one_file:
        return [tables.write_agreements(agreements, job.out)]
    from ...exports.figures.grading.plots import agreement_plot
    from ...exports.figures.panel import encode_figure

    files = [
        tables.write_agreements(agreements, job.out / "agreement.csv"),
        tables.write_comparisons(found, job.out / "agreement_by_visit.csv"),
    ]
    examples = (each.comparisons[0] for each in agreements)
    names = (f"{c.lesion_class} {c.first.grader} {c.second.grader}".strip() for c in examples)
    stems = distinct_stems([re.sub(r"[^\w-]+", "_", name)[:80] for name in names])
    for agreement, stem in zip(agreements, stems, strict=True):
        if agreement.areas_mm2:
            files.append(job.out / f"bland_altman_{stem}.png")
            write_atomically(files[-1], encode_figure(agreement_plot(agreement), "png", _DPI))
    return files


def _eye_report(job: Request) -> list[Path]:
    from ...exports.figures.grading.report import write_eye_reports

    if not (eyes := _grade(job, job.options.grader)):
        raise RegistraError("Every eye is excluded, so there is nothing to report.")
    if job.options.grader is not None:
        tables.with_lesions(eyes, job.options.grader)
    return write_eye_reports(eyes, job.out, portion(job.progress, 0.3, 1))


def _grade(job: Request, grader: str | None) -> list[GradedEye]:
    return tables.grade_eyes(job.project, grader, job.identified, portion(job.progress, 0, 0.3))


def _lesion_warnings(eyes: Sequence[GradedEye]) -> list[str]:
    rows = [row for eye in eyes for series in eye.measured.lesions for row in series.visits]
    warnings = []
    if doubtful := sum(row.status != "ok" for row in rows):
        warnings.append(f"{doubtful} of {len(rows)} rows are not ok. Each one's message says why.")
    if len({name_key(row.grader) for row in rows}) > 1:
        warnings.append("Each grader has rows of their own. Sum within one, or choose a --grader.")
    return warnings


WRITERS: dict[str, Callable[[Request], list[Path]]] = {
    "lesions": _lesions,
    "agreement": _agreement,
    "eye-report": _eye_report,
}
