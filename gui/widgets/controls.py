"""Small widgets that the side pages share."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QWidget


def side_by_side(*widgets: QWidget) -> QWidget:
    """Return a row of widgets that share its width."""
    holder = QWidget()
    row = QHBoxLayout(holder)
    row.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        row.addWidget(widget, 1)
    return holder


def choice_box(tip: str) -> QComboBox:
    """Return a combo box whose entries cannot widen the page."""
    box = QComboBox(minimumContentsLength=6)
    box.setToolTip(tip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def set_choices(box: QComboBox, texts: Sequence[str], current: int) -> None:
    """Fill a combo box, without taking that for a choice."""
    with QSignalBlocker(box):
        if list(texts) != [box.itemText(row) for row in range(box.count())]:
            box.clear()
            box.addItems(texts)
        box.setCurrentIndex(current)
