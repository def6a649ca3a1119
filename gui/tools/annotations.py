"""Drawing points, lines and polygons, and moving their corners."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ...core.base.types import XY
from ...core.project.annotation import Annotation
from ..state.tab_state import TabState
from ..widgets.drawing.canvas import Canvas, Pointer
from .tool import SKETCH, Tool, as_xy

Shape = Literal["point", "line", "polygon"]
LAYER = "Annotations"
_SHORTCUTS = {"point": "P", "line": "N", "polygon": "G"}
_FEWEST_POINTS = {"point": 1, "line": 2, "polygon": 3}
_MOST_HANDLES = 40  # more corners are a freehand line, which their handles would hide
_MOST_FOLLOWING = 4  # with more shapes than this, they catch up at the end of a drag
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

    def next_step(self) -> str:
        if not self._corners or self.shape == "point":
            return ""
        is_enough = len(self._corners) >= _FEWEST_POINTS[self.shape]
        ending = " Double-click or press Enter to finish." if is_enough else ""
        return f"Click the next corner.{ending} Esc cancels."

    def chosen(self) -> None:
        self.state.layers.set(LAYER, visible=True)
        if self.state.item and self.state.item.is_clinical:
            self.state.grader.introduce()

    def press(self, pointer: Pointer) -> bool:
        canvas = pointer.canvas
        if self.state.item is None or canvas.extent is None:
            return False
        if self.state.geometry.surface(canvas.image) is None:
            self.state.document.notify(self.state.geometry.refusal)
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
        taken = {annotation.name for annotation in filter(self.state.may_see, item.annotations)}
        names = (f"{self.shape.title()} {number}" for number in range(1, len(taken) + 2))
        annotation = Annotation(
            name=next(name for name in names if name not in taken),
            shape=self.shape,
            image=surface[0],
            bscan=surface[1],
            points=tuple(self._corners),
            colour=self.state.annotation_colour,
        )
        annotations = (*item.annotations, self.state.signed(annotation))
        self.state.document.edit(f"Add {self.shape}", item.id, annotations=annotations)
        self.state.selection.choose_mark("annotations", len(annotations) - 1)
        self.state.annotations_requested.emit()

    def cancel(self) -> None:
        self._corners, self._canvas = [], None

    def _corner_at(self, pointer: Pointer) -> tuple[int, int] | None:
        surface = self.state.geometry.surface(pointer.canvas.image)
        for index, annotation in enumerate(self.state.item.annotations if self.state.item else ()):
            if (annotation.image, annotation.bscan) == surface and _has_handles(
                self.state, annotation
            ):
                corner = pointer.canvas.nearest(annotation.points, pointer.xy)
                if corner is not None:
                    return index, corner
        return None

    def _moved(self, pointer: Pointer) -> list[Annotation]:
        assert self._grabbed and self.state.item
        index, corner = self._grabbed
        annotations = list(self.state.item.annotations)
        points = list(annotations[index].points)
        points[corner] = as_xy(pointer.xy)
        moved = annotations[index].replace(points=points)
        annotations[index] = (
            moved.sign(self.state.grader.name) if self.state.item.is_clinical else moved
        )
        return annotations


def draw_annotations(state: TabState[Any], canvases: Sequence[Canvas], tool: Tool) -> None:
    """Draw the item's annotations in every view, with handles if the tool in hand moves those."""
    annotations = state.item.annotations if state.item else ()
    if state.item and state.document.previewing and len(annotations) > _MOST_FOLLOWING:
        stored = state.document.committed.find(state.item.id)
        if stored and stored.annotations == annotations:
            return
    shown = [(index, each) for index, each in enumerate(annotations) if state.may_see(each)]
    is_editing = isinstance(tool, AnnotationTool)
    for canvas in canvases:
        parts = {part for pair in shown for part in _draw(state, canvas, *pair, is_editing)}
        canvas.keep_only(LAYER, parts)


def _draw(
    state: TabState[Any], canvas: Canvas, index: int, annotation: Annotation, is_editing: bool
) -> Iterator[str]:
    """Draw one annotation, and yield the names of the parts that show it."""
    geometry = state.geometry
    paths = geometry.annotation_paths(annotation, canvas.image)
    if not paths:
        return
    name, colour = f"{LAYER}/{index}", annotation.colour
    chosen = index == state.selection.marked("annotations")
    is_own = (annotation.image, annotation.bscan) == geometry.surface(canvas.image)
    if len(paths[0]) == 1:
        canvas.set_points(f"{name}/corners", paths[0], colour, 9 + 2 * chosen, "d")
        yield f"{name}/corners"
    else:
        is_dashed = annotation.is_copy or not state.grader.may_change(annotation)
        canvas.set_lines(name, paths, colour, 2.5 if chosen else 1.5, is_dashed, edged=True)
        yield name
        if is_editing and is_own and _has_handles(state, annotation):
            canvas.set_points(f"{name}/corners", annotation.points, colour, 6 + 2 * chosen, "d")
            yield f"{name}/corners"
    # What the grading tools draw is one of many, and its number says nothing.
    is_numbered = annotation.name.startswith(("Outline", "Extent")) and not annotation.lesion_name
    if not is_numbered or (chosen and annotation.shape != "extent"):
        canvas.set_labels(f"{name}/label", paths[0], [annotation.name], colour)
        yield f"{name}/label"


def _has_handles(state: TabState[Any], annotation: Annotation) -> bool:
    """Whether its corners can be dragged. Another grader's cannot."""
    is_simple = len(annotation.points) <= _MOST_HANDLES or annotation.image == "section"
    return is_simple and state.may_see(annotation) and state.grader.may_change(annotation)
