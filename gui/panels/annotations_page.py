"""The table of annotations, with the name, colour and note of the selected one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon
from PySide6.QtWidgets import QColorDialog, QGridLayout, QLineEdit, QPushButton, QWidget

from ...core.analysis.annotations import Measurement
from ...core.project.annotation import Annotation
from ..state.tab_state import TabState
from ..widgets import theme
from ..widgets.drawing.canvas import Canvas
from ..widgets.drawing.changes import Changes
from ..widgets.labels import plain_label, plain_tip
from .rows_page import RowsPage


class AnnotationsPage(RowsPage):
    """Lists the item's shapes with their sizes."""

    field = "annotations"
    noun = "annotation"

    def __init__(self, state: TabState[Any], canvases: Sequence[Canvas]) -> None:
        columns = {
            "Name": "Select a row to go there",
            "Size": "A line's length, or an outline's area",
            "Class": "What kind of lesion it is",
            "Grader": "Who drew it",
        }
        empty = "No annotations yet. Press P for a point, N for a line or G for a polygon."
        super().__init__(state, canvases, columns, empty)
        self.table.verticalHeader().hide()
        self._changes = Changes()
        self.name, self.note = QLineEdit(), QLineEdit()
        self.name.setPlaceholderText("Name")
        self.note.setPlaceholderText("Note")
        self.description = plain_label(muted=True)
        recolour, delete = QPushButton("Colour…"), QPushButton("Delete")
        recolour.setToolTip("Colour this shape, and those drawn next")
        delete.setToolTip("Delete the selected shape (Del)")
        self._details = QWidget()
        grid = QGridLayout(self._details)
        grid.setContentsMargins(0, 0, 0, 0)
        for row, widget in enumerate((self.description, self.name, self.note)):
            grid.addWidget(widget, row, 0, 1, 2)
        grid.addWidget(recolour, 3, 0)
        grid.addWidget(delete, 3, 1)
        self.column.addWidget(self._details)
        self.name.textEdited.connect(lambda text: self._type("Rename annotation", name=text))
        self.note.textEdited.connect(lambda text: self._type("Edit note", note=text))
        recolour.clicked.connect(self._choose_colour)
        delete.clicked.connect(self.delete_current)

    def embed(self, empty: str) -> None:
        """Become a part of another page, which says in its own words that there is no row."""
        self.column.setContentsMargins(0, 0, 0, 0)
        self._empty.setText(empty)

    @property
    def current(self) -> int | None:
        row = super().current
        return row if row is not None and self.state.may_see(self.rows[row]) else None

    def fill(self) -> None:
        state, geometry = self.state, self.state.geometry
        shown = {row: each for row, each in enumerate(self.rows) if state.may_see(each)}
        inputs = state.item, geometry.measured_by(), shown, state.grader.name
        if self._changes.any_in("rows", *inputs):
            self._fill_rows(shown)
        self._empty.setVisible(not shown)
        chosen = None if self.current is None else self.rows[self.current]
        self._details.setEnabled(chosen is not None and state.grader.may_change(chosen))
        self.description.setText(self.state.geometry.describe(chosen) if chosen else "")
        for editor, field in ((self.name, "name"), (self.note, "note")):
            text = getattr(chosen, field, "")
            if editor.text() != text:  # or the cursor would jump while the user types
                editor.setText(text)

    def _fill_rows(self, shown: dict[int, Annotation]) -> None:
        measured = in_one_unit([*map(self.state.geometry.measure, shown.values())])
        sizes = dict(zip(shown, measured, strict=True))
        for row in range(len(self.rows)):
            each = shown.get(row)
            self.table.setRowHidden(row, each is None)
            size = "a copy" if each and each.is_copy else sizes.get(row, "")
            is_new = self.table.item(row, 0) is None
            if self._changes.any_in(str(row), each, size) or is_new:
                self._fill_row(row, each, size)
        has_others = not all(map(self.state.grader.may_change, shown.values()))
        self.table.setColumnHidden(2, not any(each.lesion_class for each in shown.values()))
        self.table.setColumnHidden(3, not has_others)

    def _fill_row(self, row: int, mark: Annotation | None, size: str) -> None:
        texts = (mark.name, size, mark.lesion_class, mark.grader) if mark else ("",) * 4
        for column, text in enumerate(texts):
            self.cell(row, column).setText(text)
        for column in (2, 3):
            self.cell(row, column).setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        self.cell(row, 0).setIcon(theme.icon(mark.shape, mark.colour) if mark else QIcon())
        self.cell(row, 0).setToolTip(plain_tip(mark.note if mark else ""))

    def delete_current(self) -> None:
        row = self.current
        if row is not None and not self.state.grader.may_change(self.rows[row]):
            self.state.document.notify(f"Only {self.rows[row].grader} can delete this one.")
        else:
            super().delete_current()

    def go_to(self, row: Annotation) -> None:
        self.state.reveal_requested.emit(row)
        for canvas in self.canvases:
            for path in self.state.geometry.annotation_paths(row, canvas.image)[:1]:
                canvas.centre_on(np.nanmean(path, axis=0), zoom=False)

    def _type(self, step: str, **text: str) -> None:
        self.change(step, self.current, True, **text)

    def _choose_colour(self) -> None:
        chosen = QColorDialog.getColor(
            QColor(self.state.annotation_colour), self, "Annotation colour"
        )
        if chosen.isValid():
            self.state.annotation_colour = chosen.name()
            self.change("Colour annotation", self.current, colour=self.state.annotation_colour)


def in_one_unit(measurements: Sequence[Measurement]) -> list[str]:
    """Write sizes all in µm, or in mm if any is large enough. Pixels do not stand beside those."""
    is_scaled = any(each.unit == "µm" for each in measurements)
    is_large = any(" mm" in str(each) for each in measurements)

    def write(size: Measurement) -> str:
        if size.length is not None and is_scaled and size.unit == "px":
            return "no scale"
        if size.length is not None and is_large:
            area = size.area and size.area / 1e6
            size = replace(size, length=size.length / 1e3, area=area, unit="mm")
        return str(size)

    return list(map(write, measurements))
