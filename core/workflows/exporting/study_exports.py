"""From an export's options to a study's results, and to their files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...analysis.groups.results import Results, compute_results
from ...analysis.groups.study import Question
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import Progress, portion
from ...data.stains import Stain
from ...exports.figures.section_style import SectionStyle
from ...exports.tables.groups import write_group_tables
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.sources import is_missing
from ...project.specimen import known_spelling, name_key
from ..study.measuring import measure_study, study_warnings
from ..study.point_sets import point_set_names, with_point_set
from .options import ExportOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS_BY_DEFAULT = 10
_DPI = 300


def answer_questions(
    project: Project,
    atlas: Atlas,
    located: Located | None,
    options: ExportOptions,
    progress: Progress,
) -> tuple[list[Results], list[str]]:
    """Return the results for each set of cells, or for the points of files, and any warnings."""
    if located:
        bare = project.with_items(each.replace(point_sets=()) for each in project.sections)
        project = with_point_set(bare, located, "points", "cells")
    stains = _stains(project, options) if options.measure == "stained" else {}
    study = measure_study(project, atlas, portion(progress, 0, 0.9), stains=stains)
    progress(0.9, "Comparing the groups")
    warnings = study_warnings(project, study)
    if not study.classes and options.measure in ("density", "count"):
        warnings.append("The placed sections have no cells, so their areas are compared.")
    level = "all" if options.level is None else options.level
    rest = options.measure, level, tuple(options.groups), options.without_doubtful
    names = (
        options.point_sets
        or [*stains]
        or [
            name
            for name, classes in study.classes.items()
            if name_key(options.cell_class) in map(name_key, ["", *classes])
        ]
    )
    questions = [Question(name, options.cell_class, *rest) for name in names or [""]]
    return [compute_results(study, question) for question in questions], warnings


def write_results(
    kind: str, answers: Sequence[Results], out: Path, options: ExportOptions
) -> list[Path]:
    """Write the two tables, after any figures that were drawn from them."""
    written = []
    for number, results in enumerate(answers if kind != "groups" else (), 1):
        from ...exports.figures.panel import encode_figure

        ending = f"-{number}-{_stem(results.question.cells)}" * (len(answers) > 1)
        for stem, figure in (_heat_maps if kind == "heatmap" else _plots)(results, options):
            out.mkdir(parents=True, exist_ok=True)
            for suffix in ("png", "svg"):
                written.append(out / f"{stem}{ending}.{suffix}")
                write_atomically(written[-1], encode_figure(figure, suffix, _DPI))
    return written + write_group_tables(answers, out)


def section_style(project: Project, options: ExportOptions) -> SectionStyle:
    """Return the style that the options ask of sections' figures."""
    saved = point_set_names(project.sections)
    cells = [known_spelling(name, saved) for name in options.point_sets]
    if unknown := [name for name in cells if name not in saved]:
        raise RegistraError(f'The sections have no saved points called "{unknown[0]}".')
    is_of_atlas = project.atlas is not None and project.naming.atlas == project.atlas.identity
    regions = project.naming.regions if is_of_atlas else ()
    return SectionStyle(options.level, options.labels, cells or saved * options.show_cells, regions)


def _stains(project: Project, options: ExportOptions) -> dict[str, Stain]:
    """Return the project's thresholds, or the one that was given, for each chosen channel."""
    if options.threshold is None:
        if not project.stains:
            raise RegistraError("The project has no threshold for a stain. Give --threshold.")
        return project.stains
    from ...io.images import open_image

    first = next((each for each in project.sections if not is_missing(each.source)), None)
    if first is None:
        raise RegistraError("The sections' images are missing, so no stain can be measured.")
    stain = Stain(options.threshold, options.dark_stain)
    return dict.fromkeys(open_image(first.source).channel_names, stain)


def _heat_maps(results: Results, options: ExportOptions) -> Iterator[tuple[str, "Figure"]]:
    from ...exports.figures import heat_map

    by_specimen = options.specimens or not results.groups
    subjects = (heat_map.specimen_subjects if by_specimen else heat_map.group_subjects)(results)
    slices = heat_map.cut_slices(results, options.slices, options.plane or "", options.by_side)
    for page, start in enumerate(range(0, len(subjects), heat_map.MOST_ROWS), 1):
        figure = heat_map.heat_map(results, subjects[start : start + heat_map.MOST_ROWS], slices)
        yield "heatmap" + f"-page-{page}" * (page > 1), figure


def _plots(results: Results, options: ExportOptions) -> Iterator[tuple[str, "Figure"]]:
    from ...exports.figures.group_plot import group_plot

    rows = [_row_named(results, name) for name in options.structures]
    for row in dict.fromkeys(rows) or results.most_significant(_PLOTS_BY_DEFAULT):
        structure = results.regions.structures[row]
        stem = f"{_stem(structure.acronym or structure.name)}_{structure.id}"
        for side in np.flatnonzero(
            results.is_sampled[row, : None if options.by_side else 1]
        ).tolist():
            yield stem + f"-{results.sides[side]}" * int(side > 0), group_plot(results, row, side)


def _row_named(results: Results, name: str) -> int:
    own = [s for s in results.regions.structures if s.id < 0 and name_key(s.name) == name_key(name)]
    structure = own[0] if own else results.study.atlas.structures.find(name)
    row = results.regions.row_of(structure.id)
    if row is None or not results.is_sampled[row, 0]:
        raise RegistraError(f"{structure.name} is on no section, or is not at the chosen level.")
    return row


def _stem(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:50]
