"""The tab's two plots: SSIM against distance, and a series' positions."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPalette
from PySide6.QtWidgets import QApplication, QSizePolicy

from ....core.atlas.pose import StandardView, nearest_view, pose_of
from ....core.atlas.volume import Atlas
from ....core.base.types import Array
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...widgets import theme
from ..editing.corrections import Corrections
from ..views.section_views import SectionViews

_SETTLE_MS = 250
_GRAB_RADIUS = 12
_SYMBOLS = {"ok": "o", "check": "t1", "failed": "x", "waiting": "o"}


class _Plot(pg.PlotWidget):  # type: ignore[misc]
    """A small plot in the theme's colours, which neither pans nor zooms."""

    def __init__(self, state: AtlasState, tip: str) -> None:
        super().__init__(enableMenu=False)
        self._state = state
        self._style: tuple[str, ...] = ()
        self.setToolTip(tip)
        self.setMinimumSize(130, 90)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setAcceptDrops(False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.plotItem.setContentsMargins(0, 6, 8, 0)
        font = self.font()
        font.setPointSizeF(0.85 * font.pointSizeF())
        for side in ("left", "bottom"):
            self.getAxis(side).setStyle(tickFont=font, maxTickLevel=1, tickLength=3)
            self.getAxis(side).label.setFont(font)
            self.getAxis(side).enableAutoSIPrefix(False)
        self.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 3)

    def name_axes(self, bottom: str, left: str) -> None:
        """Label the axes, and follow the theme."""
        palette = QApplication.palette()
        ink = palette.color(QPalette.ColorRole.PlaceholderText).name()
        if self._style != (bottom, left, ink):
            self._style = bottom, left, ink
            self.setBackground(palette.base().color())
            for side, text in (("bottom", bottom), ("left", left)):
                self.getAxis(side).setPen(ink)
                self.getAxis(side).setTextPen(ink)
                self.getAxis(side).setLabel(text, color=ink)

    def value_at(self, event: QMouseEvent) -> QPointF:
        """Return the plotted values under the mouse."""
        point: QPointF = self.plotItem.vb.mapSceneToView(
            self.mapToScene(event.position().toPoint())
        )
        return point


class SimilarityPlot(_Plot):
    """The paper's curve: the placement's SSIM as it slides through the whole atlas."""

    def __init__(self, state: AtlasState, views: SectionViews, corrections: Corrections) -> None:
        super().__init__(state, "SSIM as the plane slides through the atlas. Click to go there.")
        self._views, self._corrections = views, corrections
        self.curve = pg.PlotCurveItem(antialias=True)
        self.marker = pg.InfiniteLine()
        self.setLimits(minYRange=0.1)
        self.addItem(self.curve)
        self.addItem(self.marker, ignoreBounds=True)
        self._drawn_for: tuple[object, ...] = (None, None, None)
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._compute)

    def refresh(self) -> None:
        """Move the marker now, and recompute the curve once the plane has come to rest."""
        state = self._state
        scale, label = _distance_axis(state.atlas)
        self.marker.setVisible(self._views.cut is not None)
        if state.atlas and state.transform:
            self.marker.setValue(
                pose_of(state.transform.plane, state.atlas, self._view()).distance * scale
            )
        if state.document.previewing:
            self._timer.stop()
            state.worker.forget(id(self))
            self._drawn_for = (self._drawn_for[0], None, None)
            return
        self.name_axes(label, "SSIM")
        self.curve.setPen(pg.mkPen(QApplication.palette().link().color(), width=1.5))
        self.marker.setPen(pg.mkPen(theme.colour("highlight"), width=1.5))
        comparison = state.loader.comparison(state.item) if state.item else None
        subject = state.item and state.item.id, self._views.cut, comparison
        if subject != self._drawn_for:
            if subject[0] != self._drawn_for[0] or None in subject:
                self.curve.setData([], [])
            self._drawn_for = subject
            state.worker.forget(id(self))
            self._timer.start()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        state = self._state
        if event.button() == Qt.MouseButton.LeftButton and len(self.curve.getData()[0]):
            state.choose_piece(None)
            distance = self.value_at(event).x() / _distance_axis(state.atlas)[0]
            self._corrections.apply(
                "Change distance", self._corrections.pose_change("distance", distance)
            )

    def showEvent(self, event: object) -> None:
        self._timer.start()

    def _view(self) -> StandardView | None:
        """Return the view of the pose's controls, unless they are a piece's."""
        pose = self._corrections.pose() if self._state.piece is None else None
        return pose.view if pose else None

    def _compute(self) -> None:
        state, atlas, transform = self._state, self._state.atlas, self._state.transform
        comparison = state.loader.comparison(state.item) if state.item else None
        if not (atlas and transform and comparison and self.isVisible()):
            return

        view, pieces = self._view(), state.item.pieces if state.item else ()

        def show(curve: tuple[Array, Array]) -> None:
            self.curve.setData(curve[0] * _distance_axis(atlas)[0], curve[1])

        state.worker.latest(
            id(self),
            lambda p: comparison.by_distance(atlas, transform, view, progress=p, pieces=pieces),
            show,
        )


