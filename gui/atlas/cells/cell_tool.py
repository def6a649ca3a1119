"""Adding, deleting and classing cells with the mouse."""

import numpy as np
from PySide6.QtCore import Qt

from ....core.base.errors import RegistraError
from ....core.base.types import XY
from ....core.project.point_edits import Action, PointEdit, points_at
from ....core.workflows.study.point_sets import usable_name, with_point_edit
from ...state.atlas_state import AtlasState
from ...tools.tool import SKETCH, Tool, as_xy
from ...widgets.drawing.canvas import Canvas, Pointer
from ..views.section_views import POINTS
from .choices import CellChoices

_STEPS = {"add": "Add a cell", "delete": "Delete cells", "classify": "Classify cells"}


class CellTool(Tool):
    """Makes each click or lasso on the section one edit of the chosen set."""

    name = "Edit cells"
    icon = "cells"
    shortcut = "Shift+C"
    hint = (
        "Click to add, delete or classify a cell, as the Cells page says, or draw around several. "
        "With Shift, it deletes."
    )

    def __init__(self, state: AtlasState, choices: CellChoices) -> None:
        super().__init__(state)
        self._choices = choices
        self._outline: list[XY] = []

    def chosen(self) -> None:
        self.state.layers.set(POINTS, visible=True)
        self._choices.previews_cells = False

    def press(self, pointer: Pointer) -> bool:
        self._outline = [as_xy(pointer.xy)]
        has_picture = self.state.item is not None and self.state.item.size is not None
        return pointer.canvas.image == "section" and has_picture

    def move(self, pointer: Pointer) -> None:
        self._outline.append(as_xy(pointer.xy))
        if pointer.dragged and self._action(pointer) != "add":
            pointer.canvas.set_lines(SKETCH, [[*self._outline, self._outline[0]]], "selected", 1.5)

    def release(self, pointer: Pointer) -> None:
        pointer.canvas.remove(SKETCH)
        action, state = self._action(pointer), self.state
        outline = self._outline if pointer.dragged else self._outline[:1]
        place = self._place(action, outline, pointer.canvas)
        if not (place and state.item):
            return
        try:
            name = usable_name(state.document.committed, self._choices.name, "cells")
        except RegistraError as error:
            state.document.notify(str(error))
            return
        given = "" if action == "delete" else self._choices.class_name
        edit = PointEdit(action=action, place=tuple(place), class_name=given)
        edited = with_point_edit(state.item, name, edit)
        state.document.edit(_STEPS[action], edited.id, point_sets=edited.point_sets)

    def _action(self, pointer: Pointer) -> Action:
        is_shifted = pointer.modifiers & Qt.KeyboardModifier.ShiftModifier
        return "delete" if is_shifted else self._choices.action

    def _place(self, action: Action, outline: list[XY], canvas: Canvas) -> list[XY]:
        """Return what a gesture means, or nothing if it would change nothing."""
        saved = self._choices.saved
        if action == "add":
            assert self.state.item and self.state.item.size
            share = (np.array(outline[0]) + 0.5) / self.state.item.size
            return outline if len(outline) == 1 and ((share >= 0) & (share < 1)).all() else []
        if saved is None or len(outline) == 2:
            return []
        reach = max(saved.reach, canvas.grab_radius())
        hit = points_at(saved.xy, np.array(outline), reach)
        if not len(hit):
            return []
        return outline if len(outline) > 1 else [as_xy(saved.xy[hit[0]])]
