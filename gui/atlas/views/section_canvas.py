"""The Atlas tab's canvas: it adds the sides, the SSIM colour bar, and the wheel for the pose."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QWheelEvent

from ....core.base.types import Points
from ...widgets.drawing import captions
from ...widgets.drawing.canvas import Canvas
from .pictures import HEAT_COLOURS

_MARGIN = 1.15
_ZOOM = 3  # at most, in case the tissue mask is wrong
_ROUNDED_BOX = np.array([(1, 0.5), (0.5, 1), (-0.5, 1), (-1, 0.5)])
"""Half of a box with its corners cut off, which tissue seldom fills."""
_Key = Qt.KeyboardModifier
_WHEEL = {
    _Key.ControlModifier: "distance",
    _Key.ShiftModifier: "pitch",
    _Key.AltModifier: "yaw",
    _Key.ControlModifier | _Key.ShiftModifier: "roll",
}


class SectionCanvas(Canvas):
    """A canvas in a section's pixels."""

    wheeled = Signal(str, float)
    """The part of the pose that a held key chose, and the wheel's notches."""

    def __init__(self, image: str) -> None:
        self._tissue: Points | None = None
        super().__init__(image)
        self.sides: Sequence[tuple[Points, str]] = ()
        self.score = self.pointed_at = ""
        self.colour_bar = False

    def set_tissue_bounds(self, corners: Points | None) -> None:
        """Say where the tissue is, by two corners. A view that was not zoomed goes there."""
        self._tissue = corners
        if self._fitted:
            self.fit()

    def fit(self) -> None:
        """Show all of the tissue, which may be a small part of the image."""
        if self._tissue is None or self.extent is None:
            super().fit()
            return
        span = np.maximum(_MARGIN * np.ptp(self._tissue, axis=0), np.divide(self.extent, _ZOOM))
        span = np.abs(self.to_upright(span * _ROUNDED_BOX)).max(axis=0)
        middle = self.to_upright(self._tissue.mean(axis=0))
        self._look_at(QRectF(*(middle - span / 2), *span), fitted=True)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() in _WHEEL:
            notches = (event.angleDelta().y() or event.angleDelta().x()) / 120
            self.wheeled.emit(_WHEEL[event.modifiers()], notches)
        else:
            super().wheelEvent(event)

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        super().drawForeground(painter, rect)
        painter.save()
        painter.resetTransform()
        painter.setFont(self.font())
        area = QRectF(self.viewport().rect())
        corner = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
        captions.draw_tag(painter, area, corner, self.score)
        above_scale = area.adjusted(0, 0, 0, -painter.fontMetrics().height() - 7)
        if self.pointed_at:
            _draw_paragraph(painter, above_scale, self.pointed_at)
        if self.colour_bar:
            self._draw_colour_bar(painter, area)
        font = self.font()
        font.setBold(True)
        painter.setFont(font)
        for point, text in self.sides:
            # They stay in view at any zoom, clear of the tags in the corners.
            margin = np.array([painter.fontMetrics().horizontalAdvance(text) / 2 + 9, 58])
            x, y = np.clip(self.to_screen(point), margin, (area.width(), area.height()) - margin)
            box = QRectF(x - 100, y - 20, 200, 40)
            captions.draw_tag(painter, box, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()

    def _draw_colour_bar(self, painter: QPainter, area: QRectF) -> None:
        line = painter.fontMetrics().height()
        ends = ("unlike", Qt.AlignmentFlag.AlignLeft), ("alike", Qt.AlignmentFlag.AlignRight)
        left, right = (painter.fontMetrics().horizontalAdvance(text) + 10 for text, _ in ends)
        width = left + 70 + right
        plate = QRectF(area.right() - width - 6, area.top() + line + 14, width, line + 4)
        bar = plate.adjusted(left, 5, -right, -5)
        shades = QLinearGradient(bar.topLeft(), QPointF(bar.right(), bar.top()))
        for index, colour in enumerate(HEAT_COLOURS):
            shades.setColorAt(index / (len(HEAT_COLOURS) - 1), QColor(*colour))
        painter.fillRect(plate, QColor(0, 0, 0, 150))
        painter.fillRect(bar, shades)
        painter.setPen(QColor("white"))
        for text, side in ends:
            flags = (side | Qt.AlignmentFlag.AlignVCenter).value
            painter.drawText(plate.adjusted(5, 0, -5, 0), flags, text)


def _draw_paragraph(painter: QPainter, area: QRectF, text: str) -> None:
    """Write at the bottom left. Long lines are wrapped, since a structure's whole name matters."""
    corner = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft
    flags, inner = corner.value | Qt.TextFlag.TextWordWrap.value, area.adjusted(11, 8, -11, -8)
    plate = painter.boundingRect(inner, flags, text).adjusted(-5, -2, 5, 2)
    painter.fillRect(plate, QColor(0, 0, 0, 175))
    painter.setPen(QColor("white"))
    painter.drawText(inner, flags, text)
