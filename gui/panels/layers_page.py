"""The page that switches and fades a tab's layers."""

from PySide6.QtGui import QColor, QIcon, QPixmap, Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSlider, QWidget

from ..state.layers import MARKS_Z, Layer, Layers
from ..widgets import theme

_MARKS_ROW = 100  # empty rows of a grid take no room


class LayersPage(QWidget):
    """A switch and an opacity slider for each layer."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self._layers = layers
        self.rows: dict[str, tuple[QCheckBox, QSlider]] = {}
        self._grid = QGridLayout(self)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._grid.setColumnStretch(1, 1)
        for layer in layers:
            self._add_row(layer)
        layers.added.connect(self._add_row)
        layers.changed.connect(self._show)

    def set_header(self, widget: QWidget) -> None:
        """Put a control of the tab's own above the layers."""
        self._grid.addWidget(widget, 0, 0, 1, 2)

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
