"""Two small views of the atlas, with the line along which the plane crosses each."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ....core.atlas.display.cut import cut_through
from ....core.atlas.pose import Pose, plane_at, standard_views
from ....core.atlas.volume import Atlas
from ....core.base.types import Array
from ....core.geometry.pixels import samples_for
from ....core.geometry.stages import Plane
from ....core.geometry.transform import flat_section
from ...widgets import theme
from ..editing.corrections import Corrections
from ..views.pictures import grey_image

_SIDE = 200
_GAP = 4


@dataclass(frozen=True)
class _Panel:
    plane: Plane
    image: QImage


class Locator(QWidget):
    """Shows where the plane lies. Dragging on it changes the distance."""

    def __init__(self, corrections: Corrections) -> None:
        super().__init__()
        self._corrections = corrections
        self._atlas: Atlas | None = None
        self._pose: Pose | None = None
        self._middle = np.zeros(3)
        self._panels: dict[int, _Panel] = {}
        self._held: tuple[_Panel, QRectF] | None = None
        self.setFixedHeight(112)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Where the plane lies in the atlas. Drag to change its distance.")

    def show_plane(self, atlas: Atlas | None, pose: Pose | None, middle: Array | None) -> None:
        """Show a pose, which turns about `middle` or else the middle of the atlas."""
        if atlas is not self._atlas:
            self._atlas, self._panels = atlas, _panels(atlas) if atlas else {}
        self._pose = pose
        if atlas:
            self._middle = np.array(atlas.centre_um if middle is None else middle)
        self.update()

    def placed_panels(self) -> list[tuple[_Panel, QRectF]]:
        """Return the two views across the plane, each with its place in the widget."""
        along = self._pose.view.axis if self._pose else next(iter(self._panels), None)
        panels = [panel for axis, panel in self._panels.items() if axis != along]
        aspects = [panel.image.width() / panel.image.height() for panel in panels]
        height = min(self.height(), (self.width() - _GAP) / max(sum(aspects), 1e-6))
        left, placed = (self.width() - _GAP - height * sum(aspects)) / 2, []
        for panel, aspect in zip(panels, aspects, strict=True):
            placed.append(
                (panel, QRectF(left, (self.height() - height) / 2, height * aspect, height))
            )
            left += height * aspect + _GAP
        return placed

    def end_drag(self) -> None:
        """Ignore the rest of a drag in progress."""
        self._held = None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            hints = QPainter.RenderHint
            painter.setRenderHints(hints.Antialiasing | hints.SmoothPixmapTransform)
            painter.fillRect(self.rect(), QColor("black"))
            painter.setPen(QPen(QColor(theme.colour("highlight")), 2))
            for panel, area in self.placed_panels():
                painter.setClipRect(area)
                painter.drawImage(area, panel.image)
                if self._pose:
                    painter.drawLine(self._crossing(self._pose, panel, area))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        hit = [found for found in self.placed_panels() if found[1].contains(event.position())]
        self._held = hit[0] if hit and event.button() == Qt.MouseButton.LeftButton else None
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (distance := self._distance_at(event.position())) is not None:
            self._corrections.set_part("distance", distance, preview=True)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (distance := self._distance_at(event.position())) is not None:
            self._corrections.set_part("distance", distance)
        self.end_drag()

    def _crossing(self, pose: Pose, panel: _Panel, area: QRectF) -> QLineF:
        pivot, normal = self._middle.copy(), pose.frame()[:, 2]
        pivot[pose.view.axis] = pose.distance
        slope = normal @ panel.plane.array()[:, :2]
        nearest = slope * (normal @ (pivot - panel.plane.origin)) / (slope @ slope)
        along = np.array([-slope[1], slope[0]]) / np.hypot(*slope) * 2 * _SIDE
        scale = area.width() / panel.image.width()
        ends = (QPointF(*(nearest + side * along + 0.5) * scale) for side in (-1, 1))
        return QLineF(*ends).translated(area.topLeft())

    def _distance_at(self, position: QPointF) -> float | None:
        if self._held is None or self._pose is None:
            return None
        (panel, area), axis = self._held, self._pose.view.axis
        offset = (position - area.topLeft()) * panel.image.width() / area.width()
        pixel = np.clip([offset.x(), offset.y()], 0, (panel.image.width(), panel.image.height()))
        point, normal = panel.plane.forward(pixel[None] - 0.5)[0], self._pose.frame()[:, 2]
        return float(self._middle[axis] + normal @ (point - self._middle) / normal[axis])


def _panels(atlas: Atlas) -> dict[int, _Panel]:
    panels = {}
    for view in standard_views(atlas):
        width, height = atlas.extent_um @ np.abs(np.column_stack([view.right, view.down]))
        size = samples_for((width, height), _SIDE)
        plane = plane_at(Pose(view, atlas.centre_um[view.axis]), atlas, size)
        cut = cut_through(atlas, flat_section(plane), size, size)
        panels[view.axis] = _Panel(plane, grey_image(cut.grey))
    return panels
