"""Opening the built-in examples, with their results."""

from ..core.progress import Progress, portion
from ..core.project.project import Project
from .document import Document
from .worker import Worker


def open_example(document: Document, worker: Worker) -> None:
    """Show the examples at once, and their results when those are ready.

    Neither counts as unsaved work, and neither arrives once the user has begun on something else.
    """

    def make(progress: Progress) -> Project:
        from ..core.workflows import example_project

        return example_project(progress)

    def untouched() -> bool:
        return not (document.history.undo_name or document.history.redo_name)

    def show(project: Project) -> None:
        if untouched() and document.is_example:
            document.amend(project)
            worker.run("Running the examples", lambda p: _solved(project, p), show_results)

    def show_results(project: Project) -> None:
        if untouched() and document.is_example:
            document.amend(project)

    document.reset(Project(), example=True)
    worker.run("Opening the examples", make, show)


def _solved(project: Project, progress: Progress) -> Project:
    from ..core.io.atlases import open_linked
    from ..core.workflows import placed, registered

    assert project.atlas
    section = placed(
        project.sections[0],
        open_linked(project.atlas),
        project.orientation,
        portion(progress, 0, 0.5),
    )
    return project.with_items([section, registered(project.eyes[0], portion(progress, 0.5, 1))])
