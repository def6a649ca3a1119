"""The main window: the two tabs, the menus and the status bar."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QTabWidget, QToolBar

from ..core.base.errors import RegistraError, describe_error
from ..core.project.storage import project_path
from . import dialogs
from .appearance import Appearance
from .autosave import Autosave
from .document import Document
from .faults import FaultDialog
from .filing import Filing
from .judging import Judging
from .menus import Menus
from .widgets.status_bar import StatusBar
from .worker import Worker

if TYPE_CHECKING:
    from .tab import Tab

MakeTab = Callable[[Document, Worker], "Tab[Any]"]


class MainWindow(QMainWindow):
    """Holds one document and one worker, which its tabs share."""

    def __init__(self, tabs: Sequence[MakeTab] = ()) -> None:
        """Make the window. With no tabs it is a bare frame, which `add_tabs` completes."""
        super().__init__()
        self.setWindowTitle("Registra")
        self.document, self.worker = Document(), Worker()
        self.document.replaced.connect(self.worker.drop_all)
        self.appearance = Appearance(self)
        self.filing = Filing(self)
        self.autosave = Autosave(self.document, self.worker)
        self.judging = Judging(self.document, self.worker)
        self.status = StatusBar(self.worker)
        self.status.show_hint("Starting…")
        self.setStatusBar(self.status)
        self.tabs: list[Tab[Any]] = []
        self.pages = QTabWidget(documentMode=True)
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
        self.tabs = [make(self.document, self.worker) for make in tabs]
        for tab in self.tabs:
            self.pages.addTab(tab, tab.title)
            tab.hint_changed.connect(self.status.show_hint)
        self.menus = Menus(self)
        self.setAcceptDrops(True)
        self.appearance.restore_layout()
        self.pages.currentChanged.connect(self._tab_changed)
        self.document.changed.connect(self._document_changed)
        self._tab_changed()
        self._document_changed()

    @property
    def tab(self) -> "Tab[Any]":
        """The tab on show."""
        return self.tabs[self.pages.currentIndex()]

    def start(self, files: list[Path]) -> None:
        """Once the window is on screen, offer a recovery, then open the files or the examples."""

        def begin() -> None:
            if self.filing.offer_recovery():
                unopened = f" {files[0].name} was not opened." if files else ""
                self.document.notify(f"Recovered. Save to keep it.{unopened}")
            elif files:
                claimant = next((tab for tab in self.tabs if tab.recognises(files)), self.tabs[0])
                self.pages.setCurrentWidget(claimant)
                self.open_paths(files)
            else:
                self.filing.example()

        QTimer.singleShot(0, self, begin)

    def open_paths(self, paths: list[Path]) -> None:
        """Open a project, or else give the files to the tab on show."""
        for path in map(project_path, paths):
            if path.suffix.lower() == ".registra" and (path in paths or path.exists()):
                self.filing.open(path)
                return
        self.tab.open_paths(paths)

    def show_first_filled_tab(self) -> None:
        """Leave an empty tab for one that has items."""
        if not self.tab.items():
            self.pages.setCurrentWidget(next((t for t in self.tabs if t.items()), self.tab))

    def report(self, error: BaseException) -> None:
        """Show an error: as a sentence if it is the input's fault, or else with its details."""
        if isinstance(error, RegistraError | MemoryError | OSError):
            dialogs.warn(self, describe_error(error))
        elif self._fault is None or not self._fault.isVisible():  # a faulty repaint repeats
            self.autosave.write()
            self._fault = FaultDialog(self, error)
            self._fault.open()

    def shut_down(self) -> None:
        """Stop the jobs. Work that the user was not asked about stays, to be recovered."""
        self.worker.close()
        self.autosave.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.filing.may_discard():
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
        self.status.show_hint(self.tab.toolbox.tool.hint)

    def _document_changed(self) -> None:
        if not self.document.previewing:
            unsaved = "*" if self.document.history.modified else ""
            self.setWindowTitle(f"{self.document.name}{unsaved} – Registra")
            self.menus.follow_history()
