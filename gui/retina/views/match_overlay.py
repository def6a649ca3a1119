"""What shows how well two images match: their vessels, and one laid over the other."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QColor

from ....core.base.types import Array, Mask, Size
from ....core.data.strokes import Stroke, painted
from ....core.geometry.transform import Transform
from ....core.project.eye import Eye
from ...state.eye_loading import Pictures, Vessels
from ...state.retina_state import RetinaState
from ...widgets import theme
from ...widgets.drawing.changes import Changes
from . import eye_layers as layers
from .picture_canvas import PictureCanvas
from .warping import Lookup, enlarge

_SQUARES = 8
_MOST_POINTS = 1000  # more would hide the vessels that they should lie on; a drag shows half
_CLUSTER_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
_WARPED = (layers.EN_FACE, layers.EN_FACE_VESSELS, layers.SUPPORT, layers.THICKNESS)


class MatchOverlay:
    """Whatever is slow is drawn again only when its inputs change.

    Attributes
    ----------
    lookup
        Where the photograph's pixels lie in the scan, while any layer needs that.
    """

    def __init__(
        self, state: RetinaState, en_face: PictureCanvas, photograph: PictureCanvas
    ) -> None:
        self._state, self._en_face, self._photograph = state, en_face, photograph
        self._changes = Changes()
        self.lookup: Lookup | None = None
        self.is_checkered = False
        self._enlarged: dict[str, Array] = {}

    def forget(self) -> None:
        """Start afresh, on canvases that have been cleared."""
        self.lookup = None
        self._changes.clear()
        self._state.worker.forget(self)

    def draw(self, eye: Eye, pictures: Pictures, vessels: Vessels) -> None:
        """Draw an eye as it is now."""
        state = self._state
        transform = state.transform if pictures.scan.pattern == "raster" else None
        if not state.is_on_itself:
            self._draw_masks(eye, vessels)
            self._draw_points(eye, vessels, transform)
            self._draw_support(eye, vessels, transform)
        wanted = transform if any(map(state.layers.shown, _WARPED)) else None
        if self._changes.any_in("lookup", wanted, state.document.previewing and wanted):
            self._look_up(wanted, pictures)
        if not state.is_on_itself:
            self._draw_warped(pictures)

    def _draw_masks(self, eye: Eye, vessels: Vessels) -> None:
        for canvas, layer, mask, strokes in (
            (self._en_face, layers.EN_FACE_VESSELS, vessels.en_face_mask, eye.en_face_strokes),
            (self._photograph, layers.FUNDUS_VESSELS, vessels.fundus_mask, eye.fundus_strokes),
        ):
            colour = theme.colour(f"{canvas.image}_vessels")
            if canvas.extent and self._changes.any_in(layer, vessels, strokes, colour):
                canvas.set_image(
                    layer, _paint_mask(mask, strokes, canvas.extent), lut=_tint(colour)
                )

    def _draw_points(self, eye: Eye, vessels: Vessels, transform: Transform | None) -> None:
        shown, canvas = self._state.layers.shown, self._photograph
        colour = theme.colour("mapped_points")
        switches = shown(layers.POINTS), shown(layers.CLUSTERS)
        most = _MOST_POINTS // (2 if self._state.document.previewing else 1)
        inputs = vessels, transform, eye.rejected, colour, switches
        if not self._changes.any_in("points", *inputs, most):
            return
        canvas.remove(layers.CLUSTERS)
        if transform is None or not any(switches):
            canvas.set_dots(layers.POINTS, [], colour)
            return
        from skimage.measure import points_in_poly

        from ....core.retina.trust.support import clusters

        drawn = slice(None, None, len(vessels.points) // most + 1)
        mapped = transform(vessels.points[drawn])
        kept = np.ones(len(mapped), bool)
        for area in eye.rejected:
            kept &= ~points_in_poly(mapped, area)
        canvas.set_dots(layers.POINTS, mapped[kept], colour)
        if shown(layers.CLUSTERS):
            rules = clusters(transform, vessels.maps)[drawn]
            for index, shade in enumerate(_CLUSTER_COLOURS):
                members = kept & (rules >= 0) & (rules % len(_CLUSTER_COLOURS) == index)
                canvas.set_dots(f"{layers.CLUSTERS}/{index}", mapped[members], shade, 5)

    def _draw_support(self, eye: Eye, vessels: Vessels, transform: Transform | None) -> None:
        wanted = transform if self._state.layers.shown(layers.SUPPORT) else None
        colour = theme.colour("unsupported")
        if self._state.document.previewing or not self._changes.any_in(
            "support", vessels, wanted, colour
        ):
            return
        if wanted is None:
            self._en_face.remove(layers.SUPPORT)
            return
        from ....core.retina.trust.support import support_map

        doubt = np.square(1 - np.clip(support_map(wanted, vessels.maps, eye.rejected), 0, 1))
        self._en_face.set_image(layers.SUPPORT, (255 * doubt).astype(np.uint8), lut=_tint(colour))

    def _look_up(self, transform: Transform | None, pictures: Pictures) -> None:
        def at(is_rough: bool) -> Lookup | None:
            if transform is None:
                return None
            return Lookup.of(transform, pictures.scan.size, is_rough)

        def sharpen(lookup: Lookup | None) -> None:
            self.lookup = lookup
            self._state.update()

        self._state.worker.forget(self)
        self.lookup = at(True)
        if transform and not self._state.document.previewing:
            self._state.worker.latest(self, lambda _: at(False), sharpen)

    def _draw_warped(self, pictures: Pictures) -> None:
        """Repeat the en face view's pictures on the photograph."""
        lookup = self.lookup
        for layer in (layers.EN_FACE, layers.EN_FACE_VESSELS, layers.SUPPORT):
            drawn = self._en_face.drawn(layers.PICTURE if layer == layers.EN_FACE else layer)
            source = drawn.source if drawn and self._state.layers.shown(layer) else None
            if not self._changes.any_in(f"carried {layer}", lookup, source, self.is_checkered):
                continue
            if lookup is None or source is None:
                self._photograph.remove(layer)
                continue
            is_picture = layer == layers.EN_FACE
            if self._changes.any_in(f"enlarged {layer}", source):
                sheet = _with_clear_value(source, pictures.own_field) if is_picture else source
                self._enlarged[layer] = enlarge(sheet)
            pixels = lookup.resample(self._enlarged[layer])
            if is_picture and self.is_checkered:
                pixels[~lookup.squares(_SQUARES)] = 0
            lut = _GREYS if is_picture and pixels.ndim == 2 else drawn.lut
            self._photograph.set_image(layer, pixels, region=lookup.region, lut=lut)


def _with_clear_value(picture: Array, field: Mask | None) -> Array:
    """Return a picture in which 0 is clear: RGBA without its surround, or grey from 1 up."""
    if field is None:
        return np.maximum(picture, 1)
    return np.dstack([picture, field * np.uint8(255)])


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
