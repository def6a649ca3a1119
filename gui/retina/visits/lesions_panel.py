"""The eye's lesions: the buttons that outline them, their areas, and their growth."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QPushButton, QVBoxLayout, QWidget

from ....core.analysis.lesions.measuring import LesionVisit, Series, measure_lesions
from ....core.project.specimen import name_key
from ...widgets.actions import action, button
from ...widgets.controls import choice_box, set_choices, side_by_side
from ...widgets.drawing.changes import Changes
from ...widgets.labels import heading, plain_label
from ..pages.scale_controls import ScaleControls
from .exporting import export_eye
from .growth_plot import GrowthPlot
from .outlining import Mode, Outlining
from .status_table import Row, StatusTable
from .visits_state import Choice, VisitsState

_HOW = (
    "Press Draw, then hold the mouse button and go round a lesion. A second loop adds to the "
    "outline. Erase takes a part away, or makes a hole."
)
_COPIES = "Dashed outlines are copies, and give no area yet. Change them, or press Confirm."
_NUMBERS = (
    "Each row's rate is since the first visit. ± is the error from joining the pictures, "
    "and not from your outlines."
)


class LesionsPanel(QWidget):
    """Shows one lesion at a time, or all of a class together."""

    def __init__(self, state: VisitsState, outlining: Outlining) -> None:
        super().__init__()
        self._state, self._outlining, self._changes = state, outlining, Changes()
        self.series: list[Series] = []
        self._chosen = ""
        self.draw = action(
            self, "Draw", lambda: self._toggle("draw"), shortcut="D", icon="lasso", checkable=True
        )
        self.erase = action(
            self,
            "Erase",
            lambda: self._toggle("erase"),
            shortcut="E",
            icon="eraser",
            checkable=True,
        )
        self.copy = action(
            self,
            "Copy to the next visit",
            outlining.copy_to_next,
            shortcut="C",
            icon="next",
            tip="Start the next visit's outlines from these",
        )
        self.confirm = action(
            self,
            "Confirm",
            outlining.confirm,
            icon="accept",
            tip="Say that this visit's copied outlines are right as they are",
        )
        self.commands = self.draw, self.erase, self.copy, self.confirm
        self.buttons = {each: button(each) for each in self.commands}
        self.lesion_class = choice_box(
            "What kind of lesion you draw, such as GA. Classes are measured apart."
        )
        self.lesion_class.setEditable(True)
        self.lesion_class.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        typed = self.lesion_class.lineEdit()
        assert typed is not None
        typed.setPlaceholderText("Class")
        self.chooser = choice_box("The lesion to show")
        self.square_root = QCheckBox("Square root")
        self.square_root.setToolTip(
            "Plot the area's square root, whose growth depends less on size"
        )
        self.table = StatusTable(["Visit", "Area, mm²", "mm² a year"])
        self.plot, self.growth, self.note = GrowthPlot(), heading(""), plain_label()
        self.scale, self.numbers = plain_label(muted=True), plain_label(_NUMBERS, muted=True)
        self.set_scale, self.export = (
            QPushButton("Set the scale…"),
            QPushButton("Export the lesions…"),
        )
        self._lay_out()
        typed.textEdited.connect(self._choose_class)
        self.lesion_class.textActivated.connect(self._choose_class)
        self.chooser.textActivated.connect(self._choose_series)
        self.square_root.toggled.connect(state.update)
        self.table.clicked.connect(lambda index: self._show_visit(index.row()))
        self.set_scale.clicked.connect(self._ask_for_scale)
        self.export.clicked.connect(lambda: export_eye(state, self, "lesions"))

    def refresh_commands(self) -> None:
        """Enable the commands, whose keys also work while the panel is hidden."""
        state, outlining = self._state, self._outlining
        drawn = outlining.drawn_at(state.current.visit)
        for command, mode in ((self.draw, "draw"), (self.erase, "erase")):
            command.setEnabled(bool(state.pictures))
            command.setChecked(outlining.mode == mode)
        self.copy.setEnabled(bool(drawn) and state.current.visit + 1 < len(state.visits))
        self.confirm.setEnabled(any(outline.is_copy for _, outline in drawn))

    def refresh(self) -> None:
        """Measure the lesions if the eye has changed, and show the chosen one."""
        state = self._state
        if self._changes.any_in("lesions", state.study_eye):
            self._measure()
        series = self.series[self.chooser.currentIndex()] if self.series else None
        for widget in (self._choices, self.plot, self.growth, self.numbers):
            widget.setVisible(series is not None)
        self.table.show_rows(
            [_row(state.name_of(v.index), v) for v in series.visits] if series else [], most_shown=6
        )
        is_root = self.square_root.isChecked()
        if series and self._changes.any_in("plot", series, is_root, self.palette().text().color()):
            colours = [*map(state.colour_of, range(len(state.visits)))]
            self.plot.show_series(series, colours, is_root)
            self.growth.setText(_growth_text(series, is_root))
        rows = sorted(series.visits, key=lambda v: v.index != state.current.visit) if series else []
        doubts = [each.message for each in rows if each.status != "ok"]
        self.note.setText(
            _COPIES if self.confirm.isEnabled() else state.tab.grader.masked(" ".join(doubts[:1]))
        )
        if series is None:
            self.note.setText(_HOW)
        scale = state.frame.scale if state.frame else None
        self.scale.setText(
            scale.text if scale else "This eye has no scale yet, so areas are unknown."
        )
        self.set_scale.setEnabled(bool(state.frame and state.frame.reference.base))
        self.export.setEnabled(series is not None)

    def _measure(self) -> None:
        state, outlining, chosen = self._state, self._outlining, self._chosen
        self.series = []
        if state.study_eye:
            measured = measure_lesions(state.study_eye)
            self.series = [
                *(measured.totals if len(measured.lesions) > len(measured.totals) else ()),
                *measured.lesions,
            ]
        self.series.sort(
            key=lambda series: name_key(series.grader) != name_key(state.tab.grader.name)
        )
        names = [", ".join(filter(None, (s.name, s.lesion_class, s.grader))) for s in self.series]
        set_choices(self.chooser, names, names.index(chosen) if chosen in names else 0)
        set_choices(self.lesion_class, [*filter(None, outlining.known_classes)], -1)
        self.lesion_class.setEditText(outlining.class_in_use)

    def _show_visit(self, row: int) -> None:
        measured = self.series[self.chooser.currentIndex()].visits[row]
        self._state.set(current=Choice(measured.index))

    def _toggle(self, mode: Mode) -> None:
        self._outlining.set_mode(None if self._outlining.mode == mode else mode)

    def _choose_series(self, name: str) -> None:
        self._chosen = name
        self._state.update()

    def _choose_class(self, text: str) -> None:
        self._state.tab.pen.lesion_class = text.strip()

    def _ask_for_scale(self) -> None:
        state, dialog = self._state, QDialog(self)
        dialog.setWindowTitle("The scale of this eye")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        controls, done = ScaleControls(state.tab), QPushButton("Close", autoDefault=False)
        column = QVBoxLayout(dialog)
        # A typed size is of the selected image's pixels, and a step to a visit selects nothing.
        on_show = [each.image.id for each in state.shown(state.current).pictures]
        if on_show and not (state.tab.item and state.tab.item.id in on_show):
            state.tab.selection.choose(on_show[0])
        if image := state.tab.item:
            column.addWidget(heading(state.tab.file_name(image)))
        column.addWidget(controls, 1)
        column.addWidget(done, alignment=Qt.AlignmentFlag.AlignRight)
        done.clicked.connect(dialog.accept)
        state.changed.connect(controls.refresh)
        controls.refresh()
        dialog.resize(420, 240)
        dialog.open()

    def _lay_out(self) -> None:
        draw, erase, copy, confirm = self.buttons.values()
        self._choices = side_by_side(self.chooser, self.square_root)
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 4, 2, 2)
        column.setSpacing(4)
        column.addWidget(side_by_side(draw, erase, self.lesion_class))
        column.addWidget(side_by_side(copy, confirm))
        column.addWidget(self._choices)
        column.addWidget(self.plot, 30)
        column.addWidget(self.growth)
        column.addWidget(self.table)
        column.addWidget(self.numbers)
        column.addWidget(self.note)
        column.addStretch(1)
        column.addWidget(self.scale)
        column.addWidget(side_by_side(self.set_scale, self.export))


def _with_error(value: float | None, error: float | None, digits: int = 2) -> str:
    if value is None:
        return "–"
    return f"{value:z.{digits}f}" + ("" if error is None else f" ± {error:.{digits}f}")


def _row(visit: str, measured: LesionVisit) -> Row:
    growth = measured.growth
    rate = _with_error(growth.mm2_per_year, growth.mm2_error) if growth else "–"
    area = _with_error(measured.area_mm2, measured.area_error_mm2)
    return Row((visit, area, rate), measured.status, measured.message)


def _growth_text(series: Series, is_square_root: bool) -> str:
    if (growth := series.growth) is None:
        return series.message
    doubt = "" if series.status == "ok" else "! Check. "
    if is_square_root:
        return (
            f"{doubt}Growth: {_with_error(growth.sqrt_mm_per_year, growth.sqrt_error, 3)} mm a year"
        )
    return f"{doubt}Growth: {_with_error(growth.mm2_per_year, growth.mm2_error)} mm² a year"
