"""Named layers that a tab's canvases share, and the page that switches and fades them."""

from collections.abc import Iterator
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSlider, QWidget

from ..widgets import theme

MARKS_Z = 35
"""A person's marks lie at this height or above, and are listed last."""
_MARKS_ROW = 100  # empty rows of a grid take no room


@dataclass
class Layer:
    """How everything drawn under a name looks. `Name/part` follows the layer `Name`.

    Attributes
    ----------
    z
        Higher layers cover lower ones. Unlisted images lie at 0, lines at 10 and points at 20.
    colour
        The theme's role for the swatch beside its name.
    """

    name: str
    z: float = 10
    visible: bool = True
    opacity: float = 1.0
    colour: str | None = None
    tip: str = ""


class Layers(QObject):
    """A tab's layers."""

    added = Signal(Layer)
    changed = Signal(Layer)

    def __init__(self) -> None:
        super().__init__()
        self._layers: dict[str, Layer] = {}

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._layers.values())

    def add(self, layer: Layer) -> None:
        """List a layer."""
        self._layers[layer.name] = layer
        self.added.emit(layer)

    def get(self, name: str) -> Layer | None:
        """Return the layer that governs what is drawn under `name`."""
        return self._layers.get(name.partition("/")[0])

    def shown(self, name: str) -> bool:
        """Whether a layer is on. What is off need not be computed: switching it on refreshes."""
        layer = self.get(name)
        return layer is None or layer.visible

    def set(self, name: str, visible: bool | None = None, opacity: float | None = None) -> None:
        """Switch a layer on or off, or fade it."""
        layer = self._layers[name]
        before = layer.visible, layer.opacity
        layer.visible = layer.visible if visible is None else visible
        layer.opacity = layer.opacity if opacity is None else opacity
        if before != (layer.visible, layer.opacity):
            self.changed.emit(layer)


class LayersPage(QWidget):
    """A switch and an opacity slider for each layer."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self._layers = layers
        self.rows: dict[str, tuple[QCheckBox, QSlider]] = {}
        self._grid = QGridLayout(self)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._grid.setColumnStretch(1, 1)
        layers.added.connect(self._add_row)
        layers.changed.connect(self._show)

    def recolour(self) -> None:
        """Redraw the swatches in the theme's colours."""
        for layer in self._layers:
            self._show(layer)

    def _add_row(self, layer: Layer) -> None:
        switch, slider = QCheckBox(layer.name), QSlider(Qt.Orientation.Horizontal)
        switch.setToolTip(layer.tip or f"Show or hide: {layer.name}")
        slider.setRange(0, 100)
        slider.setMinimumWidth(50)
        slider.setToolTip(f"Opacity: {layer.name}")
        self.rows[layer.name] = switch, slider
        row = len(self.rows) + _MARKS_ROW * (layer.z >= MARKS_Z)
        self._grid.addWidget(switch, row, 0)
        self._grid.addWidget(slider, row, 1)
        self._show(layer)
        switch.toggled.connect(lambda on: self._layers.set(layer.name, visible=on))
        slider.valueChanged.connect(lambda value: self._layers.set(layer.name, opacity=value / 100))

    def _show(self, layer: Layer) -> None:
        switch, slider = self.rows[layer.name]
        swatch = QPixmap(10, 10)
        swatch.fill(QColor(theme.colour(layer.colour or "transparent")))
        switch.setIcon(QIcon(swatch))
        switch.setChecked(layer.visible)
        slider.setEnabled(layer.visible)
        slider.setValue(round(100 * layer.opacity))
