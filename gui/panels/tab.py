"""What the Atlas tab and the Retina tab have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QMenu,
    QSplitter,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from ..state.layers import MARKS_Z, Layer
from ..state.selection import ItemT
from ..state.tab_state import TabState
from ..tools import annotations, landmarks
from ..tools.toolbox import Toolbox
from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas
from ..widgets.side_pages import SidePages
from .annotations_page import AnnotationsPage
from .landmarks_page import LandmarksPage
from .layers_page import LayersPage
from .relink import Relinker
from .review import Review
from .study_panel import StudyPanel
from .verdict_bar import VerdictBar


class Tab(QSplitter, Generic[ItemT]):
    """A tree of the study, views of one item with tools, and side pages, all drawn from `state`.

    Attributes
    ----------
    drawers
        Each is called to draw a part of the tab, in order, except during a drag.
    live_drawers
        These come first, and are also called for each frame of a drag.
    mouse_help
        What else the mouse does here, and how, for the sheet of shortcuts.
    beginnings
        The ways to begin that the welcome page can offer, by name.
    own_pages
        Whole pages of the window that belong to this tab, by their titles.
    """

    title: str
    run_text: str
    mouse_help: tuple[tuple[str, str], ...] = ()
    show_requested = Signal()
    page_requested = Signal(QWidget)

    def __init__(self, state: TabState[ItemT], views: QWidget, canvases: Sequence[Canvas]) -> None:
        super().__init__()
        state.setParent(self)
        self.state, self.canvases = state, canvases
        self.toolbar = QToolBar(iconSize=QSize(20, 20))
        self.toolbox = Toolbox(state, canvases, self.toolbar)
        self.review, self.relinker = Review(state), Relinker(state, self)
        self.menu = QMenu(f"&{self.title}", self)
        self.study = StudyPanel(state, self._add_run_actions(), self.review.actions)
        self.menus = [self.menu, self.toolbox.menu, self.study.review_menu, self.study.menu]
        state.layers.add(Layer(landmarks.LAYER, z=MARKS_Z + 2, colour="landmark"))
        state.layers.add(
            Layer(landmarks.FOLDS, MARKS_Z + 1, colour="fold", tip="Where the warp folds")
        )
        state.layers.add(Layer(annotations.LAYER, z=MARKS_Z))
        self.layers_page = LayersPage(state.layers)
        self.landmarks_page = LandmarksPage(state, canvases)
        self.annotations_page = AnnotationsPage(state, canvases)
        remedies = [*self.relinker.actions, self.landmarks_page.mirror]
        self.verdict_bar = VerdictBar([*remedies, self.review.accept, self.review.lock])
        self.pages, self.marks = SidePages(), QSplitter(Qt.Orientation.Vertical)
        self._lay_out(views)
        self.live_drawers: list[Callable[[], None]] = []
        self.drawers = [self.study.refresh, self.review.refresh, self.relinker.refresh]
        for page in (self.landmarks_page, self.annotations_page):
            self.marks.addWidget(page)
            self.drawers.append(page.refresh)
            self.toolbox.delete_requested.connect(page.delete_current)
        self.own_pages: dict[str, QWidget] = {}
        self.beginnings: dict[str, Callable[[], None]] = {"files": self.choose_files}
        self._is_drawing = False
        state.changed.connect(self._draw)
        state.layers.changed.connect(self._restyle)
        state.marks_requested.connect(lambda: self.pages.show_page(self.marks))
        state.annotations_requested.connect(lambda: self.pages.show_page(self.annotations_page))
        self.relinker.rerun_requested.connect(lambda item: self.run_automatic([item]))

    def choose_files(self) -> None:
        """Ask for files to add."""
        raise NotImplementedError

    def open_paths(self, paths: list[Path]) -> None:
        """Add files or folders that were dropped or named on the command line."""
        raise NotImplementedError

    def run_automatic(self, items: Sequence[ItemT]) -> None:
        """Place or register items in the background."""
        raise NotImplementedError

    def recognises(self, paths: list[Path]) -> bool:
        """Whether files named on the command line are clearly meant for this tab."""
        return False

    def remarks(self) -> str:
        """Return anything to add to the verdict under the images, such as a score."""
        return ""

    def first_step(self) -> str:
        """Return what to do while the item on show has no result, or there is no item."""
        return f"Press {self.run_text} to begin." if self.state.item else ""

    def add_page(self, title: str, page: QWidget, refresh: Callable[[], None]) -> None:
        """Add a side page before the shared ones, with the function that draws it."""
        self.pages.insert_page(self.pages.count() - 2, title, page)
        self.drawers.append(refresh)

    def show_panels(self, shown: bool) -> None:
        """Show the tree and the side pages, or give their room to the images."""
        for panel in filter(None, map(self.widget, (0, 2))):
            panel.setVisible(shown)
        self.verdict_bar.name.setVisible(not shown)

    def showEvent(self, event: object) -> None:
        self.state.set_shown(True)

    def hideEvent(self, event: object) -> None:
        self.state.set_shown(False)

    def _draw(self) -> None:
        if self._is_drawing:
            # Qt ends the typing in a field that is hidden or disabled, which can make an edit.
            QTimer.singleShot(0, self, self._draw)
            return
        self._is_drawing = True
        try:
            at_rest = () if self.state.document.previewing else (*self.drawers, self._draw_status)
            for draw in (*self.live_drawers, self.toolbox.draw, *at_rest):
                draw()
        finally:
            self._is_drawing = False

    def _draw_status(self) -> None:
        item, statuses = self.state.item, self.state.statuses
        self.run_action.setEnabled(item is not None)
        self.run_all_action.setEnabled(item is not None)
        if item is None:
            self.verdict_bar.show_name("")
            self.verdict_bar.show_status(None, self.first_step())
            return
        self.verdict_bar.show_name(self.state.label(item))
        status, verdict = statuses.status(item)
        message = verdict.message
        if status == "waiting":
            message = "Working…" if self.state.worker.working else self.first_step()
        if self.landmarks_page.mirror.isVisible():
            message = "Your landmarks show a mirror image. Press Mirror it, or correct them."
        parts = (statuses.file_problem(item), message, self.remarks())
        self.verdict_bar.show_status(
            status, " ".join(map(self.state.grader.masked, filter(None, parts)))
        )

    def _run_selected(self) -> None:
        if unlocked := [
            item for item in self.state.selection.items if self.state.document.is_unlocked(item)
        ]:
            self.run_automatic(unlocked)

    def _run_all(self) -> None:
        if unsettled := [
            i for i in self.state.items() if not (i.locked or i.accepted or i.excluded)
        ]:
            self.run_automatic(unsettled)
        else:
            self.state.document.notify(f"Every {self.state.noun} is accepted, locked or excluded.")

    def _restyle(self) -> None:
        for canvas in self.canvases:
            canvas.restyle()
        self.state.update()

    def _add_run_actions(self) -> tuple[QAction, QAction, QAction]:
        self.add_files_action = action(
            self, f"Add {self.state.noun}s…", self.choose_files, shortcut="Ctrl+I", icon="add"
        )
        self.run_action = action(
            self,
            self.run_text,
            self._run_selected,
            shortcut="Ctrl+R",
            icon="run",
            tip=f"{self.run_text} the selected {self.state.noun}s. Your edits are kept.",
        )
        self.run_all_action = action(
            self,
            f"{self.run_text} all",
            self._run_all,
            shortcut="Ctrl+Shift+R",
            icon="run-all",
            tip=f"Every {self.state.noun} that is not accepted, locked or excluded",
        )
        self.menu.addActions([self.add_files_action, self.run_action, self.run_all_action])
        self.menu.addSeparator()
        return self.add_files_action, self.run_action, self.run_all_action

    def _lay_out(self, views: QWidget) -> None:
        self.pages.insert_page(0, "Layers", self.layers_page)
        self.pages.insert_page(1, "Marks", self.marks)
        for widgets in ([self.study], [self.toolbar, views, self.verdict_bar], [self.pages]):
            self.addWidget(holder := QWidget())
            column = QVBoxLayout(holder)
            column.setContentsMargins(2, 3, 2, 0)
            column.setSpacing(3)
            for widget in widgets:
                column.addWidget(widget, int(widget is views))
        self.setStretchFactor(1, 1)
        self.setCollapsible(1, False)
        self.setSizes([215, 870, 280])
