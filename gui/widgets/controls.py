"""Small widgets that the side pages share."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from .labels import shorten


class AdvancedSwitch(QToolButton):
    """The button that unfolds what few users need, such as methods. It starts folded."""

    def __init__(self) -> None:
        super().__init__(autoRaise=True)
        self.setText("Advanced")
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.toggled.connect(self._point)
        self._point(False)

    def _point(self, is_open: bool) -> None:
        self.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)


class Advanced(QWidget):
    """A widget under an `AdvancedSwitch`."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self.switch = AdvancedSwitch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.switch)
        column.addWidget(content)
        content.hide()
        self.switch.toggled.connect(content.setVisible)


class WholeWordsBox(QComboBox):
    """A combo box that shortens its choice by whole words, where Qt would clip it."""

    def paintEvent(self, event: object) -> None:
        self.initStyleOption(option := QStyleOptionComboBox())
        box, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        room = self.style().subControlRect(box, option, field, self).width() - 2
        option.currentText = shorten(option.currentText, self.fontMetrics(), room)
        painter = QStylePainter(self)
        with painter:
            painter.setPen(self.palette().text().color())
            painter.drawComplexControl(box, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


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
    box = WholeWordsBox(minimumContentsLength=6)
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
