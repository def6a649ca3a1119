"""The side page that shows and changes the plane."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QGridLayout,
    QLabel,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from ....core.atlas.pose import distance_range, standard_views
from ...state.atlas_state import AtlasState
from ...widgets.actions import button
from ...widgets.controls import choice_box, set_choices, side_by_side
from ...widgets.labels import plain_label
from ..commands import Commands
from ..editing.corrections import STEEPEST, Corrections
from ..views.section_views import SectionViews
from ..wording import plane_position
from .locator import Locator
from .plots import SimilarityPlot

_TIPS = {
    "distance": "How deep in the atlas the cut lies. W and S, or Ctrl and the wheel",
    "pitch": "Tilts the cut from top to bottom. Shift+W and Shift+S, or Shift and the wheel",
    "yaw": "Tilts the cut from side to side. Shift+Q and Shift+E, or Alt and the wheel",
    "roll": "Turns the cut in its plane. Q and E, or Ctrl+Shift and the wheel",
}
_NOTCHES_A_STEP = 5


class PoseControl:
    """A slider and a typed value for one part of the pose."""

    def __init__(self, name: str, corrections: Corrections) -> None:
        self._name, self._corrections = name, corrections
        self._notch = 1.0
        self.label = QLabel()
        self.slider, self.field = QSlider(Qt.Orientation.Horizontal), QDoubleSpinBox()
        self.slider.setSingleStep(_NOTCHES_A_STEP)
        self.slider.setPageStep(4 * _NOTCHES_A_STEP)
        self.slider.setMinimumWidth(60)
        self.field.setKeyboardTracking(False)
        self.field.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.field.setWrapping(name == "roll")
        for widget in (self.slider, self.field):
            widget.setToolTip(_TIPS[name])
        self.slider.valueChanged.connect(self._slid)
        self.slider.sliderPressed.connect(self._pressed)
        self.slider.sliderReleased.connect(self._released)
        self.field.valueChanged.connect(partial(self._set, merge=True))
        self._dragging = self._moved = False

    def show_value(self, value: float, limits: tuple[float, float], step: float, unit: str) -> None:
        """Show a value, without taking it for an edit."""
        with QSignalBlocker(self.slider), QSignalBlocker(self.field):
            if not self.slider.isSliderDown():
                self._notch = step / _NOTCHES_A_STEP
                self.slider.setRange(*(round(limit / self._notch) for limit in limits))
                self.slider.setValue(round(value / self._notch))
            self.field.setSingleStep(step)
            shown = self.field.suffix(), self.field.value(), self.field.decimals()
            decimals = 1 if unit == "°" or step < 2 else 0
            if (unit, round(value, decimals), decimals) != shown:
                self.field.setDecimals(decimals)
                self.field.setSuffix(unit)
                self.field.setValue(round(value, 6) + 0.0)

    def end_drag(self) -> None:
        """Ignore the rest of a drag in progress."""
        self._dragging = self._moved = False

    def _pressed(self) -> None:
        self._dragging, self._moved = True, False

    def _slid(self, notches: int) -> None:
        if not self.slider.isSliderDown():
            self._set(notches * self._notch, merge=True)
        elif self._dragging:
            self._moved = True
            self._corrections.set_part(self._name, notches * self._notch, preview=True)

    def _released(self) -> None:
        if self._moved:
            self._set(self.slider.value() * self._notch, merge=False)
        self.end_drag()

    def _set(self, value: float, merge: bool) -> None:
        self._corrections.set_part(self._name, value, merge)


class PlanePage(QWidget):
    """Where the plane lies, its pose, the sides, and the pieces."""

    def __init__(
        self, state: AtlasState, views: SectionViews, corrections: Corrections, commands: Commands
    ) -> None:
        super().__init__()
        self._state = state
        self._corrections = corrections
        self._commands = commands
        self.locator = Locator(self._corrections)
        self.view = choice_box("The nearest standard plane. Choose one to start again from it.")
        self.view.activated.connect(self._choose_view)
        self.controls = {name: PoseControl(name, self._corrections) for name in _TIPS}
        self._origin = plain_label(muted=True)
        self.pieces = choice_box("What the controls and the Move tool act on")
        self.pieces.activated.connect(lambda row: state.choose_piece(row - 1 if row else None))
        self._piece_row = side_by_side(self.pieces, button(commands.rejoin, "Rejoin"))
        self.similarity = SimilarityPlot(state, views, corrections)
        assumed = QLabel("L and R are a guess")
        assumed.setToolTip("The atlas is symmetric, so the image cannot tell left from right")
        self._sides = side_by_side(
            assumed, button(commands.swap, "Swap"), button(commands.swap_all, "Swap all")
        )

        grid = QGridLayout()
        grid.setColumnStretch(0, 1)
        grid.setHorizontalSpacing(8)
        grid.setVerticalSpacing(0)
        for row, (name, control) in enumerate(self.controls.items()):
            control.label.setContentsMargins(0, 4, 0, 0)
            grid.addWidget(control.label, 2 * row, 0)
            grid.addWidget(control.slider, 2 * row + 1, 0)
            grid.addWidget(control.field, 2 * row, 1, 2, 1, Qt.AlignmentFlag.AlignBottom)
            # So that the keys work again at once.
            control.field.lineEdit().returnPressed.connect(views.section_canvas.setFocus)
            control.field.setFixedWidth(self.fontMetrics().horizontalAdvance("00000 µm") + 28)
            control.field.setRange(
                *{"distance": (-1e7, 1e7), "roll": (-180, 180)}.get(name, (-89, 89))
            )
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 6, 6)
        column.addWidget(self._piece_row)
        column.addWidget(self.locator)
        column.addWidget(side_by_side(self.view, self._origin))
        column.addLayout(grid)
        column.addWidget(self.similarity, 100)
        column.addStretch(1)
        column.addWidget(
            side_by_side(button(commands.flip, "Flip"), button(commands.quarter_turn, "Turn 90°"))
        )
        column.addWidget(button(commands.refine))
        column.addWidget(
            side_by_side(
                button(commands.remove_warp, "Keep it flat"), button(commands.reset, "Reset")
            )
        )
        column.addWidget(self._sides)

    def refresh(self) -> None:
        """Show the current pose."""
        state, atlas, section = self._state, self._state.atlas, self._state.item
        pose = self._corrections.pose()
        free = pose is not None and not (section and section.locked)
        for widget in (
            self.view,
            *(w for c in self.controls.values() for w in (c.slider, c.field)),
        ):
            widget.setEnabled(free)
        self.similarity.refresh()
        self.similarity.setVisible(section is not None)
        self._piece_row.setVisible(bool(section and section.pieces))
        self.locator.show_plane(atlas, pose, self._corrections.middle(section))
        for name, title in self._corrections.part_names().items():
            self.controls[name].label.setText(title.capitalize())
        if pose is None or atlas is None:
            self._clear()
            return
        pieces = section.pieces if section else ()
        names = ["The rest of the section", *(piece.name for piece in pieces)]
        set_choices(self.pieces, names, 0 if state.piece is None else state.piece + 1)
        views = [view.name for view in standard_views(atlas)]
        set_choices(self.view, [name.capitalize() for name in views], views.index(pose.view.name))
        position, tip = plane_position(atlas, pose)
        self._origin.setText(position)
        self._origin.setToolTip(tip)
        limits = {"distance": distance_range(pose, atlas), "roll": (-180, 180)}
        for name, control in self.controls.items():
            control.show_value(
                getattr(pose, name),
                limits.get(name, (-STEEPEST, STEEPEST)),
                self._corrections.step_of(name, pose),
                "°" if name != "distance" else " µm" if atlas.calibrated else " vox",
            )

    def refresh_sides(self) -> None:
        """Offer to swap left and right, if the atlas is symmetric."""
        self._sides.setVisible(self._commands.swap.isVisible() and bool(self._state.transform))

    def end_drag(self) -> None:
        """Ignore the rest of any drag in progress."""
        self.locator.end_drag()
        for control in self.controls.values():
            control.end_drag()

    def _clear(self) -> None:
        set_choices(self.view, [], -1)
        self._origin.clear()
        for control in self.controls.values():
            control.show_value(0, (0, 0), 10, "")

    def _choose_view(self, index: int) -> None:
        pose = self._corrections.pose()
        if pose and self.view.itemText(index).lower() != pose.view.name:
            self._corrections.start_from(index)
