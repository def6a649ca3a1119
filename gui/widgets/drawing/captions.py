"""What a canvas writes over its picture: its title, labels, a scale bar and messages."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from ....core.geometry.scale_bars import scale_bar

_PLATE = QColor(0, 0, 0, 150)
_INK = QColor("#f2f3f5")
_MARGIN = 6


def draw_tag(painter: QPainter, area: QRectF, corner: Qt.AlignmentFlag, text: str) -> None:
    """Write text on a dark plate in a corner of `area`, cut short if it does not fit."""
    if not text:
        return
    inner = area.adjusted(_MARGIN + 5, _MARGIN + 2, -_MARGIN - 5, -_MARGIN - 2)
    elide, room = painter.fontMetrics().elidedText, int(inner.width())
    text = "\n".join(elide(line, Qt.TextElideMode.ElideRight, room) for line in text.split("\n"))
    box = painter.boundingRect(inner, corner.value, text)
    painter.fillRect(box.adjusted(-5, -2, 5, 2), _PLATE)
    painter.setPen(_INK)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter.value, text)


def draw_message(painter: QPainter, area: QRectF, text: str) -> None:
    """Write wrapped text in the middle of `area`."""
    flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
    inner = area.adjusted(24, 24, -24, -24)
    painter.fillRect(painter.boundingRect(inner, flags, text).adjusted(-10, -8, 10, 8), _PLATE)
    painter.setPen(QColor("#c4c9d1"))
    painter.drawText(inner, flags, text)


def draw_label(painter: QPainter, at: QPointF, text: str, colour: QColor) -> None:
    """Write beside a point, on a plate that keeps it legible on any picture."""
    metrics = painter.fontMetrics()
    width, height = metrics.horizontalAdvance(text) + 6, metrics.height()
    plate = QRectF(at.x() + 7, at.y() - 4 - height, width, height)
    painter.fillRect(plate, _PLATE)
    painter.setPen(colour)
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter.value, text)


def draw_scale_bar(painter: QPainter, area: QRectF, per_screen_pixel: float, unit: str) -> float:
    """Draw a scale bar at the bottom left of `area`, and return the width that it takes."""
    length, text = scale_bar(per_screen_pixel, unit)
    height = painter.fontMetrics().height() + 4
    width = length + painter.fontMetrics().horizontalAdvance(text) + 16
    plate = QRectF(area.left() + _MARGIN, area.bottom() - _MARGIN - height, width, height)
    painter.fillRect(plate, _PLATE)
    painter.fillRect(QRectF(plate.left() + 5, plate.center().y() - 1.5, length, 3), _INK)
    painter.setPen(_INK)
    painter.drawText(plate.adjusted(length + 6, 0, 0, 0), Qt.AlignmentFlag.AlignCenter.value, text)
    return width + _MARGIN
