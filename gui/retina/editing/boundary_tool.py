"""Correcting the ILM or Bruch's membrane on the B-scan."""

import numpy as np
from PySide6.QtCore import Qt

from ....core.data.corrections import Correction
from ...state.retina_state import RetinaState
from ...tools.tool import SKETCH, Tool, as_xy
from ...widgets.drawing.canvas import Pointer
from ..views.bscan_view import BOUNDARIES

_BEND_SCREEN_PIXELS = 45
_JOIN_SCREEN_PIXELS = 12
_FOLLOWING_UM = 250


class BoundaryTool(Tool):
    """Pulls or redraws the nearer boundary. Zooming in makes the bend narrower."""

    name = "Correct a boundary"
    icon = "boundary"
    shortcut = "C"
    hint = "On the B-scan, drag a boundary to bend it, or Shift+drag to draw it afresh."
    state: RetinaState

    def __init__(self, state: RetinaState) -> None:
        super().__init__(state)
        self._correction: Correction | None = None
        self._is_stroke = False

    def chosen(self) -> None:
        self.state.layers.set(BOUNDARIES, visible=True)

    def press(self, pointer: Pointer) -> bool:
        from ....core.retina.layers.of_scans import bscan_spacing_um

        boundaries, pictures = self.state.thickness.boundaries, self.state.loader.pictures
        if pointer.canvas.image != "bscan" or boundaries is None or pictures is None:
            return False
        if (eye := self.state.editable_item()) is None or pictures.scan.volume is None:
            return False
        row, (x, depth) = self.state.geometry.bscan_row, pointer.xy
        ilm, bm = boundaries.depths[:, row, int(np.clip(round(x), 0, pictures.scan.size[0] - 1))]
        spacing = bscan_spacing_um(pictures.scan, eye.scan_mm)
        follow = self.state.thickness.neighbours_follow
        self._is_stroke = bool(pointer.modifiers & Qt.KeyboardModifier.ShiftModifier)
        on_screen = _JOIN_SCREEN_PIXELS if self._is_stroke else _BEND_SCREEN_PIXELS
        self._correction = Correction(
            scan_shape=pictures.scan.volume.shape,
            boundary="ilm" if depth < (ilm + bm) / 2 else "bm",
            bscan=row,
            points=(as_xy(pointer.xy.round(2)),),
            blend=round(on_screen * pointer.canvas.per_screen_pixel(), 1),
            reach=int(_FOLLOWING_UM / spacing) if spacing and follow else 0,
        )
        return True

    def move(self, pointer: Pointer) -> None:
        from ....core.retina.layers.corrections import corrected_line

        if self._correction is None or self.state.thickness.boundaries is None:
            return
        earlier = self._correction.points if self._is_stroke else ()
        self._correction = self._correction.replace(points=(*earlier, as_xy(pointer.xy.round(2))))
        line = corrected_line(self.state.thickness.boundaries, self._correction)
        path = np.column_stack([np.arange(len(line)), line])
        pointer.canvas.set_lines(SKETCH, [path], "selected", 1.5)

    def release(self, pointer: Pointer) -> None:
        correction, eye = self._correction, self.state.item
        if correction and eye and pointer.dragged:
            corrections = (*eye.layer_corrections, correction)
            self.state.document.edit(self.name, eye.id, layer_corrections=corrections)
        else:
            self.state.interrupt()

    def cancel(self) -> None:
        self._correction = None
