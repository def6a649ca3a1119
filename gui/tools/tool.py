"""The base of all tools."""

from collections.abc import Sequence
from typing import Any

from ...core.base.types import XY, Points
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer

SKETCH = "sketch"
"""The layer of a gesture in progress. It is erased when the gesture ends."""


class Tool:
    """A mode of the mouse. This one leaves everything to the canvas, which pans and zooms.

    Attributes
    ----------
    hint
        One sentence on how to use it, shown while it is chosen.
    canvases, is_chosen
        The toolbox keeps these up to date.
    """

    name = "Pan"
    icon = "pan"
    shortcut = "V"
    hint = "Drag to pan, and turn the wheel to zoom. With any tool, the right button pans."

    def __init__(self, state: TabState[Any]) -> None:
        self.state = state
        self.canvases: Sequence[Canvas] = ()
        self.is_chosen = False

    def chosen(self) -> None:
        """Bring up whatever the tool works on, when the user picks it."""

    def next_step(self) -> str:
        """Return what to do next, if that is more to the point than the hint, or else ""."""
        return ""

    def press(self, pointer: Pointer) -> bool:
        """Return True to claim the drag: `move` and then `release` or `cancel` follow."""
        return False

    def move(self, pointer: Pointer) -> None:
        """Follow a claimed drag."""

    def release(self, pointer: Pointer) -> None:
        """Finish a claimed drag. An edit made here calls `cancel`, so read any state first."""

    def hover(self, pointer: Pointer) -> None:
        """Follow the mouse when no button is down."""

    def double_click(self, pointer: Pointer) -> bool:
        """Return True if the second click is more than another press."""
        return False

    def finish(self) -> None:
        """Complete a gesture of several clicks, at the Enter key."""

    def cancel(self) -> None:
        """Forget the gesture in progress. The toolbox ends its preview and erases its sketch."""

    def draw(self) -> None:
        """Draw the tool's own layers, at each refresh of the tab, whether it is chosen or not."""


def as_xy(point: Points) -> XY:
    """Return a position as a project stores it."""
    return float(point[0]), float(point[1])
