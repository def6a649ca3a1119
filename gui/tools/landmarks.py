"""Adding and dragging landmark pairs."""

from typing import Any, Literal

import numpy as np

from ...core.base.types import Points
from ...core.geometry.landmarks import Landmark, radii_in_force
from ...core.project.item import Item
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer
from .tool import SKETCH, Tool

End = Literal["source", "target"]
LAYER = "Landmarks"
FOLDS = "Folds"
_FOLDS_ACROSS = 16
_OTHER: dict[End, End] = {"source": "target", "target": "source"}


class LandmarkTool(Tool):
    """Makes a pair from a click in each view, or from a drag over an overlay."""

    name = "Landmarks"
    icon = "landmark"
    shortcut = "L"
    hint = (
        "Click a feature in one view, then in the other. "
        "Or drag a feature of the overlay to where it belongs."
    )

    def __init__(self, state: TabState[Any]) -> None:
        super().__init__(state)
        self._half: tuple[End, Points] | None = None
        self._pressed_at: Points = np.zeros(2)
        self._grabbed: int | None = None
        self._pairs: tuple[Landmark, ...] = ()
        self._start: dict[str, Any] = {}

    def chosen(self) -> None:
        self.state.layers.set(LAYER, visible=True)
        self.state.marks_requested.emit()

    def next_step(self) -> str:
        if self.state.item is None:
            return f"Landmarks need an image. Press Add {self.state.noun}s."
        if self.state.item.locked:
            return f"This {self.state.noun} is locked. Press K to unlock it."
        if any(canvas.isHidden() for canvas in self.canvases if self._end_on(canvas)):
            return "Drag a feature of the overlay to where it belongs."
        return "Now click the same feature in the other view. Esc cancels." if self._half else ""

    def press(self, pointer: Pointer) -> bool:
        item, end = self.state.editable_item(), self._end_on(pointer.canvas)
        if item is None or end is None or item.size is None:
            return False
        self._pairs, self._pressed_at = item.landmarks, pointer.xy
        self._grabbed = pointer.canvas.nearest(self._positions(item, end), pointer.xy)
        if self._half and self._half[0] != end:
            self._grabbed = None
        if self._grabbed is not None:
            self.state.selection.choose_mark("landmarks", self._grabbed)
            if self._pairs[self._grabbed].pinned:
                self.state.document.notify("This pair is pinned. Unpin it in the table to move it.")
                return False
        self._start = {}
        if item.base is None:
            start = self.state.geometry.starting_transform(item)
            self._start = {"manual": start, "landmarks_alone": True}
            return start is not None
        return True

    def move(self, pointer: Pointer) -> None:
        item = self.state.item
        if item is None or not pointer.dragged:
            return
        if self._grabbed is None:
            other = self._half[1] if self._completes(pointer) and self._half else None
            if not self._add(pointer, other):
                return
        self._drag_to(pointer)
        self.state.document.preview(item.id, landmarks=self._pairs, **self._start)

    def release(self, pointer: Pointer) -> None:
        item, end = self.state.item, self._end_on(pointer.canvas)
        if item is None or end is None:
            return
        if self._grabbed is None and not self._completes(pointer):
            self._begin_pair(end, pointer)
            return
        if self._grabbed is None and self._half:
            self._add(pointer, self._half[1])
        stored = self.state.document.committed.find(item.id)
        added = stored is not None and len(self._pairs) > len(stored.landmarks)
        grabbed, step = self._grabbed, "Add landmark" if added else "Move landmark"
        self.state.document.edit(step, item.id, landmarks=self._pairs, **self._start)
        self.state.selection.choose_mark("landmarks", grabbed)

    def cancel(self) -> None:
        self._half = None

    def draw(self) -> None:
        item, transform = self.state.item, self.state.transform
        folds: Points = np.empty((0, 2))
        if item and transform and item.size and item.edited:
            folds = transform.folded_points(item.size, 20 if self.state.document.previewing else 64)
            # One cross for each cell of a coarse grid, or a wide fold would hide the picture.
            cells = folds * _FOLDS_ACROSS // max(item.size)
            folds = folds[np.unique(cells, axis=0, return_index=True)[1]]
        for canvas in self.canvases:
            end = self._end_on(canvas)
            if item is None or end is None:
                canvas.remove(LAYER, FOLDS)
                continue
            self._draw_pairs(canvas, item, end)
            where = folds if end == "source" or not len(folds) else self._predict("source", folds)
            canvas.set_points(FOLDS, where, "fold", 11, "x")

    def _draw_pairs(self, canvas: Canvas, item: Item, end: End) -> None:
        points = self._positions(item, end)
        active = np.array([pair.active for pair in item.landmarks], bool)
        pinned = np.array([pair.pinned for pair in item.landmarks], bool)
        chosen = np.arange(len(points)) == self.state.selection.marked("landmarks")
        canvas.set_points(f"{LAYER}/chosen", points[chosen], "selected", 19, "ring")
        canvas.set_lines(f"{LAYER}/radius", self._reach(item, end), "selected")
        canvas.set_points(LAYER, points[active & ~pinned], "landmark", 8)
        canvas.set_points(f"{LAYER}/pinned", points[active & pinned], "landmark", 9, "s")
        canvas.set_points(f"{LAYER}/off", points[~active], "inactive", 8)
        canvas.set_labels(LAYER, points, [str(n + 1) for n in range(len(points))], "landmark")

    def _reach(self, item: Item, end: End) -> list[Points]:
        """Return the outline of all that the pair in hand, or the chosen one, can move."""
        dragging = self.state.document.previewing and self.is_chosen
        index = self._grabbed if dragging else self.state.selection.marked("landmarks")
        transform = self.state.transform
        if transform is None or index is None or index >= len(item.landmarks):
            return []
        radius = radii_in_force(transform, item.landmarks)[index]
        if np.isnan(radius) or item.base is None:
            return []
        geometry, pair = self.state.geometry, item.landmarks[index]
        # The circle lies about where the source was before any landmark moved it.
        start = item.base if not item.landmarks_alone else transform
        circle = geometry.landmark_circle(geometry.target_position(start(pair.source)), radius)
        return [circle if end == "target" else start.inverse()(geometry.target_at(circle))]

    def _begin_pair(self, end: End, pointer: Pointer) -> None:
        self._half = end, self._stored(end, pointer.xy)
        guess = self._predict(end, pointer.xy)
        for canvas in self.canvases:
            canvas.remove(SKETCH)
            if self._end_on(canvas) == end:
                canvas.set_points(SKETCH, pointer.xy, "selected", 10)
            elif self._end_on(canvas):
                canvas.set_points(SKETCH, guess, "selected", 17, "ring")

    def _add(self, pointer: Pointer, other: Points | None) -> bool:
        """Add a pair that starts at the press. By default it ends where that point now maps."""
        end = self._end_on(pointer.canvas)
        assert end
        if other is None:
            other = self._stored(_OTHER[end], self._predict(end, self._pressed_at))
        here = self._stored(end, self._pressed_at)
        if not np.isfinite([*here, *other]).all():
            self.state.document.notify(
                "Nothing maps here yet. Click a feature in each view instead."
            )
            return False
        pair = Landmark.model_validate({end: here.tolist(), _OTHER[end]: other.tolist()})
        self._pairs, self._grabbed = (*self._pairs, pair), len(self._pairs)
        return True

    def _drag_to(self, pointer: Pointer) -> None:
        end, index = self._end_on(pointer.canvas), self._grabbed
        assert end and index is not None
        position = self._stored(end, pointer.xy)
        if np.isfinite(position).all():
            moved = self._pairs[index].replace(**{end: position.tolist()})
            self._pairs = (*self._pairs[:index], moved, *self._pairs[index + 1 :])

    def _completes(self, pointer: Pointer) -> bool:
        return self._half is not None and self._half[0] != self._end_on(pointer.canvas)

    def _end_on(self, canvas: Canvas) -> End | None:
        if canvas.image == self.state.geometry.source_image:
            return "source"
        return "target" if canvas.image == self.state.geometry.target_image else None

    def _stored(self, end: End, xy: Points) -> Points:
        return xy if end == "source" else self.state.geometry.target_at(xy)

    def _positions(self, item: Item, end: End) -> Points:
        if not item.landmarks:
            return np.empty((0, 2))
        points = np.array([getattr(pair, end) for pair in item.landmarks])
        return points if end == "source" else self.state.geometry.target_position(points)

    def _predict(self, end: End, xy: Points) -> Points:
        """Return where points of one view lie in the other."""
        transform = self.state.transform
        if transform is None:
            return np.full_like(xy, np.nan)
        if end == "source":
            return self.state.geometry.target_position(transform(xy))
        return transform.inverse()(self.state.geometry.target_at(xy))
