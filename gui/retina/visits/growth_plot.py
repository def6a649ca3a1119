"""A lesion's area against time."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QWidget

from ....core.analysis.lesions.growth import DAYS_A_YEAR
from ....core.analysis.lesions.measuring import Series
from ...widgets import theme


class GrowthPlot(pg.PlotWidget):  # type: ignore[misc]
    """Each visit's area with its error bar, and the fitted growth within its uncertainty.

    Attributes
    ----------
    points
        (n, 2) years, or visits' numbers if a date is missing, and areas.
    """

    def __init__(self) -> None:
        super().__init__(background=None)
        self.setMinimumHeight(170)
        self.setMouseEnabled(False, False)
        self.setMenuEnabled(False)
        self.hideButtons()
        self.setAcceptDrops(False)
        for side in ("bottom", "left"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self.points = np.empty((0, 2))

    def sizeHint(self) -> QSize:
        return QSize(280, self.minimumHeight())

    def show_series(self, series: Series, colours: Sequence[str], is_square_root: bool) -> None:
        """Plot a lesion. `colours` has one for each of the eye's visits."""
        self.clear()
        ink = self.palette().text().color()
        measured = [each for each in series.visits if each.area_mm2 is not None]
        is_dated = all(each.day is not None for each in measured)
        x = np.array(
            [(v.day or 0) / DAYS_A_YEAR if is_dated else v.index + 1 for v in measured], float
        )
        areas = np.array([each.area_mm2 for each in measured], float)
        errors = np.array([each.area_error_mm2 or 0 for each in measured], float)
        low, y, high = np.maximum([areas - errors, areas, areas + errors], 0) ** (
            0.5 if is_square_root else 1
        )
        self.points = np.column_stack([x, y])
        for side, text in (
            ("bottom", "Years from the first visit" if is_dated else "Visit"),
            ("left", "√ area, mm" if is_square_root else "Area, mm²"),
        ):
            axis = self.getAxis(side)
            axis.setPen(ink)
            axis.setTextPen(ink)
            axis.setLabel(text)
        if not measured:
            return
        if (growth := series.growth) and is_dated:
            rates = (growth.mm2_per_year, growth.mm2_error)
            roots = (growth.sqrt_mm_per_year, growth.sqrt_error)
            self._draw_fit(*(roots if is_square_root else rates))
        beam = 0.03 * (np.ptp(x) or 1)
        self.addItem(pg.ErrorBarItem(x=x, y=y, top=high - y, bottom=y - low, beam=beam, pen=ink))
        self.addItem(
            pg.ScatterPlotItem(
                x,
                y,
                size=10,
                pen=ink,
                brush=[colours[each.index] for each in measured],
                symbol=["o" if each.status == "ok" else "t1" for each in measured],
            )
        )
        margin = 0.08 * (np.ptp(x) or 1)
        self.setRange(xRange=(x.min() - margin, x.max() + margin), yRange=(0, 1.1 * high.max()))

    def close(self) -> bool:
        # pyqtgraph's own deletes the scene's items behind Python's back, which can crash.
        return QWidget.close(self)

    def _draw_fit(self, rate: float, error: float | None) -> None:
        """Draw the line through the points' mean, between the steepest and the flattest likely."""
        middle, ends = self.points.mean(axis=0), np.sort(self.points[:, 0])[[0, -1]]
        line, flattest, steepest = (
            pg.PlotCurveItem(ends, middle[1] + slope * (ends - middle[0]), antialias=True)
            for slope in (rate, rate - (error or 0), rate + (error or 0))
        )
        shade = pg.mkColor(theme.colour("waiting"))
        line.setPen(shade, width=1.5)
        shade.setAlpha(70)
        self.addItem(pg.FillBetweenItem(flattest, steepest, brush=shade))
        self.addItem(line)
