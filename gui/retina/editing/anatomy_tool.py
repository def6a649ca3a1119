"""Marking the fovea and the optic disc, and the ETDRS grid that follows the fovea."""

from typing import Literal

import numpy as np
from PySide6.QtCore import Qt

from ....core.analysis.annotations import join_paths
from ....core.base.types import Points
from ....core.project.frame import edits
from ...state.retina_state import RetinaState
from ...tools.tool import Tool, as_xy
from ...widgets.drawing.canvas import Pointer
from ..views import eye_layers as layers
from ..views.eye_views import EyeViews

_FIELDS: tuple[Literal["fovea", "disc"], ...] = ("fovea", "disc")


class AnatomyTool(Tool):
    """Moves the two marks. The fovea can also be set from the scan, where its pit is plain."""

    name = "Move the fovea or the disc"
    icon = "fovea"
    shortcut = "O"
    hint = "Drag a mark, or click to set the fovea (in any view) and Shift+click to set the disc."
    state: RetinaState

    def __init__(self, state: RetinaState, views: EyeViews) -> None:
        super().__init__(state)
        self._views = views
        self._field = _FIELDS[0]

    def chosen(self) -> None:
        self.state.layers.set(layers.ANATOMY, visible=True)

    def press(self, pointer: Pointer) -> bool:
        if not self.state.editable_item() or not np.isfinite(self._on_photograph(pointer)).all():
            return False
        on_photograph = pointer.canvas.image == "fundus"
        grabbed = pointer.canvas.nearest(self._marks(), pointer.xy) if on_photograph else None
        shifted = bool(pointer.modifiers & Qt.KeyboardModifier.ShiftModifier)
        self._field = _FIELDS[shifted if grabbed is None else grabbed]
        return True

    def move(self, pointer: Pointer) -> None:
        if self.state.item and np.isfinite(xy := self._on_photograph(pointer)).all():
            self.state.document.preview(self.state.item.id, **{self._field: as_xy(xy)})

    def release(self, pointer: Pointer) -> None:
        eye, study_eye = self.state.item, self.state.study_eye
        if eye and study_eye and np.isfinite(xy := self._on_photograph(pointer)).all():
            changes = edits.set_mark(study_eye, eye, self._field, as_xy(xy))
            # The mark that it replaces may be stored on an image that is locked.
            self.state.document.edit_many(f"Move the {self._field}", changes, despite_locks=True)

    def draw(self) -> None:
        canvas, eye, transform = self._views.photograph, self.state.item, self.state.transform
        # In another tool's drag, the marks catch up at its end: finding the fovea is slow.
        is_waiting = self.state.document.previewing and not self.is_chosen
        if eye is None or self.state.loader.pictures is None or is_waiting:
            return
        if self.state.layers.shown(layers.ANATOMY):
            marks = self._marks()
            canvas.set_points(layers.ANATOMY, marks, "highlight", 17, "ring")
            names = "fovea" if eye.known_fovea.confirmed else "fovea?", "disc"
            canvas.set_labels(layers.ANATOMY, marks, names, "highlight")
        lines: list[Points] = []
        if self.state.layers.shown(layers.ETDRS):
            from ....core.analysis.etdrs import grid_lines

            lines = grid_lines(eye)
        canvas.set_lines(layers.ETDRS, lines, "grid", 1.5)
        on_scan = [transform.inverse()(join_paths(lines))] if transform and lines else []
        self._views.en_face.set_lines(layers.ETDRS, on_scan, "grid")

    def _marks(self) -> Points:
        eye = self.state.item
        marks = (eye.fovea or eye.fovea_px, eye.disc or eye.disc_px) if eye else (None, None)
        return np.array([mark or (np.nan, np.nan) for mark in marks])

    def _on_photograph(self, pointer: Pointer) -> Points:
        if pointer.canvas.image == "fundus":
            return pointer.xy
        x, y = pointer.xy
        row = y if pointer.canvas.image == "en_face" else self._views.bscan.row
        return self.state.transform((x, row)) if self.state.transform else np.full(2, np.nan)
