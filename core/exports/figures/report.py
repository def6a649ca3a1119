"""A study as one HTML file that needs nothing else, with the doubtful cases first."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...atlas.volume import NO_VOXEL_SIZE, Atlas
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.version import program_version
from ...data.verdict import Verdict
from ...io.oct import open_scan
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.sources import reported_verdict
from ..privacy import title_of, without_names
from ..study_columns import study_cells, study_columns
from ..tables.annotations import describe_annotations
from .captions import atlas_title
from .files import figure_of
from .pages import embed_figure, render_page

_MAX_SIDE = 720
_ORDER = ("failed", "check", "ok")


def write_report(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    identified: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write the report. `identified` keeps eyes' file names and their photographs' borders."""
    if not project.items:
        raise RegistraError("The project is empty, so there is nothing to report.")
    verdicts = [(item, reported_verdict(item)) for item in project.items]
    verdicts.sort(key=lambda v: (v[0].excluded, _ORDER.index(v[1].status), v[1].confidence))
    cases = []
    for number, (item, verdict) in enumerate(verdicts):
        progress(number / len(verdicts), f"Drawing {item.id}")
        case = _overview(project, item, verdict, identified)
        cases.append(case if item.excluded else case | _details(item, atlas, identified))
    counts = Counter(case["status"] for case in cases)
    page = render_page(
        "report.html",
        cases=cases,
        counts=", ".join(f"{counts[key]} {key}" for key in (*_ORDER, "excluded") if counts[key]),
        methods=_methods(project, atlas),
        study_columns=study_columns(project.items, identified),
    )
    write_atomically(out, page)
    return [out]


def _methods(project: Project, atlas: Atlas | None) -> str:
    sentences = [
        f"Made with Registra {program_version()}, for research. It is not a medical device."
    ]
    if project.sections and atlas:
        sentences.append(f"Sections were placed in {atlas_title(atlas)}.")
        for specimen in filter(project.sections_of, project.specimens):
            how = "as one series" if specimen.series else "each on its own"
            sentences.append(f'Those of "{specimen.name}" were placed {how}.')
        if atlas.symmetric:
            sentences.append("The atlas is symmetric, so left and right are assumed.")
        if not atlas.calibrated:
            sentences.append(NO_VOXEL_SIZE)
    if project.eyes:
        sentences.append(
            "The scan's vessels are yellow on the photograph, and the ETDRS grid blue."
        )
    results = [item.automatic for item in project.items if item.automatic]
    if models := sorted({model for result in results for model in result.models}):
        sentences.append(f"Models: {', '.join(models)}.")
    return " ".join(sentences)


def _overview(project: Project, item: Item, verdict: Verdict, identified: bool) -> dict[str, Any]:
    return {
        "id": item.id,
        "title": title_of(item, identified),
        "study": study_cells(project, item, identified),
        "status": "excluded" if item.excluded else verdict.status,
        "confidence": verdict.confidence,
        "origin": item.origin,
        "message": without_names(verdict.message, item, identified),
    }


def _details(item: Item, atlas: Atlas | None, identified: bool) -> dict[str, Any]:
    columns = ["name", "shape", "size", "note"] + ["structures"] * (item.kind == "section")
    rows = [[each.get(key, "") for key in columns] for each in describe_annotations(item, atlas)]
    details: dict[str, Any] = {"annotation_columns": columns, "annotations": rows}
    try:
        details["jpeg"] = embed_figure(figure_of(item, atlas, _MAX_SIDE, identified))
        if isinstance(item, Eye):
            from ..retina.thickness import thickness_grid

            sectors, thickness, caption = thickness_grid(item, open_scan(item.source))
            details |= {"sectors": sectors, "thickness": thickness, "caption": caption}
    except RegistraError as error:
        details["caption"] = f"No figure. {without_names(str(error), item, identified)}"
    return details
