"""Zooming and panning over an image, and handing the mouse to a tool.

Coordinates are the image's full-size pixels, with their centres at integers. The half-pixel step
to Qt's corner origin is taken in `cover`, and nowhere else. A canvas may show its image turned.
The pyqtgraph view then works in "upright" coordinates: the image's, turned about their origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

from ....core.base.types import Points, Size
from .. import theme

_Canvas = TypeVar("_Canvas", covariant=True)
_GRAB_RADIUS = 9
_CLICK_SLACK = 4
_ZOOM_PER_NOTCH = 1.25
_FEWEST_PIXELS = 6


@dataclass(frozen=True)
class PointerOn(Generic[_Canvas]):
    """Where the mouse is, in a canvas's coordinates."""

    canvas: _Canvas
    xy: Points
    modifiers: Qt.KeyboardModifier
    dragged: bool = False
    """Whether the mouse has left the spot at which its button went down."""


class Gestures(Protocol):
    """Who gets the first say over a canvas's left button. See `Tool`."""

    def press(self, pointer: PointerOn[Any]) -> bool: ...
    def move(self, pointer: PointerOn[Any]) -> None: ...
    def release(self, pointer: PointerOn[Any]) -> None: ...
    def hover(self, pointer: PointerOn[Any]) -> None: ...
    def double_click(self, pointer: PointerOn[Any]) -> bool: ...


