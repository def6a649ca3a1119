"""The main window: the welcome or the two tabs, the menus and the status bar."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QToolBar

from ...core.base.errors import RegistraError, describe_error
from ...core.project.storage import project_path
from ..state.autosave import Autosave
from ..state.background_judge import BackgroundJudge
from ..state.document import Document
from ..state.worker import Worker
from ..widgets import dialogs, drops
from ..widgets.grader_name import remember_grader
from .appearance import Appearance
from .faults import FaultDialog
from .menus import Menus
from .project_files import ProjectFiles
from .status_bar import StatusBar
from .tab_pages import MakeTab, TabPages
from .welcome import EXAMPLE, Welcome


class MainWindow(QMainWindow):
    """Holds one document and one worker, which its tabs share."""

    def __init__(self, tabs: Sequence[MakeTab] | Callable[[], Sequence[MakeTab]]) -> None:
        """Make the window. Tabs that a function gives wait behind the welcome until needed."""
        super().__init__()
        self.document, self.worker = Document(), Worker()
        self.document.replaced.connect(self.worker.drop_all)
        remember_grader(self.document.grader, self)
        self.pages = TabPages(self.document, self.worker, tabs if callable(tabs) else lambda: tabs)
        self.appearance = Appearance(self, self.pages)
        self.autosave = Autosave(self.document, self.worker)
        self.files = ProjectFiles(self.document, self.worker, self.autosave, self.pages)
        self.judging = BackgroundJudge(self.document, self.worker)
        self.status = StatusBar(self.worker)
        self.setStatusBar(self.status)
        self.menus = Menus(
            self, self.pages, self.files, self.appearance, self.status.cancel, self.show_welcome
        )
        self.welcome = Welcome(self.files.recent, self.files.choose)
        self._front = QStackedWidget()
        self._front.addWidget(self.welcome)
        self._front.addWidget(self.pages)
        self.setCentralWidget(self._front)
        self.setAcceptDrops(True)
        self._fault: FaultDialog | None = None
        self.welcome.begun.connect(self._begin)
        self.welcome.project_chosen.connect(self.files.open)
        self.welcome.back.clicked.connect(self._show_tabs)
        self.pages.built.connect(self._adopt_tabs)
        self.pages.wanted.connect(self._show_tabs)
        self.document.notified.connect(self.status.notify)
        self.document.changed.connect(self._document_changed)
        self.worker.failed.connect(self.report)
        self._front.currentChanged.connect(self._page_changed)
        self.appearance.restore_geometry()
        self._page_changed()
        self._document_changed()
        if not callable(tabs):
            self._show_tabs()

    def start(self, files: list[Path]) -> None:
        """Once the window is on screen, offer a recovery, then open the files or welcome."""

        def begin() -> None:
            if self.files.offer_recovery():
                unopened = f" {files[0].name} was not opened." if files else ""
                self.document.notify(f"Recovered. Save to keep it.{unopened}")
            elif files:
                self.open_paths(files)

        self.show_welcome()
        QTimer.singleShot(0, self, begin)

    def show_welcome(self) -> None:
        """Put the welcome in front of the tabs. The project stays open."""
        project = self.document.committed
        self.welcome.back.setVisible(bool(project.items or project.atlas))
        self._front.setCurrentWidget(self.welcome)

    def open_paths(self, paths: list[Path]) -> None:
        """Open a project, or else give the files to the tab on show or the one that they suit."""
        for path in map(project_path, paths):
            if path.suffix.lower() == ".registra" and (path in paths or path.exists()):
                self.files.open(path)
                return
        if self._front.currentWidget() is self.welcome:
            tabs = self.pages.tabs
            self.pages.setCurrentWidget(next((t for t in tabs if t.recognises(paths)), tabs[0]))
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
        drops.welcome_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        drops.take_files(event, self, self.open_paths)

    def _adopt_tabs(self) -> None:
        for tab in self.pages.tabs:
            tab.toolbox.hint_changed.connect(self._show_hint)
            tab.show_requested.connect(partial(self.pages.setCurrentWidget, tab))
            tab.page_requested.connect(self.pages.setCurrentWidget)
        self.toolbar = QToolBar(iconSize=QSize(18, 18))
        self.toolbar.addActions(self.menus.toolbar_actions)
        self.pages.setCornerWidget(self.toolbar, Qt.Corner.TopRightCorner)
        self.menus.add_tab_menus()
        self.appearance.restore_layout()
        self.pages.currentChanged.connect(self._page_changed)
        self.document.replaced.connect(self._show_tabs)
        self.document.replaced.connect(self._show_hint)  # Notices were about the last project.
        self._page_changed()

    def _show_tabs(self) -> None:
        self.pages.build()
        self._front.setCurrentWidget(self.pages)

    def _begin(self, title: str, beginning: str) -> None:
        tab = next(tab for tab in self.pages.tabs if tab.title == title)
        self.pages.setCurrentWidget(tab)
        self.files.example() if beginning == EXAMPLE else tab.beginnings[beginning]()

    def _page_changed(self) -> None:
        self.menus.follow_tab(self._front.currentWidget() is self.pages)
        self._show_hint()

    def _show_hint(self) -> None:
        if self._front.currentWidget() is self.welcome:
            self.status.show_hint(self.welcome.whatsThis())
            return
        page, tab = self.pages.currentWidget(), self.pages.tab
        self.status.show_hint(tab.toolbox.hint if page is tab else page.whatsThis())

    def _document_changed(self) -> None:
        if not self.document.previewing:
            unsaved = "*" if self.document.history.modified else ""
            self.setWindowTitle(f"{self.document.name}{unsaved} – Registra")
            self.menus.follow_history()
