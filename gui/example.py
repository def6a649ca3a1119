"""Opening the built-in examples, with their results."""

from ..core.progress import Progress
from ..core.project.item import Item
from ..core.project.project import Project
from .document import Document
from .worker import Worker


def open_example(document: Document, worker: Worker, eye_first: bool) -> None:
    """Show the examples at once, and each one's result when that is ready.

    Neither counts as unsaved work, and neither arrives once the user has made a step.
    """

    def untouched() -> bool:
        history = document.history
        return document.is_example and not (history.undo_name or history.redo_name)

    def show(project: Project) -> None:
        if untouched():
            document.amend(project)
            jobs = (_registered, _placed) if eye_first else (_placed, _registered)
            worker.run_each("Example", jobs, lambda job, progress: job(project, progress), add)

    def add(item: Item) -> None:
        if untouched():
            document.amend(document.committed.with_items([item]))

    document.reset(Project(), example=True)
    worker.run("Opening the examples", _written, show)


def _written(progress: Progress) -> Project:
    from ..core.workflows import example_project

    return example_project(progress)


def _placed(project: Project, progress: Progress) -> Item:
    from ..core.io.atlases import open_linked
    from ..core.workflows import placed

    assert project.atlas
    return placed(project.sections[0], open_linked(project.atlas), project.orientation, progress)


def _registered(project: Project, progress: Progress) -> Item:
    from ..core.workflows import registered

    return registered(project.eyes[0], progress)
