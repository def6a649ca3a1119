"""Deciding which specimen a command's or the window's new sections belong to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ...base.errors import RegistraError
from ...data.placement import Orientation
from ...project.project import Project
from ...project.section import Section
from ...project.specimen import DEFAULT_SPECIMEN, Specimen, known_spelling, name_key
from ..batch.matching import match_items


@dataclass(frozen=True)
class SpecimenOptions:
    """What a command says of its sections' specimen. None leaves a name or a group as it is."""

    name: str | None = None
    group: str | None = None
    orientation: Orientation | None = None
    series: bool = False

    def __post_init__(self) -> None:
        if self.name is not None and not self.name.strip():
            raise RegistraError("The specimen's name is empty.")


@dataclass(frozen=True)
class Assignment:
    """A command's sections, each with its specimen and with the earlier section that it is."""

    project: Project
    sections: list[Section]
    matches: list[Section | None]
    notes: list[str]


def assign_specimens(
    project: Project, requested: Sequence[Section], options: SpecimenOptions
) -> Assignment:
    """Give each section a specimen. No section leaves a specimen that the user named."""
    name = ""
    if options.name is None:
        matches = match_items(requested, project.sections)
        names = _infer_names(project, requested, matches)
    else:
        name = known_spelling(options.name, [each.name for each in project.specimens])
        open_to = {each.name for each in project.specimens if not each.named_by_user}
        known = [s for s in project.sections if name in (s.specimen, s.scripted_specimen)]
        others = [s for s in project.sections if s.specimen in open_to - {name}]
        matches = match_items(requested, list({s.id: s for s in (*known, *others)}.values()))
        # A section that a person has moved or renamed since the last such command stays put.
        names = [old.specimen if old and old.scripted_specimen == name else name for old in matches]
    specimens = [_with_group(project, each, options) for each in dict.fromkeys(names)]
    notes = _notes(project, specimens, requested, matches, options)
    sections, earlier = [], []
    for new, old, specimen in zip(requested, matches, names, strict=True):
        scripted = name or (old.scripted_specimen if old else "")
        sections.append(new.replace(specimen=specimen, scripted_specimen=scripted))
        earlier.append(old and old.replace(specimen=specimen, scripted_specimen=scripted))
    project = project.with_specimens(specimens).with_items(filter(None, earlier))
    return Assignment(project, sections, earlier, notes)


def apply_cutting_options(
    project: Project, named: Sequence[Section], options: SpecimenOptions
) -> Project:
    """Set the planes and the series of the named sections' specimens.

    A series keeps what a command leaves out, unless the command names all of its sections.
    """
    ids, names = {section.id for section in named}, {section.specimen for section in named}
    partly_named = {s.specimen for s in project.sections if s.base and s.id not in ids}
    return project.with_specimens(
        specimen.replace(orientation=options.orientation or specimen.orientation)
        if specimen.series and specimen.name in partly_named
        else specimen.replace(orientation=options.orientation, series=options.series)
        for specimen in project.specimens
        if specimen.name in names
    )


def new_specimen_name(project: Project, images: Sequence[Path]) -> str:
    """Name a new specimen after the folder that holds its images."""
    try:
        folder = Path(os.path.commonpath([image.parent for image in images]))
    except ValueError:  # The images lie on several drives.
        folder = images[0].parent
    name = folder.name or DEFAULT_SPECIMEN
    taken = {name_key(specimen.name) for specimen in project.specimens}
    choices = (name, f"{folder.parent.name} {name}".strip())
    numbered = (f"{name} {number}" for number in count(2))
    return next(
        each for names in (choices, numbered) for each in names if name_key(each) not in taken
    )


def _infer_names(
    project: Project, requested: Sequence[Section], matches: Sequence[Section | None]
) -> list[str]:
    """A new image joins its neighbours in its folder, or else those in the same command."""
    known = [*project.sections, *filter(None, matches)]
    by_folder = {section.source.path.parent: section.specimen for section in known}
    names = [
        old.specimen if old else by_folder.get(new.source.path.parent)
        for old, new in zip(matches, requested, strict=True)
    ]
    rest = next(filter(None, names), None)
    images = list(dict.fromkeys(section.source.path for section in requested))
    if rest is None and len(requested) == len(project.specimens) == 1:
        rest = project.specimens[0].name
    if rest is None and images:
        rest = new_specimen_name(project, images)
    return [name or rest or DEFAULT_SPECIMEN for name in names]


def _with_group(project: Project, name: str, options: SpecimenOptions) -> Specimen:
    specimen = next((s for s in project.specimens if s.name == name), None) or Specimen(name=name)
    if options.group is not None:
        groups = [each.group for each in project.specimens if each.name != name]
        specimen = specimen.replace(group=known_spelling(options.group, groups))
    return specimen.replace(named_by_user=specimen.named_by_user or options.name is not None)


def _notes(
    project: Project,
    specimens: Sequence[Specimen],
    requested: Sequence[Section],
    matches: Sequence[Section | None],
    options: SpecimenOptions,
) -> list[str]:
    known = {specimen.name for specimen in project.specimens}
    if options.name is None:
        return [
            f'These sections are a new specimen, "{each.name}". --specimen adds them to another.'
            for each in specimens
            if known and each.name not in known
        ]
    added = {new.source.path for new, old in zip(requested, matches, strict=True) if old is None}
    sharing = {s.specimen for s in project.sections if s.source.path in added} - {
        each.name for each in specimens
    }
    return [f'The specimen "{name}" holds the same images.' for name in sorted(sharing)]
