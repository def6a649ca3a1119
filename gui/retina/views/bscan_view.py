"""The B-scan viewer."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QScrollBar, QVBoxLayout, QWidget

from ....core.base.types import XY, Points
from ....core.project.eye import Eye
from ...widgets.drawing.canvas import Canvas

if TYPE_CHECKING:
    from ....core.io.oct import Scan

CURSOR = "B-scan track"
BOUNDARIES = "Layer boundaries"


class ScrollingCanvas(Canvas):
    """A canvas whose wheel goes through B-scans. With Ctrl, it zooms."""

    scrolled = Signal(int)
    _turned = 0

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self._turned += event.angleDelta().y()  # a touchpad sends parts of a notch
        notches = int(self._turned / 120)
        self._turned -= 120 * notches
        self.scrolled.emit(-notches)


class BScanView(QWidget):
    """Shows a B-scan, at true aspect if its spacings are known, with a mark on one A-scan."""

    moved = Signal()
    """The B-scan or the A-scan has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.canvas = ScrollingCanvas("bscan", "B-scan")
        self.slider = QScrollBar(Qt.Orientation.Horizontal)
        self.slider.setToolTip("The B-scan. The wheel and the Up and Down keys scroll too.")
        self.a_scan = 0
        self._scan: Scan | None = None
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.canvas, 1)
        column.addWidget(self.slider)
        self.slider.valueChanged.connect(self.moved)
        self.canvas.scrolled.connect(self.step)
        self.canvas.clicked.connect(lambda xy: self.go_to((xy[0], self.row)))

    @property
    def row(self) -> int:
        """The index of the B-scan on show."""
        return self.slider.value()

    def step(self, by: int) -> None:
        """Show a later or an earlier B-scan."""
        self.slider.setValue(self.row + by)

    def go_to(self, xy: Points | XY) -> None:
        """Show the B-scan and the A-scan at a point, if that lies within the scan."""
        at = np.floor(np.add(xy, 0.5))
        if self._scan and ((at >= 0) & (at < self._scan.size)).all():
            self.a_scan = int(at[0])
            self._set_row(int(at[1]))
            self.moved.emit()

    def show_scan(self, scan: "Scan | None", eye: Eye | None) -> None:
        """Draw the current B-scan. A new scan opens at its middle."""
        canvas = self.canvas
        if scan is not self._scan:
            self._scan = scan
            self.a_scan = scan.size[0] // 2 if scan else 0
            rows = scan.size[1] if scan else 1
            self._set_row(rows // 2, rows)
            canvas.clear()
            canvas.title = "B-scan"
        if eye is None or scan is None or scan.volume is None:
            return
        rows, depth, width = scan.volume.shape
        across_um, depth_um = scan.ascan_um(eye.scan_mm), eye.depth_um or scan.depth_um
        aspect = depth_um / across_um if depth_um and across_um else None
        canvas.title = f"B-scan {self.row + 1} of {rows}" + (
            "" if aspect else ", depth not to scale"
        )
        canvas.set_extent((width, depth), across_um, aspect or 1)
        canvas.set_image("B-scan", scan.volume[self.row])
        canvas.set_lines(CURSOR, [[(self.a_scan, -0.5), (self.a_scan, depth - 0.5)]], "track")
        paths = [np.column_stack([np.arange(width), at[self.row]]) for at in scan.layers.values()]
        canvas.set_lines(BOUNDARIES, paths, "highlight")

    def _set_row(self, row: int, rows: int | None = None) -> None:
        self.slider.blockSignals(True)
        if rows is not None:
            self.slider.setRange(0, rows - 1)
        self.slider.setValue(row)
        self.slider.blockSignals(False)
