"""The table by structure: a tree with totals, or a list sorted by one of its columns."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ....core.analysis.groups.regions import Regions
from ....core.analysis.groups.results import NOTABLE_DOUBT, Results
from ....core.analysis.groups.statistics import NOTES
from ....core.atlas.structures import Structure
from ...widgets import theme
from ...widgets.drawing.changes import Changes
from ...widgets.labels import WholeWords, plain_tip
from .results_state import ResultsState
from .table_columns import Column, shown_specimen, significant_rows, table_columns

_ID = Qt.ItemDataRole.UserRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_NAME_WIDTH, _WIDEST = 170, 185
_ROWS_UNFOLDED = 40


class StructureTable(QTreeWidget):
    """Has a row for each structure that the sections show, by its id in `rows`."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self._state, self._changes = state, Changes()
        self.rows: dict[int, QTreeWidgetItem] = {}
        self._search: list[str] = []
        self._sorted_by, self._is_reversed = "", False
        self._columns: list[Column] = []
        self._unfolded: dict[int, bool] = {}
        self.setItemDelegateForColumn(0, WholeWords(self))
        self.setUniformRowHeights(True)
        self.setAlternatingRowColors(True)
        self.setIndentation(11)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.header().setSectionsClickable(True)
        self.header().setStretchLastSection(False)
        self.header().setResizeContentsPrecision(200)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.header().sectionClicked.connect(self._sort)
        self.itemSelectionChanged.connect(self._choose)
        for signal in (self.itemExpanded, self.itemCollapsed):
            signal.connect(lambda row: self._unfolded.update({row.data(0, _ID): row.isExpanded()}))

    def search(self, text: str) -> None:
        """List only the structures whose names hold all of these words."""
        self._search = text.casefold().split()
        self.refresh()

    def refresh(self) -> None:
        """Show the results, and the chosen rows."""
        state = self._state
        listing = state.side, state.specimen, self._search, self._sorted_by, self._is_reversed
        with QSignalBlocker(self):
            is_new = self._changes.any_in("rows", state.results, *listing)
            if is_new:
                self.clear()
                self.rows = {}
                self.setHeaderHidden(state.results is None)
                if state.results:
                    self._fill(state.results)
            if self._selected_ids() != [each for each in state.chosen_ids if each in self.rows]:
                self._select([self.rows[each] for each in state.chosen_ids if each in self.rows])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def _fill(self, results: Results) -> None:
        side, specimen = self._state.side_index, shown_specimen(results, self._state.specimen)
        self._columns = columns = table_columns(results, side, specimen)
        self._head(columns)
        doubt, is_bold = columns[-1].values, significant_rows(results, side, specimen)
        is_tree = not (self._search or self._sort_column())
        bold = self.font()
        bold.setBold(True)
        for row in self._order(results, np.flatnonzero(np.isfinite(doubt)).tolist()):
            structure = results.regions.structures[row]
            item = QTreeWidgetItem([structure.name, *(column.text(row) for column in columns)])
            item.setData(0, _ID, structure.id)
            item.setData(0, Qt.ItemDataRole.DecorationRole, QColor(*structure.colour))
            item.setToolTip(0, plain_tip(_full_name(structure)))
            note = NOTES[results.comparison.note[row, side]] * (len(results.groups) > 1)
            for index in range(1, len(columns) + 1):
                item.setTextAlignment(index, _RIGHT)
                item.setToolTip(index, note * (specimen is None))
            for index in (0, len(columns) - 1) if is_bold[row] else ():
                item.setFont(index, bold)
            if doubt[row] >= NOTABLE_DOUBT:
                item.setForeground(len(columns), QColor(theme.colour("check")))
            parent = self.rows.get(structure.parent) if is_tree and structure.parent else None
            (parent or self.invisibleRootItem()).addChild(item)
            self.rows[structure.id] = item
        self._unfold(results.regions)
        for index in range(1, len(columns) + 1):
            self.resizeColumnToContents(index)
            self.setColumnWidth(index, min(self.columnWidth(index) + 6, _WIDEST))
        self._fit_names()

    def _unfold(self, regions: Regions) -> None:
        """Open as many levels as fit in about a screenful, and whatever the user has opened."""
        depths = {s.id: depth for s, depth in zip(regions.structures, regions.depths, strict=True)}
        hidden = sorted(map(depths.__getitem__, self.rows))[_ROWS_UNFOLDED:]
        first_hidden = max(hidden[0], 2) if hidden else np.inf
        for key, item in self.rows.items():
            item.setExpanded(self._unfolded.get(key, depths[key] + 1 < first_hidden))

    def _head(self, columns: list[Column]) -> None:
        self.setColumnCount(len(columns) + 1)
        self.setHeaderLabels(["Structure", *(column.title for column in columns)])
        self.headerItem().setToolTip(0, "Click a heading to sort by it, and this one for the tree")
        for index, column in enumerate(columns, 1):
            is_sorted = column is self._sort_column()
            is_rising = column.is_smallest_first != self._is_reversed
            self.headerItem().setText(
                index, column.title + (" ▴" if is_rising else " ▾") * is_sorted
            )
            self.headerItem().setToolTip(index, plain_tip(column.tip))
            self.headerItem().setTextAlignment(index, _RIGHT)

    def _fit_names(self) -> None:
        others = sum(map(self.columnWidth, range(1, self.columnCount())))
        self.setColumnWidth(0, max(self.viewport().width() - others, _NAME_WIDTH))

    def _order(self, results: Results, rows: list[int]) -> list[int]:
        names = {row: _full_name(results.regions.structures[row]).casefold() for row in rows}
        rows = [row for row in rows if all(word in names[row] for word in self._search)]
        if column := self._sort_column():
            sign = 1 if column.is_smallest_first != self._is_reversed else -1
            return [rows[index] for index in np.argsort(sign * column.values[rows], kind="stable")]
        return rows

    def _sort_column(self) -> Column | None:
        return next((each for each in self._columns if each.title == self._sorted_by), None)

    def _sort(self, index: int) -> None:
        title = self._columns[index - 1].title if index else ""
        self._is_reversed = title == self._sorted_by and not self._is_reversed
        self._sorted_by = title
        self.refresh()

    def _selected_ids(self) -> list[int]:
        chosen = sorted(self.selectedItems(), key=lambda item: item is not self.currentItem())
        return [item.data(0, _ID) for item in chosen]

    def _select(self, items: list[QTreeWidgetItem]) -> None:
        self.clearSelection()
        for item in items[:1]:
            above = item.parent()
            while above is not None:
                above.setExpanded(True)
                above = above.parent()
            self.setCurrentItem(item)
        for item in items:
            item.setSelected(True)

    def _choose(self) -> None:
        if ids := self._selected_ids():
            self._state.choose(ids)


def _full_name(structure: Structure) -> str:
    return f"{structure.name} ({structure.acronym})" if structure.acronym else structure.name
