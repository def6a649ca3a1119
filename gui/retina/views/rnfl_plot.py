"""The nerve fibre layer's thickness around the disc, as a curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg

from ...widgets import theme

if TYPE_CHECKING:
    from ....core.retina.layers.rnfl import RnflProfile

_DIRECTIONS = ("Temp", "Sup", "Nas", "Inf", "Temp")


class RnflPlot(pg.PlotWidget):  # type: ignore[misc]
    """Shows the circle on show, or else the first, with a mark at the chosen A-scan."""

    def __init__(self) -> None:
        super().__init__(background=theme.CANVAS_BACKGROUND, enableMenu=False)
        self.setAcceptDrops(False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(x=True, y=True, alpha=0.2)
        self.setXRange(0, 360, padding=0.09)
        self.getAxis("bottom").setTicks([[(90 * i, name) for i, name in enumerate(_DIRECTIONS)]])
        self.getAxis("left").enableAutoSIPrefix(False)
        self.setLabel("left", "µm")
        self.curve, self._mark = self.plot(connect="finite"), self.addLine(x=0)
        self._circle: RnflProfile | None = None

    def show_circles(self, circles: "Sequence[RnflProfile]", row: int, a_scan: int) -> None:
        """Draw one of these circles, or nothing while there are none."""
        circle = next(
            (each for each in circles if each.row == row), circles[0] if circles else None
        )
        self._mark.setVisible(circle is not None and circle.row == row)
        if circle is None:
            self.curve.clear()
        else:
            self._mark.setPen(theme.colour("track"))
            self._mark.setValue(circle.degrees[a_scan])
        if circle is not None and circle is not self._circle:
            order, pen = np.argsort(circle.degrees), pg.mkPen(theme.colour("highlight"), width=1.5)
            self.curve.setData(circle.degrees[order], circle.thickness_um[order], pen=pen)
            self.setYRange(0, max(250, np.nan_to_num(circle.thickness_um).max()))
            self.setTitle(circle.name)
        self._circle = circle
