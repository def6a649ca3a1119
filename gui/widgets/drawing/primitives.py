"""Many dots or lines of one colour, drawn in one call."""

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from ....core.base.types import Points


class _Marks(QGraphicsItem):
    """Marks drawn with one pen, whose width is in screen pixels."""

    def __init__(self) -> None:
        super().__init__()
        self._pen = QPen()
        self._bounds = QRectF()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def _redraw(self, colour: str, width: float, bounds: QRectF) -> None:
        self.prepareGeometryChange()
        self._pen = QPen(QColor(colour), width, c=Qt.PenCapStyle.SquareCap)
        self._pen.setCosmetic(True)
        self._bounds = bounds
        self.update()


class Dots(_Marks):
    """Dots that keep their size on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.points: Points = np.empty((0, 2))

    def set_dots(self, points: Points, colour: str, size: float) -> None:
        """Replace the dots with these (n, 2) finite ones."""
        self.points = points
        bounds = QRectF(*(points.min(axis=0) - size), *(np.ptp(points, axis=0) + 2 * size))
        self._redraw(colour, size, bounds)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.setPen(self._pen)
        painter.drawPointsNp(*np.ascontiguousarray(self.points.T))


class Segments(_Marks):
    """Separate straight lines, one screen pixel wide."""

    def __init__(self) -> None:
        super().__init__()
        self.segments: Points = np.empty((0, 2, 2))
        self._lines = PrimitiveArray(QLineF, 4)

    def set_segments(self, segments: Points, colour: str) -> None:
        """Replace the lines with these (n, 2, 2) finite ones."""
        self.segments = segments
        self._lines.resize(len(segments))
        self._lines.ndarray()[:] = segments.reshape(-1, 4)
        low, high = segments.min() - 1, segments.max() + 1
        self._redraw(colour, 1, QRectF(low, low, high - low, high - low))

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.setPen(self._pen)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawLines(*self._lines.drawargs())
