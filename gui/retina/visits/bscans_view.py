"""Two visits' B-scans along one line through the cursor."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from ....core.analysis.visits.bscans import Cut, PlacedVolume, nearest_bscan
from ....core.analysis.visits.pictures import is_raster
from ....core.base.errors import RegistraError
from ....core.base.types import Points
from ....core.project.eye import Eye
from ....core.retina.layers.of_scans import bscan_spacing_um
from ...widgets.drawing.changes import Changes
from ..views.bscan_view import ScrollingCanvas
from ..views.picture_canvas import PICTURE
from . import renders
from .visits_state import VisitsState

_BAND_UM = 1000
_ABOVE_EPITHELIUM = 0.62  # of the band
_USUAL_DEPTH_UM = 1900
_MOST_STRETCH = 6
_ON_TRACK = 0.012  # of its length
_NO_SCAN = "No scan of this visit passes here. Click inside a scan's outline."


class Pane(NamedTuple):
    """A visit's volume at the cursor, and the cut through it."""

    image: Eye
    placed: PlacedVolume
    cut: Cut
    is_own_line: bool


class BScansView(QSplitter):
    """The earlier visit gives the line. Both canvases have the earlier B-scan's pixels.

    Attributes
    ----------
    panes
        What each visible canvas shows, by the visit's index.
    """

    def __init__(self, state: VisitsState) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._state = state
        self.canvases = ScrollingCanvas("bscan"), ScrollingCanvas("bscan")
        self.canvases[0].link(self.canvases[1])
        self.panes: dict[ScrollingCanvas, tuple[int, Pane]] = {}
        self._changes = Changes()
        self._cuts: dict[int, Cut | None] = {}
        self.band = 1
        for canvas in self.canvases:
            self.addWidget(canvas)
            canvas.scrolled.connect(self.step)
            canvas.clicked.connect(lambda xy, canvas=canvas: self._go_along(canvas, xy))
        self.canvases[0].rested.connect(state.update)

    @property
    def place(self) -> Points | None:
        """The user's cursor, or until there is one the fovea, or else the middle of a scan."""
        state, frame = self._state, self._state.frame
        if state.cursor is not None or frame is None:
            return state.cursor
        if frame.fovea.place and self._volume_at(state.current.visit, np.array(frame.fovea.place)):
            return np.array(frame.fovea.place)
        for image, *_ in state.scans:
            return frame.carry(np.floor_divide(image.size or (0, 0), 2), image.own_key, frame.key)
        return None

    def refresh(self) -> None:
        """Draw the B-scans at the cursor. An eye with no volume has none."""
        state, cursor = self._state, self.place
        self.panes = {}
        self.setVisible(bool(state.scans) and cursor is not None)
        if self.isHidden() or cursor is None:
            return
        visits = list(dict.fromkeys(each.visit for each in state.pair()))
        self.canvases[1].setVisible(len(visits) > 1)
        first: Pane | None = None
        is_waiting = False
        for canvas, visit in zip(self.canvases, visits, strict=False):
            pane, message = None, "Reading…"
            try:
                pane = self._pane(visit, cursor, first)
                is_waiting |= pane is None
            except RegistraError as error:
                message = state.tab.grader.masked(str(error))
            if pane is None or is_waiting:
                canvas.clear()
                canvas.title = state.name_of(visit)
                canvas.set_message(message)
                continue
            first = first or pane
            self.panes[canvas] = visit, pane
            self._draw(canvas, visit, pane, first, cursor)

    def load_ahead(self) -> None:
        """Ask for the volumes that a step would show."""
        state, cursor = self._state, self.place
        for choice in state.neighbours() if cursor is not None else ():
            if cursor is not None and (image := self._volume_at(choice.visit, cursor)):
                with state.loads.ahead():
                    renders.volume_of(state, image)

    def step(self, by: int) -> None:
        """Move the cursor to a B-scan that lies lower in the picture, or with -1 higher."""
        if not self.panes or (cursor := self.place) is None:
            return
        _, pane = next(iter(self.panes.values()))
        width, rows = pane.placed.volume.scan.size
        column = pane.cut.column_at(cursor)
        ends = pane.placed.to_frame(np.array([(width / 2, 0), (width / 2, rows - 1)]))
        row = pane.cut.rows[0] + (by if ends[1, 1] >= ends[0, 1] else -by)
        point = pane.placed.bscan(int(np.clip(row, 0, rows - 1))).line[column]
        if np.isfinite(point).all():
            self._state.set(cursor=point)

    def _go_along(self, canvas: ScrollingCanvas, xy: Points) -> None:
        if canvas in self.panes:
            line = self.panes[canvas][1].cut.line
            self._state.set(cursor=line[int(np.clip(round(xy[0]), 0, len(line) - 1))])

    def _volume_at(self, visit: int, cursor: Points) -> Eye | None:
        """Return a line or a circle under the cursor, else the raster that has it most central.

        Where no raster reaches, it is the nearest line or circle.
        """
        frame, reaches = self._state.frame, list[tuple[float, Eye]]()
        assert frame is not None
        for image, _, paths, _ in (each for each in self._state.scans if each.visit == visit):
            if is_raster(image):
                at = frame.carry(cursor, frame.key, image.own_key)
                reach = np.abs((at + 0.5) / (image.size or 1) - 0.5).max()
                reaches += [(reach, image)] if reach <= 0.5 else []
            else:
                distance = np.nan_to_num(np.linalg.norm(paths - cursor, axis=-1), nan=np.inf).min()
                is_near = (
                    distance < _ON_TRACK * np.linalg.norm(np.diff(paths[0], axis=0), axis=1).sum()
                )
                reaches.append((-1 / (1 + distance) if is_near else 1 + distance, image))
        return min(reaches, key=lambda each: each[0])[1] if reaches else None

    def _pane(self, visit: int, cursor: Points, first: Pane | None) -> Pane | None:
        if (image := self._volume_at(visit, cursor)) is None:
            has_scan = any(each.visit == visit for each in self._state.scans)
            raise RegistraError(_NO_SCAN if has_scan else "This visit has no scan that is joined.")
        if (placed := renders.volume_of(self._state, image)) is None:
            return None
        scan, frame = placed.volume.scan, self._state.frame
        if first:
            if self._changes.any_in(f"cut {visit}", frame, image.id, first.cut):
                spacing = bscan_spacing_um(scan, image.scan_mm)
                self._cuts[visit] = placed.cut_along(first.cut.line, spacing)
            if cut := self._cuts[visit]:
                return Pane(image, placed, cut, False)
        if (row := nearest_bscan(scan, placed.to_frame, placed.from_frame, cursor)) is None:
            raise RegistraError(_NO_SCAN)
        if self._changes.any_in(f"row {visit}", frame, image.id, row):
            self._cuts[-1 - visit] = placed.bscan(row)
        own = self._cuts[-1 - visit]
        assert own is not None
        return Pane(image, placed, own, True)

    def _draw(
        self, canvas: ScrollingCanvas, visit: int, pane: Pane, first: Pane, cursor: Points
    ) -> None:
        """Show a band of depth about the retina, stretched to fill the canvas."""
        state, cut = self._state, pane.cut
        unit_um, own_um = _depth_um(first), _depth_um(pane)
        width, self.band = len(first.cut.line), round(_BAND_UM / unit_um)
        across_um = first.placed.volume.scan.ascan_um(first.image.scan_mm)
        is_known = across_um and all(
            each.image.depth_um or each.placed.volume.scan.depth_um for each in (pane, first)
        )
        filling = self.canvases[0].height() / self.band * width / self.canvases[0].width()
        true_aspect = unit_um / (across_um or 6000 / width)
        most = 1 if state.is_true_to_scale else _MOST_STRETCH
        stretch = float(np.clip(np.floor(2 * filling / true_aspect) / 2, 1, most))
        canvas.set_extent((width, self.band), across_um, true_aspect * stretch)
        middle = np.nanpercentile(cut.epithelium, (5, 95)).mean() * own_um / unit_um
        top = round(_ABOVE_EPITHELIUM * self.band - middle)
        canvas.set_image(
            PICTURE, cut.pixels, region=(0, top, width, len(cut.pixels) * own_um / unit_um)
        )
        x = (cut.column_at(cursor) + 0.5) * width / len(cut.line) - 0.5
        canvas.set_lines("Cursor", [[(x, -self.band), (x, 2 * self.band)]], "track")
        low, high = (row + 1 for row in cut.rows)
        which = f"B-scan {low} of {len(pane.placed.volume.pixels)}"
        if not cut.is_one_bscan:
            which = f"cut along {state.name_of(next(iter(self.panes.values()))[0])}'s line"
            which += f", from B-scans {low} to {high}"
        elif pane.is_own_line and pane is not first:
            which += ", on another line"
        canvas.title = f"{state.name_of(visit)}: {which}"
        scale = f"Depth × {stretch:g}" if is_known else "Depth not to scale"
        is_sure = pane.image.verdict().status == "ok"
        canvas.set_caption(scale if is_sure else f"! Its place is doubtful. {scale}")
        canvas.set_message("")
        canvas.view.update()


def _depth_um(pane: Pane) -> float:
    volume = pane.placed.volume
    return pane.image.depth_um or volume.scan.depth_um or _USUAL_DEPTH_UM / volume.pixels.shape[1]
