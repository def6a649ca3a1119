"""The cursor, the scans' borders and every visit's outlines, on the pictures and the B-scans."""

from typing import NamedTuple

import numpy as np
from skimage.measure import points_in_poly

from ....core.analysis.lesions.carrying import carry_outline, outlines_of
from ....core.base.types import Points
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from .bscans_view import BScansView, Pane
from .frame_canvas import FrameCanvas
from .pictures_view import PicturesView
from .visits_state import VisitsState

_SCAN_COLOUR = "#2fa84f"  # as devices draw them; grey would be lost on an infrared picture
_DASHES = 48
_MOST_IN_KEY = 6


class Outline(NamedTuple):
    """An outline in the frame. `rings` are its edge, and then its holes."""

    visit: int
    rings: list[Points]
    is_copy: bool


class Overlays:
    """Each visit has a colour. The outlines of the visit on show are thick, and copies dashed."""

    def __init__(self, state: VisitsState, pictures: PicturesView, bscans: BScansView) -> None:
        self._state, self._pictures, self._bscans = state, pictures, bscans
        self._changes = Changes()
        self.outlines: list[Outline] = []

    def refresh(self) -> None:
        """Draw over whatever the views show."""
        state = self._state
        if self._changes.any_in("outlines", state.frame):
            self.outlines = self._carry_outlines()
            for canvas in self._pictures.canvases:
                canvas.remove("Outlines")
        panes, place = list(self._bscans.panes.values()), self._bscans.place
        for canvas, shown in self._pictures.on_show.items():
            visit = shown.choice.visit
            self._draw_outlines(canvas, visit)
            scans = [path for each in state.scans if each.visit == visit for path in each.paths]
            canvas.set_lines("Scans", scans, _SCAN_COLOUR)
            canvas.set_lines(
                "Cursor", [pane.cut.line for _, pane in panes if pane.is_own_line], "track"
            )
            canvas.set_points("Cursor/place", [] if place is None else [place], "track", 13, "+")
        for bscan, (visit, pane) in self._bscans.panes.items():
            self._draw_crossings(bscan, visit, pane)

    def _carry_outlines(self) -> list[Outline]:
        state, frame = self._state, self._state.frame
        if frame is None:
            return []
        joined = {image.id for image in frame.images if not image.excluded}
        return [
            Outline(number, carry_outline(frame, image, outline, frame.key), outline.is_copy)
            for number, visit in enumerate(state.visits)
            for image in visit.images
            if image.id in joined
            for outline in outlines_of(image)
        ]

    def _draw_outlines(self, canvas: FrameCanvas, on_show: int) -> None:
        state, key = self._state, []
        for visit in range(len(state.visits)):
            is_wanted = state.outlines == "all" or (state.outlines == "own" and visit == on_show)
            lines = [
                _dashed(ring) if each.is_copy else ring
                for each in self.outlines
                if each.visit == visit and is_wanted
                for ring in each.rings
            ]
            colour = state.colour_of(visit)
            canvas.set_lines(f"Outlines/{visit}", lines, colour, 2.2 if visit == on_show else 1)
            key += [(colour, state.name_of(visit))] * bool(lines)
        canvas.set_key(key if len(key) <= _MOST_IN_KEY else [])

    def _draw_crossings(self, canvas: Canvas, visit: int, pane: Pane) -> None:
        """Underline the part of a B-scan that lies inside its visit's outlines."""
        line, width = pane.cut.line, (canvas.extent or (1, 1))[0]
        inside = np.zeros(len(line), bool)
        for each in self.outlines if self._state.outlines != "none" else ():
            if each.visit == visit and each.rings:
                edge, *holes = (points_in_poly(line, np.nan_to_num(ring)) for ring in each.rings)
                inside |= edge & ~np.any(holes, axis=0)
        x = (np.arange(len(line)) + 0.5) * width / len(line) - 0.5
        bar = np.column_stack([x, np.where(inside, 0.86 * self._bscans.band, np.nan)])
        canvas.set_lines("Outlines", [bar], self._state.colour_of(visit), 3)


def _dashed(ring: Points) -> Points:
    known = ring[np.isfinite(ring).all(axis=1)]
    if len(known) < 2:
        return known
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(known, axis=0).T))]
    at = np.linspace(0, along[-1], 6 * _DASHES)
    dashes = np.column_stack([np.interp(at, along, each) for each in known.T])
    dashes[5::6] = np.nan
    return dashes
