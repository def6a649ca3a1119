"""The side page with the current eye's thickness, sector by sector."""

from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QPushButton, QWidget

from ...state.retina_state import RetinaState
from ...widgets.actions import button
from ...widgets.labels import heading, plain_label

if TYPE_CHECKING:
    from ....core.analysis.thickness import Thickness


class _Row(NamedTuple):
    name: str
    mean_um: float | None
    volume_mm3: float | None
    note: str


class ThicknessPage(QWidget):
    """One layer's sectors or one circle's, with whose the boundaries are and what is amiss."""

    def __init__(self, state: RetinaState, correct_boundary: QAction) -> None:
        super().__init__()
        self._state = state
        self.layer = QComboBox()
        self.layer.setToolTip("The two boundaries between which it is measured")
        self.layer.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.layer.setMinimumContentsLength(8)
        self.layer.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.names, self.means, self.volumes = plain_label(), plain_label(), plain_label()
        self.caption = plain_label(muted=True)
        self.follow = QCheckBox("Nearby B-scans follow")
        self.follow.setToolTip("A correction also mends the same error within 250 µm")
        self.follow.setChecked(state.thickness.neighbours_follow)
        self.discard = QPushButton("Discard corrections")
        grid = QGridLayout(self)
        grid.addWidget(self.layer, 0, 0, 1, 3)
        for column, label in enumerate((self.names, self.means, self.volumes)):
            label.setWordWrap(False)
            label.setAlignment(
                Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
            )
            grid.addWidget(label, 1, column, Qt.AlignmentFlag.AlignTop)
        advice = plain_label(
            "Where a line on the B-scan is thick, it is doubtful and left out.", muted=True
        )
        below = (
            self.caption,
            heading("Boundaries"),
            advice,
            button(correct_boundary, "Correct a boundary (C)"),
            self.follow,
            self.discard,
        )
        for row, widget in enumerate(below, 2):
            grid.addWidget(widget, row, 0, 1, 3)
        grid.setRowStretch(grid.rowCount(), 1)
        self.layer.activated.connect(self.refresh)
        self.follow.toggled.connect(lambda on: setattr(state.thickness, "neighbours_follow", on))
        self.discard.clicked.connect(self._discard)

    def refresh(self) -> None:
        """Show the tab's eye."""
        eye, loader = self._state.item, self._state.thickness
        self.setEnabled(eye is not None)
        self.discard.setEnabled(bool(eye and eye.layer_corrections))
        if loader.measured is None and loader.boundaries is not None:
            for label in (self.means, self.volumes):  # The rest holds still until they are back.
                label.clear()
            return
        tables = _tables(loader.measured) if loader.measured else {}
        if [*tables] != [self.layer.itemText(index) for index in range(self.layer.count())]:
            self.layer.clear()
            self.layer.addItems([*tables])
        rows = tables.get(self.layer.currentText(), [])
        self._show_rows(rows)
        if loader.measured:
            notes = [row.note for row in rows if row.note not in loader.measured.caption]
            listed = (f"{row.name}: {row.note}" for row in rows if row.note in notes)
            self.caption.setText("\n".join((loader.measured.caption, *listed)))
        elif problem := loader.problem or self._state.loader.problem:
            self.caption.setText(f"No thickness is given. {self._state.grader.masked(problem)}")
        else:
            self.caption.setText("Finding the layers…" if eye else "")

    def _show_rows(self, rows: list[_Row]) -> None:
        self.names.setText("\n".join(["", *(row.name for row in rows)]))
        self.means.setText(_column("µm", [row.mean_um for row in rows], 0))
        self.volumes.setText(_column("mm³", [row.volume_mm3 for row in rows], 2))
        for widget in (self.layer, self.names, self.means):
            widget.setVisible(bool(rows))
        self.volumes.setVisible(any(row.volume_mm3 for row in rows))

    def _discard(self) -> None:
        if eye := self._state.item:
            step = "Discard the boundaries' corrections"
            self._state.document.edit(step, eye.id, layer_corrections=())


def _tables(measured: "Thickness") -> dict[str, list[_Row]]:
    from ....core.analysis.etdrs import GRID_MM2, grid_volume_mm3

    tables = {}
    for layer in dict.fromkeys(each.layer for each in measured.sectors):
        sectors = [each for each in measured.sectors if each.layer == layer]
        tables[layer] = [
            _Row(each.sector.capitalize(), each.mean_um, each.volume_mm3, each.note)
            for each in sectors
        ]
        if volume := grid_volume_mm3(sectors):
            tables[layer].append(_Row("Whole grid", 1000 * volume / GRID_MM2, volume, ""))
    for circle in measured.circles:
        tables[circle.name] = [
            _Row(name.capitalize(), each.mean_um, None, each.note)
            for name, each in circle.sectors.items()
        ]
    return tables


def _column(unit: str, values: list[float | None], digits: int) -> str:
    return "\n".join([unit, *("–" if each is None else f"{each:.{digits}f}" for each in values)])
