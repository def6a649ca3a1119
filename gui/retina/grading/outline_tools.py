"""Outlining lesions by hand: round them, with a brush, or B-scan by B-scan."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt

from ....core.base.types import XY, Points
from ....core.project.annotation import Annotation
from ....core.project.specimen import name_key
from ...state.retina_state import RetinaState
from ...tools.annotations import LAYER
from ...tools.brush import RoundBrush
from ...tools.tool import SKETCH, Tool, as_xy
from ...widgets.drawing.canvas import Canvas, Pointer

if TYPE_CHECKING:
    from ....core.analysis.lesions.drawing import Pen
    from ....core.analysis.lesions.polygons import Area


class GradingTool(Tool):
    """Follows a drag on the views that it can draw on, and makes it one undo step."""

    images: tuple[str, ...] = ("en_face", "fundus")
    wrong_view = "Outline on a picture. On a B-scan, use Extent (Y)."
    state: RetinaState

    def __init__(self, state: RetinaState, prepare: Callable[["GradingTool"], None]) -> None:
        super().__init__(state)
        self._prepare = prepare
        self._path: list[XY] = []
        self._erases = False

    def next_step(self) -> str:
        if self.state.item is None:
            return "Grading needs an image. Press Add eyes."
        if self.state.pen.erases:
            return "Erase is ticked: what you draw is taken away. Hold Shift to add."
        return ""

    def chosen(self) -> None:
        self.state.grader.introduce()
        self.state.layers.set(LAYER, visible=True)
        self.state.annotations_requested.emit()
        self._prepare(self)

    def press(self, pointer: Pointer) -> bool:
        image = pointer.canvas.image
        if self.state.loader.pictures is None:
            return False
        if image not in self.images or self.state.geometry.surface(image) is None:
            refusal = self.state.geometry.refusal if image in self.images else self.wrong_view
            self.state.document.notify(refusal)
            return False
        is_shifted = bool(pointer.modifiers & Qt.KeyboardModifier.ShiftModifier)
        self._path, self._erases = [], self.state.pen.erases != is_shifted
        self.move(pointer)
        return True

    def move(self, pointer: Pointer) -> None:
        if pointer.canvas.extent:
            limits = np.subtract(pointer.canvas.extent, 0.5)
            self._path.append(as_xy(pointer.xy.clip(-0.5, limits)))
            colour = "fold" if self._erases else "selected"
            pointer.canvas.set_lines(SKETCH, self.sketch(pointer.canvas), colour, 1.5)

    def release(self, pointer: Pointer) -> None:
        eye, surface = self.state.item, self.state.geometry.surface(pointer.canvas.image)
        pointer.canvas.remove(SKETCH)
        if eye is None or surface is None:
            return
        before = tuple(self.state.visible_annotations(eye))
        pen = self.state.pen.on(surface, self.state.grader.name, self.state.document.committed)
        after = self.apply(before, pen, pointer)
        if after != before:
            self.state.set_annotations("Erase" if self._erases else "Draw", after)
        elif self._erases:
            kind = f" of the class {pen.lesion_class}" if pen.lesion_class else " without a class"
            self.state.document.notify(f"You have drawn nothing{kind} here on this picture.")

    def sketch(self, canvas: Canvas) -> list[Points]:
        """Return the lines that show the drag so far."""
        raise NotImplementedError

    def apply(
        self, annotations: tuple[Annotation, ...], pen: "Pen", pointer: Pointer
    ) -> tuple[Annotation, ...]:
        """Return the marks that the grader sees, after the finished drag."""
        raise NotImplementedError

    def _with_area(
        self, annotations: tuple[Annotation, ...], area: "Area", pen: "Pen"
    ) -> tuple[Annotation, ...]:
        from ....core.analysis.lesions.drawing import add_area, erase_area

        return (erase_area if self._erases else add_area)(annotations, area, pen)


class FreehandTool(GradingTool):
    """Adds or erases what a loop goes round."""

    name, icon, shortcut = "Freehand", "freehand", "H"
    hint = "Hold the button and draw round a lesion. Hold Shift to erase, or to cut a hole."

    def sketch(self, canvas: Canvas) -> list[Points]:
        return [np.array([*self._path, self._path[0]])]

    def apply(
        self, annotations: tuple[Annotation, ...], pen: "Pen", pointer: Pointer
    ) -> tuple[Annotation, ...]:
        from ....core.analysis.lesions.drawing import loop_area

        area = loop_area(self._path if pointer.dragged else [])
        return self._with_area(annotations, area, pen)


class OutlineBrush(GradingTool, RoundBrush):
    """Adds or erases what a round brush covers."""

    name, icon, shortcut = "Brush", "outline-brush", "U"
    hint = "Drag to paint a lesion. Hold Shift to erase. [ and ] change the brush's size."

    def paints_on(self, canvas: Canvas) -> bool:
        return canvas.image in self.images

    def move(self, pointer: Pointer) -> None:
        super().move(pointer)
        self.hover(pointer)

    def sketch(self, canvas: Canvas) -> list[Points]:
        from ....core.analysis.lesions.polygons import rings_of

        return rings_of(self._area(canvas))

    def apply(
        self, annotations: tuple[Annotation, ...], pen: "Pen", pointer: Pointer
    ) -> tuple[Annotation, ...]:
        return self._with_area(annotations, self._area(pointer.canvas), pen)

    def _area(self, canvas: Canvas) -> "Area":
        from ....core.analysis.lesions.drawing import brush_area

        return brush_area(self._path, self.radii(canvas))


class ExtentTool(GradingTool):
    """Marks where a lesion begins and ends on a B-scan. Erasing takes away the whole extent."""

    name, icon, shortcut = "Extent", "extent", "Y"
    hint = (
        "On the B-scan, drag from one end of a lesion to the other. Then press Down and go on. "
        "The extents join into an area. Hold Shift to erase one."
    )
    images = ("bscan",)
    wrong_view = "Mark an extent on the B-scan. On a picture, use Freehand (H) or Brush (U)."

    def sketch(self, canvas: Canvas) -> list[Points]:
        ends = np.array([self._path[0], (self._path[-1][0], self._path[0][1])])
        depth = canvas.extent[1] if canvas.extent else 0
        return [ends, *(np.array([(x, 0), (x, depth)]) for x, _ in ends)]

    def apply(
        self, annotations: tuple[Annotation, ...], pen: "Pen", pointer: Pointer
    ) -> tuple[Annotation, ...]:
        from ....core.analysis.lesions.drawing import add_extent

        (first, depth), (last, _) = self._path[0], self._path[-1]
        if self._erases:
            return tuple(each for each in annotations if not _is_met(each, pen, first, last))
        if not pointer.dragged or abs(last - first) < 1:
            return annotations
        return add_extent(annotations, (first, depth), (last, depth), pen)


def _is_met(extent: Annotation, pen: "Pen", *ends: float) -> bool:
    """Whether a mark is one of the pen's own extents, and overlaps a stretch of its B-scan."""
    return (
        (extent.shape, extent.bscan) == ("extent", pen.bscan)
        and name_key(extent.lesion_class) == name_key(pen.lesion_class)
        and name_key(extent.grader) == name_key(pen.grader)
        and min(extent.points)[0] <= max(ends)
        and min(ends) <= max(extent.points)[0]
    )
