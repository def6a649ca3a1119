"""One picture in a figure, with vector lines, a scale bar, and labels that do not overlap."""

import io
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from ...base.types import Array, Points, Size
from ...base.words import shorten_to, shorten_until
from ...geometry.scale_bars import scale_bar

FONT_POINTS = 6.5
_INCH = 72
_TITLE_POINTS, _CAPTION_POINTS, _GUTTER = 22, 30, 8
_AROUND = np.array([(0, -1), (1, -1), (-1, -1), (0, 1), (1, 1), (-1, 1), (1, 0), (-1, 0)])

# Names in other scripts show as boxes in a PNG, and as themselves in an SVG.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")


def printable(text: str) -> str:
    """Return text on one line, without the control characters that XML forbids."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def text_size(text: str, points: float = FONT_POINTS) -> Array:
    """Return the width and height of a label in points, with a little room around it."""
    width = text_to_path.get_text_width_height_descent(text, FontProperties(size=points), False)[0]
    return np.array([width + 2, 1.25 * points])


class Panel:
    """An image whose coordinates are its full-size pixels, wherever it lies on the page."""

    def __init__(self, axes: Any, size: Size, points_wide: float) -> None:
        self.axes, self.size = axes, size
        self.pixels_a_point = size[0] / points_wide
        self._taken = np.empty((0, 2, 2))
        axes.set(xlim=(-0.5, size[0] - 0.5), ylim=(size[1] - 0.5, -0.5), autoscale_on=False)
        axes.set_axis_off()

    def show(self, pixels: Array) -> None:
        """Draw RGB or RGBA pixels that cover the whole image."""
        extent = (-0.5, self.size[0] - 0.5, self.size[1] - 0.5, -0.5)
        self.axes.imshow(pixels, extent=extent, aspect="auto", interpolation="none")

    def lines(
        self, paths: Iterable[Points], colour: Any, width: float = 0.5, style: Any = "solid"
    ) -> None:
        """Draw paths as one vector object. They break at NaN."""
        parts = [part for path in paths for part in (path, np.full((1, 2), np.nan))]
        if parts:
            joined = [np.concatenate(parts)]
            self.axes.add_collection(
                LineCollection(
                    joined, colors=[colour], linewidths=width, linestyles=style, capstyle="round"
                )
            )

    def dots(self, points: Points, colour: Any, size: float, marker: str = "o") -> None:
        """Draw markers, `size` points across."""
        edge = 0 if marker == "o" else 1
        self.axes.plot(*points.T, marker, color=colour, markersize=size, markeredgewidth=edge)

    def box_of(self, text: str, centre: Array) -> Array:
        """Return the two corners, in pixels, of a label centred here."""
        return np.asarray(centre + np.outer((-0.5, 0.5), text_size(text) * self.pixels_a_point))

    def has_room(self, box: Array) -> bool:
        """Whether a box lies on the image and clear of every label so far."""
        inside = (box[0] >= -0.5).all() and (box[1] <= np.subtract(self.size, 0.5)).all()
        meets = (box[0] < self._taken[:, 1]) & (self._taken[:, 0] < box[1])
        return inside and not meets.all(axis=1).any()

    def keep_clear(self, boxes: Array) -> None:
        """Keep later labels off (..., 2, 2) boxes, each given by two corners."""
        boxes = np.sort(np.reshape(boxes, (-1, 2, 2)), axis=1)
        self._taken = np.concatenate([self._taken, boxes])

    def label(self, text: str, centre: Array, colour: Any = "white") -> None:
        """Write text on a dark box. An outline instead would turn it into paths in an SVG."""
        plate = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 0.8}
        style = {"ha": "center", "va": "center", "size": FONT_POINTS, "parse_math": False}
        self.axes.text(*centre, text, color=colour, bbox=plate, **style)
        self.keep_clear(self.box_of(text, centre))

    def label_beside(self, text: str, point: Array, colour: Any = "white") -> None:
        """Write text at the nearest free place around a point, with a line if that is far."""
        text = shorten_to(printable(text), 60)
        half = text_size(text) * self.pixels_a_point / 2
        for distance in np.array([3, 12, 24, 40, 60, 85, 115]) * self.pixels_a_point:
            for centre in point + _AROUND * (half + distance):
                if self.has_room(box := self.box_of(text, centre)):
                    if distance > 3 * self.pixels_a_point:
                        self.lines([np.array([point, np.clip(point, *box)])], colour)
                    self.label(text, centre, colour)
                    return

    def scale_bar(self, pixel_um: float | None, remark: str = "") -> None:
        """Draw a bar of a round length at the bottom left: in pixels, if their size is unknown."""
        step = self.pixels_a_point
        longest = min(90, self.size[0] / step / 3)
        points, text = scale_bar(step * (pixel_um or 1), "µm" if pixel_um else "px", longest)
        start = np.array([8 * step, self.size[1] - 8 * step])
        bar = np.array([start, start + step * np.array([points, -3])])
        style: Any = {
            "facecolor": "white",
            "edgecolor": "black",
            "linewidth": 0.6,
            "gid": "scale-bar",
        }
        self.axes.add_patch(Rectangle(tuple(start), *(bar[1] - start), zorder=3, **style))
        text = f"{text} {remark}".strip()
        self.label(text, start + step * np.array([text_size(text)[0] / 2, -9]))
        self.keep_clear(bar + step * np.array([(-2, 5), (2, -5)]))


def lay_out_page(
    size: Size, panels: int, longest: float, margin: float, title: str, caption: Sequence[str]
) -> tuple[Figure, list[Panel]]:
    """Lay out equal panels side by side. Lengths are in points; `margin` is left at both sides."""
    width, height = np.multiply(size, longest / max(size))
    row = panels * (width + _GUTTER) - _GUTTER
    whole = np.array(
        [max(row + 2 * (margin + _GUTTER), 440), height + _TITLE_POINTS + _CAPTION_POINTS]
    )
    figure = Figure(figsize=whole / _INCH, facecolor="white")
    lines = [(title, whole[1] - 14, 10.0)] + [(t, 19 - 10 * i, 7.0) for i, t in enumerate(caption)]
    for text, baseline, points in lines:
        text = _fit_line(printable(text), points, whole[0] - 2 * _GUTTER)
        figure.text(_GUTTER / whole[0], baseline / whole[1], text, size=points, parse_math=False)
    lefts = (whole[0] - row) / 2 + np.arange(panels) * (width + _GUTTER)
    places = (
        np.array([left, _CAPTION_POINTS, width, height]) / np.tile(whole, 2) for left in lefts
    )
    return figure, [Panel(figure.add_axes(tuple(place)), size, width) for place in places]


def encode_figure(figure: Figure, kind: str, dpi: float) -> bytes:
    """Return a figure as `png`, `svg` or `jpeg`, the same bytes every time."""
    metadata = {"svg": {"Date": None, "Creator": None}, "png": {"Software": None}}.get(kind)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "registra"}):
        figure.savefig(content := io.BytesIO(), format=kind, dpi=dpi, metadata=metadata)
    return content.getvalue()


def _fit_line(text: str, points: float, width: float) -> str:
    return shorten_until(text, lambda shorter: bool(text_size(shorter, points)[0] <= width))
