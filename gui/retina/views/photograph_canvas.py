"""The photograph's canvas, which can also show a colour bar and measured values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter

from ....core.base.types import XY, Array
from ...widgets.drawing import captions
from .picture_canvas import PictureCanvas

_PLATE, _INK = QColor(0, 0, 0, 150), QColor("#f2f3f5")
_BAR_WIDTH, _BAR_HEIGHT, _MARGIN = 12, 150, 6


@cache
def map_colours() -> Array:
    """Return a map's RGBA table, in which 0 is clear."""
    table = np.zeros((256, 4), np.uint8)
    table[1:] = pg.colormap.get("viridis").getLookupTable(nPts=255, alpha=True)
    return table


@dataclass(frozen=True)
class ColourScale:
    """The values at the two ends of the colours."""

    low: float
    high: float
    unit: str
    colours: Callable[[], Array] = map_colours


@dataclass(frozen=True)
class Values:
    """Texts centred on points of the photograph, and a line that says what they are."""

    points: Sequence[XY] = ()
    texts: Sequence[str] = ()
    summary: str = ""


class PhotographCanvas(PictureCanvas):
    """Draws its legend over the picture, at a size that zooming leaves alone."""

    def __init__(self) -> None:
        super().__init__("fundus", "Photograph")
        self.colour_scale: ColourScale | None = None
        self.values = Values()

    def set_legend(self, scale: ColourScale | None, values: Values) -> None:
        """Show a colour bar, or none, and these values."""
        if (scale, values) != (self.colour_scale, self.values):
            self.colour_scale, self.values = scale, values
            self.view.update()

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.save()
        painter.resetTransform()
        painter.setFont(self.font())
        area = QRectF(self.viewport().rect())
        bar = [_draw_bar(painter, area, self.colour_scale)] if self.colour_scale else []
        self._draw_values(painter, bar)
        above_scale_bar = area.adjusted(0, 0, 0, -painter.fontMetrics().height() - 6)
        corner = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft
        captions.draw_tag(painter, above_scale_bar, corner, self.values.summary)
        painter.restore()
        super().drawForeground(painter, rect)

    def _draw_values(self, painter: QPainter, taken: list[QRectF]) -> None:
        """Write the values in order, leaving out any that would cover what is written already."""
        for point, text in zip(self.values.points, self.values.texts, strict=True):
            metrics = painter.fontMetrics()
            plate = QRectF(0, 0, metrics.horizontalAdvance(text) + 4, metrics.height())
            plate.moveCenter(QPointF(*self.to_screen(point)))
            if not any(map(plate.intersects, taken)):
                taken.append(plate)
                painter.fillRect(plate, _PLATE)
                painter.setPen(_INK)
                painter.drawText(plate, Qt.AlignmentFlag.AlignCenter.value, text)


def _draw_bar(painter: QPainter, area: QRectF, scale: ColourScale) -> QRectF:
    line = painter.fontMetrics().height()
    widest = max(f"{scale.low:g}", f"{scale.high:g}", key=len)
    width = _BAR_WIDTH + painter.fontMetrics().horizontalAdvance(widest) + 16
    plate = QRectF(area.right() - _MARGIN - width, 0, width, _BAR_HEIGHT + 2.5 * line)
    plate.moveTop(area.center().y() - plate.height() / 2)
    bar = QRectF(plate.left() + 5, plate.top() + 1.7 * line, _BAR_WIDTH, _BAR_HEIGHT)
    gradient = QLinearGradient(bar.bottomLeft(), bar.topLeft())
    for index in range(1, 256, 2):
        gradient.setColorAt((index - 1) / 254, QColor(*scale.colours()[index].tolist()))
    painter.fillRect(plate, _PLATE)
    painter.fillRect(bar, gradient)
    painter.setPen(_INK)
    painter.drawText(plate, Qt.AlignmentFlag.AlignHCenter.value, scale.unit)
    for share in (0, 0.5, 1):
        at = QPointF(bar.right() + 5, bar.bottom() - share * bar.height() + line / 3)
        painter.drawText(at, f"{scale.low + share * (scale.high - scale.low):g}")
    return plate
