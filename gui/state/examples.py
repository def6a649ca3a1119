"""Opening the built-in examples, with their results."""

from functools import partial

from ...core.base.progress import Progress
from ...core.project.item import Item
from ...core.project.project import Project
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
            unsolved = [item for item in project.items if item.automatic is None]
            order = unsolved[:: -1 if eye_first else 1]
            worker.run_each("Example", order, lambda item: partial(_solve, project, item), add)

    def add(item: Item) -> None:
        if untouched():
            document.amend(document.committed.with_items([item]))

    document.reset(Project(), example=True)
    worker.run("Opening the examples", _write_examples, show)


def open_visits_example(document: Document, worker: Worker) -> None:
    """Show the synthetic eye with three visits, unless the user begins other work meanwhile."""
    history = document.history

    def show(project: Project) -> None:
        if document.history is history and not history.modified:
            document.reset(project, example=True)

    worker.run("Opening the example", _write_visits, show)


def _write_visits(progress: Progress) -> Project:
    from ...core.workflows.examples import example_visits_project

    return example_visits_project(progress, outlined=False)


def _write_examples(progress: Progress) -> Project:
    from ...core.workflows.examples import example_project

    return example_project(progress)


def _solve(project: Project, item: Item, progress: Progress) -> Item:
    from ...core.workflows.examples import solve_example

    return solve_example(project, item, progress)
