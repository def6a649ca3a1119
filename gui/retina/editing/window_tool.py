"""Dragging, resizing and turning the ROI window."""

import numpy as np
from PySide6.QtCore import Qt

from ....core.base.types import Points
from ....core.geometry.pixels import rotation
from ...state.eye_geometry import central_window, window_transform
from ...state.retina_state import RetinaState
from ...tools.tool import Tool
from ...widgets.drawing.canvas import Canvas, Pointer

_HANDLES = "window handles"
_LEAST_SHARE = 0.05  # of a side's length, in one drag


class WindowTool(Tool):
    """Moves the scan as a whole over the photograph. The fit restarts where it is let go."""

    name = "Move the ROI window"
    icon = "window"
    shortcut = "W"
    hint = (
        "Drag inside the window to move it, outside to turn it, or a corner to resize it "
        "(Shift changes its shape). The fit restarts from there."
    )
    state: RetinaState

    def __init__(self, state: RetinaState, photograph: Canvas) -> None:
        super().__init__(state)
        self._photograph = photograph
        self._start: Points = np.zeros((4, 2))
        self._pressed_at: Points = np.zeros(2)
        self._corner: int | None = None

    def window(self) -> Points | None:
        """Return the parallelogram nearest to the scan's outline, or else a first guess."""
        pictures, transform = self.state.loader.pictures, self.state.transform
        if pictures is None or pictures.scan.pattern != "raster" or self.state.item is None:
            return None
        if transform is None:
            return central_window(pictures, self.state.geometry.scan_shape())
        corners = transform(pictures.corners)
        return window_transform(pictures, corners)(pictures.corners)

    def flip(self) -> None:
        """Reverse the order of the B-scans within the window."""
        if (window := self.window()) is not None and self.state.editable_item():
            self._settle("Flip the ROI window", window[::-1])

    def restart(self) -> None:
        """Start the fit from where the scan now lies."""
        if (window := self.window()) is not None and self.state.editable_item():
            self._settle("Fit from here", window)

    def press(self, pointer: Pointer) -> bool:
        window = self.window()
        if pointer.canvas.image != "fundus" or window is None or not self.state.editable_item():
            return False
        self._start, self._pressed_at = window, pointer.xy
        self._corner = pointer.canvas.nearest(window, pointer.xy)
        return True

    def move(self, pointer: Pointer) -> None:
        if pointer.dragged and self.state.item:
            self.state.document.preview(self.state.item.id, **self._fields(self._dragged(pointer)))

    def release(self, pointer: Pointer) -> None:
        if pointer.dragged:
            self._settle(self.name, self._dragged(pointer))

    def draw(self) -> None:
        canvas = self._photograph
        window = self.window() if self.is_chosen else None
        if window is None:
            canvas.remove(_HANDLES)
            return
        canvas.set_lines(f"{_HANDLES}/sides", [[*window, window[0]]], "window")
        canvas.set_points(_HANDLES, window, "window", 11, "s")
        canvas.set_labels(_HANDLES, window[0], ["first A-scan"], "window")

    def _dragged(self, pointer: Pointer) -> Points:
        window, centre = self._start, self._start.mean(axis=0)
        # With a corner as the origin and its two sides as axes, the window is a unit square.
        anchor = 0 if self._corner is None else (self._corner + 2) % 4
        sides = window[[(anchor + 1) % 4, anchor - 1]] - window[anchor]
        to_unit = np.linalg.pinv(sides)
        if self._corner is not None:
            scale = (pointer.xy - window[anchor]) @ to_unit
            if not pointer.modifiers & Qt.KeyboardModifier.ShiftModifier:
                scale[:] = scale.mean()
            unit = (window - window[anchor]) @ to_unit
            return np.asarray(window[anchor] + unit * np.maximum(scale, _LEAST_SHARE) @ sides)
        if (np.abs((self._pressed_at - centre) @ to_unit) <= 0.5).all():
            return np.asarray(window + pointer.xy - self._pressed_at)
        turn = np.angle(complex(*(pointer.xy - centre)) / complex(*(self._pressed_at - centre)))
        return np.asarray(centre + (window - centre) @ rotation(float(turn)).T)

    def _fields(self, window: Points) -> dict[str, object]:
        # The window stands as a person's placement until a fit that starts from it succeeds.
        assert self.state.loader.pictures
        placement = window_transform(self.state.loader.pictures, window)
        return {"window": window.tolist(), "manual": placement, "landmarks_alone": False}

    def _settle(self, step: str, window: Points) -> None:
        self.state.edit_and_refit(step, **self._fields(window))
