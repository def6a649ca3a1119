"""A canvas for any picture of an eye, with brightness, contrast and a key to its colours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QResizeEvent
from PySide6.QtWidgets import QMenu, QToolButton, QWidgetAction

from ....core.base.types import Array, Size
from ...state.worker import Worker
from ...widgets import theme
from ...widgets.drawing import captions
from ...widgets.drawing.canvas import Canvas
from .tone import Tone, ToneControls

if TYPE_CHECKING:
    from ....core.io.images import Picture

PICTURE = "Pictures"
"""The layer that is toned, with its parts."""
_BUTTON_SIDE, _MARGIN = 26, 4
_BUTTON_STYLE = (
    "QToolButton {background: rgba(0, 0, 0, 150); border: none; border-radius: 3px}"
    "QToolButton:hover, QToolButton:checked {background: #2f74c8}"
)


class _Picture(NamedTuple):
    pixels: Array
    size: Size | None
    region: Sequence[float] | None
    tone: Tone
    toned: Array


class PictureCanvas(Canvas):
    """Shows its `PICTURE` layer in the tone that the user sets from a button in its corner."""

    toned = Signal()

    def __init__(self, image: str, title: str = "") -> None:
        super().__init__(image, title)
        self.tone = Tone()
        self.key: Sequence[tuple[str, str]] = ()
        self._is_grey = False
        self._pictures: dict[str, _Picture] = {}
        self._buttons: list[QToolButton] = []
        self.tone_button = self.add_button("brightness", "Brightness and contrast", self._offer)

    def add_button(self, icon: str, tip: str, slot: Callable[[], object]) -> QToolButton:
        """Add a button to the top right corner, left of the others."""
        button = QToolButton(self)
        button.setCheckable(True)
        button.setIcon(theme.icon(icon, "#f2f3f5"))
        button.setToolTip(tip)
        button.setStyleSheet(_BUTTON_STYLE)
        button.setFixedSize(_BUTTON_SIDE, _BUTTON_SIDE)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(lambda: slot())
        self._buttons.append(button)
        self.corner_width += _BUTTON_SIDE + _MARGIN
        return button

    @cached_property
    def tone_controls(self) -> ToneControls:
        """The sliders, which are made when they are first needed."""
        controls = ToneControls()
        controls.show_tone(self.tone)
        controls.changed.connect(self.set_tone)
        return controls

    def set_tone(self, tone: Tone) -> None:
        """Show the picture in another tone. It stays for the next picture."""
        self.tone = tone
        self.tone_button.setChecked(tone != Tone())
        self._tone_again()
        self.toned.emit()

    def set_grey(self, is_grey: bool) -> None:
        """Show the picture red-free and dimmed, so that marks stand out, or as its tone says."""
        if is_grey != self._is_grey:
            self._is_grey = is_grey
            self._tone_again()

    def set_key(self, key: Sequence[tuple[str, str]]) -> None:
        """Say under the title what colours mean, as a theme's role or `#rrggbb` with its words."""
        if key != self.key:
            self.key = key
            self.view.update()

    def show_picture(self, picture: "Picture", overview: Array, worker: Worker) -> None:
        """Show a small copy of a picture, and more of its pixels as the user zooms in."""
        self.set_image(PICTURE, overview, picture.size)
        self.show_detail(
            PICTURE, worker, picture.size, lambda region, side: picture.rgb(side, region)
        )

    def set_image(
        self,
        layer: str,
        pixels: Array,
        size: Size | None = None,
        *,
        region: Sequence[float] | None = None,
        lut: Array | None = None,
    ) -> None:
        if layer.partition("/")[0] == PICTURE:
            dimmed = replace(self.tone, red_free=True, brightness=self.tone.brightness - 0.3)
            tone = dimmed if self._is_grey else self.tone
            last = self._pictures.get(layer)
            is_known = last and last.pixels is pixels and last.tone == tone
            toned = last.toned if last and is_known else tone.apply(pixels)
            self._pictures[layer] = _Picture(pixels, size, region, tone, toned)
            pixels = toned
        super().set_image(layer, pixels, size, region=region, lut=lut)

    def clear(self) -> None:
        self._pictures.clear()
        self.key = ()
        super().clear()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        for place, button in enumerate(self._buttons if event else (), 1):
            button.move(self.width() - place * (_BUTTON_SIDE + _MARGIN), _MARGIN)

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        super().drawForeground(painter, rect)
        painter.save()
        painter.resetTransform()
        painter.setFont(self.font())
        key = [(theme.colour(colour), words) for colour, words in self.key]
        captions.draw_key(painter, QRectF(self.viewport().rect()), key)
        painter.restore()

    def _tone_again(self) -> None:
        for layer, picture in list(self._pictures.items()):
            if self.drawn(layer):
                self.set_image(layer, picture.pixels, picture.size, region=picture.region)

    @cached_property
    def _menu(self) -> QMenu:
        menu = QMenu(self)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(self.tone_controls)
        menu.addAction(holder)
        return menu

    def _offer(self) -> None:
        self.tone_button.setChecked(self.tone != Tone())
        self.tone_controls.red_free.setVisible(
            any(picture.pixels.ndim == 3 for picture in self._pictures.values())
        )
        self._menu.popup(self.tone_button.mapToGlobal(self.tone_button.rect().bottomLeft()))
