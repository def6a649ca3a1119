"""Drawing points, lines and polygons, and moving their corners."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ...core.base.types import XY
from ...core.project.annotation import Annotation
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer
from .tool import SKETCH, Tool, as_xy

Shape = Literal["point", "line", "polygon"]
LAYER = "Annotations"
_SHORTCUTS = {"point": "P", "line": "N", "polygon": "G"}
_FEWEST_POINTS = {"point": 1, "line": 2, "polygon": 3}
_HINTS = {
    "point": "Click to mark a point, or drag one to move it.",
    "line": "Drag a straight line, or click each bend and double-click to finish.",
    "polygon": "Click each corner, and double-click or press Enter to finish.",
}


class AnnotationTool(Tool):
    """Draws one kind of shape. A drag that starts on any shape's corner moves that corner."""

    def __init__(self, state: TabState[Any], shape: Shape) -> None:
        super().__init__(state)
        self.shape = shape
        self.name, self.icon = f"Mark a {shape}", shape
        self.shortcut, self.hint = _SHORTCUTS[shape], _HINTS[shape]
        self._canvas: Canvas | None = None
        self._corners: list[XY] = []
        self._grabbed: tuple[int, int] | None = None

    def chosen(self) -> None:
        self.state.layers.set(LAYER, visible=True)

    def press(self, pointer: Pointer) -> bool:
        canvas = pointer.canvas
        if self.state.item is None or canvas.extent is None:
            return False
        if self.state.geometry.surface(canvas.image) is None:
            self.state.document.notify("Draw on the image itself. The shape then appears here too.")
            return False
        if canvas is not self._canvas:
            self.state.interrupt()
        self._canvas = canvas
        self._grabbed = None if self._corners else self._corner_at(pointer)
        if self._grabbed:
            self.state.selection.choose_mark("annotations", self._grabbed[0])
        elif canvas.nearest(self._corners[-1:], pointer.xy) is None:
            self._corners.append(as_xy(pointer.xy))
        return True

    def move(self, pointer: Pointer) -> None:
        if self._grabbed and self.state.item and pointer.dragged:
            self.state.document.preview(self.state.item.id, annotations=self._moved(pointer))
        self.hover(pointer)

    def hover(self, pointer: Pointer) -> None:
        if self._corners and pointer.canvas is self._canvas:
            closing = self._corners[:1] if self.shape == "polygon" else []
            path = [*self._corners, as_xy(pointer.xy), *closing]
            pointer.canvas.set_lines(SKETCH, [path], "selected", 1.5)

    def release(self, pointer: Pointer) -> None:
        if self._grabbed:
            if self.state.item and pointer.dragged:
                moved = self._moved(pointer)
                self.state.document.edit(
                    "Reshape annotation", self.state.item.id, annotations=moved
                )
        elif self.shape == "point":
            self.finish()
        elif self.shape == "line" and pointer.dragged and len(self._corners) == 1:
            self._corners.append(as_xy(pointer.xy))
            self.finish()
        elif len(self._corners) > 3 and pointer.canvas.nearest(self._corners[0], pointer.xy) == 0:
            if self.shape == "polygon":
                self._corners.pop()
            self.finish()

    def double_click(self, pointer: Pointer) -> bool:
        self.finish()
        return True

    def finish(self) -> None:
        item = self.state.item
        surface = self.state.geometry.surface(self._canvas.image) if self._canvas else None
        if item is None or surface is None or len(self._corners) < _FEWEST_POINTS[self.shape]:
            return
        taken = {annotation.name for annotation in item.annotations}
        names = (f"{self.shape.title()} {number}" for number in range(1, len(taken) + 2))
        annotation = Annotation(
            name=next(name for name in names if name not in taken),
            shape=self.shape,
            image=surface[0],
            bscan=surface[1],
            points=tuple(self._corners),
            colour=self.state.annotation_colour,
        )
        annotations = (*item.annotations, annotation)
        self.state.document.edit(f"Add {self.shape}", item.id, annotations=annotations)
        self.state.selection.choose_mark("annotations", len(annotations) - 1)
        self.state.marks_requested.emit()

    def cancel(self) -> None:
        self._corners, self._canvas = [], None

    def _corner_at(self, pointer: Pointer) -> tuple[int, int] | None:
        surface = self.state.geometry.surface(pointer.canvas.image)
        for index, annotation in enumerate(self.state.item.annotations if self.state.item else ()):
            corner = pointer.canvas.nearest(annotation.points, pointer.xy)
            if corner is not None and (annotation.image, annotation.bscan) == surface:
                return index, corner
        return None

    def _moved(self, pointer: Pointer) -> list[Annotation]:
        assert self._grabbed and self.state.item
        index, corner = self._grabbed
        annotations = list(self.state.item.annotations)
        points = list(annotations[index].points)
        points[corner] = as_xy(pointer.xy)
        annotations[index] = annotations[index].replace(points=points)
        return annotations


def draw_annotations(state: TabState[Any], canvases: Sequence[Canvas]) -> None:
    """Draw the item's annotations in every view in which they appear."""
    for canvas in canvases:
        canvas.remove(LAYER)
        for index, annotation in enumerate(state.item.annotations if state.item else ()):
            points = state.geometry.annotation_points(annotation, canvas.image)
            if points is None or not np.isfinite(points).all(axis=1).any():
                continue
            name, chosen = f"{LAYER}/{index}", index == state.selection.marked("annotations")
            if len(points) > 1:
                closed = annotation.shape == "polygon"
                path = np.vstack([points, points[:1]]) if closed else points
                canvas.set_lines(name, [path], annotation.colour, 2.5 if chosen else 1.5)
            if len(points) == 1 or (annotation.image, annotation.bscan) == state.geometry.surface(
                canvas.image
            ):
                size = (9 if len(points) == 1 else 6) + 2 * chosen
                canvas.set_points(f"{name}/corners", points, annotation.colour, size, "d")
            canvas.set_labels(name, points, [annotation.name], annotation.colour)
