"""Up to millions of coloured points, drawn in a time that depends on the screen and not on them."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from ....core.base.types import Array, Points

_MOST_DOTS, _MOST_RINGS = 12_000, 1000
_DOT = 2.5
_SMALLEST_RING = 7
_SHEET_SIDE = 2048
_BINS = 256


class Cloud(QGraphicsItem):
    """Points as rings when they are few and large, as dots, or else as a picture of the dots.

    No point is left out: in the picture, each one lights the pixel that it falls in.
    """

    def __init__(self) -> None:
        super().__init__()
        self.points: Points = np.empty((0, 2))
        self._bounds = QRectF()

    def set_points(
        self, points: Points, kinds: Array, colours: Sequence[str], diameter: float
    ) -> None:
        """Replace the points with (n, 2) finite ones, each with its index into `colours`."""
        self.prepareGeometryChange()
        self.points, self._diameter = points, float(diameter)
        self._colours = [QColor(colour) for colour in colours]
        x, y = np.ascontiguousarray(points.T)
        self._corner = np.array([x.min(), y.min()])
        self._side = float(max(np.ptp(x), np.ptp(y), 1)) * (1 + 1e-6)
        # Sorted into a grid of bins, the points in view are a few slices.
        per_bin = _BINS / self._side
        bins = ((y - y.min()) * per_bin).astype(np.uint16) * np.uint16(_BINS)
        bins += ((x - x.min()) * per_bin).astype(np.uint16)
        order = np.argsort(bins, kind="stable")
        self._x, self._y, self._kinds = x[order], y[order], kinds[order]
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(bins, minlength=_BINS**2))])
        self._sheets: dict[int, tuple[QImage, Array]] = {}
        margin = diameter + self._side / 16
        self._bounds = QRectF(*(self._corner - margin), *[self._side + 2 * margin] * 2)
        self.update()

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        transform = painter.worldTransform()
        zoom, margin = float(np.hypot(transform.m11(), transform.m12())), self._diameter
        seen = transform.inverted()[0].mapRect(QRectF(painter.viewport()))
        seen.adjust(-margin, -margin, margin, margin)
        starts, ends = self._slices_in(seen)
        count = int((ends - starts).sum())
        side = int(2 ** np.ceil(np.log2(max(self._side * zoom / _DOT, 1))))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        if count > _MOST_DOTS and side <= _SHEET_SIDE:
            whole = QRectF(self._corner[0], self._corner[1], self._side, self._side)
            if side not in self._sheets:
                self._sheets[side] = self._sheet(slice(None), whole, side, side)
            painter.drawImage(whole, self._sheets[side][0])
        elif count:
            members = np.concatenate([*map(np.arange, starts, ends)])
            if count > _MOST_DOTS:
                width, height = (int(n * zoom / _DOT) + 1 for n in (seen.width(), seen.height()))
                sheet = self._sheet(members, seen, width, height)
                painter.drawImage(seen, sheet[0])
            else:
                as_rings = count <= _MOST_RINGS and self._diameter * zoom >= _SMALLEST_RING
                self._draw_each(painter, members, as_rings)

    def _slices_in(self, seen: QRectF) -> tuple[Array, Array]:
        corners = np.reshape(seen.getCoords(), (2, 2))  # type: ignore[call-overload]
        bins = np.floor((corners - self._corner) * _BINS / self._side) + np.array([[0], [1]])
        (left, top), (right, bottom) = bins.clip(0, _BINS).astype(int)
        rows = _BINS * np.arange(top, bottom)
        return self._starts[rows + left], self._starts[rows + right]

    def _sheet(
        self, members: Array | slice, area: QRectF, width: int, height: int
    ) -> tuple[QImage, Array]:
        """Return a picture of some points over an area, and the array that it does not copy."""
        columns = (self._x[members] - area.left()) * (width / area.width()) + 1
        rows = (self._y[members] - area.top()) * (height / area.height()) + 1
        framed = np.zeros((height + 2, width + 2), np.uint32)  # The frame takes what lies beyond.
        inks = np.array([colour.rgba() for colour in self._colours], np.uint32)
        at = rows.clip(0, height + 1).astype(np.intp), columns.clip(0, width + 1).astype(np.intp)
        framed[at] = inks[self._kinds[members]]
        pixels = framed[1:-1, 1:-1].copy()
        kind = QImage.Format.Format_ARGB32_Premultiplied
        return QImage(pixels.data, width, height, 4 * width, kind), pixels

    def _draw_each(self, painter: QPainter, members: Array, as_rings: bool) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, as_rings)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        kinds, radius = self._kinds[members], 0.65 * self._diameter
        for kind in np.unique(kinds).tolist():
            pen = QPen(self._colours[kind], 1 if as_rings else _DOT, c=Qt.PenCapStyle.SquareCap)
            pen.setCosmetic(True)
            painter.setPen(pen)
            x, y = self._x[members[kinds == kind]], self._y[members[kinds == kind]]
            if as_rings:
                for centre in map(QPointF, x.tolist(), y.tolist()):
                    painter.drawEllipse(centre, radius, radius)
            else:
                painter.drawPointsNp(x, y)
