"""The controls that the Retina tab's pages share."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QRegularExpressionValidator, QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from ...widgets.controls import WholeWordsBox

Row = tuple[str, QWidget] | QWidget


class _Choice(WholeWordsBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change a setting and start a fit


def choices(options: dict[Any, str], tip: str) -> QComboBox:
    """Return a box whose entries hold these values under these texts."""
    box = _Choice()
    for value, text in options.items():
        box.addItem(text, value)
    box.setToolTip(tip)
    box.setMinimumContentsLength(8)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the arrow keys go on moving the cursor
    return box


def choose(box: QComboBox, value: object) -> None:
    """Show the entry that holds a value, or else the first."""
    box.setCurrentIndex(max(box.findData(value), 0))


def form_of(page: QWidget, *rows: Row) -> QFormLayout:
    """Lay a page out as labelled rows, and rows of its whole width."""
    form = QFormLayout(page)
    form.setVerticalSpacing(5)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for row in rows:
        form.addRow(*row) if isinstance(row, tuple) else form.addRow(row)
    return form


class NumberField(QLineEdit):
    """A positive number that may be left empty, with a decimal point or a comma."""

    def __init__(self, tip: str) -> None:
        super().__init__()
        self.setToolTip(tip)
        self.setValidator(QRegularExpressionValidator(r"\d{0,3}([.,]\d*)?", self))
        self._owner = ""

    def show_value(self, value: float | None, owner: str) -> None:
        """Show an image's value, unless the user is typing another for the same image."""
        if owner != self._owner or not self.isModified():
            self.setText(f"{value:g}" if value else "")
        self._owner = owner

    def take_value(self) -> float | None:
        """Return what was typed, which then no longer counts as being typed."""
        self.setModified(False)
        return float(f"0{self.text().replace(',', '.')}") or None
