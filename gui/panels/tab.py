"""What the Atlas tab and the Retina tab have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QMenu,
    QSplitter,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from ...core.analysis.annotations import in_source, in_target
from ...core.base.progress import Progress
from ...core.base.types import Array, Points
from ...core.geometry.transform import Transform
from ...core.project.item import Annotation, Item
from ..state.document import Document
from ..state.layers import MARKS_Z, Layer, Layers, LayersPage
from ..state.worker import Worker
from ..tools import Tool, annotations, landmarks
from ..tools.toolbox import Toolbox
from ..widgets.actions import action, button
from ..widgets.drawing.canvas import Canvas
from ..widgets.labels import plain_label
from ..widgets.side_pages import SidePages
from .annotations_page import AnnotationsPage
from .landmarks_page import LandmarksPage
from .relink import SourceWatch
from .review import Review
from .study_tree import ItemList
from .verdict_bar import VerdictBar

ItemT = TypeVar("ItemT", bound=Item)
Surface = tuple[Any, int | None]
"""An annotation's `image` and `bscan`."""


class Tab(QSplitter, Generic[ItemT]):
    """A list of items, views of the current one with tools, and side pages.

    A subclass builds its views and pages with the `add_` methods, and implements those under
    "What a subclass provides". It changes the project only through `document`.

    Attributes
    ----------
    item
        The item on show, with the preview of any drag.
    transform
        That item's transform in force.
    source_image, target_image
        The `image` of the canvases that show landmarks' sources and targets.
    mouse_help
        What else the mouse does here, and how, for the sheet of shortcuts.
    """

    title: str
    noun: str
    run_text: str
    source_image = "section"
    target_image = "cut"
    mouse_help: tuple[tuple[str, str], ...] = ()
    hint_changed = Signal(str)

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__()
        self.document, self.worker = document, worker
        self.item: ItemT | None = None
        self.transform: Transform | None = None
        self.canvases: list[Canvas] = []
        self.layers = Layers()
        self.list = ItemList(self)
        self.review = Review(self)
        self.watch = SourceWatch(self)
        self.toolbar = QToolBar(iconSize=QSize(20, 20))
        self.toolbox = Toolbox(self)
        self.menu = QMenu(f"&{self.title}", self)
        self.layers_page = LayersPage(self.layers)
        self.landmarks_page = LandmarksPage(self)
        self.annotations_page = AnnotationsPage(self)
        self._redrawing = self._redraw_again = False
        self._build_actions()
        self._build_layout()
        self.layers.add(Layer(landmarks.LAYER, z=MARKS_Z + 2, colour="landmark"))
        self.layers.add(
            Layer(landmarks.FOLDS, z=MARKS_Z + 1, colour="fold", tip="Where the warp folds")
        )
        self.layers.add(Layer(annotations.LAYER, z=MARKS_Z))
        self.layers.changed.connect(self._layer_changed)
        self.list.currentRowChanged.connect(self.redraw)
        self.list.reordered.connect(self.review.reorder)
        document.changed.connect(self.redraw)
        worker.started.connect(self.redraw)
        worker.finished.connect(self.redraw)
        document.interrupted.connect(self.interrupt)

    # What a subclass provides

    def items(self) -> Sequence[ItemT]:
        """Return this tab's items in `document.project`."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Draw `item`. It is called after every change, and for each frame of a drag."""
        raise NotImplementedError

    def choose_files(self) -> None:
        """Ask for files to add."""
        raise NotImplementedError

    def open_paths(self, paths: list[Path]) -> None:
        """Add files or folders that were dropped or named on the command line."""
        raise NotImplementedError

    def run_automatic(self, items: Sequence[ItemT]) -> None:
        """Run the automatic step, usually through `run_each`."""
        raise NotImplementedError

    def thumbnail(self, item: ItemT) -> Array:
        """Return a small uint8 picture of an item. This runs in the worker."""
        raise NotImplementedError

    def starting_transform(self, item: ItemT) -> Transform | None:
        """Return a rough transform for landmarks to move, where the automatic step gave none."""
        raise NotImplementedError

    def recognises(self, paths: list[Path]) -> bool:
        """Whether files named on the command line are clearly meant for this tab."""
        return False

    def reordered(self, items: list[ItemT]) -> list[ItemT]:
        """Adapt the items to the new order that the user has just put them in."""
        return items

    def target_at(self, xy: Points) -> Points:
        """Map (..., 2) positions on the target canvas to the transform's target frame."""
        return xy

    def target_position(self, targets: Points) -> Points:
        """Map points of the transform's target frame to the target canvas."""
        return targets

    def target_unit(self) -> tuple[float, str]:
        """Return the factor and the unit with which to show a distance in the target frame."""
        return 1.0, "µm"

    def label(self, item: ItemT) -> str:
        """Return an item's name in the list."""
        return item.source.path.name

    def remarks(self) -> str:
        """Return anything to add to the verdict under the images, such as a score."""
        return ""

    def measure(self, annotation: Annotation) -> str:
        """Return the length or area of one of the item's annotations."""
        return ""

    def describe(self, annotation: Annotation) -> str:
        """Return more about an annotation, such as the structures that it lies in."""
        return ""

    def surface(self, canvas: Canvas) -> Surface | None:
        """Return what a shape drawn on a canvas lies on, or None if none can be drawn there."""
        return (canvas.image, None) if canvas.image == self.source_image else None

    def reveal(self, annotation: Annotation) -> None:
        """Bring up the image that an annotation was drawn on."""

    def annotation_points(self, annotation: Annotation, canvas: Canvas) -> Points | None:
        """Return an annotation's path on a canvas, or None if it does not appear there."""
        if (annotation.image, annotation.bscan) == self.surface(canvas):
            return np.array(annotation.points)
        if self.item and canvas.image == self.target_image:
            points = in_target(self.item, annotation)
            return None if points is None else self.target_position(points)
        if self.item and canvas.image == self.source_image:
            return in_source(self.item, annotation)
        return None

    # What a subclass builds with

    def add_canvas(self, canvas: Canvas) -> Canvas:
        """Give a canvas this tab's layers and tools."""
        canvas.layers, canvas.gestures = self.layers, self.toolbox
        self.canvases.append(canvas)
        self.toolbox.attach(canvas)
        return canvas

    def set_views(self, views: QWidget) -> None:
        """Put the canvases' container in the middle."""
        self._middle.insertWidget(1, views, 1)

    def add_page(self, title: str, page: QWidget) -> None:
        """Add a side page, before the shared ones. It scrolls if the window is too low for it."""
        self._pages.insert_page(self._pages.count() - 2, title, page)

    def add_tool(self, tool: Tool) -> None:
        """Add a mouse tool to the toolbar and the Tools menu."""
        self.toolbox.add(tool)

    def add_action(self, command: QAction, toolbar: bool = False) -> QAction:
        """Add a command to this tab's menu. Its shortcut works only while the tab is on show."""
        self.menu.addAction(command)
        if toolbar:
            self.toolbar.addAction(command)
        return command

    def run_each(
        self, step: str, items: Sequence[ItemT], job: Callable[[ItemT, Progress], ItemT]
    ) -> None:
        """Run a job on each item in the worker. The results arrive singly, and undo together."""
        series = object()

        def work(item_id: str, progress: Progress) -> list[tuple[Item, Item]]:
            # As it is when its turn comes, which in a long queue may be much later.
            item: Any = self.document.committed.find(item_id)
            return [] if item is None or item.locked else [(item, job(item, progress))]

        self.worker.run_each(
            step,
            [item.id for item in items],
            work,
            lambda results: self.document.apply_results(step, results, series),
        )

    @property
    def selected(self) -> list[ItemT]:
        """The items highlighted in the list."""
        chosen = set(self.list.selected_ids)
        return [item for item in self.items() if item.id in chosen]

    def editable_item(self) -> ItemT | None:
        """Return the current item, unless it is locked, which the user is then told."""
        return self.item if self.item and self.document.is_unlocked(self.item) else None

    def show_page(self, page: QWidget) -> None:
        """Bring a side page to the front."""
        self._pages.show_page(page)

    def show_panels(self, shown: bool) -> None:
        """Show the list and the side pages, or give their room to the images."""
        for panel in filter(None, map(self.widget, (0, 2))):
            panel.setVisible(shown)

    def interrupt(self) -> None:
        """End the gesture in progress, without an edit."""
        self.toolbox.cancel()
        self.document.end_preview()

    def redraw(self) -> None:
        """Bring the whole tab up to date, now or when it is next shown."""
        if self._redrawing or not self.isVisible():
            self._redraw_again = True
            return
        self._redrawing = self._redraw_again = True
        try:
            while self._redraw_again:  # drawing can itself change the document, through `learn`
                self._redraw_again = False
                self._draw()
        finally:
            self._redrawing = False

    def showEvent(self, event: object) -> None:
        self.redraw()

    def hideEvent(self, event: object) -> None:
        self.interrupt()

    def _draw(self) -> None:
        items = self.items()
        if not self.document.previewing:
            by_confidence = self._order.currentIndex() == 1
            self.list.show_items(self.review.by_confidence(items) if by_confidence else items)
            self.list.setDragEnabled(not by_confidence)
        current = self.list.current_id
        item = next((item for item in items if item.id == current), None)
        if (item and item.id) != (self.item and self.item.id):
            self.landmarks_page.current = self.annotations_page.current = None
            self.interrupt()
        if item is not self.item:
            self.item, self.transform = item, item.transform() if item else None
        self.refresh()
        self.toolbox.draw()
        annotations.draw_annotations(self)
        if not self.document.previewing:
            self._draw_status(items)

    def _draw_status(self, items: Sequence[ItemT]) -> None:
        self.watch.follow(self.item)
        self.review.refresh()
        self.landmarks_page.refresh()
        self.annotations_page.refresh()
        self._summary.setText(self.review.summary(items) or f"No {self.noun}s yet.")
        self.run_action.setEnabled(bool(items))
        self.run_all_action.setEnabled(bool(items))
        if self.item is None:
            self.verdict_bar.show_status(None, "")
            return
        status, verdict = self.review.status(self.item)
        message = verdict.message
        if status == "waiting":
            message = "Working…" if self.worker.working else f"Press {self.run_text} to begin."
        parts = (self.watch.problem, message, self.remarks())
        self.verdict_bar.show_status(status, " ".join(filter(None, parts)))

    def _run_selected(self) -> None:
        if unlocked := [item for item in self.selected if self.document.is_unlocked(item)]:
            self.run_automatic(unlocked)

    def _run_all(self) -> None:
        if unsettled := [i for i in self.items() if not (i.locked or i.accepted or i.excluded)]:
            self.run_automatic(unsettled)
        else:
            self.document.notify(f"Every {self.noun} is accepted, locked or excluded.")

    def _layer_changed(self) -> None:
        for canvas in self.canvases:
            canvas.restyle()
        self.redraw()

    def _build_actions(self) -> None:
        self.add_files_action = action(
            self, f"Add {self.noun}s…", self.choose_files, shortcut="Ctrl+I", icon="add"
        )
        self.run_action = action(
            self,
            self.run_text,
            self._run_selected,
            shortcut="Ctrl+R",
            icon="run",
            tip=f"{self.run_text} the selected {self.noun}s automatically. Your edits are kept.",
        )
        self.run_all_action = action(
            self,
            f"{self.run_text} all",
            self._run_all,
            shortcut="Ctrl+Shift+R",
            icon="run-all",
            tip=f"Every {self.noun} that is not accepted, locked or excluded",
        )
        self.menu.addActions([self.add_files_action, self.run_action, self.run_all_action])
        self.menu.addSeparator()
        self.review_menu = QMenu("Re&view", self)
        for command in self.review.actions:
            self.review_menu.addAction(command) if command else self.review_menu.addSeparator()
        self.menus = [self.menu, self.toolbox.menu, self.review_menu]
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(
            lambda at: self.review_menu.popup(self.list.mapToGlobal(at))
        )

    def _build_layout(self) -> None:
        self._order = QComboBox()
        self._order.addItems(["In order", "Least confident first"])
        self._order.setToolTip("How the list is sorted. In order, rows can be dragged.")
        self._order.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._order.currentIndexChanged.connect(self.redraw)
        self._summary = plain_label(muted=True)
        runs = QHBoxLayout()
        runs.addWidget(button(self.run_action))
        runs.addWidget(button(self.run_all_action, "All"))
        left = self._column()
        left.addWidget(button(self.add_files_action))
        left.addLayout(runs)
        left.addWidget(self.list, 1)
        left.addWidget(self._summary)
        left.addWidget(self._order)

        self.verdict_bar = VerdictBar([*self.watch.actions, self.review.accept, self.review.lock])
        self._middle = self._column()
        self._middle.addWidget(self.toolbar)
        self._middle.addWidget(self.verdict_bar)

        self._pages, lists = SidePages(), QSplitter(Qt.Orientation.Vertical)
        lists.addWidget(self.landmarks_page)
        lists.addWidget(self.annotations_page)
        self._pages.insert_page(0, "Layers", self.layers_page)
        self._pages.insert_page(1, "Marks", lists)
        self._column().addWidget(self._pages)
        self.setStretchFactor(1, 1)
        self.setCollapsible(1, False)
        self.setSizes([185, 900, 280])

    def _column(self) -> QVBoxLayout:
        self.addWidget(holder := QWidget())
        column = QVBoxLayout(holder)
        column.setContentsMargins(2, 3, 2, 0)
        column.setSpacing(3)
        return column
