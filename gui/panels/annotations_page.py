"""The table of annotations, with the name, colour and note of the selected one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QGridLayout, QLineEdit, QPushButton, QWidget

from ...core.project.annotation import Annotation
from ..state.tab_state import TabState
from ..widgets import theme
from ..widgets.drawing.canvas import Canvas
from ..widgets.labels import plain_label, plain_tip
from .rows_page import RowsPage


class AnnotationsPage(RowsPage):
    """Lists the item's shapes with their sizes."""

    field = "annotations"
    noun = "annotation"

    def __init__(self, state: TabState[Any], canvases: Sequence[Canvas]) -> None:
        columns = {"Name": "Select a row to go there", "Size": "A line's length, a polygon's area"}
        empty = "No annotations yet. Press P for a point, N for a line or G for a polygon."
        super().__init__(state, canvases, columns, empty)
        self.table.verticalHeader().hide()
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

    def fill(self) -> None:
        for row, annotation in enumerate(self.rows):
            self.cell(row, 0).setText(annotation.name)
            self.cell(row, 0).setIcon(theme.icon(annotation.shape, annotation.colour))
            self.cell(row, 0).setToolTip(plain_tip(annotation.note))
            self.cell(row, 1).setText(self.state.geometry.measure(annotation))
        chosen = None if self.current is None else self.rows[self.current]
        self._details.setEnabled(chosen is not None)
        self.description.setText(self.state.geometry.describe(chosen) if chosen else "")
        for editor, field in ((self.name, "name"), (self.note, "note")):
            text = getattr(chosen, field, "")
            if editor.text() != text:  # or the cursor would jump while the user types
                editor.setText(text)

    def go_to(self, row: Annotation) -> None:
        self.state.reveal_requested.emit(row)
        for canvas in self.canvases:
            points = self.state.geometry.annotation_points(row, canvas.image)
            if points is not None and np.isfinite(points).any():
                canvas.centre_on(np.nanmean(points, axis=0), zoom=False)

    def _type(self, step: str, **text: str) -> None:
        self.change(step, self.current, True, **text)

    def _choose_colour(self) -> None:
        chosen = QColorDialog.getColor(
            QColor(self.state.annotation_colour), self, "Annotation colour"
        )
        if chosen.isValid():
            self.state.annotation_colour = chosen.name()
            self.change("Colour annotation", self.current, colour=self.state.annotation_colour)
