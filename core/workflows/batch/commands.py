"""Placing, registering or importing many items into an output folder, and resuming there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...atlas.volume import NO_VOXEL_SIZE, Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...base.workers import Workers
from ...data.atlas_link import AtlasLink
from ...io.atlases import link_to, open_linked
from ...project import provenance
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from ...project.sources import with_digests
from ...project.subject import Subject
from ..items import inspect
from ..study.measuring import measure_ahead
from ..study.series import fit_series, needs_fit, number_sections
from ..study.specimens import SpecimenOptions, apply_cutting_options, assign_specimens
from ..study.subjects import with_groups, with_known_subjects
from . import jobs
from .matching import match_items
from .merging import (
    Merge,
    Update,
    apply_settings,
    changes_atlas,
    check_change_of_atlas,
    list_names,
    merge,
)
from .output_folder import OutputFolder
from .run import Outcome, Run


def place_all(
    sections: Sequence[Section],
    atlas: Atlas,
    folder: OutputFolder,
    options: SpecimenOptions,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
) -> Outcome:
    """Place sections, one by one or as a series, and write the output folder."""
    link = link_to(atlas)
    atlas = jobs.linked_atlas(link)
    merged = _merge_sections(folder.project, sections, link, options, overwrite, apply_settings)
    project = apply_cutting_options(merged.project, merged.items, options)
    touched = {section.specimen for section in merged.items}
    specimens = {each.name: each for each in project.specimens if each.name in touched}
    in_series = [specimen for specimen in specimens.values() if specimen.series]
    wanted = project.with_items(merged.items)
    for specimen in in_series:
        wanted = wanted.with_items(number_sections(wanted.sections_of(specimen)))
    settings = {
        name: jobs.Settings(link, each.orientation, each.series) for name, each in specimens.items()
    }
    named = {section.id: settings[section.specimen] for section in merged.items}
    run = Run(folder, named, workers)
    project, pending = run.plan(project, wanted, portion(progress, 0, 0.02))
    if any(inspect(section).size for section in pending):
        from ...atlas.placing.placement import prepare_atlas  # A refusal need not wait for torch.

        for orientation in {specimen.orientation for specimen in specimens.values()}:
            prepare_atlas(atlas, orientation, portion(progress, 0.02, 0.05))
    placing = portion(progress, 0.05, 0.6 if in_series else 1)
    is_new_atlas = changes_atlas(folder.project, link)
    if is_new_atlas:
        # A project has one atlas, so nothing is saved until every section has its new result.
        placed = [item for item, _ in run.solve(pending, "Placing", placing, draw=False)]
        project, pending = _in_new_atlas(project, placed), []
    with folder.working_on(project.replace(atlas=link), atlas):
        run.store(run.solve(pending, "Placing", placing, draw=not in_series))
        run.find_tissue(portion(placing, 1, 1))
        run.judge(atlas, portion(placing, 1, 1))
        for index, specimen in enumerate(in_series):
            members = number_sections(folder.project.sections_of(specimen))
            if needs_fit(members):
                share = 0.3 / len(in_series)
                fitting = portion(progress, 0.6 + share * index, 0.6 + share * (index + 1))
                run.store_series(fit_series(members, atlas, fitting), settings[specimen.name])
        run.draw(portion(progress, 0.9 if in_series else 1, 1), again=is_new_atlas)
    outcome = run.outcome(merged.notes + _atlas_notes(atlas))
    measure_ahead(outcome.items, atlas, portion(progress, 1, 1))
    return outcome


def register_all(
    eyes: Sequence[Eye],
    folder: OutputFolder,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
    groups: Sequence[Subject] = (),
) -> Outcome:
    """Register eyes, and write the output folder. `groups` are the subjects that were given one."""
    eyes = with_known_subjects(folder.project, eyes)
    pairs = [eye for eye in folder.project.eyes if not eye.joins]
    merged = merge(folder.project, eyes, match_items(eyes, pairs), overwrite)
    run = Run(folder, dict.fromkeys((eye.id for eye in merged.items), jobs.Settings()), workers)
    wanted = merged.project.with_items(merged.items)
    project, pending = run.plan(merged.project, wanted, portion(progress, 0, 0.02))
    atlas = atlas_if_at_hand(project)
    with folder.working_on(with_groups(project, groups), atlas):
        run.store(run.solve(pending, "Registering", portion(progress, 0.02, 1)))
        run.judge(atlas, portion(progress, 1, 1))
        run.draw(portion(progress, 1, 1))
    return run.outcome(merged.notes)


def import_all(
    sections: Sequence[Section],
    atlas: Atlas,
    folder: OutputFolder,
    options: SpecimenOptions,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
) -> Outcome:
    """Write the output folder for sections that another program has placed."""
    link = link_to(atlas)
    sections = [with_digests(section) for section in sections]
    merged = _merge_sections(folder.project, sections, link, options, overwrite, _apply_alignment)
    run = Run(folder, dict.fromkeys((s.id for s in merged.items), jobs.Settings(link)), workers)
    is_new_atlas = changes_atlas(folder.project, link)
    project = _in_new_atlas(merged.project, merged.items) if is_new_atlas else merged.project
    with folder.working_on(project.replace(atlas=link), atlas):
        run.store((section, None) for section in merged.items)
        run.find_tissue(portion(progress, 0, 0.5))
        run.judge(atlas, portion(progress, 0.5, 0.5))
        run.draw(portion(progress, 0.5, 1), again=True)
    outcome = run.outcome(merged.notes + _atlas_notes(atlas))
    measure_ahead(outcome.items, atlas, portion(progress, 1, 1))
    return outcome


def _merge_sections(
    project: Project,
    sections: Sequence[Section],
    link: AtlasLink,
    options: SpecimenOptions,
    overwrite: bool,
    update: Update[Section],
) -> Merge[Section]:
    assigned = assign_specimens(project, sections, options)
    if is_new_atlas := changes_atlas(project, link):
        check_change_of_atlas(project, assigned.matches, overwrite)
    afresh = overwrite or is_new_atlas
    merged = merge(assigned.project, assigned.sections, assigned.matches, afresh, update)
    return replace(merged, notes=assigned.notes + merged.notes)


def _in_new_atlas(project: Project, placed: Sequence[Item]) -> Project:
    """Take in all the results in another atlas, unless some section would be left with none."""
    had_result = {section.id for section in project.sections if section.base}
    if lost := [item for item in placed if item.id in had_result and item.base is None]:
        raise RegistraError(
            f"The atlas was not changed, since {list_names(lost)} would be left with no result. "
            + lost[0].verdict().message
        )
    return project.with_items(placed)


def _apply_alignment(earlier: Section, imported: Section) -> Section | None:
    """Give a section its imported alignment, unless a person has corrected or settled it."""
    placement = ("manual", "landmarks", "pieces", "flipped", "accepted", "locked", "excluded")
    if provenance.set_by_a_person(earlier, placement):
        return None
    given = {"source", "size", "pixel_um", "number", "manual", "landmarks"}
    if imported.automatic and not earlier.input_hash:  # The file has no anchoring.
        given.add("automatic")
    return provenance.apply_fields(earlier, imported, given)


def _atlas_notes(atlas: Atlas) -> list[str]:
    return [] if atlas.calibrated else [NO_VOXEL_SIZE]


def atlas_if_at_hand(project: Project) -> Atlas | None:
    """Open the atlas of a project that has sections, or return None if that fails."""
    with suppress(RegistraError):
        return open_linked(project.atlas) if project.atlas and project.sections else None
    return None
