"""Brightness and contrast. They change what is shown, and never a result."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QPushButton, QSlider, QWidget

from ....core.base.types import Array

_STRONGEST = 3.0
"""The gamma and the gain at a slider's end."""


@dataclass(frozen=True)
class Tone:
    """How a picture is shown.

    Attributes
    ----------
    brightness, contrast
        From -1 to 1. Brightness is a gamma, so that black stays black.
    red_free
        Whether a colour picture shows only its green channel, in grey.
    """

    brightness: float = 0
    contrast: float = 0
    red_free: bool = False

    def apply(self, pixels: Array) -> Array:
        """Return uint8 grey, RGB or RGBA in this tone. The neutral one returns the same array."""
        if self == Tone():
            return pixels
        levels = np.linspace(0, 1, 256) ** _STRONGEST**-self.brightness
        levels = 0.5 + (levels - 0.5) * _STRONGEST**self.contrast
        toned: Array = np.round(255 * levels.clip(0, 1)).astype(np.uint8).take(pixels)
        if pixels.ndim == 3:
            toned[..., 3:] = pixels[..., 3:]
            if self.red_free:
                toned[..., 0] = toned[..., 2] = toned[..., 1]
        return toned


class ToneControls(QWidget):
    """Two sliders and a switch."""

    changed = Signal(Tone)

    def __init__(self) -> None:
        super().__init__()
        self.brightness, self.contrast = (QSlider(Qt.Orientation.Horizontal) for _ in range(2))
        self.red_free = QCheckBox("Red-free (grey)")
        self.red_free.setToolTip("Show only the green channel, in which vessels are clearest")
        self.reset = QPushButton("Reset")
        form = QFormLayout(self)
        for name, slider in (("Brightness", self.brightness), ("Contrast", self.contrast)):
            slider.setRange(-100, 100)
            slider.setMinimumWidth(150)
            slider.valueChanged.connect(self._announce)
            form.addRow(name, slider)
        form.addRow(self.red_free)
        form.addRow(self.reset)
        self.red_free.toggled.connect(self._announce)
        self.reset.clicked.connect(lambda: self.show_tone(Tone()))

    def show_tone(self, tone: Tone) -> None:
        """Move the controls to a tone."""
        self.brightness.setValue(round(100 * tone.brightness))
        self.contrast.setValue(round(100 * tone.contrast))
        self.red_free.setChecked(tone.red_free)

    def _announce(self) -> None:
        brightness, contrast = self.brightness.value() / 100, self.contrast.value() / 100
        self.changed.emit(Tone(brightness, contrast, self.red_free.isChecked()))
