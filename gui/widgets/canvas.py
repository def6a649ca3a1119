"""The zoomable picture with layers on which both tabs draw.

Its coordinates are an image's full-size pixels, with their centres at integers. The half-pixel
step to Qt's corner origin is taken in `_cover`, and nowhere else.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QResizeEvent, QTransform, QWheelEvent
from PySide6.QtWidgets import QWidget

# isort: split
import pyqtgraph as pg  # after PySide6, or it takes PyQt if that is installed

from ...core.types import Array, Points, Size
from .. import theme
from ..worker import Worker
from . import captions
from .dots import Dots
from .layers import Layers

Region = tuple[int, int, int, int]
"""Left, top, width and height, in full-size pixels."""

_GRAB_RADIUS = 9
_CLICK_SLACK = 4
_ZOOM_PER_NOTCH = 1.25
_FEWEST_PIXELS = 6


@dataclass(frozen=True)
class Pointer:
    """Where the mouse is, in a canvas's coordinates."""

    canvas: "Canvas"
    xy: Points
    modifiers: Qt.KeyboardModifier
    dragged: bool = False
    """Whether the mouse has left the spot at which its button went down."""


class Gestures(Protocol):
    """Who gets the first say over a canvas's left button and wheel. See `Tool`."""

    def press(self, pointer: Pointer) -> bool: ...
    def move(self, pointer: Pointer) -> None: ...
    def release(self, pointer: Pointer) -> None: ...
    def hover(self, pointer: Pointer) -> None: ...
    def double_click(self, pointer: Pointer) -> bool: ...
    def wheel(self, pointer: Pointer, notches: float) -> bool: ...


