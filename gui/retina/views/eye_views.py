"""The en face image, the B-scan and the photograph, with all that is drawn over them."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSplitter

from ....core.analysis.annotations import in_source
from ....core.base.types import Array, Mask, Points, Size
from ....core.data.strokes import Stroke, painted
from ....core.geometry.transform import Transform
from ....core.project.annotation import Annotation
from ....core.project.eye import Eye
from ...state.eye_loading import Pictures, Vessels
from ...state.retina_state import RetinaState
from ...widgets import theme
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from . import eye_layers as layers
from .bscan_view import CURSOR, BScanView
from .photograph_canvas import PhotographCanvas
from .rnfl_plot import RnflPlot
from .thickness_overlay import ThicknessOverlay
from .warping import Lookup

_WELCOME = (
    "Drop an OCT scan and a fundus photograph here, or press Add eyes.\n\n"
    "The scan can be a device's file, a folder of B-scans, a multi-page TIFF or an en face image."
)
_ROUGH, _FINE = (18, 300), (128, 900)  # nodes and pixels a side: during a drag, and after it
_FLICKER_MS = 450
_GRID_LINES = 13
_SQUARES = 8
_MOST_POINTS = 1000  # more would hide the vessels that they should lie on
_CLUSTER_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")


class EyeViews(QSplitter):
    """Draws the tab's eye. Whatever is slow is drawn again only when its inputs change."""

    def __init__(self, state: RetinaState) -> None:
        super().__init__()
        self._state = state
        self.en_face = Canvas("en_face", "En face")
        self.photograph = PhotographCanvas()
        self.bscan = BScanView()
        self.rnfl = RnflPlot()
        self._thickness = ThicknessOverlay(state, self.en_face, self.photograph)
        self.canvases = self.en_face, self.photograph, self.bscan.canvas
        for layer in layers.retina_layers():
            state.layers.add(layer)
        state.reveal_requested.connect(self._reveal)
        scan = QSplitter(Qt.Orientation.Vertical)
        scan.addWidget(self.en_face)
        scan.addWidget(self.bscan)
        scan.addWidget(self.rnfl)
        scan.setSizes([5600, 4400, 3400])
        self.rnfl.hide()
        self.addWidget(scan)
        self.addWidget(self.photograph)
        self.setSizes([4100, 5900])
        self.view_name = ""
        self._pictures: Pictures | None = None
        self._changes = Changes()
        self._lookup: Lookup | None = None
        self._flicker = QTimer(self, interval=_FLICKER_MS)
        self._flicker.timeout.connect(self._flick)
        self.bscan.moved.connect(self._bscan_moved)
        self.en_face.clicked.connect(self.bscan.go_to)
        self.photograph.clicked.connect(lambda xy: self.bscan.go_to(self._in_scan(xy)))
        self.en_face.hovered.connect(lambda xy: self._describe(self.en_face, xy))
        self.photograph.hovered.connect(lambda xy: self._describe(self.photograph, xy))

    def choose_view(self, name: str) -> None:
        """Switch to one of `layers.VIEWS`."""
        self.view_name, shown = name, layers.VIEWS[name]
        for layer in {layer for view in layers.VIEWS.values() for layer in view}:
            self._state.layers.set(layer, layer in shown, shown.get(layer))
        if name == "Thickness":
            self._state.layers.set(layers.ETDRS, visible=True)
        self._flicker.start() if name == "Flicker" else self._flicker.stop()
        self.photograph.restyle()
        self._state.update()

    def refresh(self) -> None:
        """Draw the tab's eye as it is now."""
        eye, loader = self._state.item, self._state.loader
        pictures = loader.pictures
        if pictures is not self._pictures:
            self._open(pictures)
        if not self._state.document.previewing:
            self.en_face.setHidden(pictures is not None and pictures.scan.pattern != "raster")
            self.bscan.setHidden(pictures is not None and pictures.scan.volume is None)
            self.bscan.show_scan(
                pictures.scan if pictures else None, eye, self._state.thickness.boundaries
            )
            self._draw_rnfl()
            self._state.geometry.bscan_row = self.bscan.row
        if eye is None or pictures is None:
            self._thickness.draw(None)
            self.photograph.set_message(loader.problem or ("Reading…" if eye else _WELCOME))
            return
        self.photograph.set_message(loader.problem)
        self._lay_out(eye, pictures)
        self._draw_outlines(eye, pictures)
        self._draw_cursor()
        if loader.vessels:
            self._draw_vessels(eye, pictures, loader.vessels)
        self._thickness.draw(self._lookup)
        self.en_face.set_message("" if loader.vessels or loader.problem else "Finding the vessels…")

    def _open(self, pictures: Pictures | None) -> None:
        self._pictures, self._lookup = pictures, None
        self._changes.clear()
        self._state.worker.forget(self)
        self.en_face.clear()
        self.photograph.clear()
        if pictures is not None:
            photograph = pictures.photograph
            self.photograph.set_image(layers.PICTURE, pictures.overview, photograph.size)
            self.photograph.show_detail(
                layers.PICTURE,
                self._state.worker,
                photograph.size,
                lambda region, side: photograph.rgb(side, region),
            )

    def _lay_out(self, eye: Eye, pictures: Pictures) -> None:
        """Give the scan its true shape, and turn it the same way up as the photograph."""
        if self._state.document.previewing:  # the picture must hold still under the mouse
            return
        scan, transform = pictures.scan, self._state.transform
        width, rows = scan.size
        scan_mm = (eye.scan_mm or scan.scan_mm) if scan.pattern == "raster" else None
        shape = self._state.geometry.scan_shape()
        mirrored = (False, False)
        # The automatic result, not the edited one, or each landmark would reshape the view.
        placed = (eye.automatic and eye.automatic.transform) or transform
        if placed and scan.pattern == "raster":
            a, b, c, d = placed(pictures.corners)
            across, down = b - a + c - d, d - a + c - b
            if abs(across[0]) > abs(across[1]):
                mirrored = bool(across[0] < 0), bool(down[1] < 0)
            if not scan_mm and placed is not eye.manual and np.isfinite(across + down).all():
                shape = round(float(np.hypot(*down) / np.hypot(*across)), 2) or shape
        self.en_face.set_mirrored(*mirrored)
        self.en_face.set_extent(
            scan.size, scan_mm and 1000 * scan_mm[0] / width, shape * width / rows
        )
        self.photograph.set_extent(pictures.photograph.size, eye.uniform_fundus_um)
        side = eye.known_side[0]
        self.photograph.title = "Photograph" + (f", {side} eye" if side else "")

    def _draw_outlines(self, eye: Eye, pictures: Pictures) -> None:
        outline = pictures.scan.outline()
        self.photograph.set_lines(layers.WINDOW, self._mapped(outline), "window", 1.5)
        rejected = [[*area, area[0]] for area in eye.rejected if area]
        self.photograph.set_lines(f"{layers.POINTS}/rejected", rejected, "inactive", 1.5)
        grid: list[Points] = []
        if self._state.layers.shown(layers.GRID) and pictures.scan.pattern == "raster":
            a, b, c, d = pictures.corners
            for starts, ends in (((a, b), (d, c)), ((a, d), (b, c))):
                first, last = (np.linspace(*side, _GRID_LINES) for side in (starts, ends))
                grid += list(np.linspace(first, last, 64, axis=1))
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

    def _draw_vessels(self, eye: Eye, pictures: Pictures, vessels: Vessels) -> None:
        self.en_face.set_image(layers.PICTURE, vessels.en_face)
        for canvas, layer, mask, strokes in (
            (self.en_face, layers.EN_FACE_VESSELS, vessels.en_face_mask, eye.en_face_strokes),
            (self.photograph, layers.FUNDUS_VESSELS, vessels.fundus_mask, eye.fundus_strokes),
        ):
            colour = theme.colour(f"{canvas.image}_vessels")
            if canvas.extent and self._changes.any_in(layer, vessels, strokes, colour):
                canvas.set_image(
                    layer, _paint_mask(mask, strokes, canvas.extent), lut=_tint(colour)
                )
        transform = self._state.transform if pictures.scan.pattern == "raster" else None
        self._draw_points(eye, vessels, transform)
        self._draw_support(eye, vessels, transform)
        warped = (layers.EN_FACE, layers.EN_FACE_VESSELS, layers.SUPPORT, layers.THICKNESS)
        wanted = transform if any(map(self._state.layers.shown, warped)) else None
        if self._changes.any_in("lookup", wanted, self._state.document.previewing and wanted):
            self._look_up(wanted, pictures)
        self._draw_warped(vessels)

    def _draw_points(self, eye: Eye, vessels: Vessels, transform: Transform | None) -> None:
        shown = self._state.layers.shown
        colour = theme.colour("mapped_points")
        switches = shown(layers.POINTS), shown(layers.CLUSTERS)
        if not self._changes.any_in("points", vessels, transform, eye.rejected, colour, switches):
            return
        self.photograph.remove(layers.CLUSTERS)
        if transform is None or not any(switches):
            self.photograph.set_dots(layers.POINTS, [], colour)
            return
        from skimage.measure import points_in_poly

        from ....core.retina.trust.support import clusters

        mapped = transform(vessels.points)
        kept = np.arange(len(mapped)) % (len(mapped) // _MOST_POINTS + 1) == 0
        for area in eye.rejected:
            kept &= ~points_in_poly(mapped, area)
        self.photograph.set_dots(layers.POINTS, mapped[kept], colour)
        if shown(layers.CLUSTERS):
            rules = clusters(eye.transform(), vessels.maps)
            for index, shade in enumerate(_CLUSTER_COLOURS):
                members = kept & (rules >= 0) & (rules % len(_CLUSTER_COLOURS) == index)
                self.photograph.set_dots(f"{layers.CLUSTERS}/{index}", mapped[members], shade, 5)

    def _draw_support(self, eye: Eye, vessels: Vessels, transform: Transform | None) -> None:
        wanted = transform if self._state.layers.shown(layers.SUPPORT) else None
        colour = theme.colour("unsupported")
        if self._state.document.previewing or not self._changes.any_in(
            "support", vessels, wanted, colour
        ):
            return
        if wanted is None:
            self.en_face.remove(layers.SUPPORT)
            return
        from ....core.retina.trust.support import support_map

        doubt = np.square(
            1 - np.clip(support_map(eye.transform(), vessels.maps, eye.rejected), 0, 1)
        )
        self.en_face.set_image(layers.SUPPORT, (255 * doubt).astype(np.uint8), lut=_tint(colour))

    def _look_up(self, transform: Transform | None, pictures: Pictures) -> None:
        def at(quality: tuple[int, int]) -> Lookup | None:
            if transform is None:
                return None
            return Lookup.of(transform, pictures.scan.size, *quality)

        def sharpen(lookup: Lookup | None) -> None:
            self._lookup = lookup
            self._state.update()

        self._state.worker.forget(self)
        self._lookup = at(_ROUGH)
        if transform and not self._state.document.previewing:
            self._state.worker.latest(self, lambda _: at(_FINE), sharpen)

    def _draw_warped(self, vessels: Vessels) -> None:
        """Repeat the en face view's pictures on the photograph."""
        lookup, checkered = self._lookup, self.view_name == "Checkerboard"
        for layer in (layers.EN_FACE, layers.EN_FACE_VESSELS, layers.SUPPORT):
            drawn = self.en_face.drawn(layers.PICTURE if layer == layers.EN_FACE else layer)
            source = drawn.source if drawn and self._state.layers.shown(layer) else None
            if not self._changes.any_in(f"carried {layer}", lookup, source, checkered):
                continue
            if lookup is None or source is None:
                self.photograph.remove(layer)
            elif layer == layers.EN_FACE:
                # Grey 0 is given up to mean "clear".
                pixels = lookup.resample(np.maximum(source, 1))
                pixels *= lookup.squares(_SQUARES) if checkered else True
                self.photograph.set_image(layer, pixels, region=lookup.region, lut=_GREYS)
            else:
                pixels = lookup.resample(source)
                self.photograph.set_image(layer, pixels, region=lookup.region, lut=drawn.lut)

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
            if 0 <= x < width and 0 <= y < rows:
                caption = f"B-scan {y + 1:.0f}, A-scan {x + 1:.0f}"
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


_GREYS = np.column_stack([np.tile(np.arange(256), (3, 1)).T, [0] + [255] * 255]).astype(np.uint8)


def _paint_mask(mask: Mask, strokes: Sequence[Stroke], size: Size) -> Array:
    # The mask may lag behind the strokes, and painting one twice does no harm.
    return painted(mask, strokes, size).astype(np.uint8) * np.uint8(255)


def _tint(colour: str) -> Array:
    """Return the table that shows a picture's values as the opacity of one colour."""
    shade = QColor(colour)
    table = np.empty((256, 4), np.uint8)
    table[:, :3], table[:, 3] = (shade.red(), shade.green(), shade.blue()), np.arange(256)
    return table
