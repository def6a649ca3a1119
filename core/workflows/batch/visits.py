"""Joining the images of many eyes in an output folder, and resuming there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...base.workers import Workers
from ...project import provenance
from ...project.eye import Eye
from ...project.project import Project
from ...project.roles import Role, fields_with
from ...project.subject import Subject
from ..study.subjects import with_groups, with_known_subjects
from ..visits.joining import photographs_as_images
from . import jobs
from .commands import atlas_if_at_hand
from .matching import match_images
from .merging import merge
from .output_folder import OutputFolder
from .run import Outcome, Run


def join_all(
    images: Sequence[Eye],
    folder: OutputFolder,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
    groups: Sequence[Subject] = (),
) -> Outcome:
    """Add images to their eyes, join them, and write the output folder."""
    images = with_known_subjects(folder.project, images)
    earlier = folder.project
    matches = match_images(images, earlier.eyes)
    # Outlines outlast a fresh start, and those on its photograph need that photograph.
    images = [
        new.replace(fundus=old.fundus) if old else new
        for new, old in zip(images, matches, strict=True)
    ]
    merged = merge(earlier, images, matches, overwrite, _apply_settings)
    rows = {item.id: row for item, row in zip(merged.items, images, strict=True)}
    project, wanted = (
        _with_one_reference(_follow_table(each, earlier, rows), images)
        for each in (merged.project, merged.project.with_items(merged.items))
    )
    named = [image.id for image in merged.items]
    outcome = _join(with_groups(project, groups), wanted, named, folder, workers, progress)
    # A table may well list only a new visit, so the others need no mention.
    notes = [note for note in merged.notes if not note.startswith("The project also holds")]
    return replace(outcome, notes=tuple(notes))


def join_pairs(folder: OutputFolder, workers: Workers, progress: Progress = silent) -> Outcome:
    """Join the pairs of each eye that has several, through their photographs."""
    project = folder.project
    for study_eye in project.study_eyes():
        if len(study_eye.frames) > 1:
            added = photographs_as_images(project, study_eye)
            project = project.with_items(map(provenance.mark_as_scripted, added))
    named = [image.id for image in project.eyes if image.joins]
    if not named:
        raise RegistraError(
            "There is nothing to join: no eye has two pairs with different photographs. Pairs are "
            "of one eye if they have the same subject and side."
        )
    return _join(project, project, named, folder, workers, progress)


def _join(
    project: Project,
    wanted: Project,
    named: Sequence[str],
    folder: OutputFolder,
    workers: Workers,
    progress: Progress,
) -> Outcome:
    run = Run(folder, dict.fromkeys(named, jobs.Settings()), workers)
    project, pending = run.plan(project, wanted, portion(progress, 0, 0.02))
    atlas = atlas_if_at_hand(project)
    with folder.working_on(project, atlas):
        run.judge(atlas, portion(progress, 0.02, 0.02))
        run.store(run.join(pending, portion(progress, 0.02, 1)))
        run.draw(portion(progress, 1, 1))
    return run.outcome([])


def _apply_settings(earlier: Eye, requested: Eye) -> Eye | None:
    """Give an image a table's file and settings. Its photograph is not the table's to give."""
    if provenance.is_settled(earlier):
        return None
    if earlier.source.path == requested.source.path:
        requested = requested.replace(source=requested.source.replace(digest=earlier.source.digest))
    return provenance.apply_fields(earlier, requested, {"source", *fields_with(Eye, Role.OPTION)})


def _follow_table(project: Project, earlier: Project, rows: Mapping[str, Eye]) -> Project:
    """Put each image in the eye that its row names, even one whose result stays as it is."""
    project = project.with_items(
        provenance.apply_fields(image, rows[image.id], ["side"])
        for image in project.eyes
        if image.id in rows and image.side != rows[image.id].side
    )
    now = {image.id: image for image in project.eyes}
    moved = []
    for study_eye in earlier.study_eyes():
        images = [now[each] for each in study_eye.ids if each in now]
        left = [
            image
            for image in images
            if image.id in rows
            and (image.subject, image.side) != (study_eye.subject, study_eye.side)
        ]
        # The length and the reference were given for the eye, and go along only if all of it does.
        if len(left) < len(images):
            moved += [
                image.replace(axial_length_mm=None, is_reference=rows[image.id].is_reference)
                for image in left
            ]
    return _follow_pictures(project.with_items(moved), earlier)


def _follow_pictures(project: Project, earlier: Project) -> Project:
    """Where an image's file has moved, point those that lie on it to the new place."""
    now = {image.id: image.source.path for image in project.eyes}
    moved: dict[Path, Path] = {
        image.source.path: now[image.id]
        for image in earlier.eyes
        if now.get(image.id, image.source.path) != image.source.path
    }
    return project.with_items(
        image.replace(fundus=image.fundus.replace(path=moved[image.fundus.path]))
        for image in project.eyes
        if image.joins and image.fundus and image.fundus.path in moved
    )


def _with_one_reference(project: Project, listed: Iterable[Eye]) -> Project:
    """Where a table names another reference, it replaces an earlier table's, but no person's."""
    named = {
        (image.subject, image.side): image.source.path for image in listed if image.is_reference
    }
    dropped = []
    for study_eye in project.study_eyes() if named else ():
        marked = [image for image in study_eye.images if image.is_reference]
        marked.sort(
            key=lambda image: (
                not provenance.set_by_a_person(image, ["is_reference"]),
                image.source.path != named.get((image.subject, image.side)),
            )
        )
        dropped += [image.replace(is_reference=False) for image in marked[1:]]
    return project.with_items(dropped)
