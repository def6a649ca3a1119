"""Named layers that a tab's canvases share."""

from collections.abc import Iterator
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

MARKS_Z = 35
"""A person's marks lie at this height or above, and are listed last."""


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