class Canvas(pg.GraphicsView):  # type: ignore[misc]
    """A view of one image. The wheel zooms, and any drag that no tool claims pans.

    Attributes
    ----------
    image
        Which image it shows, such as `section` or `fundus`. Tools go by it.
    """

    hovered = Signal(object)
    """The position under the mouse, or None when it leaves."""
    clicked = Signal(object)
    """The position of a left click that no tool claimed."""

    def __init__(self, image: str, title: str = "") -> None:
        super().__init__(background=theme.CANVAS_BACKGROUND)
        self.image = image
        self.title = title
        self.extent: Size | None = None
        self.gestures: Gestures | None = None
        self.layers = Layers()
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMenu=False, enableMouse=False)
        self.view.disableAutoRange()
        self.setCentralItem(self.view)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setMinimumSize(120, 90)
        self.setAcceptDrops(False)  # so that dropped files reach the window
        self._drawn: dict[str, Any] = {}
        self._contents: dict[str, tuple[object, ...]] = {}
        self._labels: dict[str, tuple[Points, Sequence[str], str]] = {}
        self._message = self._caption = ""
        self._pixel_um: float | None = None
        self._aspect = 1.0
        self._linked: list[Canvas] = []
        self._pressed_at: QPointF | None = None
        self._panned_to: QPointF | None = None
        self._claimed = self._dragged = False
        self._fitted = True
        self._load_detail: dict[str, Callable[[], None]] = {}
        self._detail_timer = QTimer(self, singleShot=True, interval=120)
        self._detail_timer.timeout.connect(self._refresh_details)

    # What is drawn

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

    def set_image(
        self,
        layer: str,
        pixels: Array,
        size: Size | None = None,
        *,
        region: Sequence[float] | None = None,
        lut: Array | None = None,
        levels: tuple[float, float] | None = None,
    ) -> None:
        """Stretch pixels over `region`, or an image of `size`, or else the whole extent.

        They are uint8 grey, RGB or RGBA, or floats with `levels` (0 to 1 unless given).
        """
        drawn = self._item(layer, lambda: pg.ImageItem(axisOrder="row-major"), z=0)
        if pixels.dtype != np.uint8:
            levels = levels or (0, 1)
        if drawn.image is None or pixels is not drawn.source or lut is not drawn.lut or levels:
            drawn.setImage(pixels, autoLevels=False, levels=levels, lut=lut)
            drawn.source = pixels
        height, width = pixels.shape[:2]
        covered = tuple(region or (0, 0, *(size or self.extent or (width, height))))
        if self._differs(layer, covered, width, height):
            drawn.setRect(_cover(covered))

    def set_lines(
        self,
        layer: str,
        lines: Iterable[ArrayLike],
        colour: str,
        width: float = 1.0,
        antialias: bool = True,
    ) -> None:
        """Draw (n, 2) polylines, broken at NaN. `colour` is a theme's role or `#rrggbb`."""
        gap = np.full((1, 2), np.nan)
        parts = [part for line in lines for part in (np.asarray(line, float).reshape(-1, 2), gap)]
        x, y = np.concatenate(parts or [gap]).T
        colour = theme.colour(colour)
        if not np.isfinite(x + y).any():
            self._discard(layer)
        elif self._differs(layer, x.tobytes(), y.tobytes(), colour, width, antialias):
            drawn = self._item(layer, pg.PlotCurveItem, z=10)
            drawn.setSegmentedLineMode("on")  # Qt is very slow at one long, wide path
            pen = pg.mkPen(colour, width=width)
            drawn.setData(x, y, connect="finite", pen=pen, antialias=antialias)

    def set_points(
        self, layer: str, points: ArrayLike, colour: str, size: float = 8, symbol: str = "o"
    ) -> None:
        """Draw (n, 2) markers of `size` screen pixels, with a symbol of pyqtgraph's, or `ring`."""
        given, colour = _finite(points), theme.colour(colour)
        if not len(given):
            self._discard(layer)
        elif self._differs(layer, given.tobytes(), colour, size, symbol):
            look = {"symbol": symbol, "pen": pg.mkPen("k" if size > 5 else None), "brush": colour}
            if symbol == "ring":
                look = {"symbol": "o", "pen": pg.mkPen(colour, width=2), "brush": None}
            self._item(layer, pg.ScatterPlotItem, z=20).setData(pos=given, size=size, **look)

    def set_dots(self, layer: str, points: ArrayLike, colour: str, size: float = 2.5) -> None:
        """Draw thousands of plain dots, far more quickly than `set_points` can."""
        if len(given := _finite(points)):
            self._item(layer, Dots, z=20).set_dots(given, theme.colour(colour), size)
        else:
            self._discard(layer)

    def set_labels(self, layer: str, points: ArrayLike, texts: Sequence[str], colour: str) -> None:
        """Write plain text beside points."""
        given, before = np.asarray(points, float).reshape(-1, 2), self._labels.get(layer)
        self._labels[layer] = given, list(texts), theme.colour(colour)
        if not (before and before[1:] == self._labels[layer][1:] and (before[0] == given).all()):
            self.view.update()

    def set_message(self, text: str) -> None:
        """Write in the middle: what to do next, or why there is no picture."""
        if text != self._message:
            self._message = text
            self.view.update()

    def set_caption(self, text: str) -> None:
        """Write at the bottom right, such as what lies under the mouse."""
        if text != self._caption:
            self._caption = text
            self.view.update()

    def show_detail(
        self, layer: str, worker: Worker, size: Size, read: Callable[[Region, int], Array]
    ) -> None:
        """Sharpen an image layer as the user zooms in, until the layer is removed.

        `read(region, max_side)` runs in the worker, and returns pixels as `set_image` takes them.
        """
        name = f"{layer}/detail"

        def load() -> None:
            worker.forget((id(self), name))
            region, coarse = self._visible_region(size), self._drawn.get(layer)
            if region is None or coarse is None:
                return
            on_screen = self.devicePixelRatioF() / self.per_screen_pixel()
            if min(on_screen, 1) <= 1.15 * coarse.image.shape[1] / size[0]:
                self._discard(name)
                return
            side = round(max(region[2:]) * min(on_screen, 1))

            def show(pixels: Array) -> None:
                if self._load_detail.get(layer) is load:
                    self.set_image(name, pixels, region=region)

            # A file that has gone is reported when it is next opened, not at each zoom.
            worker.latest((id(self), name), lambda _: read(region, side), show, lambda _: None)

        self._discard(name)
        self._load_detail[layer] = load
        self._detail_timer.start()

    def drawn(self, layer: str) -> Any:
        """Return the pyqtgraph item that shows a layer, or None."""
        return self._drawn.get(layer)

    def remove(self, *layers: str) -> None:
        """Erase layers, with their `Name/part` parts."""
        for name in [*self._drawn, *self._labels, *self._load_detail]:
            if name in layers or name.partition("/")[0] in layers:
                self._discard(name)
                self._labels.pop(name, None)
                self._load_detail.pop(name, None)
                self.view.update()

    def clear(self) -> None:
        """Erase everything. The view stays, so that an image of the same size opens in it."""
        self.remove(*self._drawn, *self._labels, *self._load_detail)
        self._message = self._caption = ""
        self.view.update()

    def restyle(self) -> None:
        """Apply the layers' switches, opacities and order."""
        for name in self._drawn:
            self._style(name)
        self.view.update()

    # The view

    def link(self, other: "Canvas") -> None:
        """Zoom and pan together with a canvas that has the same coordinates."""
        self._linked.append(other)
        other._linked.append(self)

    def fit(self) -> None:
        """Show the whole image."""
        if self.extent:
            self._look_at(_cover((0, 0, *self.extent)), fitted=True)

    def frame(self, points: ArrayLike) -> None:
        """Zoom to some (n, 2) points, with a margin."""
        low, span = np.min(points, axis=0), np.ptp(points, axis=0)
        if np.isfinite(span).all() and span.any():
            self._look_at(QRectF(*(low - 0.06 * span.max()), *(span + 0.12 * span.max())))

    def zoom(self, factor: float, about: ArrayLike | None = None) -> None:
        """Magnify by `factor`, keeping a point, by default the centre, where it is."""
        seen = self.view.viewRect()
        widest = 8 * max(self.extent or (1000,)) * max(self._aspect, 1)
        factor = float(np.clip(factor, seen.width() / widest, seen.width() / _FEWEST_PIXELS))
        fixed = seen.center() if about is None else QPointF(*np.asarray(about, float))
        self._look_at(QRectF(fixed + (seen.topLeft() - fixed) / factor, seen.size() / factor))

    def centre_on(self, xy: ArrayLike, zoom: bool = True) -> None:
        """Bring a point to the middle. A view of the whole image zooms in, or else stays."""
        point = np.asarray(xy, float)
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
        m = self._screen_from_image()
        return np.asarray(np.asarray(points, float) * (m.m11(), m.m22()) + (m.dx(), m.dy()))

    def nearest(self, points: ArrayLike, xy: ArrayLike) -> int | None:
        """Return the index of the point that the mouse at `xy` can grab, if there is one."""
        offsets = self.to_screen(np.reshape(points, (-1, 2))) - self.to_screen(xy)
        distances = np.nan_to_num(np.hypot(*offsets.T), nan=np.inf)
        return int(distances.argmin()) if distances.min(initial=np.inf) <= _GRAB_RADIUS else None

    def let_go(self) -> None:
        """End the drag in progress. Its tool hears no more of it."""
        self._claimed = False

    # Qt's events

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
            shift = self._to_image(self._panned_to) - pointer.xy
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
        pointer = self._pointer(event)
        if not (self.gestures and self.gestures.wheel(pointer, notches)):
            self.zoom(_ZOOM_PER_NOTCH**notches, pointer.xy)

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
            self._detail_timer.start()

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.save()
        painter.resetTransform()
        painter.setFont(self.font())
        area = QRectF(self.viewport().rect())
        for name, (points, texts, colour) in self._labels.items():
            if self.layers.shown(name):
                ink = QColor(colour)
                for (x, y), text in zip(self.to_screen(points), texts, strict=True):
                    if 0 <= x <= area.width() and 0 <= y <= area.height():
                        captions.draw_label(painter, QPointF(x, y), text, ink)
        align = Qt.AlignmentFlag
        captions.draw_tag(painter, area, align.AlignTop | align.AlignLeft, self.title)
        if self._message:
            captions.draw_message(painter, area, self._message)
        if self._drawn and self.extent:
            scale = self.per_screen_pixel() * (self._pixel_um or 1)
            unit = "µm" if self._pixel_um else "px"
            area.setLeft(captions.draw_scale_bar(painter, area, scale, unit))
        captions.draw_tag(painter, area, align.AlignBottom | align.AlignRight, self._caption)
        painter.restore()

    def _item(self, name: str, make: Callable[[], Any], z: float) -> Any:
        if name not in self._drawn:
            self._drawn[name] = make()
            self.view.addItem(self._drawn[name], ignoreBounds=True)
            self._drawn[name].setZValue(z)
            self._style(name)
        return self._drawn[name]

    def _style(self, name: str) -> None:
        if layer := self.layers.get(name):
            self._drawn[name].setZValue(layer.z + 0.01 * ("/" in name))
            self._drawn[name].setVisible(layer.visible)
            self._drawn[name].setOpacity(layer.opacity)

    def _differs(self, name: str, *content: object) -> bool:
        """Whether a layer must be drawn again. Most stay the same from frame to frame."""
        before, self._contents[name] = self._contents.get(name), content
        return before != content

    def _discard(self, name: str) -> None:
        self._contents.pop(name, None)
        if name in self._drawn:
            self.view.removeItem(self._drawn.pop(name))

    def _look_at(self, rect: QRectF, fitted: bool = False) -> None:
        for canvas in (self, *self._linked):
            canvas._fitted = fitted
            canvas.view.setRange(rect, padding=0)
            canvas._detail_timer.start()

    def _visible_region(self, size: Size) -> Region | None:
        seen = self.view.viewRect().adjusted(-1, -1, 2, 2).intersected(QRectF(0, 0, *size))
        left, top, width, height = map(int, (seen.left(), seen.top(), seen.width(), seen.height()))
        return (left, top, width, height) if width and height and self.isVisible() else None

    def _refresh_details(self) -> None:
        for load in self._load_detail.values():
            load()

    def _screen_from_image(self) -> QTransform:
        transform: QTransform = self.view.childTransform() * self.view.sceneTransform()
        return transform * self.viewportTransform()  # type: ignore[no-any-return]

    def _to_image(self, position: QPointF) -> Points:
        point = self._screen_from_image().inverted()[0].map(position)
        return np.array([point.x(), point.y()])

    def _pointer(self, event: QMouseEvent | QWheelEvent) -> Pointer:
        return Pointer(self, self._to_image(event.position()), event.modifiers(), self._dragged)


def _finite(points: ArrayLike) -> Points:
    given = np.asarray(points, float).reshape(-1, 2)
    return np.asarray(given[np.isfinite(given).all(axis=1)])


def _cover(region: Sequence[float]) -> QRectF:
    left, top, width, height = region
    return QRectF(left - 0.5, top - 0.5, width, height)
