"""The tree of a study, whose rows can be selected, folded, renamed and dragged."""

from itertools import groupby
from operator import itemgetter
from typing import Any

from PySide6.QtCore import (
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QSignalBlocker,
    QTimer,
    Signal,
)
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, Qt
from PySide6.QtWidgets import QApplication, QStyle, QStyleOption, QTreeWidget, QTreeWidgetItem

from ..state.grouping import Branch
from ..state.tab_state import TabState
from .tree_rows import KEY, Row, RowPainter

_SCROLL_MARGIN = 16


class StudyTree(QTreeWidget):
    """Shows the state's listing and selection. Selecting a heading selects all that it holds."""

    dropped = Signal(list, object, bool)
    """The dragged rows, the row under them or None, and whether they were on its lower half."""

    def __init__(self, state: TabState[Any]) -> None:
        super().__init__()
        self._state = state
        self.painter = RowPainter(state, self)
        self.rows: dict[Branch | str, QTreeWidgetItem] = {}
        self._listed: dict[str, Branch] = {}
        self._selected: tuple[str | None, frozenset[str]] = None, frozenset()
        self._folded: set[Branch] = set()
        self._pressed_at: QPoint | None = None
        self._dragged_to: QPoint | None = None
        self._scroller = QTimer(self, interval=80)
        self._scroller.timeout.connect(self._scroll_at_edges)
        self.setItemDelegate(self.painter)
        self.setHeaderHidden(True)
        self.setIndentation(11)
        self.setAutoScroll(False)  # Qt would unfold a heading whenever the selection is restored.
        self.setExpandsOnDoubleClick(False)
        self.setEditTriggers(QTreeWidget.EditTrigger.DoubleClicked)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemSelectionChanged.connect(self._choose)
        self.itemCollapsed.connect(lambda row: self._folded.add(self.content(row).branch))
        self.itemExpanded.connect(lambda row: self._folded.discard(self.content(row).branch))
        state.interrupted.connect(self._end_drag)
        state.document.replaced.connect(self._folded.clear)

    def content(self, row: QTreeWidgetItem) -> Row:
        """Return what a row holds."""
        content: Row = self.painter.contents[row.data(0, KEY)]
        return content

    def refresh(self, unfolded: bool = False) -> None:
        """Show the state. The rows are made again only if the listing has changed."""
        listed, selection = self._state.listed, self._state.selection
        current = selection.item.id if selection.item else None
        is_new = listed is not self._listed and [*listed.items()] != [*self._listed.items()]
        self._listed = listed
        with QSignalBlocker(self):
            if is_new:
                self._fill(unfolded)
            if is_new or self._selected != (current, selection.ids):
                self._show_selection(current)
        if current in self.rows and current != self._selected[0]:
            self.scrollToItem(self.rows[current])
        self._selected = current, selection.ids
        self.viewport().update()

    def set_folded(self, folded: bool) -> None:
        """Fold or unfold every specimen or subject."""
        for key, row in self.rows.items():
            if isinstance(key, tuple):
                row.setExpanded(not folded or key[-1].kind != self._state.grouping.owner)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        at = event.position().toPoint()
        is_on_row = event.button() == Qt.MouseButton.LeftButton and self.itemAt(at) is not None
        self._pressed_at = at if is_on_row else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        # Not Qt's own dragging, which would move the rows itself and swallow dropped files.
        if self._pressed_at is not None:
            at = event.position().toPoint()
            distance = (at - self._pressed_at).manhattanLength()
            if self._dragged_to is not None or distance >= QApplication.startDragDistance():
                self._dragged_to = at
                self._scroller.start()
                self._scroll_at_edges()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        at, was_dragged = event.position().toPoint(), self._dragged_to is not None
        self._end_drag()
        if not was_dragged:
            super().mouseReleaseEvent(event)
        elif self.viewport().rect().contains(at):
            target = self.itemAt(at)
            below = target is not None and at.y() > self.visualItemRect(target).center().y()
            dragged = [self.content(row) for row in self.selectedItems()]
            self.dropped.emit(dragged, None if target is None else self.content(target), below)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        self.scrollTo(self.currentIndex())

    def drawBranches(
        self, painter: QPainter, rect: QRect, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        painter.fillRect(rect, self.palette().base())
        if self.model().hasChildren(index):
            option, arrows = QStyleOption(), QStyle.PrimitiveElement
            option.initFrom(self)
            option.rect = QRect(rect.right() - 9, rect.center().y() - 4, 10, 10)
            arrow = (
                arrows.PE_IndicatorArrowDown
                if self.isExpanded(index)
                else arrows.PE_IndicatorArrowRight
            )
            self.style().drawPrimitive(arrow, option, painter)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._dragged_to is None or (target := self.itemAt(self._dragged_to)) is None:
            return
        area = self.visualItemRect(target)
        if not self.content(target).is_heading:
            edge = area.bottom() if self._dragged_to.y() > area.center().y() else area.top()
            area = QRect(area.left(), edge, area.width(), 1)
        with QPainter(self.viewport()) as painter:
            painter.setPen(QPen(self.palette().link(), 2))
            painter.drawRect(area)

    def _fill(self, unfolded: bool) -> None:
        scrolled_to = self.verticalScrollBar().value()
        self.clear()
        self.rows, self.painter.contents = {}, []
        headings: dict[Branch, list[str]] = {}
        for branch, pairs in groupby(self._listed.items(), itemgetter(1)):
            ids = [item_id for item_id, _ in pairs]
            for above in (branch[:depth] for depth in range(1, len(branch) + 1)):
                if above not in headings:
                    headings[above] = []
                    row = self._add_row(above, above[:-1], Row(above, headings[above], True))
                    row.setText(0, above[-1].name)
                    if above[-1].kind != "eye":
                        row.setFlags(row.flags() | Qt.ItemFlag.ItemIsEditable)
                headings[above] += ids
            for item_id in ids:
                self._add_row(item_id, branch, Row(branch, [item_id], False))
        for above in headings:
            self.rows[above].setExpanded(unfolded or above not in self._folded)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(scrolled_to)

    def _add_row(self, key: Branch | str, parent: Branch, content: Row) -> QTreeWidgetItem:
        row = self.rows[key] = QTreeWidgetItem(
            self.rows[parent] if parent else self.invisibleRootItem()
        )
        row.setData(0, KEY, len(self.painter.contents))
        self.painter.contents.append(content)
        return row

    def _show_selection(self, current: str | None) -> None:
        self.clearSelection()
        left = set(self._state.selection.ids)
        if current in self.rows:
            self.setCurrentItem(self.rows[current], 0, QItemSelectionModel.SelectionFlag.NoUpdate)
            if left == {current}:
                self.rows[current].setSelected(True)
                return
        for row, content in zip(self.rows.values(), self.painter.contents, strict=True):
            if left.issuperset(content.ids) and (content.ids[1:] or not content.is_heading):
                left.difference_update(content.ids)
                row.setSelected(True)

    def _choose(self) -> None:
        ids = [item_id for row in self.selectedItems() for item_id in self.content(row).ids]
        if ids:
            clicked = self.content(row).ids if (row := self.currentItem()) else []
            shown = self._selected[0]
            wanted = ([shown] if shown in clicked else []) + clicked + [shown] + ids
            chosen = frozenset(ids)
            current = next(item_id for item_id in wanted if item_id in chosen)
            self._selected = current, chosen
            self._state.selection.choose(str(current), ids)

    def _scroll_at_edges(self) -> None:
        if self._dragged_to is not None:
            y, bar = self._dragged_to.y(), self.verticalScrollBar()
            bottom = self.viewport().height() - _SCROLL_MARGIN
            bar.setValue(bar.value() + (y > bottom) - (y < _SCROLL_MARGIN))
            self.viewport().update()

    def _end_drag(self) -> None:
        self._pressed_at = self._dragged_to = None
        self._scroller.stop()
        self.viewport().update()
