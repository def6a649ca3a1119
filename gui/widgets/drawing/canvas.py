"""The picture with layers on which both tabs draw."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter

from ....core.base.types import Array, Points, Region, Size
from ...state.layers import Layers
from ...state.worker import Worker
from .. import theme
from . import captions
from .changes import Changes
from .cloud import Cloud
from .primitives import Dots, Segments
from .viewport import PointerOn, Viewport, cover


class Canvas(Viewport):
    """One image, with named layers of pictures, lines, points and text.

    Attributes
    ----------
    image
        Which image it shows, such as `section` or `fundus`. Tools go by it.
    corner_width
        How much of the top right corner the title leaves free, in screen pixels.
    """

    cleared = Signal()
    corner_width = 0

    def __init__(self, image: str, title: str = "") -> None:
        super().__init__()
        self.image = image
        self.title = title
        self.layers = Layers()
        self._drawn: dict[str, Any] = {}
        self._changes = Changes()
        self._labels: dict[str, tuple[Points, Sequence[str], str]] = {}
        self._message = self._caption = ""
        self._load_detail: dict[str, Callable[[], None]] = {}
        self._at_rest.timeout.connect(self._refresh_details)

    def set_image(
        self,
        layer: str,
        pixels: Array,
        size: Size | None = None,
        *,
        region: Sequence[float] | None = None,
        lut: Array | None = None,
    ) -> None:
        """Stretch uint8 grey, RGB or RGBA over `region`, an image of `size`, or the extent."""
        drawn = self._item(layer, lambda: pg.ImageItem(axisOrder="row-major"), z=0)
        if drawn.image is None or pixels is not drawn.source or lut is not drawn.lut:
            drawn.setImage(pixels, autoLevels=False, levels=None, lut=lut)
            drawn.source = pixels
        height, width = pixels.shape[:2]
        covered = tuple(region or (0, 0, *(size or self.extent or (width, height))))
        if self._changes.any_in(layer, covered, width, height):
            drawn.setRect(cover(covered))

    def set_lines(
        self,
        layer: str,
        lines: Iterable[ArrayLike],
        colour: str,
        width: float = 1.0,
        dashed: bool = False,
        edged: bool = False,
    ) -> None:
        """Draw (n, 2) polylines, broken at NaN. `colour` is a theme's role or `#rrggbb`.

        An `edged` line has a dark edge, so that it shows on a picture of its own colour.
        """
        gap = np.full((1, 2), np.nan)
        parts = [part for line in lines for part in (np.asarray(line, float).reshape(-1, 2), gap)]
        x, y = np.concatenate(parts or [gap]).T
        colour = theme.colour(colour)
        if not np.isfinite(x + y).any():
            self._discard(layer)
        elif self._changes.any_in(layer, x.tobytes(), y.tobytes(), colour, width, dashed, edged):
            drawn = self._item(layer, pg.PlotCurveItem, z=10)
            # Qt is very slow at one long, wide path, but dashes need one.
            drawn.setSegmentedLineMode("off" if dashed else "on")
            pen = pg.mkPen(colour, width=width, dash=[4, 4] if dashed else None)
            edge = pg.mkPen(0, 0, 0, 140, width=width + 1.5) if edged else None
            drawn.setData(x, y, connect="finite", pen=pen, shadowPen=edge, antialias=True)

    def set_segments(self, layer: str, segments: Points, colour: str) -> None:
        """Draw thousands of separate (n, 2, 2) hairlines, more quickly than `set_lines` can."""
        if len(segments):
            self._item(layer, Segments, z=10).set_segments(segments, theme.colour(colour))
        else:
            self._discard(layer)

    def set_points(
        self, layer: str, points: ArrayLike, colour: str, size: float = 8, symbol: str = "o"
    ) -> None:
        """Draw (n, 2) markers of `size` screen pixels, with a symbol of pyqtgraph's, or `ring`."""
        given, colour = _finite(points), theme.colour(colour)
        if not len(given):
            self._discard(layer)
        elif self._changes.any_in(layer, given.tobytes(), colour, size, symbol):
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

    def set_cloud(
        self,
        layer: str,
        points: Points,
        colours: Sequence[str],
        kinds: Array | None = None,
        diameter: float = 0,
    ) -> None:
        """Draw up to millions of cells of a diameter, each with its index into `colours`."""
        kinds = np.zeros(len(points), np.uint8) if kinds is None else kinds
        if not np.isfinite(points.sum()):
            known = np.isfinite(points).all(axis=1)
            points, kinds = points[known], kinds[known]
        if len(points):
            inks = [theme.colour(each) for each in colours]
            self._item(layer, Cloud, z=21).set_points(points, kinds, inks, diameter)
        else:
            self._discard(layer)

    def set_labels(self, layer: str, points: ArrayLike, texts: Sequence[str], colour: str) -> None:
        """Write plain text beside points, or one text beside the shape that they outline."""
        given, before = np.asarray(points, float).reshape(-1, 2), self._labels.get(layer)
        now = self._labels[layer] = given, list(texts), theme.colour(colour)
        if not (before and before[1:] == now[1:] and np.array_equal(before[0], given, True)):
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
            region, coarse = self.visible_region(size), self._drawn.get(layer)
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
        self._at_rest.start()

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

    def keep_only(self, layer: str, parts: Collection[str]) -> None:
        """Erase a layer's other parts. That is far quicker than drawing them all anew."""
        names = {*self._drawn, *self._labels}
        self.remove(*(n for n in names if n.partition("/")[0] == layer and n not in parts))

    def clear(self) -> None:
        """Erase everything. The view stays, so that an image of the same size opens in it."""
        self.remove(*self._drawn, *self._labels, *self._load_detail)
        self._message = self._caption = ""
        self.view.update()
        self.cleared.emit()

    def restyle(self) -> None:
        """Apply the layers' switches, opacities and order."""
        for name in self._drawn:
            self._style(name)
        self.view.update()

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.save()
        painter.resetTransform()
        painter.setFont(self.font())
        area = QRectF(self.viewport().rect())
        captions.draw_labels(painter, area, self._labels_within(area))
        align = Qt.AlignmentFlag
        beside_buttons = area.adjusted(0, 0, -self.corner_width, 0)
        captions.draw_tag(painter, beside_buttons, align.AlignTop | align.AlignLeft, self.title)
        if self._message:
            captions.draw_message(painter, area, self._message)
        if self._drawn and self.extent:
            scale = self.per_screen_pixel() * (self._pixel_um or 1)
            unit = "µm" if self._pixel_um else "px"
            area.setLeft(captions.draw_scale_bar(painter, area, scale, unit))
        captions.draw_tag(painter, area, align.AlignBottom | align.AlignRight, self._caption)
        painter.restore()

    def _labels_within(self, area: QRectF) -> list[captions.Label]:
        labels, width, height = [], area.width(), area.height()
        for name, (points, texts, colour) in self._labels.items():
            if self.layers.shown(name) and texts:
                ink, subjects = QColor(colour), self.to_screen(points).reshape(len(texts), -1, 2)
                for subject, text in zip(subjects.tolist(), texts, strict=True):
                    if seen := [(x, y) for x, y in subject if 0 <= x <= width and 0 <= y <= height]:
                        labels.append(captions.label_of(seen, text, ink))
        return labels

    def _item(self, name: str, make: Callable[[], Any], z: float) -> Any:
        if name not in self._drawn:
            self._drawn[name] = make()
            self._drawn[name].setParentItem(self._sheet)
            self._drawn[name].setZValue(z)
            self._style(name)
        return self._drawn[name]

    def _style(self, name: str) -> None:
        if layer := self.layers.get(name):
            self._drawn[name].setZValue(layer.z + 0.01 * ("/" in name))
            self._drawn[name].setVisible(layer.visible)
            self._drawn[name].setOpacity(layer.opacity)

    def _discard(self, name: str) -> None:
        self._changes.forget(name)
        if name in self._drawn:
            self.view.removeItem(self._drawn.pop(name))

    def visible_region(self, size: Size) -> Region | None:
        """Return the part of an image that is in view, if any is."""
        seen = self._sheet.transform().inverted()[0].mapRect(self.view.viewRect())
        seen = seen.adjusted(-1, -1, 2, 2).intersected(QRectF(0, 0, *size))
        left, top, width, height = map(int, (seen.left(), seen.top(), seen.width(), seen.height()))
        return (left, top, width, height) if width and height and self.isVisible() else None

    def _refresh_details(self) -> None:
        for load in self._load_detail.values():
            load()


Pointer = PointerOn[Canvas]


def _finite(points: ArrayLike) -> Points:
    given = np.asarray(points, float).reshape(-1, 2)
    return np.asarray(given[np.isfinite(given).all(axis=1)])
