"""The plot of groups in the chosen structure."""

import numpy as np
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QToolTip

from ....core.base.types import XY
from ....core.exports.figures.group_plot import group_plot, number_text
from ...widgets.labels import plain_tip
from .figure_view import FigureView
from .results_state import ResultsState

_NEAR_PIXELS = 9


class GroupView(FigureView):
    """Pointing at a dot names its animal, and a click shows that animal alone."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__(state, "groups")
        self.canvas.pointed.connect(self._point)

    def refresh(self) -> None:
        """Draw the current structure."""
        results, row, side = self.state.results, self.state.row, self.state.side_index
        if not self.changes.any_in("plot", results, row, side, self.state.message):
            return
        if results is None or row is None:
            self.show_figure(None, "Choose a structure." if results else self.state.message)
        else:
            self.show_figure(lambda inches, *_: group_plot(results, row, side, inches))

    def _point(self, axes: int, xy: XY, is_click: bool) -> None:
        results, rendering = self.state.results, self.canvas.rendering
        QToolTip.hideText()
        if axes or results is None or rendering is None:
            return
        plot = rendering.figure.axes[0]
        for dot in plot.lines:
            place = np.asarray(dot.get_xydata())[:1]
            is_near = (
                np.linalg.norm(np.subtract(*plot.transData.transform([*place, xy]))) < _NEAR_PIXELS
            )
            if dot.get_marker() == "o" and is_near:
                name = str(dot.get_label())
                QToolTip.showText(QCursor.pos(), plain_tip(f"{name}: {number_text(place[0, 1])}"))
                if is_click:
                    self.state.show(specimen=name)
                return
