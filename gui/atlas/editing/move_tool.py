"""Dragging, turning and scaling the cut over the section."""

from functools import partial
from itertools import product

import numpy as np
from PySide6.QtCore import Qt
from skimage.measure import points_in_poly

from ....core.base.types import Array
from ....core.project import section_edits as edits
from ...state.atlas_state import AtlasState
from ...tools.tool import Tool, as_xy
from ...widgets.drawing.canvas import Canvas, Pointer
from .corrections import Change, Corrections

_LAYER = "handles"
_HANDLES = np.array([at for at in product((-1, 0, 1), repeat=2) if any(at)])
_INSET = 8  # screen pixels
_SMALLEST_FACTOR = 0.05
_Cursor = Qt.CursorShape


class MoveTool(Tool):
    """A box around the cut, which works as the box around a picture does in a drawing program.

    The box is square to the screen, so it is kept in the canvas's upright coordinates.
    """

    name = "Move the cut"
    icon = "move"
    shortcut = "M"
    hint = (
        "Drag inside the box to move the cut, and outside it or with Shift to turn it. "
        "Corners scale it, and sides stretch it."
    )
    state: AtlasState

    def __init__(self, state: AtlasState, corrections: Corrections, canvas: Canvas) -> None:
        super().__init__(state)
        self._corrections, self._canvas = corrections, canvas
        self._box = np.zeros((2, 2))
        self._start: Array = np.zeros(2)
        self._grip: Array | str = "move"
        canvas.view.sigRangeChanged.connect(lambda *_: self.draw())

    def press(self, pointer: Pointer) -> bool:
        box = self._visible_box()
        if box is None or self.state.editable_item() is None:
            return False
        self._box, self._grip = box, _grip(box, pointer)
        self._start = self._canvas.to_upright(pointer.xy)
        return True

    def move(self, pointer: Pointer) -> None:
        if pointer.dragged:
            self._corrections.preview(self._change(pointer)[1])

    def release(self, pointer: Pointer) -> None:
        if pointer.dragged:
            self._corrections.apply(*self._change(pointer))
        elif self.state.item:
            hits = [points_in_poly([pointer.xy], p.outline)[0] for p in self.state.item.pieces]
            self.state.choose_piece(hits.index(True) if any(hits) else None)

    def hover(self, pointer: Pointer) -> None:
        box = self._visible_box()
        grip = "move" if box is None else _grip(box, pointer)
        if isinstance(grip, str):
            cursor = _Cursor.SizeAllCursor if grip == "move" else _Cursor.OpenHandCursor
        elif grip.all():
            cursor = _Cursor.SizeFDiagCursor if grip[0] == grip[1] else _Cursor.SizeBDiagCursor
        else:
            cursor = _Cursor.SizeHorCursor if grip[0] else _Cursor.SizeVerCursor
        pointer.canvas.viewport().setCursor(cursor)

    def draw(self) -> None:
        box = self._visible_box() if self.is_chosen else None
        for canvas in self.canvases:
            if box is None or self.state.document.previewing:
                canvas.remove(_LAYER)
                continue
            corners = _points(box, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]))
            grips = canvas.from_upright(_points(box, _HANDLES))
            canvas.set_lines(_LAYER, [canvas.from_upright(corners)], "inactive")
            canvas.set_points(f"{_LAYER}/grips", grips, "selected", 9, "s")

    def _visible_box(self) -> Array | None:
        """Return the cut's box, drawn in far enough for its handles to stay on screen."""
        box, canvas = self._corrections.box(), self._canvas
        if box is None:
            return None
        seen, inset = np.transpose(canvas.view.viewRange()), _INSET * canvas.per_screen_pixel()
        box = np.clip(box, seen[0] + inset, seen[1] - inset)
        return box if np.ptp(box, axis=0).all() else None

    def _change(self, pointer: Pointer) -> tuple[str, Change]:
        piece, grip = self.state.piece, self._grip
        now, to_image = self._canvas.to_upright(pointer.xy), self._canvas.from_upright
        if not isinstance(grip, str):
            fixed = _points(self._box, -grip)
            arm = _points(self._box, grip) - fixed
            factor = max(1 + (now - self._start) @ arm / (arm @ arm), _SMALLEST_FACTOR)
            factors = as_xy(np.where(grip, factor, 1))
            about = as_xy(to_image(fixed))
            change = partial(edits.scale, factors=factors, about=about, piece=piece)
            return "Scale the cut", self._corrections.as_shown(change, about)
        if grip == "move":
            shift = as_xy(to_image(now - self._start))
            return "Move the cut", partial(edits.move, shift=shift, piece=piece)
        centre = self._box.mean(axis=0)
        turn = complex(*(now - centre)) * complex(*(self._start - centre)).conjugate()
        degrees = float(np.angle(turn, deg=True))
        return "Turn the cut", partial(
            edits.turn, degrees=degrees, about=as_xy(to_image(centre)), piece=piece
        )


def _points(box: Array, places: Array) -> Array:
    """Return points of a box, where -1 and 1 are its sides."""
    return np.asarray(box.mean(axis=0) + places * np.ptp(box, axis=0) / 2)


def _grip(box: Array, pointer: Pointer) -> Array | str:
    """Return the handle under the pointer, or else `move` or `turn`."""
    if pointer.modifiers & Qt.KeyboardModifier.ShiftModifier:
        return "turn"
    canvas, at = pointer.canvas, pointer.canvas.to_upright(pointer.xy)
    handle = canvas.nearest(canvas.from_upright(_points(box, _HANDLES)), pointer.xy)
    if handle is not None:
        return np.asarray(_HANDLES[handle])
    return "move" if ((box[0] <= at) & (at <= box[1])).all() else "turn"
