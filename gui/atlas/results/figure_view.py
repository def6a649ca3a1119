"""A figure as it will be saved, drawn in the worker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ....core.base.progress import Progress
from ....core.base.types import XY
from ....core.workflows.exporting.pictures import save_figure
from ...widgets import dialogs, theme
from ...widgets.drawing.changes import Changes
from .results_state import ResultsState

Draw = Callable[[XY, bool, Progress], Figure]
"""A frozen request. It takes the inches at hand, and whether the figure is for a file."""
_PIXELS_AN_INCH = 105
_RESIZE_MS = 150


@dataclass(frozen=True, eq=False)
class Rendering:
    """A figure, and its picture."""

    figure: Figure
    image: QImage


class FigureCanvas(QWidget):
    """Shows the latest figure as large as it fits, or a message."""

    pointed = Signal(int, object, bool)
    """The index of the axes under the mouse or -1, the place in them, and whether it clicked."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__(mouseTracking=True, minimumWidth=280, minimumHeight=240)
        self._worker = state.worker
        self.request: Draw | None = None
        self.rendering: Rendering | None = None
        self.message = ""
        self._resized = QTimer(self, singleShot=True, interval=_RESIZE_MS)
        self._resized.timeout.connect(self._render)

    @property
    def inches(self) -> XY:
        """The room for a figure."""
        return self.width() / _PIXELS_AN_INCH, self.height() / _PIXELS_AN_INCH

    def show_figure(self, request: Draw | None, message: str = "") -> None:
        """Draw a figure, or with none show a message."""
        self.request, self.message = request, message or "Drawing…"
        self._worker.forget(self)
        if request is None:
            self._keep(None)
        self._render()

    def position_of(self, axes: int, xy: XY) -> QPointF:
        """Return where on the widget a point of some axes lies."""
        assert self.rendering is not None
        figure, place = self.rendering.figure, self._place()
        x, y = (figure.axes[axes].transData - figure.transFigure).transform(xy)
        return place.topLeft() + QPointF(x * place.width(), (1 - y) * place.height())

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            if self.rendering is None:
                middle = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(20, 0, -20, 0), middle, self.message)
            else:
                painter.fillRect(self.rect(), Qt.GlobalColor.white)
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(self._place(), self.rendering.image)

    def resizeEvent(self, event: object) -> None:
        self._resized.start()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._point(event.position(), False)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._point(event.position(), True)

    def _point(self, at: QPointF, is_click: bool) -> None:
        if self.rendering is None:
            return
        figure, place = self.rendering.figure, self._place()
        shares = (at.x() - place.left()) / place.width(), (place.bottom() - at.y()) / place.height()
        pixel = figure.transFigure.transform(shares)
        for index, axes in enumerate(figure.axes):
            if axes.bbox.contains(*pixel):
                self.pointed.emit(
                    index, tuple(axes.transData.inverted().transform(pixel)), is_click
                )
                return
        self.pointed.emit(-1, (np.nan, np.nan), is_click)

    def _place(self) -> QRectF:
        assert self.rendering is not None
        size = QSizeF(self.rendering.image.size())
        place = QRectF(QPointF(), size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        place.moveCenter(QRectF(self.rect()).center())
        return place

    def _render(self) -> None:
        self._resized.stop()
        if self.request is not None:
            dpi = _PIXELS_AN_INCH * max(self.devicePixelRatio(), 2)  # Small text needs the detail.
            job = partial(_render, self.request, self.inches, dpi)
            self._worker.latest(self, job, self._keep, self._fail)

    def _keep(self, rendering: Rendering | None) -> None:
        self.rendering = rendering
        self.update()

    def _fail(self, error: Exception) -> None:
        self.message = self._worker.reason(error)
        self._keep(None)


class FigureView(QWidget):
    """A figure under a row of controls, with buttons that save it."""

    def __init__(self, state: ResultsState, file_stem: str, *controls: QWidget) -> None:
        super().__init__()
        self.state, self.changes, self._stem = state, Changes(), file_stem
        self.canvas = FigureCanvas(state)
        row, self.column = QHBoxLayout(), QVBoxLayout(self)
        for control in controls:
            row.addWidget(control)
        row.addStretch()
        self.save_buttons = {kind: QPushButton(f"{kind.upper()}…") for kind in ("png", "svg")}
        for kind, button in self.save_buttons.items():
            button.setToolTip(f"Save the picture as {kind.upper()}")
            button.setIcon(theme.icon("save"))
            button.clicked.connect(partial(self._save, kind))
            row.addWidget(button)
        self.column.setContentsMargins(2, 3, 0, 0)
        self.column.addLayout(row)
        self.column.addWidget(self.canvas, 1)

    def show_figure(self, request: Draw | None, message: str = "") -> None:
        """Draw a figure, or with none show a message."""
        self.canvas.show_figure(request, message)
        for button in self.save_buttons.values():
            button.setEnabled(request is not None)

    def _save(self, kind: str) -> None:
        draw, inches, document = self.canvas.request, self.canvas.inches, self.state.document
        path = dialogs.choose_new_file(self, "Save the picture", Path(f"{self._stem}.{kind}"))
        if draw and path:
            project = document.committed
            self.state.worker.run(
                "Saving the picture",
                lambda progress: save_figure(draw(inches, True, progress), kind, path, project),
                lambda _: document.notify(f"Wrote {path}"),
            )


def _render(draw: Draw, inches: XY, dpi: float, progress: Progress) -> Rendering:
    figure = draw(inches, False, progress)
    progress(0.5, "")
    figure.set_dpi(dpi * min(np.divide(inches, figure.get_size_inches())))
    content, (width, height) = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Rendering(figure, QImage(content, width, height, QImage.Format.Format_RGBA8888).copy())
