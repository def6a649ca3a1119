"""The main window: the two tabs, the menus and the status bar."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QToolBar

from ...core.base.errors import RegistraError, describe_error
from ...core.project.storage import project_path
from ..state.autosave import Autosave
from ..state.background_judge import BackgroundJudge
from ..state.document import Document
from ..state.worker import Worker
from ..widgets import dialogs
from ..widgets.grader_name import remember_grader
from .appearance import Appearance
from .faults import FaultDialog
from .menus import Menus
from .project_files import ProjectFiles
from .status_bar import StatusBar
from .tab_pages import TabPages

if TYPE_CHECKING:
    from ..panels.tab import Tab

MakeTab = Callable[[Document, Worker], "Tab[Any]"]


class MainWindow(QMainWindow):
    """Holds one document and one worker, which its tabs share."""

    def __init__(self, tabs: Sequence[MakeTab] = ()) -> None:
        """Make the window. With no tabs it is a bare frame, which `add_tabs` completes."""
        super().__init__()
        self.setWindowTitle("Registra")
        self.document, self.worker = Document(), Worker()
        self.document.replaced.connect(self.worker.drop_all)
        remember_grader(self.document.grader, self)
        self.pages = TabPages()
        self.appearance = Appearance(self, self.pages)
        self.autosave = Autosave(self.document, self.worker)
        self.files = ProjectFiles(self.document, self.worker, self.autosave, self.pages)
        self.judging = BackgroundJudge(self.document, self.worker)
        self.status = StatusBar(self.worker)
        self.status.show_hint("Starting…")
        self.setStatusBar(self.status)
        self.toolbar = QToolBar(iconSize=QSize(18, 18))
        self.pages.setCornerWidget(self.toolbar, Qt.Corner.TopRightCorner)
        self.setCentralWidget(self.pages)
        self._fault: FaultDialog | None = None
        self.document.notified.connect(self.status.notify)
        self.worker.failed.connect(self.report)
        self.appearance.restore_geometry()
        if tabs:
            self.add_tabs(tabs)

    def add_tabs(self, tabs: Sequence[MakeTab]) -> None:
        """Add all the tabs, and the menus."""
        self.pages.tabs = [make(self.document, self.worker) for make in tabs]
        for tab in self.pages.tabs:
            self.pages.addTab(tab, tab.title)
            tab.toolbox.hint_changed.connect(self.status.show_hint)
            tab.show_requested.connect(partial(self.pages.setCurrentWidget, tab))
        for tab in self.pages.tabs:
            for title, page in tab.own_pages.items():
                self.pages.addTab(page, title)
        self.menus = Menus(self, self.pages, self.files, self.appearance, self.status.cancel)
        self.toolbar.addActions(self.menus.toolbar_actions)
        self.setAcceptDrops(True)
        self.appearance.restore_layout()
        self.pages.currentChanged.connect(self._tab_changed)
        self.document.changed.connect(self._document_changed)
        self._tab_changed()
        self._document_changed()

    def start(self, files: list[Path]) -> None:
        """Once the window is on screen, offer a recovery, then open the files or the examples."""

        def begin() -> None:
            if self.files.offer_recovery():
                unopened = f" {files[0].name} was not opened." if files else ""
                self.document.notify(f"Recovered. Save to keep it.{unopened}")
            elif files:
                claimant = next(
                    (tab for tab in self.pages.tabs if tab.recognises(files)), self.pages.tabs[0]
                )
                self.pages.setCurrentWidget(claimant)
                self.open_paths(files)
            else:
                self.files.example()

        QTimer.singleShot(0, self, begin)

    def open_paths(self, paths: list[Path]) -> None:
        """Open a project, or else give the files to the tab on show."""
        for path in map(project_path, paths):
            if path.suffix.lower() == ".registra" and (path in paths or path.exists()):
                self.files.open(path)
                return
        self.pages.tab.open_paths(paths)

    def report(self, error: BaseException) -> None:
        """Show an error: as a sentence if it is the input's fault, or else with its details."""
        if isinstance(error, RegistraError | MemoryError | OSError):
            dialogs.warn(self, self.document.grader.masked(describe_error(error)))
        elif self._fault is None or not self._fault.isVisible():  # a faulty repaint repeats
            self.autosave.write()
            self._fault = FaultDialog(self, error)
            self._fault.open()

    def shut_down(self) -> None:
        """Stop the jobs. Work that the user was not asked about stays, to be recovered."""
        self.worker.close()
        self.autosave.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.files.may_discard():
            event.ignore()
            return
        self.appearance.save_layout()
        self.hide()  # a job may take a moment to notice that it is cancelled
        self.document.history.mark_saved()
        self.shut_down()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the source deletes its files
        event.accept()
        # Later, because the program that the files came from hangs until this returns.
        QTimer.singleShot(0, self, lambda: self.open_paths(paths))

    def _tab_changed(self) -> None:
        self.menus.follow_tab()
        page, tab = self.pages.currentWidget(), self.pages.tab
        self.status.show_hint(tab.toolbox.tool.hint if page is tab else page.whatsThis())

    def _document_changed(self) -> None:
        if not self.document.previewing:
            unsaved = "*" if self.document.history.modified else ""
            self.setWindowTitle(f"{self.document.name}{unsaved} – Registra")
            self.menus.follow_history()
