"""The rows of choices above the pictures."""

from functools import partial
from typing import get_args

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QHBoxLayout, QLabel, QMenu, QSizePolicy, QToolButton, QWidget

from ....core.project.eye import Eye
from ....core.project.frame.study_eye import StudyEye
from ...widgets.actions import action, button
from ...widgets.controls import choice_box, set_choices
from ...widgets.drawing.changes import Changes
from ..files.adding import ask_for_images
from ..files.joining import add_own_pictures, join_eye, needs_joining
from .exporting import export_eye
from .visits_state import Choice, View, VisitsState

_SWITCHES = {
    "scans_on_top": ("Show the scans on the picture", "S"),
    "is_matched": ("Match the visits' brightness", None),
    "with_doubtful": ("Include doubtful pictures", None),
    "is_true_to_scale": ("B-scans at true scale", "T"),
}
_OUTLINES = {
    "all": "Outlines of all visits",
    "own": "Outlines of this visit",
    "none": "No outlines",
}
_EXPORTS = {
    "lesions": "Lesions and their growth…",
    "thickness-change": "Change in thickness…",
    "mosaic": "Each visit's mosaics…",
    "eye-report": "A report on this eye…",
}


class ChoiceBar(QWidget):
    """The eye, the view, the kind of picture, and what it is compared with."""

    def __init__(self, state: VisitsState) -> None:
        super().__init__()
        self._state, self._changes = state, Changes()
        self._eyes: list[StudyEye] = []
        self._others: list[Choice] = []
        self.eye = choice_box("The eye on show")
        self.kind = choice_box("The kind of picture. A visit's pictures of one kind make a mosaic.")
        self.other = choice_box("The visit or the picture to compare with")
        self.add = action(self, "Add images…", self._add, shortcut="Ctrl+I", icon="add")
        self.join = action(
            self,
            "Join",
            self._join,
            shortcut="Ctrl+R",
            icon="run",
            tip="Join this eye's pairs and loose images. What is joined already stays as it is.",
        )
        self.own_pictures = action(self, "Add the scans' own pictures", self._add_own_pictures)
        views, outlines = QActionGroup(self), QActionGroup(self)
        self.views = {
            name: action(
                views, name, partial(state.set, view=name), shortcut=str(key), checkable=True
            )
            for key, name in enumerate(get_args(View), 1)
        }
        self.switches = {
            field: action(self, text, partial(self._flip, field), shortcut=key, checkable=True)
            for field, (text, key) in _SWITCHES.items()
        }
        self.outlines = {
            name: action(outlines, text, partial(state.set, outlines=name), checkable=True)
            for name, text in _OUTLINES.items()
        }
        self.commands = [self.add, self.join, *self.views.values(), *self.switches.values()]
        self.buttons = {each: button(each) for each in (self.add, self.join, *self.views.values())}
        self._lay_out()
        self.eye.activated.connect(lambda row: state.tab.selection.choose(self._eyes[row].ids[0]))
        self.kind.textActivated.connect(
            lambda kind: state.set(kind=kind, current=Choice(state.current.visit))
        )
        self.other.activated.connect(lambda row: state.set(other=self._others[row]))

    def refresh(self) -> None:
        """Show the state's choices."""
        state, project = self._state, self._state.document.committed
        if self._changes.any_in("eyes", project, state.tab.grader.is_blind):
            self._eyes = project.study_eyes()
            set_choices(self.eye, [self._name(each) for each in self._eyes], -1)
        ids = state.study_eye.ids if state.study_eye else ()
        self.eye.setCurrentIndex(next((n for n, e in enumerate(self._eyes) if e.ids == ids), -1))
        kinds = state.kinds
        set_choices(self.kind, kinds, kinds.index(state.kind_shown) if kinds else -1)
        self._list_others()
        for name, command in self.views.items():
            command.setChecked(name == state.view)
        for field, command in self.switches.items():
            command.setChecked(getattr(state, field))
        self.outlines[state.outlines].setChecked(True)
        self.add.setEnabled(not state.tab.grader.is_blind)
        is_idle = not state.tab.worker.working
        self.join.setEnabled(bool(state.study_eye and is_idle and needs_joining(state.study_eye)))
        self.own_pictures.setEnabled(is_idle and bool(state.scans))
        self._exports.setEnabled(bool(ids))

    def _list_others(self) -> None:
        state, listed = self._state, dict[Choice, str]()
        for visit in range(len(state.visits)):
            listed[Choice(visit)] = state.name_of(visit)
            own = [p for p in state.pictures if p.visit == visit and p.frame is state.frame]
            for each in own if own[1:] else ():
                listed[Choice(visit, each.key)] = (
                    f"    {each.kind}: {state.tab.file_name(each.image)}"
                )
        self._others = list(listed)
        pair = state.pair() if listed else ()
        other = next((each for each in pair if each != state.current), None)
        row = self._others.index(other) if other in listed else -1
        set_choices(self.other, list(listed.values()), row)
        self.other.view().setMinimumWidth(self.other.view().sizeHintForColumn(0) + 24)

    def _name(self, eye: StudyEye) -> str:
        side = f"{eye.side} eye" if eye.side else "side unknown"
        # While a project opens, the tab's selection still lists the last one's images.
        image = self._state.document.committed.find(eye.ids[0])
        assert isinstance(image, Eye)
        return f"{eye.subject or self._state.tab.file_name(image)}, {side}"

    def _flip(self, field: str) -> None:
        self._state.set(**{field: not getattr(self._state, field)})

    def _join(self) -> None:
        if self._state.study_eye:
            join_eye(self._state.tab, self._state.study_eye)

    def _add_own_pictures(self) -> None:
        if self._state.study_eye:
            add_own_pictures(self._state.tab, self._state.study_eye)

    def _add(self) -> None:
        ask_for_images(self._state.tab, self, beside=self._state.study_eye)

    def _lay_out(self) -> None:
        gaps = QAction(self), QAction(self)
        for gap in gaps:
            gap.setSeparator(True)
        exports = [
            action(self, text, partial(export_eye, self._state, self, format))
            for format, text in _EXPORTS.items()
        ]
        self._exports = self._menu_button("Export", exports)
        options = self._menu_button(
            "Options",
            [*self.switches.values(), gaps[0], *self.outlines.values(), gaps[1], self.own_pictures],
        )
        add, join, *views = self.buttons.values()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(3)
        for group in (
            (self.eye, add, join),
            views,
            (QLabel("Show"), self.kind),
            (QLabel("Compare with"), self.other),
            (options, self._exports),
        ):
            row.addSpacing(8 * bool(row.count()))
            for widget in group:
                row.addWidget(widget, int(widget in (self.eye, self.kind, self.other)))
        for each in self.buttons.values():
            each.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def _menu_button(self, text: str, commands: list[QAction]) -> QToolButton:
        made, menu = QToolButton(), QMenu(self)
        made.setText(f"{text}  ")  # The spaces leave room for the arrow.
        menu.addActions(commands)
        made.setMenu(menu)
        made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return made
