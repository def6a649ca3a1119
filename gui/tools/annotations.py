"""Drawing points, lines and polygons, and moving their corners."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ...core.base.types import XY
from ...core.project.item import Annotation
from ..widgets.drawing.canvas import Canvas
from ..widgets.drawing.viewport import Pointer
from .tool import SKETCH, Tool, as_xy

if TYPE_CHECKING:
    from ..panels.tab import Tab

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

    def __init__(self, tab: "Tab[Any]", shape: Shape) -> None:
        super().__init__(tab)
        self.shape = shape
        self.name, self.icon = f"Mark a {shape}", shape
        self.shortcut, self.hint = _SHORTCUTS[shape], _HINTS[shape]
        self._canvas: Canvas | None = None
        self._corners: list[XY] = []
        self._grabbed: tuple[int, int] | None = None

    def chosen(self) -> None:
        self.tab.layers.set(LAYER, visible=True)

    def press(self, pointer: Pointer) -> bool:
        canvas = pointer.canvas
        if self.tab.item is None or canvas.extent is None:
            return False
        if self.tab.surface(canvas) is None:
            self.tab.document.notify("Draw on the image itself. The shape then appears here too.")
            return False
        if canvas is not self._canvas:
            self.tab.interrupt()
        self._canvas = canvas
        self._grabbed = None if self._corners else self._corner_at(pointer)
        if self._grabbed:
            self.tab.annotations_page.select(self._grabbed[0])
        elif canvas.nearest(self._corners[-1:], pointer.xy) is None:
            self._corners.append(as_xy(pointer.xy))
        return True

    def move(self, pointer: Pointer) -> None:
        if self._grabbed and self.tab.item and pointer.dragged:
            self.tab.document.preview(self.tab.item.id, annotations=self._moved(pointer))
        self.hover(pointer)

    def hover(self, pointer: Pointer) -> None:
        if self._corners and pointer.canvas is self._canvas:
            closing = self._corners[:1] if self.shape == "polygon" else []
            path = [*self._corners, as_xy(pointer.xy), *closing]
            pointer.canvas.set_lines(SKETCH, [path], "selected", 1.5)

    def release(self, pointer: Pointer) -> None:
        if self._grabbed:
            if self.tab.item and pointer.dragged:
                moved = self._moved(pointer)
                self.tab.document.edit("Reshape annotation", self.tab.item.id, annotations=moved)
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
        item = self.tab.item
        surface = self.tab.surface(self._canvas) if self._canvas else None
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
            colour=self.tab.annotations_page.colour,
        )
        annotations = (*item.annotations, annotation)
        self.tab.document.edit(f"Add {self.shape}", item.id, annotations=annotations)
        self.tab.annotations_page.select(len(annotations) - 1)
        self.tab.show_page(self.tab.annotations_page)

    def cancel(self) -> None:
        self._corners, self._canvas = [], None

    def _corner_at(self, pointer: Pointer) -> tuple[int, int] | None:
        surface = self.tab.surface(pointer.canvas)
        for index, annotation in enumerate(self.tab.item.annotations if self.tab.item else ()):
            corner = pointer.canvas.nearest(annotation.points, pointer.xy)
            if corner is not None and (annotation.image, annotation.bscan) == surface:
                return index, corner
        return None

    def _moved(self, pointer: Pointer) -> list[Annotation]:
        assert self._grabbed and self.tab.item
        index, corner = self._grabbed
        annotations = list(self.tab.item.annotations)
        points = list(annotations[index].points)
        points[corner] = as_xy(pointer.xy)
        annotations[index] = annotations[index].replace(points=points)
        return annotations


def draw_annotations(tab: "Tab[Any]") -> None:
    """Draw the item's annotations in every view in which they appear."""
    for canvas in tab.canvases:
        canvas.remove(LAYER)
        for index, annotation in enumerate(tab.item.annotations if tab.item else ()):
            points = tab.annotation_points(annotation, canvas)
            if points is None or not np.isfinite(points).all(axis=1).any():
                continue
            name, chosen = f"{LAYER}/{index}", index == tab.annotations_page.current
            if len(points) > 1:
                closed = annotation.shape == "polygon"
                path = np.vstack([points, points[:1]]) if closed else points
                canvas.set_lines(name, [path], annotation.colour, 2.5 if chosen else 1.5)
            if len(points) == 1 or (annotation.image, annotation.bscan) == tab.surface(canvas):
                size = (9 if len(points) == 1 else 6) + 2 * chosen
                canvas.set_points(f"{name}/corners", points, annotation.colour, size, "d")
            top = points[np.nanargmin(points[:, 1])]
            canvas.set_labels(name, top, [annotation.name], annotation.colour)