class Viewport(pg.GraphicsView):  # type: ignore[misc]
    """The part of a `Canvas` that moves. The wheel zooms, and a drag that no tool claims pans.

    Attributes
    ----------
    turn
        The degrees by which the image is shown turned clockwise.
    """

    hovered = Signal(object)
    """The position under the mouse, or None when it leaves."""
    clicked = Signal(object)
    """The position of a left click that no tool claimed."""
    rested = Signal()
    """The view has stopped moving."""

    def __init__(self) -> None:
        super().__init__(background=theme.CANVAS_BACKGROUND)
        self.extent: Size | None = None
        self.gestures: Gestures | None = None
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, enableMouse=False)
        self.view.disableAutoRange()
        self.turn = 0.0
        self._sheet = pg.ItemGroup()  # All that is drawn lies on it, and turns with it.
        self.view.addItem(self._sheet, ignoreBounds=True)
        self.setCentralItem(self.view)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setMinimumSize(120, 90)
        self.setAcceptDrops(False)  # so that dropped files reach the window
        self._pixel_um: float | None = None
        self._aspect = 1.0
        self._linked: list[Viewport] = []
        self._pressed_at: QPointF | None = None
        self._panned_to: QPointF | None = None
        self._claimed = self._dragged = False
        self._fitted = True
        self._at_rest = QTimer(self, singleShot=True, interval=120)
        self._at_rest.timeout.connect(self.rested)

    def set_extent(self, size: Size, pixel_um: float | None = None, aspect: float = 1) -> None:
        """Give the image's size, a pixel's width, and the ratio of a pixel's height to that."""
        self._pixel_um = pixel_um
        resized = size != self.extent
        if resized or aspect != self._aspect:
            self.extent, self._aspect = size, aspect
            self.view.setAspectLocked(True, 1 / aspect)
            if resized or self._fitted:
                self.fit()
        self.view.update()

    def set_mirrored(self, left_right: bool, top_bottom: bool) -> None:
        """Show the image mirrored. Its coordinates stay the same."""
        self.view.invertX(left_right)
        self.view.invertY(not top_bottom)

    def set_turn(self, degrees: float) -> None:
        """Show the image turned clockwise, here and on linked canvases. Its coordinates stay."""
        if degrees == self.turn:
            return
        seen = self.view.viewRect()
        middle = self.from_upright((seen.center().x(), seen.center().y()))
        for canvas in (self, *self._linked):
            canvas.turn = degrees
            canvas._sheet.setTransform(QTransform().rotate(degrees))
        if self._fitted:
            self.fit()
        else:
            seen.moveCenter(QPointF(*self.to_upright(middle)))
            self._look_at(seen)

    def to_upright(self, points: ArrayLike) -> Points:
        """Turn image points, or steps, as the screen shows them."""
        return _map(self._sheet.transform(), points)

    def from_upright(self, points: ArrayLike) -> Points:
        """Undo `to_upright`."""
        return _map(self._sheet.transform().inverted()[0], points)

    def link(self, other: "Viewport") -> None:
        """Zoom and pan together with a canvas that has the same coordinates."""
        self._linked.append(other)
        other._linked.append(self)

    def fit(self) -> None:
        """Show the whole image."""
        if self.extent:
            self._look_at(self._sheet.transform().mapRect(cover((0, 0, *self.extent))), fitted=True)

    def frame(self, points: ArrayLike) -> None:
        """Zoom to some (n, 2) points, with a margin."""
        upright = self.to_upright(points)
        low, span = upright.min(axis=0), np.ptp(upright, axis=0)
        if np.isfinite(span).all() and span.any():
            self._look_at(QRectF(*(low - 0.06 * span.max()), *(span + 0.12 * span.max())))

    def zoom(self, factor: float, about: ArrayLike | None = None) -> None:
        """Magnify by `factor`, keeping a point, by default the centre, where it is."""
        seen = self.view.viewRect()
        widest = 8 * max(self.extent or (1000,)) * max(self._aspect, 1)
        factor = float(np.clip(factor, seen.width() / widest, seen.width() / _FEWEST_PIXELS))
        fixed = seen.center() if about is None else QPointF(*self.to_upright(about))
        self._look_at(QRectF(fixed + (seen.topLeft() - fixed) / factor, seen.size() / factor))

    def centre_on(self, xy: ArrayLike, zoom: bool = True) -> None:
        """Bring a point to the middle. A view of the whole image zooms in, or else stays."""
        point = self.to_upright(xy)
        if np.isfinite(point).all() and (zoom or not self._fitted):
            seen = self.view.viewRect()
            if self._fitted:
                seen.setSize(seen.size() / 2.5)
            seen.moveCenter(QPointF(*point))
            self._look_at(seen)

    def per_screen_pixel(self) -> float:
        """Return how many of the image's pixels one screen pixel is wide."""
        return float(self.view.viewRect().width() / max(self.view.width(), 1))

    def to_screen(self, points: ArrayLike) -> Points:
        """Map image points to the widget's pixels."""
        return _map(self._screen_from_image(), points)

    def grab_radius(self) -> float:
        """Return how far from a point the mouse can grab it, in the image's pixels."""
        return _GRAB_RADIUS * self.per_screen_pixel()

    def nearest(self, points: ArrayLike, xy: ArrayLike) -> int | None:
        """Return the index of the point that the mouse at `xy` can grab, if there is one."""
        offsets = self.to_screen(np.reshape(points, (-1, 2))) - self.to_screen(xy)
        distances = np.nan_to_num(np.hypot(*offsets.T), nan=np.inf)
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _GRAB_RADIUS else None

    def end_drag(self) -> None:
        """End the drag in progress. Its tool hears no more of it."""
        self._claimed = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._claimed:
            return
        self.setFocus()
        self._pressed_at, self._dragged = event.position(), False
        if event.button() == Qt.MouseButton.LeftButton and self.gestures:
            self._claimed = self.gestures.press(self._pointer(event))
        self._panned_to = None if self._claimed else event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is not None:
            self._dragged |= (event.position() - self._pressed_at).manhattanLength() > _CLICK_SLACK
        pointer = self._pointer(event)
        if self._panned_to is not None and self._dragged:
            shift = self.to_upright(self._to_image(self._panned_to) - pointer.xy)
            self._panned_to = event.position()
            self._look_at(self.view.viewRect().translated(*shift))
            return
        if self.gestures and self._claimed:
            self.gestures.move(pointer)
        elif self.gestures:
            self.gestures.hover(pointer)
        self.hovered.emit(pointer.xy)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        if self._claimed and not left:
            return
        pointer, claimed, free = self._pointer(event), self._claimed, self._panned_to is not None
        self._pressed_at = self._panned_to = None
        self._claimed = self._dragged = False
        if claimed and self.gestures:
            self.gestures.release(pointer)
        elif left and free and not pointer.dragged:
            self.clicked.emit(pointer.xy)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        if not (left and self.gestures and self.gestures.double_click(self._pointer(event))):
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        # Some systems turn the wheel sideways while Shift or Alt is held.
        notches = (event.angleDelta().y() or event.angleDelta().x()) / 120
        self.zoom(_ZOOM_PER_NOTCH**notches, self._to_image(event.position()))

    def close(self) -> bool:
        # pyqtgraph's own deletes the scene's items behind Python's back, which can crash.
        return QWidget.close(self)

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:  # pyqtgraph passes None while it sets itself up
            if self._fitted:
                self.fit()
            self._at_rest.start()

    def _look_at(self, rect: QRectF, fitted: bool = False) -> None:
        for canvas in (self, *self._linked):
            canvas._fitted = fitted
            canvas.view.setRange(rect, padding=0)
            canvas._at_rest.start()

    def _screen_from_image(self) -> QTransform:
        transform: QTransform = self._sheet.transform() * self.view.childTransform()
        return transform * self.view.sceneTransform() * self.viewportTransform()  # type: ignore[no-any-return]

    def _to_image(self, position: QPointF) -> Points:
        point = self._screen_from_image().inverted()[0].map(position)
        return np.array([point.x(), point.y()])

    def _pointer(self, event: QMouseEvent) -> PointerOn[Self]:
        return PointerOn(self, self._to_image(event.position()), event.modifiers(), self._dragged)


def cover(region: Sequence[float]) -> QRectF:
    """Return the rectangle that a region's pixels fill."""
    left, top, width, height = region
    return QRectF(left - 0.5, top - 0.5, width, height)


def _map(m: QTransform, points: ArrayLike) -> Points:
    given = np.asarray(points, float)
    mapped = given * (m.m11(), m.m22()) + (m.dx(), m.dy())
    return np.asarray(mapped + given[..., ::-1] * (m.m21(), m.m12()) if m.m12() else mapped)
