"""Painting and erasing a mask."""

from typing import Any

import numpy as np
from PySide6.QtCore import Qt

from ...core.base.types import XY
from ...core.data.strokes import Stroke
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer
from .tool import SKETCH, Tool, as_xy

_ANGLES = np.linspace(0, 2 * np.pi, 41)
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class RoundBrush(Tool):
    """A tool whose ring follows the mouse.

    Attributes
    ----------
    radius
        In screen pixels, so that zooming in gives a finer brush.
    """

    radius = 12.0
    _pointer: Pointer | None = None

    def paints_on(self, canvas: Canvas) -> bool:
        """Whether the brush works on a canvas."""
        raise NotImplementedError

    def radii(self, canvas: Canvas) -> XY:
        """Return the radius in a canvas's pixels, across and down."""
        steps = canvas.to_screen(np.eye(2)) - canvas.to_screen((0, 0))
        return as_xy(self.radius / np.linalg.norm(steps, axis=1))

    def resize(self, factor: float) -> None:
        """Make the brush larger or smaller."""
        self.radius = float(np.clip(self.radius * factor, 1, 120))
        if self._pointer:
            self.hover(self._pointer)

    def hover(self, pointer: Pointer) -> None:
        self._pointer, canvas = pointer, pointer.canvas
        if self.paints_on(canvas) and self.state.item:
            ring = pointer.xy + _RING * self.radii(canvas)
            canvas.set_lines(f"{SKETCH}/cursor", [ring], "selected")

    def cancel(self) -> None:
        self._pointer = None


class BrushTool(RoundBrush):
    """Appends strokes to a field of the item. The tab draws the mask, stroke in progress included.

    Parameters
    ----------
    fields
        For each canvas's `image` that can be painted, the item's field of strokes.
    erase
        Whether it erases. Shift does the opposite.
    """

    def __init__(
        self,
        state: TabState[Any],
        name: str,
        icon: str,
        shortcut: str,
        fields: dict[str, str],
        erase: bool = False,
        radius: float = 12,
    ) -> None:
        super().__init__(state)
        self.name, self.icon, self.shortcut = name, icon, shortcut
        other = "paint" if erase else "erase"
        self.hint = f"{name}: drag. Hold Shift to {other}. [ and ] change the brush's size."
        self.radius = radius
        self._fields, self._erase = fields, erase
        self._earlier: tuple[Stroke, ...] = ()
        self._stroke: Stroke | None = None

    def paints_on(self, canvas: Canvas) -> bool:
        return canvas.image in self._fields

    def radii(self, canvas: Canvas) -> XY:
        radius = self.radius * canvas.per_screen_pixel()
        return radius, radius

    def press(self, pointer: Pointer) -> bool:
        item, field = self.state.editable_item(), self._fields.get(pointer.canvas.image)
        if item is None or field is None:
            return False
        self._earlier = getattr(item, field)
        self._stroke = Stroke(
            points=(as_xy(pointer.xy),),
            radius=self.radius * pointer.canvas.per_screen_pixel(),
            erase=self._erase != bool(pointer.modifiers & Qt.KeyboardModifier.ShiftModifier),
        )
        self.move(pointer)
        return True

    def move(self, pointer: Pointer) -> None:
        if self.state.item:
            self.state.document.preview(self.state.item.id, **self._extended(pointer))
        self.hover(pointer)

    def release(self, pointer: Pointer) -> None:
        if self.state.item:
            self.commit(self.state.item.id, self._extended(pointer))
        self.hover(pointer)

    def commit(self, item_id: str, fields: dict[str, tuple[Stroke, ...]]) -> None:
        """Make a finished stroke an undo step."""
        self.state.document.edit(self.name, item_id, False, **fields)

    def _extended(self, pointer: Pointer) -> dict[str, tuple[Stroke, ...]]:
        assert self._stroke
        points: tuple[XY, ...] = self._stroke.points
        if np.hypot(*(pointer.xy - points[-1])) > pointer.canvas.per_screen_pixel():
            self._stroke = self._stroke.replace(points=(*points, as_xy(pointer.xy)))
        return {self._fields[pointer.canvas.image]: (*self._earlier, self._stroke)}
