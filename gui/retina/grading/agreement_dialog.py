"""How well two graders agree, over the whole study."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.analysis.lesions.agreement import (
    Agreement,
    Comparison,
    compare_graders,
    pool_comparisons,
)
from ....core.analysis.lesions.measuring import measure_lesions
from ....core.base.progress import Progress
from ....core.project.project import Project
from ...panels.tree_rows import STATUS_WORDS
from ...state.retina_state import RetinaState
from ...widgets import dialogs, theme
from ...widgets.controls import choice_box
from ...widgets.labels import WholeWords, plain_label, plain_tip

_NOBODY = (
    "No visit has been outlined by two graders in the same class. "
    "The second grader ticks Blind on the Grade page, gives a name, and outlines the same images."
)
_MEANING = (
    "Dice is the overlap of two graders' outlines: 1 is the same, and 0 is none. About 95% of the "
    "differences in area lie between the limits of agreement (Bland and Altman)."
)


def show_agreement(state: RetinaState, parent: QWidget) -> None:
    """Compare the graders in the background, and then show the result."""

    def show(agreements: list[Agreement]) -> None:
        if state.grader.is_blind:
            return
        if agreements:
            AgreementDialog(agreements, parent).open()
        else:
            dialogs.warn(parent, _NOBODY)

    state.worker.run("Comparing the graders", partial(_compare, state.document.committed), show)


class AgreementDialog(QDialog):
    """One class and pair of graders at a time: its summary, its visits and their plot."""

    def __init__(self, agreements: Sequence[Agreement], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Agreement between graders")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._agreements = agreements
        self.choice = choice_box("The class and the two graders")
        for first, *_ in (each.comparisons for each in agreements):
            names = " and ".join(_graders(first))
            self.choice.addItem(f"{first.lesion_class or 'Lesions'}: {names}")
        self.summary, self.table = plain_label(), QTableWidget(0, 6)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setItemDelegate(WholeWords(self.table))
        self.table.verticalHeader().hide()
        self.table.horizontalHeader().setStretchLastSection(True)
        self.plot = pg.PlotWidget(background=theme.CANVAS_BACKGROUND, enableMenu=False)
        for side, words in (("bottom", "Mean of both areas, mm²"), ("left", "Difference, mm²")):
            self.plot.getAxis(side).enableAutoSIPrefix(False)
            self.plot.setLabel(side, words)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(self.choice)
        column.addWidget(self.summary)
        column.addLayout(row := QHBoxLayout(), 1)
        row.addWidget(self.table, 3)
        row.addWidget(self.plot, 2)
        column.addWidget(plain_label(_MEANING, muted=True))
        column.addWidget(buttons)
        self.resize(940, 500)
        self.choice.currentIndexChanged.connect(self._show)
        self._show(0)

    def _show(self, index: int) -> None:
        agreement = self._agreements[index]
        first, second = _graders(agreement.comparisons[0])
        lines = [f"Mean Dice: {_number(agreement.mean_dice)}."]
        if limits := agreement.limits():
            lines.append(
                f"Area, {second} less {first}: {limits.bias:+.3f} mm² on average. "
                f"Limits of agreement: {limits.lower:+.3f} to {limits.upper:+.3f} mm²."
            )
        lines += [f"Check: {agreement.message}"] * bool(agreement.message)
        self.summary.setText("\n".join(lines))
        self.table.setHorizontalHeaderLabels(
            ["Eye", "Visit", f"{first}, mm²", f"{second}, mm²", "Dice", "Status"]
        )
        self.table.setRowCount(len(agreement.comparisons))
        for row, each in enumerate(agreement.comparisons):
            image = each.first.foci[0].image
            eye = f"{image.subject or image.id} {image.known_side[0] or ''}".strip()
            numbers = map(_number, (each.first.area_mm2, each.second.area_mm2, each.dice))
            texts = eye, each.first.visit, *numbers, STATUS_WORDS[each.status]
            for column, text in enumerate(texts):
                self.table.setItem(row, column, cell := QTableWidgetItem(text))
                cell.setToolTip(plain_tip(each.message))
        self.table.resizeColumnsToContents()
        self._plot(agreement)

    def _plot(self, agreement: Agreement) -> None:
        self.plot.clear()
        first, second = np.reshape(agreement.areas_mm2, (-1, 2)).T
        dots = pg.ScatterPlotItem((first + second) / 2, second - first, brush=theme.colour("track"))
        self.plot.addItem(dots)
        if limits := agreement.limits():
            self.plot.addLine(y=limits.bias, pen=theme.colour("highlight"))
            for limit in (limits.lower, limits.upper):
                self.plot.addLine(y=limit, pen=pg.mkPen(theme.colour("highlight"), dash=[4, 4]))


def _compare(project: Project, progress: Progress) -> list[Agreement]:
    comparisons: list[Comparison] = []
    study_eyes = project.study_eyes()
    for done, study_eye in enumerate(study_eyes):
        progress(done / len(study_eyes), "")
        comparisons += compare_graders(measure_lesions(study_eye))
    return pool_comparisons(comparisons)


def _graders(comparison: Comparison) -> tuple[str, str]:
    return comparison.first.grader or "no name", comparison.second.grader or "no name"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
