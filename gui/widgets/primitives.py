"""Many dots or lines of one colour, drawn in one call."""

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from ...core.types import Points


class Dots(QGraphicsItem):
    """Dots that keep their size on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.points: Points = np.empty((0, 2))
        self._pen = QPen()
        self._bounds = QRectF()

    def set_dots(self, points: Points, colour: str, size: float) -> None:
        """Replace the dots with these (n, 2) finite ones."""
        self.prepareGeometryChange()
        self.points = points
        self._pen = QPen(QColor(colour), size, c=Qt.PenCapStyle.SquareCap)
        self._pen.setCosmetic(True)
        self._bounds = QRectF(*(points.min(axis=0) - size), *(np.ptp(points, axis=0) + 2 * size))
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.setPen(self._pen)
        painter.drawPointsNp(*np.ascontiguousarray(self.points.T))


class Segments(QGraphicsItem):
    """Separate straight lines, one screen pixel wide."""

    def __init__(self) -> None:
        super().__init__()
        self.segments: Points = np.empty((0, 2, 2))
        self._lines = PrimitiveArray(QLineF, 4)
        self._pen = QPen()
        self._bounds = QRectF()

    def set_segments(self, segments: Points, colour: str) -> None:
        """Replace the lines with these (n, 2, 2) finite ones."""
        self.prepareGeometryChange()
        self.segments = segments
        self._lines.resize(len(segments))
        self._lines.ndarray()[:] = segments.reshape(-1, 4)
        self._pen = QPen(QColor(colour), 1)
        self._pen.setCosmetic(True)
        low, high = segments.min() - 1, segments.max() + 1
        self._bounds = QRectF(low, low, high - low, high - low)
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.setPen(self._pen)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawLines(*self._lines.drawargs())
