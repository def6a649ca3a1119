"""The list of the project's named sets of points."""

from functools import partial

from PySide6.QtGui import QAction, QColor, Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.workflows.study.point_sets import without_point_set
from ...state.atlas_state import AtlasState
from ...widgets.actions import button
from ...widgets.controls import side_by_side
from ...widgets.labels import heading
from ..views.pictures import point_colours


class PointsPage(QWidget):
    """Counts each set's points on the section and in the project, and removes a set."""

    def __init__(self, state: AtlasState, import_points: QAction) -> None:
        super().__init__()
        self._state = state
        self._shown: list[tuple[str, ...]] = []
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(["Name", "Here", "In all"])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.remove = QPushButton("Remove")
        self.remove.setToolTip("Remove the selected set from every section")
        self.remove.clicked.connect(self._remove)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 6, 6)
        column.addWidget(heading("Points"))
        column.addWidget(self.table, 1)
        column.addWidget(side_by_side(button(import_points, "Import…"), self.remove))

    def refresh(self) -> None:
        """List the sets."""
        section, totals = self._state.item, self._state.point_totals
        here = {saved.name: f"{len(saved):,}" for saved in section.point_sets} if section else {}
        colours = point_colours(totals)
        rows: list[tuple[str, ...]] = [
            (name, here.get(name, "–"), f"{total:,}", colours[name])
            for name, total in totals.counts.items()
        ]
        if rows != self._shown:
            self._shown = rows
            self.table.clear()
            for *texts, colour in rows:
                QTreeWidgetItem(self.table, texts).setData(
                    0, Qt.ItemDataRole.DecorationRole, QColor(colour)
                )
            self.table.setCurrentIndex(self.table.model().index(0, 0))
        self.table.setVisible(bool(rows))
        self.remove.setEnabled(bool(rows))

    def _remove(self) -> None:
        if row := self.table.currentItem():
            self._state.document.try_commit(
                "Remove points", partial(without_point_set, name=row.text(0))
            )
