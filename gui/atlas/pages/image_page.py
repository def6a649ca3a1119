"""The side page of a section's own settings: how it is shown, and what it is placed by."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QWidget

from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...widgets.actions import button
from ...widgets.controls import choice_box, set_choices
from ...widgets.labels import heading, plain_label
from ..commands import Commands
from ..editing.placing import PlacementJobs
from .channel_rows import ChannelRows

_NO_NUMBER = -1


class ImagePage(QWidget):
    """Sets how sections are read and shown, for a whole specimen unless told otherwise."""

    def __init__(self, state: AtlasState, placing: PlacementJobs, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self.everywhere = QCheckBox("Same for the whole specimen")
        self.everywhere.setChecked(True)
        self.everywhere.setToolTip("Off, these settings go to the selected sections only")
        self.channels = ChannelRows(state, self._set)
        self.channel = choice_box("The channel to place by. Choosing another places again.")
        self.pixel_size = QDoubleSpinBox(decimals=3, maximum=10_000, suffix=" µm")
        self.pixel_size.setSpecialValueText("unknown")
        self.pixel_size.setToolTip("Gives real lengths and areas, and checks the fit's scale")
        self.number = QDoubleSpinBox(decimals=2, minimum=_NO_NUMBER, maximum=1e9)
        self.number.setSpecialValueText("from the name")
        self.number.setToolTip("Its place in the cutting order. Gaps count.")
        self.facts = plain_label(muted=True)
        form = QFormLayout(self)
        form.setContentsMargins(6, 6, 6, 6)
        form.setVerticalSpacing(4)
        form.addRow(self.everywhere)
        form.addRow(heading("Display (changes no result)"))
        form.addRow(self.channels)
        form.addRow(heading("Placement"))
        form.addRow("Place by", self.channel)
        form.addRow("Pixel size", self.pixel_size)
        form.addRow(heading("This section"))
        form.addRow(self.facts)
        form.addRow("Number", self.number)
        form.addRow(button(commands.split_slide))

        self.channel.activated.connect(
            lambda row: placing.set_channel(self._chosen(), row - 1 if row else None)
        )
        for field in (self.pixel_size, self.number):
            field.setKeyboardTracking(False)
            field.setMinimumWidth(80)
        self.pixel_size.valueChanged.connect(
            lambda value: placing.set_pixel_size(self._chosen(), value or None)
        )
        self.number.valueChanged.connect(self._numbered)

    def refresh(self) -> None:
        """Show the current section's settings."""
        section, picture = self._state.item, self._state.loader.picture
        self.setEnabled(section is not None)
        self.channels.refresh()
        if section is None:
            set_choices(self.channel, [], -1)
        elif picture:
            row = 0 if section.channel is None else section.channel + 1
            set_choices(self.channel, ["All channels", *picture.channel_names], row)
        pixel_um, number = (section.pixel_um, section.number) if section else (None, None)
        number = _NO_NUMBER if number is None else number
        for field, value in ((self.pixel_size, pixel_um or 0), (self.number, number)):
            if round(value, field.decimals()) != field.value():
                with QSignalBlocker(field):
                    field.setValue(value)
        size = section.size if section else None
        self.facts.setText("{} × {} pixels".format(*size) if size else "")

    def _numbered(self, value: float) -> None:
        if section := self._state.item:
            number = None if value == _NO_NUMBER else value
            self._state.document.edit("Set the number", section.id, True, number=number)

    def _chosen(self) -> Sequence[Section]:
        state = self._state
        if not self.everywhere.isChecked():
            return state.selection.items
        names = {specimen.name for specimen in state.selected_specimens}
        return [section for section in state.items() if section.specimen in names]

    def _set(self, step: str, **fields: Any) -> None:
        edits = {section.id: fields for section in self._chosen()}
        self._state.document.edit_many(step, edits, merge=True)
