"""The tab's two plots: SSIM against distance, and a series' positions."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPalette
from PySide6.QtWidgets import QApplication, QSizePolicy

from ....core.atlas.pose import Pose, StandardView, pose_of
from ....core.atlas.volume import Atlas
from ....core.base.types import Array
from ....core.project.section import Section
from ....core.project.section_edits import plane_of
from ...state.atlas_state import AtlasState
from ...widgets import theme
from ..editing.corrections import Corrections
from ..views.section_views import SectionViews
from ..wording import length_unit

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
        tip = "How alike the section and the atlas are at each distance. Click to go there."
        super().__init__(state, tip)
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
        self.marker.setVisible(self._views.cut is not None)
        if state.atlas and state.transform:
            self.marker.setValue(pose_of(state.transform.plane, state.atlas, self._view()).distance)
        if state.document.previewing:
            self._timer.stop()
            state.worker.forget(id(self))
            self._drawn_for = (self._drawn_for[0], None, None)
            return
        self.name_axes(_distance_title(state.atlas), "Likeness (SSIM)")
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
            self._corrections.set_part("distance", self.value_at(event).x())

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
            self.curve.setData(*curve)

        state.worker.latest(
            id(self),
            lambda p: comparison.by_distance(atlas, transform, view, progress=p, pieces=pieces),
            show,
        )


class SeriesPlot(_Plot):
    """A specimen's distances against its section numbers. A good series lies on a line."""

    def __init__(self, state: AtlasState, corrections: Corrections) -> None:
        super().__init__(
            state,
            "Good sections lie on a line. Click a point to show its section.\n"
            "A hollow one is cut in another direction than most, so its distance does not compare.",
        )
        self._corrections = corrections
        self.points, self._ring = pg.ScatterPlotItem(pen=None), pg.ScatterPlotItem(brush=None)
        self.addItem(self.points)
        self.addItem(self._ring, ignoreBounds=True)
        self._ids: list[str] = []
        self._poses: dict[str, tuple[Section, Atlas, Pose]] = {}

    def refresh(self) -> None:
        """Plot the placed sections. Squares are those that a person has settled."""
        state, atlas = self._state, self._state.atlas
        members = [
            (place, s)
            for place, s in enumerate(state.specimen_sections, 1)
            if s.base and not s.excluded
        ]
        if atlas is None:
            members = []
        numbered = all(section.number is not None for _, section in members)
        self.name_axes(
            "Section number" if numbered else "Place in the list", _distance_title(atlas)
        )
        x = [section.number if numbered else place for place, section in members]
        poses = self._poses_of([s for _, s in members], atlas) if atlas else []
        y, views = [pose.distance for pose in poses], [pose.view.name for pose in poses]
        usual = max(dict.fromkeys(views), key=views.count, default="")
        self._ids = [section.id for _, section in members]
        statuses = [state.statuses.status(section)[0] for _, section in members]
        brushes = {status: pg.mkBrush(theme.colour(status)) for status in _SYMBOLS}
        pens = {status: pg.mkPen(theme.colour(status)) for status in _SYMBOLS}
        hollow = pg.mkBrush(None)
        self.points.setData(
            x=x,
            y=y,
            size=7,
            pen=[pens[status] for status in statuses],
            brush=[
                brushes[status] if view == usual else hollow
                for status, view in zip(statuses, views, strict=True)
            ],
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
            # In screen pixels, since a plot that is squeezed flat has no values under the mouse.
            at, view = self.mapToScene(event.position().toPoint()), self.plotItem.vb
            dots = (view.mapViewToScene(QPointF(*xy)) for xy in np.transpose(self.points.getData()))
            gaps = np.array([QLineF(dot, at).length() for dot in dots])
            if gaps.min() <= _GRAB_RADIUS:
                self._state.selection.choose(self._ids[gaps.argmin()])

    def _poses_of(self, sections: list[Section], atlas: Atlas) -> list[Pose]:
        """Return the poses that the Plane page gives. Most are remembered."""
        state, known, poses = self._state, self._poses, []
        self._poses = {}
        for section in sections:
            entry = known.get(section.id)
            if entry is None or entry[0] is not section or entry[1] is not atlas:
                entry = section, atlas, pose_of(plane_of(section), atlas)
            self._poses[section.id] = entry
            is_shown = section is state.item and state.piece is None
            poses.append((self._corrections.pose() if is_shown else None) or entry[2])
        return poses


def _distance_title(atlas: Atlas | None) -> str:
    return f"Distance, {length_unit(atlas)}" if atlas else "Distance"
