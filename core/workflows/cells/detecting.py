"""Detecting the cells of a project's sections, and saving them under a name."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...atlas.cells.weights import shipped_name
from ...base.errors import RegistraError
from ...base.progress import Progress, portion
from ...base.workers import Workers
from ...data.stains import CellSettings
from ...project.points import Detection, SavedPoints, image_key
from ...project.project import Project
from ...project.section import Section
from ...project.sources import source_problem
from ...project.storage import ProjectFile
from ..study.point_sets import saved_on, usable_name, with_new_points
from .finding import FoundCells, find_cells
from .markers import mark_points

_SAVE_EVERY_S = 30


@dataclass(frozen=True, eq=False)
class SectionCells:
    """What became of one section: its new points, or why it has none, and any doubts."""

    section: Section
    saved: SavedPoints | None
    error: str = ""
    doubts: tuple[str, ...] = ()
    was_done: bool = False


@dataclass(frozen=True, eq=False)
class Detected:
    """The saved project, and what became of each section that was asked for."""

    project: Project
    sections: list[SectionCells]


def choose_sections(
    project: Project, items: Sequence[str] = (), specimens: Sequence[str] = ()
) -> list[Section]:
    """Return the sections of these ids and specimens, or all. An excluded one must be named."""
    known = {section.id for section in project.sections}
    if unknown := [each for each in items if each not in known]:
        raise RegistraError(f'The project has no section "{unknown[0]}". summary.csv lists them.')
    names = {project.specimen_named(name).name for name in specimens}
    chosen = [
        section
        for section in project.sections
        if (section.id in items if items else not section.excluded)
        and (not names or section.specimen in names)
    ]
    if not chosen:
        raise RegistraError("There is no section to work on.")
    return chosen


def detect_in_sections(
    sections: Sequence[Section],
    name: str,
    settings: CellSettings,
    workers: Workers,
    progress: Progress,
) -> Iterator[SectionCells]:
    """Yield each section's cells as it is finished. One that has them already is not read again."""
    waiting = []
    for section in sections:
        if _is_done(section, name, settings):
            yield SectionCells(section, saved_on(section, name), was_done=True)
        elif problem := source_problem(section):
            yield SectionCells(section, None, problem)
        else:
            waiting.append(section)
    images = [(section.source, section.pixel_um) for section in waiting]
    for index, found in find_cells(images, settings, workers, progress):
        yield _as_saved(waiting[index], name, settings, found)


def with_cells(project: Project, result: SectionCells) -> Project:
    """Take a result into the project as it is now, where edits may have been made meanwhile."""
    section = project.find(result.section.id)
    if section is None or result.saved is None or not result.saved.is_of(section.source):
        return project
    return project.with_items([with_new_points(section, result.saved)])


def detect_in_project(
    path: Path,
    name: str,
    settings: CellSettings,
    items: Sequence[str],
    specimens: Sequence[str],
    workers: Workers,
    progress: Progress,
) -> Detected:
    """Detect cells, and save them in the project at `path`. A stopped run keeps its work."""
    file = ProjectFile(path)
    project = saved = file.load()
    name = usable_name(project, name, "cells")
    sections = choose_sections(project, items, specimens)
    results: dict[str, SectionCells] = {}
    last_save = time.monotonic()
    try:
        for result in detect_in_sections(sections, name, settings, workers, progress):
            results[result.section.id] = result
            project = project if result.was_done else with_cells(project, result)
            if time.monotonic() - last_save > _SAVE_EVERY_S:
                file.save(saved := project)
                last_save = time.monotonic()
    finally:
        if project is not saved:
            file.save(project)
    count_ahead(project, results, progress)
    return Detected(project, [results[section.id] for section in sections])


def count_ahead(project: Project, ids: Collection[str], progress: Progress) -> None:
    """Count these sections' new cells by structure now, so that a study's table need not."""
    from ..batch.commands import atlas_if_at_hand
    from ..study.measuring import measure_ahead

    if placed := [each for each in project.sections if each.id in ids and each.base]:
        measure_ahead(placed, atlas_if_at_hand(project), portion(progress, 1, 1))


def _is_done(section: Section, name: str, settings: CellSettings) -> bool:
    saved = saved_on(section, name)
    if saved is None or saved.detection is None or source_problem(section):
        return False
    diameter = settings.diameter_in(section.pixel_um) or saved.detection.diameter_px
    return saved.detection == Detection(
        settings=settings, diameter_px=diameter, model=shipped_name()
    )


def _as_saved(
    section: Section, name: str, settings: CellSettings, found: FoundCells
) -> SectionCells:
    if found.error:
        return SectionCells(section, None, found.error)
    detection = Detection(settings=settings, diameter_px=found.diameter_px, model=shipped_name())
    image = image_key(section.source)
    saved = SavedPoints.of(name, found.cells[:, :2], image=image, detection=detection)
    if (earlier := saved_on(section, name)) is not None:
        saved = saved.with_edits(earlier.edits)
        markers = [each.replace(diameter_px=found.diameter_px) for each in earlier.markers]
        try:
            saved = mark_points(section, saved, markers) if markers else saved
        except RegistraError as error:
            return SectionCells(section, None, str(error))
    return SectionCells(section, saved, doubts=found.doubts)
