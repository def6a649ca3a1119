"""The side page for outlining lesions: who draws, what, with which tool, and what it comes to."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QLabel,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ....core.project.specimen import name_key
from ...panels.annotations_page import AnnotationsPage, in_one_unit
from ...state.retina_state import RetinaState
from ...widgets.actions import button
from ...widgets.controls import side_by_side
from ...widgets.labels import plain_label, shorten
from ..pages.choices import choices
from . import outline_commands as commands

if TYPE_CHECKING:
    from ....core.analysis.lesions.measuring import LesionVisit

_LONGEST_NAME = 130  # screen pixels
_MOST_REMARKS = 2


class GradePage(QWidget):
    """Holds the tab's table of annotations, between the tools and the visit's totals."""

    typed = Signal()
    """A class was entered, so the keys can go back to the images."""

    def __init__(
        self, state: RetinaState, tools: Sequence[QAction], table: AnnotationsPage
    ) -> None:
        super().__init__()
        self._state = state
        self.name = QPushButton()
        self.name.setToolTip("Who is grading. Click to change it.")
        self.blind = QCheckBox("Blind")
        self.blind.setToolTip("Hide other graders' outlines and measures, and every file's name")
        self.lesion_class = choices({}, "What you outline next. Each class is measured apart.")
        self.lesion_class.setEditable(True)
        self.lesion_class.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.lesion_class.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        editor = self.lesion_class.lineEdit()
        assert editor
        editor.setPlaceholderText("Such as atrophy")
        self.erase = QCheckBox("Erase")
        self.erase.setToolTip("Holding Shift does the same")
        self.give_class = QPushButton("Put the selected one in this class")
        self.confirm = QPushButton("Confirm copies")
        self.confirm.setToolTip("The dashed copies are right as they are, so measure them")
        self.totals, self.scale = plain_label(), plain_label(muted=True)
        self.copy, self.masks = QPushButton("Copy to next visit"), QPushButton("Import masks…")
        self.masks.setToolTip("Outlines from another program, as pictures of the same size")
        self.compare = QPushButton("Compare graders…")
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 6, 6)
        column.setSpacing(4)
        column.addLayout(grid := QGridLayout())
        grid.setColumnStretch(1, 1)
        rows = ("Grader", self.name, self.blind), ("Class", self.lesion_class, self.erase)
        for row, (label, *controls) in enumerate(rows):
            for place, widget in enumerate((QLabel(label), *controls)):
                grid.addWidget(widget, row, place)
        column.addWidget(side_by_side(*map(button, tools)))
        table.embed("Nothing is drawn on this image yet. Choose a tool above.")
        column.addWidget(table, 1)
        for widget in (self.give_class, self.confirm, self.totals, self.scale):
            column.addWidget(widget)
        column.addWidget(side_by_side(self.copy, self.masks))
        column.addWidget(self.compare)
        self.name.clicked.connect(state.grader.name_requested)
        self.blind.clicked.connect(self._switch_blind)
        self.lesion_class.currentTextChanged.connect(self._class_typed)
        self.lesion_class.activated.connect(self.typed)
        editor.returnPressed.connect(self.typed)
        self.erase.toggled.connect(self._switch_erasing)
        self.give_class.clicked.connect(partial(commands.give_class, state))
        self.confirm.clicked.connect(partial(commands.confirm_copies, state))
        self.copy.clicked.connect(partial(commands.copy_to_next_visit, state))
        self.masks.clicked.connect(partial(commands.import_masks, state, self))
        self.compare.clicked.connect(self._compare)
        state.reveal_requested.connect(self._take_class_of_chosen)

    def refresh(self) -> None:
        """Show the tab's eye."""
        state, grader, eye = self._state, self._state.grader, self._state.item
        name = shorten(grader.name, self.fontMetrics(), _LONGEST_NAME).replace("&", "&&")
        self.name.setText(name or "Your name…")
        self.blind.setChecked(grader.is_blind)
        self._list_classes()
        marks = commands.own_marks(state, eye) if eye else []
        chosen, wanted = commands.chosen_outline(state), state.pen.lesion_class
        is_other = chosen is not None and name_key(chosen.lesion_class) != name_key(wanted)
        self.give_class.setVisible(is_other and bool(wanted))
        self.confirm.setVisible(any(each.is_copy for each in marks))
        totals = state.outlines.totals
        has_scale = bool(state.frame and state.frame.scale)
        if totals is not None or not has_scale:
            totals = totals if totals and has_scale else []
            self.totals.setText(self._extents_text() + _describe(totals))
        elif self.totals.text():  # As many lines as before, so that the buttons hold still.
            self.totals.setText("Measuring…" + "\n" * self.totals.text().count("\n"))
        advice = "" if has_scale else " You can set one on the Eye page."
        self.scale.setText(state.scale_text() + advice if eye else "")
        has_outlines = any(each.is_outline or each.shape == "extent" for each in marks)
        has_next = commands.image_of_next_visit(state) is not None
        self.copy.setEnabled(has_outlines and has_next)
        self.copy.setToolTip(
            "Start the next visit from your outlines on this image"
            if has_next
            else "No later visit is joined to this image"
        )
        self.masks.setEnabled(eye is not None and not grader.is_blind)
        self.compare.setEnabled(eye is not None and not grader.is_blind)

    def _extents_text(self) -> str:
        sizes = in_one_unit([*map(self._state.geometry.measure, self._state.joined_extents())])
        more = f" and {len(sizes) - 3} more" if sizes[3:] else ""
        return f"The extents join into {', '.join(sizes[:3])}{more}.\n" if sizes else ""

    def _list_classes(self) -> None:
        """Offer the project's classes. A blind grader needs the same names, so sees them too."""
        box, eyes = self.lesion_class, self._state.document.committed.eyes
        names = sorted({each.lesion_class for eye in eyes for each in eye.annotations} - {""})
        if names != [box.itemText(row) for row in range(box.count())]:
            with QSignalBlocker(box):
                text = box.currentText()
                box.clear()
                box.addItems(names)
                box.setEditText(text)
            if len(names) == 1 and not text and not box.hasFocus():
                box.setEditText(names[0])

    def _class_typed(self, text: str) -> None:
        self._state.pen.lesion_class = text.strip()
        self._state.update()

    def _take_class_of_chosen(self) -> None:
        if chosen := commands.chosen_outline(self._state):
            self.lesion_class.setEditText(chosen.lesion_class)

    def _switch_erasing(self, erases: bool) -> None:
        self._state.pen.erases = erases
        self._state.update()

    def _switch_blind(self, is_blind: bool) -> None:
        grader = self._state.grader
        if is_blind:  # It is usually a second person who has just sat down.
            grader.name_requested.emit()
        grader.set(grader.name, is_blind)
        if is_blind and not grader.is_blind:
            self._state.document.notify("Blind grading needs your name, to tell your outlines by.")
        self.blind.setChecked(grader.is_blind)

    def _compare(self) -> None:
        from .agreement_dialog import show_agreement

        show_agreement(self._state, self)


def _describe(totals: "Sequence[LesionVisit]") -> str:
    """Give each class's area at this visit, and then whatever speaks against any of them."""
    has_several = len({name_key(total.grader) for total in totals}) > 1
    lines = []
    for total in totals:
        name = total.foci[0].outline.lesion_class or "lesions"
        name += f" by {total.grader or 'no name'}" * has_several
        area = "not measured" if total.area_mm2 is None else f"{total.area_mm2:.3f} mm²"
        lines.append(f"This visit, {name}: {area}")
    doubts = (f"Check: {doubt}" for total in totals for doubt in total.area_doubts)
    remarks = dict.fromkeys([*doubts, *(note for total in totals for note in total.notes)])
    return "\n".join([*lines, *list(remarks)[:_MOST_REMARKS]])
