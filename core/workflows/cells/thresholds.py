"""`registra threshold` and `registra mark-positive`: a channel's threshold in a saved project."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, portion
from ...data.stains import CellSettings, Stain
from ...project.project import Project
from ...project.section import Section
from ...project.sources import source_problem
from ...project.specimen import name_key
from ...project.storage import ProjectFile
from ..study.point_sets import existing_name, saved_on, usable_name
from .detecting import Detected, SectionCells, choose_sections, count_ahead, with_cells
from .markers import with_marker


def with_stain(project: Project, channel: str, stain: Stain | None) -> Project:
    """Return the project with a threshold for the channel of this name, or with none."""
    if stain and not math.isfinite(stain.threshold):
        raise RegistraError("A threshold must be a number.")
    others = {name: each for name, each in project.stains.items() if name != channel}
    return project.replace(stains=others | {channel: stain} if stain else others)


def save_threshold(path: Path, channel: int | str, stain: Stain | None) -> Project:
    """Save a channel's threshold in the project at `path`, or remove it."""
    file = ProjectFile(path)
    project = file.load()
    project = with_stain(project, _channel_name(project, channel), stain)
    file.save(project)
    return project


def mark_section(
    section: Section, name: str, channel: str, stain: Stain, sizes: CellSettings, progress: Progress
) -> SectionCells:
    """Return a section's cells of this name, each marked as positive in a channel or not."""
    saved = saved_on(section, name)
    if saved is None:
        return SectionCells(section, None)
    if problem := source_problem(section):
        return SectionCells(section, None, problem)
    try:
        return SectionCells(section, with_marker(section, saved, channel, stain, sizes, progress))
    except RegistraError as error:
        return SectionCells(section, None, str(error))


def mark_in_project(
    path: Path,
    name: str,
    channel: int | str,
    sizes: CellSettings,
    items: Sequence[str],
    specimens: Sequence[str],
    progress: Progress,
) -> Detected:
    """Mark saved cells by a channel's saved threshold, and save the project."""
    file = ProjectFile(path)
    project = file.load()
    name = usable_name(project, existing_name(project.sections, name), "cells")
    channel = _channel_name(project, channel)
    if channel not in project.stains:
        raise RegistraError(f"{channel} has no threshold. Set one with `registra threshold`.")
    sections, results = choose_sections(project, items, specimens), []
    for done, section in enumerate(sections):
        part = portion(progress, done / len(sections), (done + 1) / len(sections))
        results.append(mark_section(section, name, channel, project.stains[channel], sizes, part))
        project = with_cells(project, results[-1])
    file.save(project)
    count_ahead(project, {section.id for section in sections}, progress)
    return Detected(project, results)


def _channel_name(project: Project, channel: int | str) -> str:
    """Return the name of a channel that is given by its name, or by its number from 1."""
    from ...io.images import open_image

    seen: dict[str, None] = {}
    for section in project.sections:
        with suppress(InputError):
            names = open_image(section.source).channel_names
            seen |= dict.fromkeys(names)
            by_key = {str(number): name for number, name in enumerate(names, 1)}
            by_key |= {name_key(name): name for name in names}
            if (key := name_key(str(channel))) in by_key:
                return by_key[key]
    listed = ", ".join(seen) or "none that can be read"
    raise RegistraError(f'The sections have no channel "{channel}". They have: {listed}.')
