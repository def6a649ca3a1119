"""Annotations and coloured maps on a panel. No label covers a small shape, or another label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.colors import Colormap

from ...base.types import XY, Array, Points
from ...project.annotation import Annotation
from .panel import Panel, text_size

GRID_COLOUR = "#35d0ff"
_MOST_LABELS = 20
_SMALL_POINTS = 150
"""A label may lie within a shape that is larger than this, though never on its edge."""
_CLEARANCE = np.array([(-2, -2), (2, 2)])


@dataclass(frozen=True, eq=False)
class Mark:
    """A point, a line, or a polygon's rings, with its label."""

    paths: Sequence[Points]
    colour: str
    text: str = ""
    is_dots: bool = False
    is_dashed: bool = False

    @classmethod
    def of(cls, annotation: Annotation, paths: Sequence[Points], size: str) -> Self:
        """Label an annotation with its name and size. An untouched copy is dashed."""
        text = ", ".join(filter(None, (annotation.name, "copy" if annotation.is_copy else size)))
        is_dots = annotation.shape == "point" or len(annotation.points) == 1
        return cls(paths, annotation.colour, text, is_dots, annotation.is_copy)

    @property
    def points(self) -> Points:
        """All its points that are defined."""
        points = np.vstack([np.empty((0, 2)), *self.paths])
        return np.asarray(points[np.isfinite(points).all(axis=1)])


def draw_marks(panel: Panel, marks: Sequence[Mark]) -> None:
    """Draw every shape, and only then label the largest."""
    marks = [mark for mark in marks if len(mark.points)]
    clearance = _CLEARANCE * panel.pixels_a_point
    for mark in marks:
        points = mark.points
        if mark.is_dots:
            panel.dots(points, mark.colour, 4)
        else:
            panel.lines(mark.paths, mark.colour, 1.1, (0, (3, 3)) if mark.is_dashed else "solid")
        box = np.array([points.min(axis=0), points.max(axis=0)])
        is_small = np.ptp(box, axis=0).max() < _SMALL_POINTS * panel.pixels_a_point
        panel.keep_clear(box + clearance if is_small else points[:, None] + clearance)
    named = [mark for mark in marks if mark.text]
    # A point says nothing without its name, so every point has one.
    named.sort(key=lambda mark: (not mark.is_dots, -np.ptp(mark.points, axis=0).max()))
    for mark in named[: _MOST_LABELS + sum(mark.is_dots for mark in named)]:
        panel.label_beside(mark.text, mark.points[mark.points[:, 1].argmin()], mark.colour)


def draw_map(panel: Panel, values: Array, colours: Colormap, limits: XY, title: str) -> None:
    """Lay a map over the whole panel, clear where it is NaN, with its key at the bottom right."""
    panel.show(colours((values - limits[0]) / (limits[1] - limits[0]), bytes=True))
    step = panel.pixels_a_point
    right, bottom = np.subtract(panel.size, (12 * step, 6 * step))
    left, top = right - 80 * step, bottom - 5 * step
    ramp = colours(np.linspace(0, 1, 64)[None], bytes=True)
    panel.axes.imshow(ramp, extent=(left, right, bottom, top), aspect="auto", zorder=3)
    for x, value in zip((left, right), limits, strict=True):
        panel.label(f"{value:.0f}".replace("-", "−"), np.array([x, top - 6 * step]))
    middle = min((left + right) / 2, panel.size[0] - step * (text_size(title)[0] / 2 + 2))
    panel.label(title, np.array([middle, top - 16 * step]))
