"""The pictures: one visit, two in turn or side by side, their difference, or a map of thickness."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSplitter

from ....core.analysis.visits.colours import change_colours, in_colour, range_for
from ....core.analysis.visits.pictures import trusted_among
from ....core.analysis.visits.thickness_change import ThicknessChange
from ....core.base.errors import RegistraError
from ....core.base.types import Array, Points
from ....core.project.frame.scale import is_widefield
from ...tools.tool import as_xy
from ...widgets.drawing.changes import Changes
from ..views.photograph_canvas import ColourScale, Values
from ..views.picture_canvas import PICTURE
from . import renders
from .frame_canvas import FrameCanvas
from .renders import Render
from .visits_state import Shown, VisitsState

SCANS, MAP = f"{PICTURE}/scans", "Change map"
WELCOME = (
    "Drop one eye's scans and pictures here, as files or folders, or press Add images.\n\n"
    "They can come from any visit and any device."
)
_FLICKER_MS = 600
_HOME_SLACK = 0.12
_MEASURING = "Measuring the thickness…"
_ALONE = "There is nothing to compare with. Add another visit, or click one image in the list."


class PicturesView(QSplitter):
    """Draws what has loaded, and asks for the next visit's pictures ahead of time.

    Attributes
    ----------
    on_show
        What each visible canvas shows. Outlines are drawn for that visit.
    doubts
        What the user should know about it.
    """

    def __init__(self, state: VisitsState) -> None:
        super().__init__(childrenCollapsible=False)
        self._state = state
        self.first, self.second = self.canvases = FrameCanvas(), FrameCanvas()
        self.first.link(self.second)
        for canvas in self.canvases:
            self.addWidget(canvas)
            canvas.clicked.connect(lambda xy: state.set(cursor=xy))
        self.first.rested.connect(state.update)
        self.on_show: dict[FrameCanvas, Shown] = {}
        self.doubts: list[str] = []
        self._changes = Changes()
        self._shows_earlier = False
        self._home: Points = np.zeros((2, 2))
        self._map: Array = np.empty(0)
        self._flicker = QTimer(self, interval=_FLICKER_MS)
        self._flicker.timeout.connect(self._flick)

    def refresh(self) -> None:
        """Draw the state's view."""
        state = self._state
        self.on_show, self.doubts = {}, []
        if state.frame is None or not state.pictures:
            self.second.hide()
            self.first.clear()
            self.first.title = ""
            self.first.set_legend(None, Values())
            self.first.set_message(WELCOME)
            self._changes.clear()
            return
        pair = [state.shown(each) for each in state.pair()]
        is_beside = state.view == "Side by side" and len(pair) > 1
        self.second.setVisible(is_beside)
        if state.view != "Flicker":
            self._flicker.stop()
        elif not self._flicker.isActive():
            self._flicker.start()
        if is_beside:
            self.on_show = dict(zip(self.canvases, pair, strict=True))
        elif state.view == "Flicker":
            self.on_show = {self.first: pair[0 if self._shows_earlier else -1]}
        else:
            self.on_show = {self.first: state.shown(state.current)}
        for canvas, shown in self.on_show.items():
            self._draw(canvas, shown, pair)
        if state.view != "One visit" and len(pair) < 2:
            self.doubts.append(_ALONE)
        for shown in pair if state.view not in ("One visit", "Thickness change") else ():
            self._note_doubts(shown)
        if state.view == "One visit":
            self._note_doubts(self.on_show[self.first])

    def load_ahead(self) -> None:
        """Ask for what a flick or a step would show."""
        state = self._state
        for choice in (state.current, *state.neighbours()) if self.on_show else ():
            pair = [state.shown(each) for each in state.pair(choice)]
            is_paired = state.view in ("Flicker", "Side by side")
            with state.loads.ahead():
                if state.view == "Difference":
                    self._difference(pair)
                for shown in pair if is_paired else [state.shown(choice)]:
                    self._pictures(shown)
                if state.view == "Thickness change":
                    renders.thickness_change_of(state, state.pair(choice))

    def hideEvent(self, event: object) -> None:
        self._flicker.stop()

    def _flick(self) -> None:
        self._shows_earlier = not self._shows_earlier
        self._state.update()

    def _set_home(self, bounds: Points) -> None:
        """Fit the view to what is drawn. A step moves it only if much would be out of sight."""
        state, frame = self._state, self._state.frame
        assert frame is not None
        is_map = state.view == "Thickness change"
        if is_map:  # The colour bar needs room.
            bounds = bounds + np.array([(0, 0), (0.12 * np.ptp(bounds[:, 0]), 0)])
        else:
            points = np.vstack(
                [bounds, *(each.paths.reshape(-1, 2) for each in state.scans if each.is_sure)]
            )
            bounds = np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)])
        is_new = self._changes.any_in("reference", frame.key)
        subject = state.kind_shown, state.current.key, is_map, state.with_doubtful
        slack = _HOME_SLACK * np.ptp(self._home, axis=0)
        if self._changes.any_in("home", frame.key, *subject):
            self._home = bounds
        elif (bounds[0] < self._home[0] - slack).any() or (bounds[1] > self._home[1] + slack).any():
            both = np.vstack([bounds, self._home])
            self._home = np.array([both.min(axis=0), both.max(axis=0)])
        pixel_um = frame.pixel_um(frame.key)
        if pixel_um and is_widefield(frame.links, frame.key, pixel_um):
            pixel_um = None
        for canvas in self.canvases:
            canvas.set_home(self._home, pixel_um, is_new)

    def _draw(self, canvas: FrameCanvas, shown: Shown, pair: Sequence[Shown]) -> None:
        state = self._state
        layers: dict[str, tuple[Render | None, Render | None]] = {}
        legend: tuple[ColourScale | None, Values] = None, Values()
        lines: Sequence[Points] = ()
        title, message = shown.title, "Reading…"
        names = [state.name_of(each.choice.visit) for each in pair]
        change_from = "Change from " + " to ".join(
            names if len(set(names)) > 1 else [s.title for s in pair]
        )
        try:
            if state.view == "Difference" and len(pair) > 1:
                title, limit = f"{change_from}. Red is brighter", renders.DIFFERENCE_RANGE
                layers[MAP] = self._difference(pair, self.doubts)
                legend = ColourScale(-limit, limit, "%", change_colours), Values()
            else:
                layers |= self._pictures(shown)
                title += ", brightness matched" * bool(renders.brightness_anchor(state, shown))
            message = "" if any(whole for whole, _ in layers.values()) else message
            if state.view == "Thickness change":
                title = f"{change_from}. Red is thicker" if pair[1:] else title
                if change := renders.thickness_change_of(state, state.pair()):
                    layers[MAP], legend = self._thickness(change)
                    lines = change.lines
                message = "" if change else _MEASURING
        except RegistraError as error:
            message = state.tab.grader.masked(str(error))
        is_final = MAP in layers or message != _MEASURING
        if is_final and (whole := layers.get(MAP, layers.get(PICTURE, (None, None)))[0]):
            self._set_home(whole.grid.corners)
        for layer in (PICTURE, SCANS, MAP):
            canvas.show_renders(layer, *layers.get(layer, (None, None)))
        canvas.title = title
        canvas.set_message(message)
        canvas.set_legend(*legend)
        canvas.set_caption("! Its place is doubtful" * shown.is_doubtful)
        canvas.set_lines("ETDRS grid", lines, "#30343a")
        canvas.view.update()

    def _pictures(self, shown: Shown) -> dict[str, tuple[Render | None, Render | None]]:
        state, layers = self._state, {}
        if not shown.pictures:
            raise RegistraError(f"{shown.title} has no picture that is joined to the others.")
        if all(each.image.size is None for each in shown.pictures):
            verdict = shown.pictures[0].image.verdict()
            is_tried = shown.pictures[0].image.automatic
            waiting = "Joining the images…" if state.tab.worker.working else "Press Join to begin."
            raise RegistraError(verdict.message if is_tried else waiting)
        if mosaic := renders.matched_mosaic(state, shown):
            layers[PICTURE] = renders.renders_of(state, mosaic, self.first.seen)
        scans = [
            each
            for each in trusted_among(state.pictures, state.with_doubtful)
            if state.scans_on_top and each.role == "en face" and each.frame is state.frame
            if each.visit == shown.choice.visit and each not in shown.pictures
        ]
        if scans and (mosaic := renders.mosaic_of(state, scans)):
            layers[SCANS] = renders.renders_of(state, mosaic, self.first.seen)
        return layers

    def _difference(
        self, pair: Sequence[Shown], doubts: list[str] | None = None
    ) -> tuple[Render | None, Render | None]:
        state = self._state
        for shown in pair:
            if not shown.pictures or len(pair) < 2:
                raise RegistraError(f"{shown.title} has no picture that is joined to the others.")
            if not trusted_among(shown.pictures, state.with_doubtful):
                raise RegistraError(
                    f"{shown.title} is not surely joined, so it is left out. Correct or accept it, "
                    "or choose Include doubtful pictures under Options."
                )
        if (difference := renders.difference_of(state, *pair)) is None:
            return None, None
        kinds = dict.fromkeys(shown.pictures[0].kind for shown in pair)
        if doubts is not None and len(kinds) > 1:
            doubts.append(
                "{} and {} pictures differ even where the eye is the same.".format(*kinds)
            )
        elif doubts is not None and difference.value.verdict.status != "ok":
            doubts.append(difference.value.verdict.message)
        return renders.renders_of(state, difference, self.first.seen)

    def _thickness(
        self, change: ThicknessChange
    ) -> tuple[tuple[Render, None], tuple[ColourScale, Values]]:
        limit = range_for(change.map_um)
        if self._changes.any_in("map", change):
            self._map = in_colour(change.map_um, limit)
        values = Values()
        if change.lines:
            values = Values([*map(as_xy, change.middles)], [each.label for each in change.sectors])
        if change.verdict.status != "ok":
            self.doubts.append(change.verdict.message)
            values = replace(values, summary="! Check: see the note below")
        scale = ColourScale(-limit, limit, "µm", change_colours)
        return (Render(change.grid, self._map), None), (scale, values)

    def _note_doubts(self, shown: Shown) -> None:
        label = self._state.tab.file_name
        for each in shown.pictures:
            self.doubts += filter(None, self._state.status_of(each.image)[1:])
            if each.verdict.status != "ok" and each.image.automatic:
                self.doubts.append(f"{label(each.image)}: {each.verdict.message}")
        if shown.left_out:
            names = ", ".join(label(each.image) for each in shown.left_out)
            self.doubts.append(f"Left out of the mosaic, because its place is doubtful: {names}.")
