"""The scan or picture, the B-scan and the photograph, and how they share the middle."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSplitter, QWidget

from ....core.analysis.annotations import ascan_scale, in_source
from ....core.base.types import Points
from ....core.project.annotation import Annotation
from ....core.project.eye import Eye
from ...state.eye_loading import Pictures
from ...state.retina_state import RetinaState
from ...widgets.drawing.canvas import Canvas
from . import eye_layers as layers
from .bscan_view import CURSOR, BScanView
from .match_overlay import MatchOverlay
from .photograph_canvas import PhotographCanvas
from .picture_canvas import PictureCanvas
from .rnfl_plot import RnflPlot
from .thickness_overlay import ThicknessOverlay

_WELCOME = (
    "Drop an OCT scan and a fundus photograph here, or press Add eyes.\n\n"
    "The scan can be a device's file, a folder of B-scans, a multi-page TIFF or an en face image. "
    "Two photographs of one eye work too."
)
_FLICKER_MS = 450
_GRID_LINES = 13
_MOST_VISITS_NAMED = 3
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class EyeViews(QSplitter):
    """Draws the tab's eye. One view is large, and the others stand beside it.

    Attributes
    ----------
    en_face
        The canvas of the eye's own image: a volume seen from the front, or a flat picture.
    large
        The view that is large now.
    """

    def __init__(self, state: RetinaState) -> None:
        super().__init__()
        self._state = state
        self.en_face = PictureCanvas("en_face")
        self.photograph = PhotographCanvas()
        self.bscan = BScanView()
        self.rnfl = RnflPlot()
        self._match = MatchOverlay(state, self.en_face, self.photograph)
        self._thickness = ThicknessOverlay(state, self.en_face, self.photograph)
        self.canvases = self.en_face, self.photograph, self.bscan.canvas
        for layer in layers.retina_layers():
            state.layers.add(layer)
        state.reveal_requested.connect(self._reveal)
        self.enlarge_buttons = {
            view: canvas.add_button("enlarge", "Make this view large", partial(self.swap, view))
            for view, canvas in ((self.en_face, self.en_face), (self.bscan, self.bscan.canvas))
        }
        self._small = QSplitter()
        self._small.addWidget(self.rnfl)
        self.addWidget(self._small)
        self.rnfl.hide()
        self.large: QWidget = self.photograph
        self._wanted: QWidget = self.photograph
        self._arrange(self.large)
        self.view_name = ""
        self._pictures: Pictures | None = None
        self._flicker = QTimer(self, interval=_FLICKER_MS)
        self._flicker.timeout.connect(self._flick)
        self.bscan.moved.connect(self._bscan_moved)
        self.en_face.toned.connect(state.update)
        self.en_face.clicked.connect(self.bscan.go_to)
        self.photograph.clicked.connect(lambda xy: self.bscan.go_to(self._in_scan(xy)))
        self.en_face.hovered.connect(lambda xy: self._describe(self.en_face, xy))
        self.photograph.hovered.connect(lambda xy: self._describe(self.photograph, xy))

    def choose_view(self, name: str) -> None:
        """Switch to one of `layers.VIEWS`."""
        last, self.view_name, shown = self.view_name, name, layers.VIEWS[name]
        self._match.is_checkered = name == "Checkerboard"
        for layer in {layer for view in layers.VIEWS.values() for layer in view}:
            self._state.layers.set(layer, layer in shown, shown.get(layer))
        if "Thickness" in (name, last):
            self._state.layers.set(layers.ETDRS, visible=name == "Thickness")
        self._flicker.start() if name == "Flicker" else self._flicker.stop()
        self.photograph.restyle()
        if shown and self._wanted is self.en_face:  # These views are drawn on the photograph.
            self._wanted = self.photograph
        self._state.update()

    def enlarge(self, view: QWidget) -> None:
        """Let a view fill the middle, for every image that has it."""
        self._wanted = view
        self._bscan_moved()

    def swap(self, view: QWidget | None = None) -> None:
        """Enlarge a view, by default the B-scan or the flat picture, or the photograph again."""
        view = view or (self.en_face if self.bscan.isHidden() else self.bscan)
        self.enlarge(self.photograph if view is self.large else view)

    def refresh(self) -> None:
        """Draw the tab's eye as it is now."""
        state = self._state
        eye, loader, pictures = state.item, state.loader, state.loader.pictures
        if pictures is not self._pictures:
            self._open(pictures)
        if not state.document.previewing:  # the pictures must hold still under the mouse
            self.bscan.show_scan(pictures, eye, state.thickness.boundaries, state.bscan_stretch)
            state.geometry.bscan_row = self.bscan.row
            self._draw_rnfl()
            if pictures or loader.problem or not eye:
                self._choose_canvases(pictures)
            if pictures and eye:
                self._lay_out(eye, pictures)
        problem = state.grader.masked(loader.problem)
        if eye is None or pictures is None:
            self._thickness.draw(None)
            self.photograph.set_message(problem or ("Reading…" if eye else _WELCOME))
            return
        self.photograph.set_message(problem)
        self._draw_outlines(eye, pictures)
        self._draw_cursor()
        if loader.vessels:
            if pictures.own is None:
                self.en_face.set_image(layers.PICTURE, loader.vessels.en_face)
            self._match.draw(eye, pictures, loader.vessels)
        self._thickness.draw(self._match.lookup)
        self._explain_colours(pictures)
        self.en_face.set_message("" if loader.vessels or problem else "Finding the vessels…")

    def _open(self, pictures: Pictures | None) -> None:
        self._pictures = pictures
        self._match.forget()
        self.en_face.clear()
        self.photograph.clear()
        if pictures is None:
            return
        for canvas, picture, overview in (
            (self.photograph, pictures.photograph, pictures.overview),
            (self.en_face, pictures.own, pictures.own_overview),
        ):
            if picture is not None and overview is not None:
                canvas.show_picture(picture, overview, self._state.worker)

    def _choose_canvases(self, pictures: Pictures | None) -> None:
        """Show only the views that this image has something for."""
        has_bscans = pictures is not None and pictures.scan.volume is not None
        is_raster = pictures is not None and pictures.scan.pattern == "raster"
        has_own = is_raster and not self._state.is_on_itself
        shown: dict[QWidget, bool] = {
            self.en_face: has_own,
            self.bscan: has_bscans,
            self.photograph: True,
        }
        large = self._wanted if shown[self._wanted] else self.photograph
        # Restoring the window's dividers also restores which way they ran.
        if large is not self.large or (self.orientation() == _DOWN) != (large is self.bscan):
            self._arrange(large)
        for view, is_shown in shown.items():
            view.setVisible(is_shown)
        self._small.setVisible(has_bscans or has_own)
        for view, button in self.enlarge_buttons.items():
            button.setChecked(view is large)

    def _arrange(self, large: QWidget) -> None:
        self.large, is_wide = large, large is self.bscan
        others = [view for view in (self.en_face, self.photograph, self.bscan) if view is not large]
        for place, view in enumerate(others):
            self._small.insertWidget(place, view)
        self.addWidget(large)
        self._small.setOrientation(_ACROSS if is_wide else _DOWN)
        self.setOrientation(_DOWN if is_wide else _ACROSS)
        self._small.setSizes([5000, 5000, 3400])
        self.setSizes([4100, 5900] if large is self.photograph else [3000, 7000])

    def _lay_out(self, eye: Eye, pictures: Pictures) -> None:
        """Give the scan its true shape, and turn it the same way up as the photograph."""
        scan, transform = pictures.scan, self._state.transform
        width, rows = scan.size
        scan_mm = (eye.scan_mm or scan.scan_mm) if scan.pattern == "raster" else None
        shape = self._state.geometry.scan_shape()
        mirrored = (False, False)
        across, down = np.eye(2)
        # The automatic result, not the edited one, or each landmark would reshape the view.
        placed = (eye.automatic and eye.automatic.transform) or transform
        if placed and scan.pattern == "raster":
            a, b, c, d = placed(pictures.corners)
            across, down = b - a + c - d, d - a + c - b
            if abs(across[0]) > abs(across[1]):
                mirrored = bool(across[0] < 0), bool(down[1] < 0)
            if not scan_mm and placed is not eye.manual and np.isfinite(across + down).all():
                shape = round(float(np.hypot(*down) / np.hypot(*across)), 2) or shape
            a, b, c, d = (transform or placed)(pictures.corners)
            across, down = (b - a + c - d) / width, (d - a + c - b) / rows
        self.bscan.set_axes(across, down)
        self.en_face.set_mirrored(*mirrored)
        pixel_um = ascan_scale(eye, scan, rows // 2)[0] if eye.fundus_um or scan_mm else None
        self.en_face.set_extent(scan.size, pixel_um, shape * width / rows)
        self.photograph.set_extent(pictures.photograph.size, eye.uniform_fundus_um)
        self.en_face.title, self.photograph.title = self._state.canvas_titles()

    def _explain_colours(self, pictures: Pictures) -> None:
        """Say what the photograph's colours mean. A green picture is grey under green vessels."""
        noun = "picture" if pictures.own else "scan"
        entries = (
            (layers.FUNDUS_VESSELS, "fundus_vessels", "Photograph's vessels"),
            (layers.EN_FACE_VESSELS, "en_face_vessels", f"{noun.title()}'s vessels"),
            (layers.POINTS, "mapped_points", f"Points on the {noun}'s vessels"),
            (layers.WINDOW, "window", "ROI window"),
            (layers.SUPPORT, "unsupported", "No matched vessels near"),
        )
        shown = [
            entry
            for entry in entries
            if self._state.layers.shown(entry[0]) and self.photograph.drawn(entry[0])
        ]
        is_needed = [layer for layer, *_ in shown] != [layers.WINDOW]
        carried = (
            self._state.outlines.carried if self._state.layers.shown(layers.OTHER_VISITS) else []
        )
        others = [each for each in carried if each.visit]
        visits = list(dict.fromkeys(each.visit for each in others))
        names = ", ".join(visits) if len(visits) <= _MOST_VISITS_NAMED else "the other visits"
        dashed = [(each.outline.colour, f"Dashed: {names}") for each in others[:1]]
        key = [(colour, words) for _, colour, words in shown if is_needed]
        self.photograph.set_key(key + dashed if self.large is self.photograph else [])
        self.en_face.set_key(dashed if self.large is self.en_face else [])
        self.photograph.set_grey(pictures.is_green and entries[0] in shown)

    def _draw_outlines(self, eye: Eye, pictures: Pictures) -> None:
        outline = [] if self._state.is_on_itself else pictures.scan.outline()
        self.photograph.set_lines(
            layers.WINDOW, self._mapped(outline), "window", 1.5, edged=pictures.is_green
        )
        rejected = [[*area, area[0]] for area in eye.rejected if area]
        self.photograph.set_lines(f"{layers.POINTS}/rejected", rejected, "inactive", 1.5)
        grid: list[Points] = []
        if outline and self._state.layers.shown(layers.GRID) and pictures.scan.pattern == "raster":
            a, b, c, d = pictures.corners
            for starts, ends in (((a, b), (d, c)), ((a, d), (b, c))):
                first, last = (np.linspace(*side, _GRID_LINES) for side in (starts, ends))
                grid += list(np.linspace(first, last, 48, axis=1))
        self.en_face.set_lines(layers.GRID, grid, "grid")
        self.photograph.set_lines(layers.GRID, self._mapped(grid), "grid")

    def _draw_cursor(self) -> None:
        if self._pictures is None or self._pictures.scan.volume is None:
            return
        row, width = self.bscan.row, self._pictures.scan.size[0]
        track, point = np.linspace((0, row), (width - 1, row), 64), [(self.bscan.a_scan, row)]
        paths = [track, np.array(point, float)]
        for canvas, drawn in ((self.en_face, paths), (self.photograph, self._mapped(paths))):
            canvas.set_lines(CURSOR, drawn[:1], "track", 1.5)
            canvas.set_points(f"{CURSOR}/A-scan", drawn[1:], "track", 13, "+")

    def _draw_rnfl(self) -> None:
        loader = self._state.thickness
        circles = loader.measured.circles if loader.measured else ()
        if (
            loader.measured or loader.boundaries is None
        ):  # It holds still while it is measured anew.
            self.rnfl.setVisible(bool(circles))
        self.rnfl.show_circles(circles, self.bscan.row, self.bscan.a_scan)

    def _mapped(self, paths: Sequence[Points]) -> list[Points]:
        if self._state.transform is None or not paths:
            return []
        ends = np.cumsum([len(path) for path in paths])[:-1]
        return np.split(self._state.transform(np.concatenate(paths)), ends)

    def _in_scan(self, xy: Points) -> Points:
        transform = self._state.transform
        return transform.inverse()(xy) if transform else np.full(2, np.nan)

    def _describe(self, canvas: Canvas, xy: Points | None) -> None:
        """Say where the mouse is in the scan, and point there in the other view."""
        other = self.photograph if canvas is self.en_face else self.en_face
        caption = ""
        there: Points = np.empty((0, 2))
        if xy is not None and self._pictures and not self._state.document.previewing:
            in_scan = xy if canvas is self.en_face else self._in_scan(xy)
            x, y = np.floor(in_scan + 0.5)
            width, rows = self._pictures.scan.size
            if self._pictures.own:
                caption = f"x {xy[0]:.0f}, y {xy[1]:.0f}"
            if 0 <= x < width and 0 <= y < rows:
                caption = caption or f"B-scan {y + 1:.0f}, A-scan {x + 1:.0f}"
                measured = self._state.thickness.measured
                if measured and measured.map_um is not None:
                    thickness = measured.map_um[int(y), int(x)]
                    caption += f", {thickness:.0f} µm" if np.isfinite(thickness) else ", doubtful"
                there = np.array(self._mapped([xy[None]])) if other is self.photograph else in_scan
        canvas.set_caption(caption)
        other.set_points("pointer", there, "selected", 11, "+")

    def _bscan_moved(self) -> None:
        self._state.interrupt()  # a half-drawn shape belongs to the B-scan that is going
        self._state.update()

    def _reveal(self, annotation: Annotation) -> None:
        points = in_source(self._state.item, annotation) if self._state.item else None
        if points is not None and np.isfinite(points).any():
            self.bscan.go_to(np.nanmean(points, axis=0))

    def _flick(self) -> None:
        drawn = self.photograph.drawn(layers.EN_FACE)
        if drawn and self._state.layers.shown(layers.EN_FACE):
            drawn.setVisible(not drawn.isVisible())
