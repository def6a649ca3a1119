"""A small table of measures, in which each row has a status."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from ...panels.tree_rows import STATUS_WORDS
from ...widgets import theme
from ...widgets.labels import plain_tip


class Row(NamedTuple):
    """A row's cells, with its status and the reason for it."""

    texts: tuple[str, ...]
    status: str
    reason: str


class StatusTable(QTreeWidget):
    """Ends each row with the sign of its status. The reason is the row's tooltip."""

    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.rows: list[Row] = []
        self.setHeaderLabels([*titles, ""])
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setStretchLastSection(False)
        self.header().setMinimumSectionSize(16)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def show_rows(self, rows: list[Row], most_shown: int = 9) -> None:
        """Replace the rows. The table is just high enough for them, or for `most_shown`."""
        self.setVisible(bool(rows))
        if rows == self.rows:
            return
        self.rows = rows
        with QSignalBlocker(self):
            self.clear()
            for texts, status, reason in rows:
                item = QTreeWidgetItem(self, [*texts, STATUS_WORDS[status][0]])
                item.setForeground(len(texts), QColor(theme.colour(status)))
                for column in range(len(texts) + 1):
                    item.setToolTip(column, plain_tip(reason or texts[0]))
        if rows:
            height = (
                min(len(rows), most_shown) * self.sizeHintForRow(0)
                + self.header().sizeHint().height()
            )
            self.setFixedHeight(height + 2 * self.frameWidth() + 2)
