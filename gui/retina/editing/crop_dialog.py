"""Choosing the part of exported frames that is the B-scan."""

from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHBoxLayout, QLabel, QSpinBox, QVBoxLayout, QWidget

from ....core.base.types import XY, Array, Region
from ....core.geometry.pixels import corners
from ....core.io.oct import crop_preview
from ....core.project.eye import Eye
from ...state.retina_state import RetinaState
from ...tools.tool import Tool
from ...widgets import dialogs
from ...widgets.drawing.canvas import Canvas, Pointer
from ...widgets.labels import plain_label

_LEAST_SIDE = 8


def choose_crop(state: RetinaState, parent: QWidget) -> None:
    """Let the user adjust the current eye's crop, and then register it again."""
    eye = state.editable_item()
    if eye is None:
        return

    def ask(preview: tuple[Array, Region] | None) -> None:
        if preview is None:
            dialogs.warn(parent, f"{eye.source.path.name} is not a set of exported frames.")
        elif state.item and state.item.id == eye.id:
            dialog = CropDialog(state, parent, *preview)
            dialog.accepted.connect(lambda: apply(preview[1], dialog.crop))
            dialog.open()

    def apply(before: Region, after: Region) -> None:
        if state.item and after != before:
            state.edit_and_refit("Crop the frames", **crop_fields(state.item, before, after))

    state.worker.run("Reading the frames", lambda progress: crop_preview(eye.source, progress), ask)


def crop_fields(eye: Eye, before: Region, after: Region) -> dict[str, Any]:
    """Return the fields of an eye under another crop. Its marks stay on the same pixels."""
    dx, dy = before[0] - after[0], before[1] - after[1]

    def moved(points: tuple[XY, ...]) -> list[XY]:
        return [(x + dx, y) for x, y in points]

    annotations = [
        a if a.image == "fundus" else a.shift(dx, dy * (a.image == "bscan"))
        for a in eye.annotations
    ]
    return {
        "source": eye.source.replace(crop=after),
        "size": None,
        "automatic": None,
        "manual": None,
        "window": None,
        "landmarks": [pair.replace(source=moved((pair.source,))[0]) for pair in eye.landmarks],
        "en_face_strokes": [s.replace(points=moved(s.points)) for s in eye.en_face_strokes],
        "annotations": annotations,
    }


class CropDialog(QDialog):
    """One frame, with a box to drag or type."""

    def __init__(self, state: RetinaState, parent: QWidget, frame: Array, crop: Region) -> None:
        super().__init__(parent)
        self.setWindowTitle("Crop the frames")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._size = np.array(frame.shape[::-1])
        self.canvas = Canvas("frame")
        self.canvas.set_extent((frame.shape[1], frame.shape[0]))
        self.canvas.set_image("frame", frame)
        self.canvas.gestures = _Box(state, self)
        self._numbers = [QSpinBox(maximum=int(side)) for side in (*self._size, *self._size)]
        row = QHBoxLayout()
        for name, number in zip(("Left", "Top", "Width", "Height"), self._numbers, strict=True):
            row.addWidget(QLabel(name))
            row.addWidget(number)
            number.setKeyboardTracking(False)
            number.valueChanged.connect(lambda: self.set_crop(self.crop))
        row.addWidget(dialogs.ok_and_cancel(self, "Crop and register")[0], 1)
        column = QVBoxLayout(self)
        column.addWidget(plain_label("Drag a corner, or a new box, around the B-scan alone."))
        column.addWidget(self.canvas, 1)
        column.addLayout(row)
        self.set_crop(crop)
        self.canvas.frame(np.outer((0, 1), self._size))  # with a margin for the corners
        self.resize(900, 540)

    @property
    def crop(self) -> Region:
        """Left, top, width and height."""
        left, top, width, height = (number.value() for number in self._numbers)
        return left, top, width, height

    def corners(self) -> Array:
        """Return the box's outer corners, clockwise."""
        return np.asarray(self.crop[:2] + corners(self.crop[2:]))

    def set_crop(self, crop: Region | Array) -> None:
        """Show the part of this box that lies within the frame."""
        start = np.clip(crop[:2], 0, np.maximum(self._size - _LEAST_SIDE, 0))
        sides = np.clip(np.add(crop[:2], crop[2:]) - start, _LEAST_SIDE, self._size - start)
        for number, value in zip(self._numbers, (*start, *sides), strict=True):
            number.blockSignals(True)
            number.setValue(round(value))
            number.blockSignals(False)
        self.canvas.set_lines("box", [self.corners()[[0, 1, 2, 3, 0]]], "window", 2)
        self.canvas.set_points("corners", self.corners(), "window", 11, "s")


class _Box(Tool):
    def __init__(self, state: RetinaState, dialog: CropDialog) -> None:
        super().__init__(state)
        self._dialog = dialog
        self._anchor: Array = np.zeros(2)

    def press(self, pointer: Pointer) -> bool:
        corners = self._dialog.corners()
        grabbed = pointer.canvas.nearest(corners, pointer.xy)
        self._anchor = pointer.xy if grabbed is None else corners[grabbed - 2]
        return True

    def move(self, pointer: Pointer) -> None:
        if pointer.dragged:
            low, high = np.round(np.sort([self._anchor, pointer.xy], axis=0) + 0.5)
            self._dialog.set_crop(np.r_[low, high - low])
