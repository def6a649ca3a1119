"""Putting the built-in examples' files into the folder of `registra demo`."""

from pathlib import Path

from ...atlas.volume import Atlas
from ...base.destination import Consent, Destination
from ...base.progress import Progress, portion
from ...data.source import Source
from ...project.project import Project
from ...project.sources import sources_of
from ...project.storage import PROJECT_NAME, save_project
from ..examples import write_examples
from .first_release import is_example_of
from .output_folder import OutputFolder


def publish_examples(folder: OutputFolder, replace_files: Consent, progress: Progress) -> Project:
    """Write the examples' files, replacing none that a user has changed. Return their project."""
    destination = Destination(
        folder.path / "synthetic-examples",
        replace_files=replace_files,
        predates_record=lambda path: is_example_of(path, folder.project),
    )
    with destination.staging() as staging:
        staged = write_examples(staging, progress)
        folder.check_outputs_of(staged.items)
        destination.publish(staging)

    def published(path: Path) -> Path:
        return destination.folder / path.relative_to(staging)

    items = [
        item.replace(
            **{name: s.replace(path=published(s.path)) for name, s in sources_of(item).items()}
        )
        for item in staged.items
    ]
    assert staged.atlas is not None
    return staged.with_items(items).replace(
        atlas=staged.atlas.replace(path=published(staged.atlas.path))
    )


def publish_study(folder: OutputFolder, atlas: Atlas, replace_files: Consent) -> None:
    """Write the synthetic study. Its project is written once, since a user may go on with it."""
    from ..example_study import write_study

    destination = Destination(folder.path / "synthetic-study", replace_files=replace_files)
    with destination.staging() as staging:
        staged = write_study(staging, atlas)
        destination.publish(staging)
    sections = [
        each.replace(source=Source(path=destination.folder / each.source.path.relative_to(staging)))
        for each in staged.sections
    ]
    if not (path := destination.folder / PROJECT_NAME).exists():
        save_project(staged.with_items(sections), path)


def publish_visits(folder: OutputFolder, replace_files: Consent, progress: Progress) -> None:
    """Write the synthetic eye's visits, and join them unless a user's project is there already."""
    from .. import example_visits

    destination = Destination(folder.path / "synthetic-visits", replace_files=replace_files)
    progress(0, "Making the synthetic visits")
    with destination.staging() as staging:
        example_visits.write_example_visits(staging)
        destination.publish(staging)
    if not (path := destination.folder / PROJECT_NAME).exists():
        joined = example_visits.join_example_visits(destination.folder, portion(progress, 0.15, 1))
        save_project(example_visits.with_true_outlines(joined), path)
