"""The side page of a section's own settings: how it is shown, and what it is placed by."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QPushButton, QSlider, QWidget

from ....core.base.types import XY
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...widgets.actions import button
from ...widgets.controls import choice_box, set_choices
from ...widgets.labels import heading, plain_label
from ..commands import Commands
from ..editing.placing import PlacementJobs

_NOTCHES = 200
_NO_NUMBER = -1


class ImagePage(QWidget):
    """Sets how sections are read and shown, for a whole specimen unless told otherwise."""

    def __init__(self, state: AtlasState, placing: PlacementJobs, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self.everywhere = QCheckBox("Same for the whole specimen")
        self.everywhere.setChecked(True)
        self.everywhere.setToolTip("Off, these settings go to the selected sections only")
        self.shown_channel = choice_box("The channel to look at. It changes no result.")
        self.channel = choice_box("The channel to place by. Choosing another places again.")
        self.black, self.white = (QSlider(Qt.Orientation.Horizontal) for _ in range(2))
        self.automatic = QPushButton("Automatic contrast")
        self.automatic.setToolTip("Contrast changes the picture only, never the placement")
        self.pixel_size = QDoubleSpinBox(decimals=3, maximum=10_000, suffix=" µm")
        self.pixel_size.setSpecialValueText("unknown")
        self.pixel_size.setToolTip("Gives real lengths and areas, and checks the fit's scale")
        self.number = QDoubleSpinBox(decimals=2, minimum=_NO_NUMBER, maximum=1e9)
        self.number.setSpecialValueText("from the name")
        self.number.setToolTip("Its place in the cutting order. Gaps count.")
        self.facts = plain_label(muted=True)
        form = QFormLayout(self)
        form.setContentsMargins(6, 6, 6, 6)
        form.addRow(self.everywhere)
        form.addRow(heading("Display"))
        form.addRow("Show", self.shown_channel)
        form.addRow("Black", self.black)
        form.addRow("White", self.white)
        form.addRow("", self.automatic)
        form.addRow(heading("Placement"))
        form.addRow("Place by", self.channel)
        form.addRow("Pixel size", self.pixel_size)
        form.addRow(heading("This section"))
        form.addRow(self.facts)
        form.addRow("Number", self.number)
        form.addRow(button(commands.split_slide))

        self.shown_channel.activated.connect(
            lambda row: self._set("Show a channel", shown_channel=row - 1 if row else None)
        )
        self.channel.activated.connect(
            lambda row: placing.set_channel(self._chosen(), row - 1 if row else None)
        )
        for slider in (self.black, self.white):
            slider.setRange(0, _NOTCHES)
            slider.valueChanged.connect(self._slid)
            slider.sliderReleased.connect(self._slid)
        self.automatic.clicked.connect(lambda: self._set("Change the contrast", contrast=None))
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
        if section is None:
            return
        if picture:
            names = picture.channel_names
            as_placed = "All channels" if section.channel is None else "As placed"
            for box, first, channel in (
                (self.channel, "All channels", section.channel),
                (self.shown_channel, as_placed, section.shown_channel),
            ):
                set_choices(box, [first, *names], 0 if channel is None else channel + 1)
        low, high = section.contrast or (0, 1)
        number = _NO_NUMBER if section.number is None else section.number
        for slider, level in ((self.black, low), (self.white, high)):
            with QSignalBlocker(slider):
                slider.setValue(round(level**0.5 * _NOTCHES))
        for field, value in ((self.pixel_size, section.pixel_um or 0), (self.number, number)):
            if round(value, field.decimals()) != field.value():
                with QSignalBlocker(field):
                    field.setValue(value)
        self.automatic.setEnabled(section.contrast is not None)
        self.facts.setText("{} × {} pixels".format(*section.size) if section.size else "")

    def _contrast(self) -> XY:
        # Squared, since most of a fluorescence image lies in its darkest tenth.
        low = min(self.black.value(), self.white.value() - 1, _NOTCHES - 1)
        return (max(low, 0) / _NOTCHES) ** 2, (max(self.white.value(), 1) / _NOTCHES) ** 2

    def _slid(self) -> None:
        if self._state.item and (self.black.isSliderDown() or self.white.isSliderDown()):
            self._state.document.preview(self._state.item.id, contrast=self._contrast())
        else:
            self._set("Change the contrast", contrast=self._contrast())

    def _numbered(self, value: float) -> None:
        if section := self._state.item:
            number = None if value == _NO_NUMBER else value
            self._state.document.edit("Set the number", section.id, True, number=number)

    def _chosen(self) -> Sequence[Section]:
        return (
            self._state.specimen_sections
            if self.everywhere.isChecked()
            else self._state.selection.items
        )

    def _set(self, step: str, **fields: Any) -> None:
        edits = {section.id: fields for section in self._chosen()}
        self._state.document.edit_many(step, edits, merge=True)
