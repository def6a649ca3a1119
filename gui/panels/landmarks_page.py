"""The table of landmark pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTableWidgetItem,
    QWidget,
)

from ...core.base.types import Array
from ...core.geometry.landmarks import Landmark, imply_mirror, radii_in_force
from ...core.geometry.transform import Transform
from ..state.tab_state import TabState
from ..widgets.actions import action
from ..widgets.controls import Advanced
from ..widgets.drawing.canvas import Canvas
from .rows_page import RowsPage

_SWITCHES = (("active", "Switch landmark on or off"), ("pinned", "Pin or unpin landmark"))


class LandmarksPage(RowsPage):
    """Lists each pair with its residual. Pairs can be switched off, pinned and deleted here.

    Attributes
    ----------
    mirror
        Visible while the pairs imply a mirror image, which only a fit to them alone can give.
    """

    field = "landmarks"
    noun = "landmark"

    def __init__(self, state: TabState[Any], canvases: Sequence[Canvas]) -> None:
        columns = {
            "On": "A pair that is switched off is kept, but has no effect",
            "Pin": "A pinned pair cannot be dragged",
            "Before": "How far apart the two ends are without any landmarks",
            "Now": "How far apart the two ends are now: the residual",
        }
        empty = "No landmarks yet. Press L, then click the same feature in both views."
        super().__init__(state, canvases, columns, empty)
        self.alone = QCheckBox("Fit to landmarks alone")
        self.alone.setToolTip(
            "Ignore the automatic result, for when it is far off.\n"
            "One pair shifts, two also turn and scale, and three give an affine map."
        )
        self._delete, self._delete_all = QPushButton("Delete"), QPushButton("Delete all")
        self._delete.setToolTip("Delete the selected pair (Del)")
        self._delete_all.setToolTip("Delete every pair of this image")
        buttons = QHBoxLayout()
        buttons.addWidget(self._delete)
        buttons.addWidget(self._delete_all)
        self.radius = QDoubleSpinBox(decimals=0, maximum=1e6)
        self.radius.setKeyboardTracking(False)
        self.radius.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        self.radius.setToolTip("The selected pair moves nothing that lies further away than this")
        self.automatic_radius = QCheckBox("Automatic")
        self.automatic_radius.setToolTip("Let the radius grow with the length of the drag")
        self.mirror = action(
            self,
            "Mirror it",
            lambda: self._edit("Mirror by the landmarks", landmarks_alone=True),
            icon="flip",
            tip="Fit to the landmarks alone, as a mirror image",
        )
        self.mirror.setVisible(False)
        reach = QHBoxLayout(advanced := QWidget())
        reach.setContentsMargins(0, 0, 0, 0)
        reach.addWidget(QLabel("Radius"))
        reach.addWidget(self.radius, 1)
        reach.addWidget(self.automatic_radius)
        self.radius.valueChanged.connect(lambda: self._set_radius(False))
        self.automatic_radius.clicked.connect(self._set_radius)
        self.column.addWidget(self.alone)
        self.column.addLayout(buttons)
        self.advanced = Advanced(advanced)
        self.column.addWidget(self.advanced)
        self.table.itemChanged.connect(self._switched)
        self.alone.clicked.connect(lambda on: self._edit("Landmarks alone", landmarks_alone=on))
        self._delete.clicked.connect(self.delete_current)
        self._delete_all.clicked.connect(
            lambda: self._edit("Delete all landmarks", landmarks=(), landmarks_alone=False)
        )

    def fill(self) -> None:
        item = self.state.item
        self.alone.setChecked(item is not None and item.landmarks_alone)
        self.alone.setEnabled(item is not None and item.base is not None)
        self._delete.setEnabled(self.current is not None)
        self._delete_all.setEnabled(bool(self.rows))
        self._show_radius()
        base = item.base if item and not (item.landmarks_alone or item.locked) else None
        self.mirror.setVisible(base is not None and imply_mirror(base, self.rows))
        if item is None or not item.landmarks:
            return
        scale, unit = self.state.geometry.target_unit()
        misses = scale * np.column_stack(
            [self._misses(t) for t in (item.base, self.state.transform)]
        )
        for row, pair in enumerate(item.landmarks):
            for column, (field, _) in enumerate(_SWITCHES):
                on = getattr(pair, field)
                state = Qt.CheckState.Checked if on else Qt.CheckState.Unchecked
                self.cell(row, column).setCheckState(state)
            for column, miss in enumerate(misses[row], start=2):
                text = f"{miss:.{int(miss < 100)}f} {unit}" if np.isfinite(miss) else "–"
                self.cell(row, column).setText(text)

    def go_to(self, row: Landmark) -> None:
        for canvas in self.canvases:
            if canvas.image == self.state.geometry.target_image:
                canvas.centre_on(self.state.geometry.target_position(np.array([row.target]))[0])
        for canvas in self.canvases:
            if canvas.image == self.state.geometry.source_image:
                canvas.centre_on(row.source)

    def _show_radius(self) -> None:
        transform, index, radius = self.state.transform, self.current, np.nan
        if transform and index is not None:
            radius = radii_in_force(transform, self.rows)[index]
        scale, unit = self.state.geometry.target_unit()
        for control in (self.radius, self.automatic_radius):
            control.setEnabled(bool(radius > 0))
        self.radius.setSuffix(f" {unit}")
        self.radius.setValue(scale * np.nan_to_num(radius))
        self.automatic_radius.setChecked(index is None or self.rows[index].radius == "auto")

    def _set_radius(self, is_automatic: bool) -> None:
        length = max(self.radius.value(), 1) / self.state.geometry.target_unit()[0]
        radius = "auto" if is_automatic else length
        self.change("Set a landmark's radius", self.current, True, radius=radius)

    def _misses(self, transform: Transform | None) -> Array:
        if transform is None:
            return np.full(len(self.rows), np.nan)
        mapped = transform([pair.source for pair in self.rows])
        return np.asarray(np.linalg.norm(mapped - [pair.target for pair in self.rows], axis=1))

    def _switched(self, cell: QTableWidgetItem) -> None:
        if cell.column() < len(_SWITCHES):
            field, step = _SWITCHES[cell.column()]
            on = cell.checkState() == Qt.CheckState.Checked
            self.change(step, cell.row(), False, **{field: on})

    def _edit(self, step: str, **fields: object) -> None:
        if self.state.item:
            self.state.document.edit(step, self.state.item.id, False, **fields)
