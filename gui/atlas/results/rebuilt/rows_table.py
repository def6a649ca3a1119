"""A small read-only table of the rows that an export would write."""

import math
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from .....core.data.verdict import Verdict
from .....core.exports.tables.reconstructions import Row
from ....widgets.labels import WholeWords, plain_tip

Columns = Mapping[str, tuple[str, str]]
"""By a row's key, the column's title and its numbers' format, which is "" for text."""
_MOST_ROWS = 2000


class RowsTable(QTreeWidget):
    """Shows some columns of some rows. The longest text has the room that is left."""

    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setAlternatingRowColors(True)
        self.setItemDelegate(WholeWords(self))
        self.setUniformRowHeights(True)
        self.header().setStretchLastSection(False)

    def show_rows(self, columns: Columns, rows: Sequence[Row], wide: str = "structure") -> None:
        """Replace the table's content. A row's `structure` or `message` is its tooltip."""
        self.clear()
        self.setColumnCount(len(columns))
        self.setHeaderLabels([title for title, _ in columns.values()])
        for row in rows[:_MOST_ROWS]:
            item = QTreeWidgetItem(self)
            for index, (key, (_, style)) in enumerate(columns.items()):
                item.setText(index, cell_text(row.get(key), style))
                item.setToolTip(index, plain_tip(row.get("structure") or row.get("message", "")))
                if style:
                    item.setTextAlignment(
                        index, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                    )
        for index, key in enumerate(columns):
            modes = QHeaderView.ResizeMode
            self.header().setSectionResizeMode(
                index, modes.Stretch if key == wide else modes.ResizeToContents
            )


def cell_text(value: object, style: str) -> str:
    """Return a value in a format, or a dash where there is none."""
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "–" if is_missing else format(value, style)


def verdict_text(verdict: Verdict) -> str:
    """Return the line that flags the figures above it, or "" if they are `ok`."""
    return "" if verdict.status == "ok" else f"⚠ {verdict.status.capitalize()}: {verdict.message}"
