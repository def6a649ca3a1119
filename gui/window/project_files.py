"""New, open, save and recover: every way in which a project comes or goes."""

from pathlib import Path

from PySide6.QtCore import QDateTime

from ...core.base.errors import RegistraError
from ...core.project.project import Project
from ...core.project.storage import PROJECT_NAME, ChangedOnDisk, ProjectFile, load_project
from ..state.autosave import Autosave, find_abandoned
from ..state.document import Document
from ..state.examples import open_example
from ..state.worker import Worker
from ..widgets import dialogs
from ..widgets.settings import settings
from .tab_pages import TabPages

_RECENT = 10


class ProjectFiles:
    """Asks whatever must be asked, so that no work is lost or overwritten unawares."""

    def __init__(
        self, document: Document, worker: Worker, autosave: Autosave, pages: TabPages
    ) -> None:
        self.document, self.worker = document, worker
        self._autosave, self._pages = autosave, pages
        self._file: ProjectFile | None = None

    def new(self) -> None:
        """Start an empty project."""
        if self.may_discard():
            self._pages.build()
            self.document.reset(Project())

    def example(self) -> None:
        """Open the built-in examples."""
        if self.may_discard():
            open_example(self.document, self.worker, self._pages.tab.state.noun == "eye")

    def recent(self) -> list[Path]:
        """Return the recent projects to list. A blind grader is shown no file's name."""
        return [] if self.document.grader.is_blind else recent_projects()

    def choose(self) -> None:
        """Ask for a project, and open it."""
        if path := dialogs.choose_file(self._pages, "Open a project", "Projects (*.registra)"):
            self.open(path)

    def open(self, path: Path) -> None:
        """Open a project. If it cannot be read, the present one stays."""
        if not self.may_discard():
            return
        self._pages.build()
        file, history = ProjectFile(path), self.document.history
        state = history.project

        def show(project: Project) -> None:
            if history.project is not state and not self.may_discard():  # edited while it loaded
                return
            self._file = file
            self.document.reset(project, file.path)
            self._pages.show_first_filled_tab()
            _remember(file.path)

        # Not behind the jobs, which go on until the file has proved to be readable.
        self.worker.latest(self, lambda _: file.load(), show)

    def save(self) -> bool:
        """Save to the project's file, and return whether it is now saved."""
        if self.document.path is None:
            return self.save_as()
        if self._file is None or self._file.path != self.document.path:
            self._file = ProjectFile(self.document.path)
        return self._write(self._file, overwrite=False)

    def save_as(self) -> bool:
        """Ask for a file and save to it, and return whether the project is now saved."""
        suggestion = self.document.path or Path(PROJECT_NAME)
        path = dialogs.choose_new_file(self._pages, "Save the project", suggestion)
        return path is not None and self._write(ProjectFile(path), overwrite=True)

    def may_discard(self) -> bool:
        """Ask about any unsaved work, and return whether the project may now be closed."""
        if not self.document.history.modified:
            return True
        question = f"Save the changes to {self.document.name}?"
        answer = dialogs.ask(self._pages, question, ["Save", "Discard"])
        return self.save() if answer == "Save" else answer == "Discard"

    def offer_recovery(self) -> bool:
        """Offer what windows that crashed left unsaved, and return whether any was opened."""
        for recovery in find_abandoned():
            when = QDateTime.fromSecsSinceEpoch(int(recovery.time)).toString("d MMMM yyyy, hh:mm")
            name = recovery.origin or "a new project"
            question = f"Registra did not close properly. Recover the work on {name} ({when})?"
            answer = dialogs.ask(self._pages, question, ["Recover", "Discard"])
            if answer == "Recover":
                try:
                    project = load_project(recovery.path)
                except RegistraError as error:
                    self.worker.failed.emit(error)
                    continue
                self._pages.build()
                self.document.reset(project, recovery.origin, saved=False)
                self._pages.show_first_filled_tab()
                self._autosave.write(then=recovery.discard)
                return True
            if answer == "Discard":
                recovery.discard()
        return False

    def _write(self, file: ProjectFile, overwrite: bool) -> bool:
        try:
            file.save(self.document.committed, overwrite)
        except ChangedOnDisk:
            question = (
                f"{file.path.name} on disk is not the one that this window opened. "
                "Overwriting it loses whatever was saved there since."
            )
            answer = dialogs.ask(self._pages, question, ["Save as…", "Overwrite"])
            if answer == "Overwrite":
                return self._write(file, overwrite=True)
            return answer is not None and self.save_as()
        except RegistraError as error:
            advice = "Your work is still in the window. Use Save As to put it somewhere else."
            dialogs.warn(self._pages, f"{error}\n\n{advice}")
            return False
        self._file = file
        self.document.mark_saved(file.path)
        self.document.notify(f"Saved {file.path}")
        _remember(file.path)
        return True


def recent_projects() -> list[Path]:
    """Return the projects last opened or saved, newest first."""
    return [Path(line) for line in str(settings().value("recent", "")).splitlines()]


def forget_recent_projects() -> None:
    """Empty the list of recent projects."""
    settings().remove("recent")


def _remember(path: Path) -> None:
    paths = dict.fromkeys([path, *recent_projects()])
    settings().setValue("recent", "\n".join(map(str, list(paths)[:_RECENT])))
