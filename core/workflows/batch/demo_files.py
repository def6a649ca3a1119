"""Putting the built-in examples' files into the folder of `registra demo`."""

from pathlib import Path

from ...base.destination import Consent, Destination
from ...base.progress import Progress
from ...project.project import Project
from ...project.sources import sources_of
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
