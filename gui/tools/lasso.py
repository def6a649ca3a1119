"""Drawing a freehand outline."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ...core.base.types import XY
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer
from .tool import SKETCH, Tool, as_xy

_SMALLEST_SIDE = 4  # screen pixels; less is a slip of the hand


class LassoTool(Tool):
    """Hands an outline drawn on one of `images` to `done`, in that canvas's coordinates."""

    def __init__(
        self,
        state: TabState[Any],
        name: str,
        icon: str,
        shortcut: str,
        images: Collection[str],
        done: Callable[[Canvas, tuple[XY, ...]], None],
    ) -> None:
        super().__init__(state)
        self.name, self.icon, self.shortcut = name, icon, shortcut
        self.hint = f"{name}: hold the button and draw around the area."
        self._images, self._done = images, done
        self._outline: list[XY] = []

    def press(self, pointer: Pointer) -> bool:
        self._outline = [as_xy(pointer.xy)]
        return pointer.canvas.image in self._images and self.may_draw()

    def may_draw(self) -> bool:
        """Whether there is an item that the outline may change."""
        return self.state.editable_item() is not None

    def move(self, pointer: Pointer) -> None:
        self._outline.append(as_xy(pointer.xy))
        pointer.canvas.set_lines(SKETCH, [[*self._outline, self._outline[0]]], "selected", 1.5)

    def release(self, pointer: Pointer) -> None:
        outline = tuple(self._outline)
        pointer.canvas.remove(SKETCH)
        sides = np.ptp(pointer.canvas.to_screen(outline), axis=0)
        if len(outline) >= 3 and sides.min() >= _SMALLEST_SIDE:
            self._done(pointer.canvas, outline)