class SeriesPlot(_Plot):
    """A specimen's distances against its section numbers. A good series lies on a line."""

    def __init__(self, state: AtlasState) -> None:
        super().__init__(
            state, "Position against section number. Click a point to show its section."
        )
        self.points, self._ring = pg.ScatterPlotItem(pen=None), pg.ScatterPlotItem(brush=None)
        self.addItem(self.points)
        self.addItem(self._ring, ignoreBounds=True)
        self._ids: list[str] = []
        self._distances: dict[str, tuple[Section, Atlas, int, float]] = {}

    def refresh(self) -> None:
        """Plot the placed sections. Squares are those that a person has settled."""
        state, atlas = self._state, self._state.atlas
        scale, label = _distance_axis(atlas)
        members = [
            (place, s)
            for place, s in enumerate(state.specimen_sections, 1)
            if s.base and not s.excluded
        ]
        if atlas is None:
            members = []
        numbered = all(section.number is not None for _, section in members)
        self.name_axes("Section number" if numbered else "Place in the list", label)
        x = [section.number if numbered else place for place, section in members]
        y = (
            self._distances_along_view([s for _, s in members], atlas) * scale
            if atlas
            else np.empty(0)
        )
        self._ids = [section.id for _, section in members]
        statuses = [state.statuses.status(section)[0] for _, section in members]
        brushes = {status: pg.mkBrush(theme.colour(status)) for status in _SYMBOLS}
        self.points.setData(
            x=x,
            y=y,
            size=7,
            brush=[brushes[status] for status in statuses],
            symbol=[
                "s" if section.is_held else _SYMBOLS[status]
                for (_, section), status in zip(members, statuses, strict=True)
            ],
        )
        here = [i for i, known in enumerate(self._ids) if state.item and known == state.item.id]
        pen = pg.mkPen(QApplication.palette().text().color(), width=1.5)
        self._ring.setData(x=[x[i] for i in here], y=[y[i] for i in here], size=14, pen=pen)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._ids:
            at = self.value_at(event)
            offsets = np.transpose(self.points.getData()) - (at.x(), at.y())
            gaps = np.hypot(*(offsets / self.plotItem.vb.viewPixelSize()).T)
            if gaps.min() <= _GRAB_RADIUS:
                self._state.selection.choose(self._ids[gaps.argmin()])

    def _distances_along_view(self, sections: list[Section], atlas: Atlas) -> Array:
        """Return distances along one view, that of the middle section. Most are remembered."""
        planes = [section.base.surface for section in sections if section.base]
        if not planes:
            return np.empty(0)
        view = nearest_view(planes[len(planes) // 2].flatten(), atlas)
        known, self._distances = self._distances, {}
        for section, plane in zip(sections, planes, strict=True):
            entry = known.get(section.id)
            if entry is None or entry[0] is not section or entry[1:3] != (atlas, view.axis):
                distance = pose_of(plane.flatten(), atlas, view).distance
                entry = section, atlas, view.axis, min(max(distance, 0), atlas.extent_um[view.axis])
            self._distances[section.id] = entry
        return np.array([entry[3] for entry in self._distances.values()])


def _distance_axis(atlas: Atlas | None) -> tuple[float, str]:
    """Return the factor from the atlas's coordinates to the plotted ones, and their label."""
    return (1e-3, "Distance, mm") if atlas is None or atlas.calibrated else (1, "Distance, voxels")
