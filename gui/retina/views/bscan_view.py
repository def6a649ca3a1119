"""The B-scan viewer."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QScrollBar, QVBoxLayout, QWidget

from ....core.analysis.annotations import ascan_scale
from ....core.base.types import XY, Array, Points
from ....core.project.eye import Eye
from ...state.eye_loading import Pictures
from ...widgets.drawing.viewport import cover
from .picture_canvas import PICTURE, PictureCanvas

if TYPE_CHECKING:
    from ....core.io.oct import Scan
    from ....core.retina.layers.boundaries import Boundaries

CURSOR = "B-scan track"
BOUNDARIES = "Layer boundaries"
_UNSCALED_BAND = 0.4
"""With no scale, the stretched retina is given this share of the width as its height."""


class ScrollingCanvas(PictureCanvas):
    """A canvas whose wheel goes through B-scans. With Ctrl, it zooms.

    Attributes
    ----------
    band
        The depths that fill it, so that no room goes to the vitreous.
    """

    scrolled = Signal(int)
    band: tuple[float, float] | None = None
    _turned = 0

    def fit(self) -> None:
        if self.extent:
            top, bottom = self.band or (0, self.extent[1] - 1)
            self._look_at(cover((0, top, self.extent[0], bottom - top + 1)), fitted=True)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self._turned += event.angleDelta().y()  # a touchpad sends parts of a notch
        notches = int(self._turned / 120)
        self._turned -= 120 * notches
        self.scrolled.emit(-notches)


class BScanView(QWidget):
    """Shows a B-scan, stretched in depth or to scale, with a mark on one A-scan."""

    moved = Signal()
    """The B-scan or the A-scan has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.canvas = ScrollingCanvas("bscan", "B-scan")
        self.slider = QScrollBar(Qt.Orientation.Horizontal)
        self.slider.setToolTip("The B-scan. The wheel and the arrow keys scroll too.")
        self.a_scan = 0
        self._axes: Array = np.eye(2)
        self._scan: Scan | None = None
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.canvas, 1)
        column.addWidget(self.slider)
        self.slider.valueChanged.connect(self.moved)
        self.canvas.scrolled.connect(self._scroll)
        self.canvas.clicked.connect(lambda xy: self.go_to((xy[0], self.row)))

    @property
    def row(self) -> int:
        """The index of the B-scan on show."""
        return self.slider.value()

    def set_axes(self, across: Points, down: Points) -> None:
        """Say where one A-scan's step and one B-scan's step lead on the photograph."""
        axes = np.array([across, down], float)
        self._axes = axes if np.abs(np.linalg.det(np.nan_to_num(axes))) > 0 else np.eye(2)

    def step(self, right: int, down: int) -> None:
        """Move the cursor on the photograph, along whichever axis of the scan lies nearest."""
        lengths = np.linalg.norm(self._axes, axis=1)
        if bool(down) == self._are_rows_level():
            self._scroll(right + down)
        elif self._scan:
            sense = int(np.sign(self._axes[0] @ (right, down)))
            stride = max(round(lengths[1] / lengths[0]), 1) * sense
            self.go_to((np.clip(self.a_scan + stride, 0, self._scan.size[0] - 1), self.row))

    def go_to(self, xy: Points | XY) -> None:
        """Show the B-scan and the A-scan at a point, if that lies within the scan."""
        at = np.floor(np.add(xy, 0.5))
        if self._scan and ((at >= 0) & (at < self._scan.size)).all():
            self.a_scan = int(at[0])
            self._set_row(int(at[1]))
            self.moved.emit()

    def show_scan(
        self,
        pictures: Pictures | None,
        eye: Eye | None,
        boundaries: "Boundaries | None",
        stretch: int,
    ) -> None:
        """Draw the current B-scan. A new scan opens at its middle."""
        canvas, scan = self.canvas, pictures.scan if pictures else None
        if scan is not self._scan:
            self._scan = scan
            self.a_scan = scan.size[0] // 2 if scan else 0
            rows = scan.size[1] if scan else 1
            self._set_row(rows // 2, rows)
            canvas.clear()
            canvas.title, canvas.band = "B-scan", pictures.band if pictures else None
            canvas.fit()
        if eye is None or scan is None or scan.volume is None:
            return
        rows, depth, width = scan.volume.shape
        # The middle B-scan gives the scale, so that the view holds still while it scrolls.
        across_um, depth_um = ascan_scale(eye, scan, rows // 2)[0], eye.depth_um or scan.depth_um
        if depth_um and across_um:
            aspect = stretch * depth_um / across_um
            scale = f"depth × {stretch}" if stretch > 1 else "true scale"
        else:
            top, bottom = canvas.band or (0, depth - 1)
            aspect = _UNSCALED_BAND * width / (bottom - top + 1) if stretch > 1 else 1
            scale = "depth not to scale"
        canvas.title = f"B-scan {self.row + 1} of {rows}, {scale}"
        canvas.set_extent((width, depth), across_um, aspect)
        canvas.set_image(PICTURE, scan.volume[self.row])
        canvas.set_lines(CURSOR, [[(self.a_scan, -0.5), (self.a_scan, depth - 0.5)]], "track")
        self._draw_boundaries(scan, boundaries)

    def _are_rows_level(self) -> bool:
        x, y = self._axes[1]
        return bool(abs(y) >= abs(x))

    def _scroll(self, notches: int) -> None:
        """Go down the photograph, or to its right if the B-scans stand upright."""
        sense = np.sign(self._axes[1, int(self._are_rows_level())])
        self.slider.setValue(self.row + notches * int(sense))

    def _draw_boundaries(self, scan: "Scan", boundaries: "Boundaries | None") -> None:
        def paths(lines: Iterable[Array]) -> list[Points]:
            return [np.column_stack([np.arange(len(line)), line]) for line in lines]

        stored = {name: depths[self.row] for name, depths in scan.layers.items()}
        sure = [stored.pop(name) for name in ("ILM", "BM") if name in stored]
        doubtful = []
        if boundaries is not None:
            for line, doubts in zip(
                boundaries.depths[:, self.row], boundaries.doubts[:, self.row], strict=True
            ):
                sure.append(np.where(doubts, np.nan, line))
                joined = np.convolve(doubts, np.ones(3), "same") > 0
                doubtful.append(np.where(joined, line, np.nan))
        self.canvas.set_lines(BOUNDARIES, paths(sure[-2:]), "highlight")
        self.canvas.set_lines(f"{BOUNDARIES}/doubtful", paths(doubtful), "fold", 2)
        self.canvas.set_lines(f"{BOUNDARIES}/others", paths(stored.values()), "outline")

    def _set_row(self, row: int, rows: int | None = None) -> None:
        self.slider.blockSignals(True)
        if rows is not None:
            self.slider.setRange(0, rows - 1)
        self.slider.setValue(row)
        self.slider.blockSignals(False)
