"""A side page that lists one of the item's tuples, such as its landmarks, in a table."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core.base.types import Frozen
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas
from ..widgets.labels import WholeWords, heading, plain_label


class RowsPage(QWidget):
    """The table, its selection, and edits to one row.

    Attributes
    ----------
    field
        The item's field that the table lists.
    """

    field: str
    noun: str

    def __init__(
        self, state: TabState[Any], canvases: Sequence[Canvas], columns: dict[str, str], empty: str
    ) -> None:
        super().__init__()
        self.state, self.canvases = state, canvases
        self.table = QTableWidget(0, len(columns))
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setItemDelegate(WholeWords(self.table))
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(20)
        for index, (title, tip) in enumerate(columns.items()):
            self.table.setHorizontalHeaderItem(index, cell := QTableWidgetItem(title))
            cell.setToolTip(tip)
        self._empty = plain_label(empty, muted=True)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(6, 6, 6, 6)
        self.column.addWidget(heading(self.field.title()))
        self.column.addWidget(self._empty)
        self.column.addWidget(self.table, 1)
        self._filling = False
        self.table.itemSelectionChanged.connect(self._row_chosen)

    @property
    def current(self) -> int | None:
        """The selected row, if any."""
        return self.state.selection.marked(self.field)

    @property
    def rows(self) -> tuple[Any, ...]:
        """The listed values of the current item."""
        return getattr(self.state.item, self.field, ())

    def refresh(self) -> None:
        """Show the current item's rows."""
        self._filling = True
        self._empty.setVisible(not self.rows)
        self.table.setRowCount(len(self.rows))
        self.fill()
        if self.current is None:
            self.table.clearSelection()
        else:
            self.table.selectRow(self.current)
        self._filling = False

    def fill(self) -> None:
        """Write the cells."""
        raise NotImplementedError

    def go_to(self, row: Any) -> None:
        """Bring a row's value into view on the canvases."""
        raise NotImplementedError

    def delete_current(self) -> None:
        """Delete the selected row, if there is one."""
        if self.state.item and self.current is not None:
            kept = [row for index, row in enumerate(self.rows) if index != self.current]
            self.state.selection.mark = None
            self.state.document.edit(
                f"Delete {self.noun}", self.state.item.id, False, **{self.field: kept}
            )

    def change(self, step: str, index: int | None, merge: bool = False, **changes: Any) -> None:
        """Change fields of one row's value, unless it is the table's own filling that asks."""
        if self.state.item and index is not None and not self._filling:
            rows: list[Frozen] = list(self.rows)
            rows[index] = rows[index].replace(**changes)
            self.state.document.edit(step, self.state.item.id, merge, **{self.field: rows})

    def cell(self, row: int, column: int) -> QTableWidgetItem:
        """Return a cell, making it if need be."""
        cell = self.table.item(row, column)
        if cell is None:
            self.table.setItem(row, column, cell := QTableWidgetItem())
            if column:
                cell.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return cell

    def _row_chosen(self) -> None:
        chosen = self.table.selectionModel().selectedRows()
        if chosen and not self._filling:
            index = chosen[0].row()
            self.state.selection.choose_mark(self.field, index)
            self.go_to(self.rows[index])
