"""The thickness map, and the sectors' values, over the photograph and the en face image."""

from typing import TYPE_CHECKING

import numpy as np

from ....core.base.types import Array
from ....core.project.eye import Eye
from ...state.retina_state import RetinaState
from ...tools.tool import as_xy
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from . import eye_layers as layers
from .photograph_canvas import ColourScale, PhotographCanvas, Values, map_colours
from .warping import Lookup, enlarge

if TYPE_CHECKING:
    from ....core.analysis.thickness import Thickness
    from ....core.data.scan import Scan
    from ....core.retina.layers.boundaries import Boundaries

_USUAL_UM = (200, 400)
"""The colours span at least this, so that healthy eyes look alike."""
_QUADRANTS = {"temporal": 0, "superior": 90, "nasal": 180, "inferior": 270}


class ThicknessOverlay:
    """Draws what the tab's thickness loader has, and nothing that an edit has outdated."""

    def __init__(self, state: RetinaState, en_face: Canvas, photograph: PhotographCanvas) -> None:
        self._state, self._en_face, self._photograph = state, en_face, photograph
        self._changes = Changes()
        self._scale: ColourScale | None = None
        self._shades: Array | None = None

    def draw(self, lookup: Lookup | None) -> None:
        """Draw the tab's eye, whose scan lies on the photograph as `lookup` says."""
        state = self._state
        eye, scan = state.item, state.loader.pictures and state.loader.pictures.scan
        is_mapped = scan and scan.pattern == "raster" and state.layers.shown(layers.THICKNESS)
        boundaries = state.thickness.boundaries if is_mapped else None
        depth_um = eye.depth_um or scan.depth_um if eye and scan else None
        if self._changes.any_in("map", boundaries, depth_um):
            self._scale = self._shades = None
            self._en_face.remove(layers.THICKNESS)
            if boundaries and not boundaries.doubtful.all():
                self._draw_map(boundaries, depth_um)
        if self._changes.any_in("carried", self._shades, boundaries and lookup):
            if scan and lookup and self._shades is not None:
                self._carry_map(scan, self._shades, lookup)
            else:
                self._photograph.remove(layers.THICKNESS)
        measured, values = state.thickness.measured, Values()
        if eye and scan and measured and state.layers.shown(layers.ETDRS):
            values = values if state.document.previewing else self._values(eye, scan, measured)
        self._photograph.set_legend(self._scale, values)

    def _draw_map(self, boundaries: "Boundaries", depth_um: float | None) -> None:
        thickness, sure = (boundaries.bm - boundaries.ilm) * (depth_um or 1), ~boundaries.doubtful
        self._scale = scale = _scale_for(thickness[sure], depth_um is not None)
        shades = np.interp(thickness, (scale.low, scale.high), (1, 255)).round().astype(np.uint8)
        self._en_face.set_image(layers.THICKNESS, shades * sure, lut=map_colours())
        # The holes are enlarged apart, or blending with them would paint thin rims.
        self._shades = enlarge(shades) * (enlarge(sure * np.uint8(255)) > 127)

    def _carry_map(self, scan: "Scan", shades: Array, lookup: Lookup) -> None:
        from ....core.analysis.etdrs import was_scanned

        pixels = lookup.resample(shades)
        # Gaps between B-scans are slow to cut out, so they open again when a drag ends.
        if scan.positions is not None and not self._state.document.previewing:
            pixels *= was_scanned(scan, np.dstack([lookup.x, lookup.y]) * scan.size - 0.5)
        self._photograph.set_image(
            layers.THICKNESS, pixels, region=lookup.region, lut=map_colours()
        )

    def _values(self, eye: Eye, scan: "Scan", measured: "Thickness") -> Values:
        from ....core.analysis.etdrs import grid_centre, grid_volume_mm3, sector_middles_um

        centre, pixel_um, transform = grid_centre(eye), eye.fundus_um, self._state.transform
        if measured.sectors and centre and pixel_um:
            points = sector_middles_um() / pixel_um + centre
            whole = measured.sectors[: len(points)]
            volume = grid_volume_mm3(whole)
            is_partial = [bool(each.mean_um and each.note) for each in whole]
            texts = [
                _text(each.mean_um) + "*" * part
                for each, part in zip(whole, is_partial, strict=True)
            ]
            summary = "Retina, µm" + " (* in part)" * any(is_partial)
            summary += f". Volume {volume:.2f} mm³" if volume else ""
        elif measured.circles and transform:
            circle = measured.circles[0]
            track = transform([(x, circle.row) for x in range(scan.size[0])])
            middle = track.mean(axis=0)
            nearest = [np.abs(circle.degrees - angle).argmin() for angle in _QUADRANTS.values()]
            points = np.vstack([middle, middle + 0.72 * (track[nearest] - middle)])
            texts = [_text(circle.sectors[name].mean_um) for name in ("global", *_QUADRANTS)]
            summary = "RNFL, µm"
        else:
            return Values()
        is_ok = measured.verdict.status == self._state.statuses.status(eye)[0] == "ok"
        return Values(
            [as_xy(point) for point in np.nan_to_num(points)],
            texts,
            f"{'' if is_ok else 'Check: '}{summary}. By {measured.boundaries.whose()}",
        )


def _text(mean_um: float | None) -> str:
    return "–" if mean_um is None else f"{mean_um:.0f}"


def _scale_for(thickness: Array, is_in_um: bool) -> ColourScale:
    low, high = np.percentile(thickness, [0.1, 99.9])
    step = 50 if is_in_um else 10
    if is_in_um:
        low, high = min(low, _USUAL_UM[0]), max(high, _USUAL_UM[1])
    return ColourScale(low // step * step, -(-high // step) * step, "µm" if is_in_um else "px")
