"""Marking the fovea and the optic disc, and the ETDRS grid that follows the fovea."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt

from ....core.base.types import Points
from ...tools import Pointer, Tool
from ...tools.tool import as_xy
from ..views import eye_layers as layers

if TYPE_CHECKING:
    from ..retina_tab import RetinaTab

_FIELDS = ("fovea", "disc")


class AnatomyTool(Tool):
    """Moves the two marks. The fovea can also be set from the scan, where its pit is plain."""

    name = "Move the fovea or the disc"
    icon = "fovea"
    shortcut = "O"
    hint = "Drag a mark, or click to set the fovea (in any view) and Shift+click to set the disc."
    tab: "RetinaTab"

    def __init__(self, tab: "RetinaTab") -> None:
        super().__init__(tab)
        self._field = _FIELDS[0]

    def chosen(self) -> None:
        self.tab.layers.set(layers.ANATOMY, visible=True)

    def press(self, pointer: Pointer) -> bool:
        if not self.tab.editable_item() or not np.isfinite(self._on_photograph(pointer)).all():
            return False
        on_photograph = pointer.canvas.image == "fundus"
        grabbed = pointer.canvas.nearest(self._marks(), pointer.xy) if on_photograph else None
        shifted = bool(pointer.modifiers & Qt.KeyboardModifier.ShiftModifier)
        self._field = _FIELDS[shifted if grabbed is None else grabbed]
        return True

    def move(self, pointer: Pointer) -> None:
        if self.tab.item and np.isfinite(xy := self._on_photograph(pointer)).all():
            self.tab.document.preview(self.tab.item.id, **{self._field: as_xy(xy)})

    def release(self, pointer: Pointer) -> None:
        if self.tab.item and np.isfinite(xy := self._on_photograph(pointer)).all():
            step = f"Move the {self._field}"
            self.tab.document.edit(step, self.tab.item.id, False, **{self._field: as_xy(xy)})

    def draw(self) -> None:
        canvas, eye = self.tab.views.photograph, self.tab.item
        if eye is None or self.tab.loader.pictures is None:
            return
        canvas.set_points(layers.ANATOMY, self._marks(), "highlight", 17, "ring")
        canvas.set_labels(layers.ANATOMY, self._marks(), _FIELDS, "highlight")
        lines: list[Points] = []
        if self.tab.layers.shown(layers.ETDRS):
            from ....core.analysis.etdrs import grid_lines

            lines = grid_lines(eye)
        canvas.set_lines(layers.ETDRS, lines, "grid", 1.5)
        if self.tab.transform and lines:
            lines = [self.tab.transform.inverse()(line) for line in lines]
            self.tab.views.en_face.set_lines(layers.ETDRS, lines, "grid")
        else:
            self.tab.views.en_face.remove(layers.ETDRS)

    def _marks(self) -> Points:
        eye = self.tab.item
        marks = (eye.fovea_px, eye.disc_px) if eye else (None, None)
        return np.array([mark or (np.nan, np.nan) for mark in marks])

    def _on_photograph(self, pointer: Pointer) -> Points:
        if pointer.canvas.image == "fundus":
            return pointer.xy
        x, y = pointer.xy
        row = y if pointer.canvas.image == "en_face" else self.tab.views.bscan.row
        return self.tab.transform((x, row)) if self.tab.transform else np.full(2, np.nan)
