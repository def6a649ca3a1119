"""The controls of how a section is shown: each channel's switch, colour and contrast."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ....core.base.types import XY
from ....core.data.pictures.looks import WHITE, ChannelLook
from ...state.atlas_state import AtlasState
from ...widgets.labels import plain_tip, shorten

_NOTCHES = 200
_LONGEST_NAME = 190  # screen pixels
_COLOURS = {
    "Grey": WHITE,
    "Red": "#ff0000",
    "Green": "#00ff00",
    "Blue": "#0000ff",
    "Cyan": "#00ffff",
    "Magenta": "#ff00ff",
    "Yellow": "#ffff00",
}
_CONTRAST = "Change the contrast"


class Levels(QWidget):
    """Two sliders: the values that are shown as black, and at full brightness."""

    slid = Signal(tuple, bool)
    """Both as fractions of the image's range, and whether a slider is still held."""

    def __init__(self) -> None:
        super().__init__()
        self.black, self.white = (QSlider(Qt.Orientation.Horizontal) for _ in range(2))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for slider, name, tip in (
            (self.black, "Min", "Drag to the right to darken the background"),
            (self.white, "Max", "Drag to the left to brighten the picture"),
        ):
            slider.setRange(0, _NOTCHES)
            slider.setMinimumWidth(50)
            slider.setToolTip(tip)
            slider.valueChanged.connect(self._slide)
            slider.sliderReleased.connect(self._slide)
            row.addWidget(QLabel(name))
            row.addWidget(slider, 1)

    def show_levels(self, levels: Sequence[float]) -> None:
        """Move the sliders, without taking that for an edit."""
        for slider, level in zip((self.black, self.white), levels, strict=True):
            if not slider.isSliderDown():
                with QSignalBlocker(slider):
                    slider.setValue(round(level**0.5 * _NOTCHES))

    def _slide(self) -> None:
        # Squared, since most of a fluorescence image lies in its darkest tenth.
        high = max(self.white.value(), 1)
        levels = (min(self.black.value(), high - 1) / _NOTCHES) ** 2, (high / _NOTCHES) ** 2
        self.slid.emit(levels, self.black.isSliderDown() or self.white.isSliderDown())


class ChannelRow(QWidget):
    """One channel's controls."""

    def __init__(self, change: Callable[..., None]) -> None:
        """`change` takes a step's name, whether it is only a preview, and fields of the look."""
        super().__init__()
        self._change, self._colour = change, WHITE
        self.switch, self.levels = QCheckBox(), Levels()
        self.colour = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.colour.setToolTip("This channel's colour")
        self.colour.setMenu(colours := QMenu(self))
        for name, colour in _COLOURS.items():
            colours.addAction(_swatch(colour), name, partial(self._paint, colour))
        colours.addAction("Another colour…", self._ask_colour)
        self.switch.clicked.connect(lambda on: change("Switch a channel", False, shown=on))
        self.levels.slid.connect(lambda levels, held: change(_CONTRAST, held, contrast=levels))
        column, row = QVBoxLayout(self), QHBoxLayout()
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        row.addWidget(self.switch, 1)
        row.addWidget(self.colour)
        column.addLayout(row)
        column.addWidget(self.levels)

    def show_look(self, name: str, look: ChannelLook, levels: Sequence[float]) -> None:
        """Show a channel as it is drawn."""
        self._colour = look.colour
        self.switch.setText(shorten(name, self.fontMetrics(), _LONGEST_NAME).replace("&", "&&"))
        self.switch.setToolTip(plain_tip(f"Show or hide {name}"))
        self.switch.setChecked(look.shown)
        self.colour.setIcon(_swatch(look.colour))
        self.levels.setEnabled(look.shown)
        self.levels.show_levels(levels)

    def _paint(self, colour: str) -> None:
        self._change("Colour a channel", False, colour=colour)

    def _ask_colour(self) -> None:
        if (chosen := QColorDialog.getColor(QColor(self._colour), self)).isValid():
            self._paint(chosen.name())


class ChannelRows(QWidget):
    """A row for each channel of the section on show, and sliders for all of them together."""

    def __init__(self, state: AtlasState, apply: Callable[..., None]) -> None:
        """`apply` takes a step's name and fields, and gives those to the sections in question."""
        super().__init__()
        self._state, self._apply = state, apply
        self.rows: list[ChannelRow] = []
        self._title, self.together = QLabel("All channels together"), Levels()
        self.reset = QPushButton("Reset the display")
        self.reset.setToolTip("Return to the usual colours, and to automatic contrast")
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)
        for widget in (self._title, self.together, self.reset):
            self._column.addWidget(widget)
        self.together.slid.connect(self._slide_all)
        self.reset.clicked.connect(lambda: apply("Reset the display", contrast=None, looks=()))

    def refresh(self) -> None:
        """Show the channels. While the next section is read, the last one's rows stay."""
        section, picture = self._state.item, self._state.loader.picture
        self.setEnabled(bool(section and picture))
        if section and not picture and not self._state.loader.problem:
            return
        names = picture.channel_names if section and picture else ()
        for index in range(len(self.rows), len(names)):
            self.rows.append(ChannelRow(partial(self._change, index)))
            self._column.insertWidget(index, self.rows[index])
        for index, row in enumerate(self.rows):
            row.setVisible(index < len(names))
        for widget in (self._title, self.together):
            widget.setVisible(len(names) > 1)
        if section and picture:
            looks = picture.looks_in_force(section.looks, section.channel)
            levels = picture.levels(section.contrast, looks)
            for index, name in enumerate(names):
                self.rows[index].show_look(name, looks[index], levels[index].tolist())
            self.together.show_levels((levels.min(), levels.max()))
            self.reset.setEnabled(bool(section.contrast or section.looks))

    def _change(self, index: int, step: str, is_preview: bool, **fields: Any) -> None:
        section, picture = self._state.item, self._state.loader.picture
        if section and picture:
            looks = picture.looks_in_force(section.looks, section.channel)
            looks[index] = looks[index].replace(**fields)
            self._set(step, is_preview, looks=looks)

    def _slide_all(self, levels: XY, is_preview: bool) -> None:
        if section := self._state.item:
            looks = [look.replace(contrast=None) for look in section.looks]
            self._set(_CONTRAST, is_preview, contrast=levels, looks=looks)

    def _set(self, step: str, is_preview: bool, **fields: Any) -> None:
        if is_preview and self._state.item:
            self._state.document.preview(self._state.item.id, **fields)
        else:
            self._apply(step, **fields)


def _swatch(colour: str) -> QIcon:
    pixmap = QPixmap(16, 16)
    pixmap.fill(QColor("#c8c8c8" if colour == WHITE else colour))
    return QIcon(pixmap)
