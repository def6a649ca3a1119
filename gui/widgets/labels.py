"""Labels for text that may come from users, and so must never be read as markup."""

from html import escape
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPalette
from PySide6.QtWidgets import QLabel, QSizePolicy, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ...core.base.words import shorten_until


def plain_label(text: str = "", muted: bool = False) -> QLabel:
    """Return a wrapping label that shows its text as it is."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    if muted:
        label.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    return label


def heading(text: str) -> QLabel:
    """Return the bold title of a group of controls."""
    label = plain_label(text)
    font = label.font()
    font.setBold(True)
    label.setFont(font)
    return label


def plain_tip(text: str) -> str:
    """Return a tooltip that shows `text` as it is. Tooltips have no plain-text mode."""
    return f"<p style='white-space:pre-wrap'>{escape(text)}</p>" if text else ""


def shorten(text: str, metrics: QFontMetrics, width: float) -> str:
    """Leave whole words out of the middle of a line, until it is no wider than `width`."""
    return shorten_until(text, lambda shorter: metrics.horizontalAdvance(shorter) <= width)


class WholeWords(QStyledItemDelegate):
    """Has a table or a tree shorten its texts by whole words, where Qt would cut them anywhere."""

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        cell, style = QStyleOptionViewItem(option), option.widget.style()
        self.initStyleOption(cell, index)
        room = style.subElementRect(QStyle.SubElement.SE_ItemViewItemText, cell, cell.widget)
        margin = style.pixelMetric(QStyle.PixelMetric.PM_FocusFrameHMargin) + 1
        cell.text = shorten(cell.text, QFontMetrics(cell.font), room.width() - 2 * margin)
        cell.textElideMode = Qt.TextElideMode.ElideNone
        style.drawControl(QStyle.ControlElement.CE_ItemViewItem, cell, painter, cell.widget)


class OneLine(QLabel):
    """Plain text in whatever width is left. What does not fit is left to the tooltip."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: object) -> None:
        line = " ".join(self.text().split())
        shown = shorten(line, self.fontMetrics(), self.width())
        self.setToolTip(plain_tip(line) if shown != line else "")
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter.value, shown)


class ElidedLabel(QLabel):
    """A file's name, cut short in the middle to fit. Its tooltip holds the whole path."""

    def __init__(self) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._name = ""

    def set_path(self, path: Path) -> None:
        """Name a file."""
        self._name = path.name
        self.setToolTip(plain_tip(str(path)))
        self.resizeEvent(None)

    def resizeEvent(self, event: object) -> None:
        self.setText(shorten(self._name, self.fontMetrics(), self.width()))
