"""The side page that finds and corrects cells, and thresholds a stain."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLabel,
    QPushButton,
    QSlider,
    QWidget,
)

from ....core.data.stains import Stain
from ....core.project.point_edits import Action
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...tools.toolbox import Toolbox
from ...widgets.controls import choice_box, set_choices, side_by_side
from ...widgets.labels import heading, plain_label
from ..views.section_views import SectionViews
from .cell_jobs import CellJobs
from .cell_tool import CellTool
from .choices import CellChoices
from .previews import CellPreview, StainPreview
from .saved_layers import SavedLayers, class_colours

_NOTCHES = 1000
_MOST_CLASSES_LISTED = 8
_LARGEST_CELL_UM = 50
_ACTIONS: dict[Action, str] = {"add": "Add", "delete": "Delete", "classify": "Classify"}


class CellsPage(QWidget):
    """Sets the choices, starts the jobs, and has the points and the previews drawn."""

    def __init__(self, state: AtlasState, views: SectionViews, toolbox: Toolbox) -> None:
        super().__init__()
        self._state, self._views, self._toolbox = state, views, toolbox
        self.choices = choices = CellChoices(state)
        self.jobs, self.tool = CellJobs(state, choices), CellTool(state, choices)
        self._layers = SavedLayers(state, views)
        self._cell_preview = CellPreview(state, views.section_canvas, choices)
        self._stain_preview = StainPreview(state, views.section_canvas, choices)
        toolbox.add(self.tool)
        form = QFormLayout(self)
        form.setContentsMargins(6, 6, 6, 6)
        form.setVerticalSpacing(4)
        self._add_finding(form)
        self._add_correcting(form)
        self._add_staining(form)

    def showEvent(self, event: object) -> None:
        self._views.tints_hovered = False  # Close up, the tint would cover the whole view.
        self.choices.change(is_on_show=True)

    def hideEvent(self, event: object) -> None:
        self.choices.is_on_show, self._views.tints_hovered = False, True
        self._cell_preview.refresh()
        self._stain_preview.refresh()

    def refresh(self) -> None:
        """Draw the points and the previews, and show the choices."""
        for drawer in (self._layers, self._cell_preview, self._stain_preview):
            drawer.refresh()
        picture = self._state.loader.picture
        self.setEnabled(self._state.item is not None and not self._state.loader.problem)
        if self.choices.is_on_show and picture:
            self._show_finding(picture.channel_names, picture.is_colour)
            self._show_correcting()
            self._show_staining(picture.channel_names)
        elif self._state.item is None:
            for label in (self.size_note, self.found, self.legend, self.stained):
                label.clear()

    def _add_finding(self, form: QFormLayout) -> None:
        choices, state = self.choices, self._state
        self.name = _name_box("The set to find or correct, such as c-Fos", choices.choose_name)
        self.channel = choice_box("The channel that shows the cells")
        self.channel.activated.connect(self._choose_channel)
        self.diameter = _number_box("A typical cell's rough diameter", self._set_diameter)
        self.diameter.setDecimals(1)
        with QSignalBlocker(self.diameter):  # Raising the least value must not choose it.
            self.diameter.setRange(1, 500)
        self.dark = _switch(
            "Dark", "Cells are darker than the tissue", lambda on: self._try(dark=on)
        )
        self.sensitivity = _slider(100, lambda value: self._try(sensitivity=value))
        self.preview = _switch(
            "Preview", "Search the part in view", lambda on: choices.change(previews_cells=on)
        )
        self.found = plain_label(muted=True)
        scopes: dict[str, Callable[[], Sequence[Section]]] = {
            "Section": lambda: state.selection.items,
            "Specimen": lambda: [each for each in state.specimen_sections if not each.excluded],
            "Study": lambda: [each for each in state.items() if not each.excluded],
        }
        self.detect = {
            scope: _button(scope, "Your corrections are kept", partial(self._detect, sections))
            for scope, sections in scopes.items()
        }
        form.addRow("Name", self.name)
        form.addRow("Channel", self.channel)
        form.addRow("Diameter", side_by_side(self.diameter, self.dark))
        self.size_note = plain_label(muted=True)
        form.addRow(self.size_note)
        form.addRow("Sensitivity", self.sensitivity)
        form.addRow(self.preview, self.found)
        form.addRow(heading("Find the cells in the"))
        form.addRow(side_by_side(*self.detect.values()))

    def _add_correcting(self, form: QFormLayout) -> None:
        self.actions_by_name = {
            action: _button(text, self.tool.hint, partial(self._choose_action, action))
            for action, text in _ACTIONS.items()
        }
        for each in self.actions_by_name.values():
            each.setCheckable(True)
        self.class_name = _name_box(
            "The class that Add and Classify give",
            lambda text: self.choices.change(class_name=text.strip()),
        )
        self.legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        form.addRow(heading("Correct by click or lasso"))
        form.addRow(side_by_side(*self.actions_by_name.values()))
        form.addRow("Class", self.class_name)
        form.addRow(self.legend)

    def _add_staining(self, form: QFormLayout) -> None:
        choices = self.choices
        self.stain_channel = choice_box("Each channel has one threshold for the whole study")
        self.stain_channel.textActivated.connect(lambda name: choices.change(stain_channel=name))
        self.threshold = _number_box("In the file's own units", self._try_stain)
        self.threshold.setRange(-1e12, 1e12)
        self.below = _switch(
            "Below",
            "Stained pixels are darker than the threshold",
            lambda _: self._try_stain(choices.stain_on_show.threshold),
        )
        self.level = _slider(_NOTCHES, self._slide_threshold)
        self.stain_preview = _switch(
            "Preview", "Tint what is stained", lambda on: choices.change(previews_stain=on)
        )
        self.stained = plain_label(muted=True)
        save = self.jobs.save_threshold
        self.save = _button("Save", "Exports then give each structure's stained share", save)
        self.remove = _button("Remove", "Remove this channel's threshold", partial(save, True))
        self.mark = _button(
            "Mark positive cells",
            "On every section, class each cell by whether its middle is stained in this channel",
            self.jobs.mark_positive,
        )
        form.addRow(heading("Stain"))
        form.addRow("Channel", self.stain_channel)
        form.addRow("Threshold", side_by_side(self.threshold, self.below))
        form.addRow("", self.level)
        form.addRow(self.stain_preview, self.stained)
        form.addRow(side_by_side(self.save, self.remove))
        form.addRow(self.mark)

    def _show_finding(self, channels: Sequence[str], is_colour: bool) -> None:
        choices, settings = self.choices, self.choices.settings
        _show_names(self.name, self._state.point_totals.cell_sets, choices.name)
        row = 0 if settings.channel is None else settings.channel + is_colour
        set_choices(self.channel, [*["Brightness"] * is_colour, *channels], row)
        self.diameter.setSuffix(" µm" if choices.pixel_um else " px")
        _show_value(self.diameter, choices.request.diameter_px or settings.diameter_um)
        self.size_note.setText(self._size_note())
        self.size_note.setVisible(bool(self.size_note.text()))
        _show_value(self.sensitivity, round(settings.sensitivity))
        self.sensitivity.setToolTip(f"{settings.sensitivity:g}. Higher finds fainter cells.")
        self.dark.setChecked(settings.dark)
        self.preview.setChecked(choices.previews_cells)
        self.found.setText(self._cell_preview.message)

    def _size_note(self) -> str:
        """Give a diameter in pixels in µm, by the placement. A small copy shows no cells."""
        atlas, transform = self._state.atlas, self._state.transform
        if self.choices.pixel_um or not (atlas and atlas.calibrated and transform):
            return ""
        diameter_um = self.choices.diameter_px * transform.plane.pixel_um()
        note = f"That is about {diameter_um:.0f} µm, by the atlas."
        if diameter_um > _LARGEST_CELL_UM:
            note += " Cells are smaller: lower it, or use the images at full size."
        return note

    def _show_correcting(self) -> None:
        choices, saved = self.choices, self.choices.saved
        for action, each in self.actions_by_name.items():
            each.setChecked(self.tool.is_chosen and action == choices.action)
        colours = class_colours(self._state.point_totals, choices.name)
        _show_names(self.class_name, list(colours), choices.class_name)
        if saved is None:
            self.legend.setText("This section has not been searched.")
            return
        counts = np.bincount(saved.values["class_index"], minlength=len(saved.classes)).tolist()
        entries = [
            f"<span style='color:{colours[name]}'>●</span>&nbsp;{count:,}&nbsp;"
            + escape(name or ("with no class" if count < len(saved) else "cells"))
            for name, count in zip(saved.classes, counts, strict=True)
            if count
        ]
        self.legend.setText(" &nbsp; ".join(entries[:_MOST_CLASSES_LISTED]) or "No cells here.")

    def _show_staining(self, channels: Sequence[str]) -> None:
        choices, stain = self.choices, self.choices.stain_on_show
        set_choices(self.stain_channel, channels, channels.index(choices.channel_to_threshold))
        low, high = self._range()
        with QSignalBlocker(self.threshold):
            self.threshold.setDecimals(int(np.clip(3 - np.floor(np.log10(high - low)), 0, 9)))
            self.threshold.setSingleStep(10 ** (1 - self.threshold.decimals()))
        _show_value(self.threshold, stain.threshold)
        if not self.level.isSliderDown():
            share = np.clip((stain.threshold - low) / (high - low), 0, 1)
            _show_value(self.level, round(share**0.5 * _NOTCHES))
        self.below.setChecked(stain.is_dark)
        self.stain_preview.setChecked(choices.previews_stain)
        self.stained.setText(self._stain_preview.message)
        saved = self._state.document.project.stains.get(choices.channel_to_threshold)
        self.save.setEnabled(saved != stain)
        self.remove.setEnabled(saved is not None)
        self.mark.setEnabled(choices.name in self._state.point_totals.cell_sets)

    def _try(self, **settings: Any) -> None:
        self.choices.change(settings=self.choices.settings.replace(**settings), previews_cells=True)

    def _choose_channel(self, row: int) -> None:
        picture = self._state.loader.picture
        channel = row - bool(picture and picture.is_colour)
        self._try(channel=channel if channel >= 0 else None)

    def _set_diameter(self, value: float) -> None:
        if self.choices.pixel_um:
            self._try(diameter_um=value)
        else:
            self.choices.change(diameter_px=value, previews_cells=True)

    def _detect(self, sections: Callable[[], Sequence[Section]]) -> None:
        if self.choices.settings.channel is None:  # The page shows a channel, so one is chosen.
            self._choose_channel(0)
        self.jobs.detect(sections())

    def _choose_action(self, action: Action) -> None:
        self.choices.action = action
        self._toolbox.choose(self.tool)

    def _range(self) -> tuple[float, float]:
        picture = self._state.loader.picture
        return picture.value_range if picture else (0, 1)

    def _slide_threshold(self, notch: int) -> None:
        low, high = self._range()
        # Squared, since most of a fluorescence image lies in its darkest tenth.
        threshold = low + (high - low) * (notch / _NOTCHES) ** 2
        self._try_stain(round(threshold, self.threshold.decimals()))

    def _try_stain(self, threshold: float) -> None:
        stain = Stain(threshold, self.below.isChecked())
        self.choices.tried_stains[self.choices.channel_to_threshold] = stain
        self.choices.change(previews_stain=True)


def _button(text: str, tip: str, slot: Callable[[], None]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.setMinimumWidth(50)
    made.clicked.connect(lambda: slot())
    return made


def _switch(text: str, tip: str, slot: Callable[[bool], None]) -> QCheckBox:
    made = QCheckBox(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: slot(made.isChecked()))
    return made


def _slider(most: int, slot: Callable[[int], None]) -> QSlider:
    made = QSlider(Qt.Orientation.Horizontal)
    made.setMaximum(most)
    made.setSingleStep(most // 100)
    made.valueChanged.connect(slot)
    return made


def _number_box(tip: str, slot: Callable[[float], None]) -> QDoubleSpinBox:
    made = QDoubleSpinBox()
    made.setKeyboardTracking(False)
    made.setToolTip(tip)
    made.setMinimumWidth(80)
    made.valueChanged.connect(slot)
    return made


def _name_box(tip: str, slot: Callable[[str], None]) -> QComboBox:
    """Return a box in which a name is chosen or typed."""
    made = choice_box(tip)
    made.setEditable(True)
    made.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    made.textActivated.connect(slot)
    field = made.lineEdit()
    assert field is not None
    field.editingFinished.connect(lambda: slot(made.currentText()))
    return made


def _show_names(box: QComboBox, names: list[str], current: str) -> None:
    if not box.hasFocus():
        listed = list(dict.fromkeys([*names, current]))
        set_choices(box, listed, listed.index(current))


def _show_value(field: QSlider | QDoubleSpinBox, value: Any) -> None:
    if field.value() != value:
        with QSignalBlocker(field):
            field.setValue(value)
