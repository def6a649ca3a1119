"""The saved points, on the section and where they fall on the atlas's cut."""

from functools import partial
from itertools import cycle

import numpy as np

from ....core.base.progress import Progress
from ....core.base.types import Array, Points
from ....core.data.stains import DEFAULT_DIAMETER_UM
from ....core.geometry.transform import flat_section
from ....core.project.point_edits import points_at
from ....core.project.points import SavedPoints
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...state.point_totals import PointTotals
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from ..views.pictures import point_colours
from ..views.section_views import POINTS, SectionViews

_CLASS_COLOURS = ("#ff5a36", "#4d9bff", "#00e5a0", "#ff6ec7", "#b79cff", "#e69f00", "#ffffff")
_BLOCK = 50_000


def class_colours(totals: PointTotals, name: str) -> dict[str, str]:
    """Return the colour of each class of a set, the same on every section."""
    classes = sorted(totals.classes[name] - {""})
    own = point_colours(totals).get(name, "mapped_points")
    return {"": own, **dict(zip(classes, cycle(_CLASS_COLOURS), strict=False))}


class SavedLayers:
    """Draws every set of the section on show."""

    def __init__(self, state: AtlasState, views: SectionViews) -> None:
        self._state, self._views = state, views
        self._changes = Changes()
        self._names: set[str] = set()
        for canvas in views.canvases:
            canvas.cleared.connect(self._forget)

    def refresh(self) -> None:
        """Draw the sets that have changed. Their places on the cut are found in the background."""
        state, section = self._state, self._state.item
        if section is None or state.loader.pixels is None:
            return
        if self._changes.any_in("section", section.id):
            self._remove(self._names)
        sets = {each.name: each for each in section.point_sets if each.is_of(section.source)}
        self._remove(self._names - sets.keys())
        self._names = set(sets)
        is_mapped = state.layers.shown(POINTS) and state.transform and not self._views.blended
        for name, saved in sets.items():
            colours = class_colours(state.point_totals, name)
            look = [colours[each] for each in saved.classes], _diameter_px(section, saved)
            layer, values = f"{POINTS}/{name}", saved.values
            draw = partial(_draw, layer, values["class_index"], *look)
            if self._changes.any_in(layer, saved, look):
                draw(self._views.section_canvas, saved.xy)
            mapping = is_mapped and (state.transform, section.pieces, section.base)
            if self._changes.any_in(f"{layer} cut", saved, look, mapping):
                state.worker.forget((id(self), name))
                if mapping:
                    job = partial(_on_the_cut, section, saved.xy)
                    state.worker.latest(
                        (id(self), name), job, partial(draw, self._views.cut_canvas)
                    )
                else:
                    self._views.cut_canvas.remove(layer)

    def _remove(self, names: set[str]) -> None:
        for name in names:
            self._state.worker.forget((id(self), name))
            self._changes.forget(f"{POINTS}/{name}", f"{POINTS}/{name} cut")
            for canvas in self._views.canvases:
                canvas.remove(f"{POINTS}/{name}")

    def _forget(self) -> None:
        self._remove(self._names)
        self._names = set()


def _diameter_px(section: Section, saved: SavedPoints) -> float:
    if saved.detection:
        return saved.detection.diameter_px
    return DEFAULT_DIAMETER_UM / section.pixel_um if section.pixel_um else 4


def _draw(
    layer: str, kinds: Array, colours: list[str], diameter: float, canvas: Canvas, xy: Points
) -> None:
    canvas.set_cloud(layer, xy, colours, kinds, diameter)


def _on_the_cut(section: Section, xy: Points, progress: Progress) -> Points:
    """Return where pixels fall on the flat cut, which shows each piece's own plane."""
    start = section.base or section.transform()
    assert start is not None
    from_atlas = flat_section(start.plane).inverse()
    places = np.empty(xy.shape)
    for first in range(0, len(xy), _BLOCK):
        progress(first / len(xy), "")
        places[first : first + _BLOCK] = from_atlas(section.map(xy[first : first + _BLOCK]))
    for piece in section.pieces:
        inside = points_at(xy, np.array(piece.outline), 0)
        places[inside] = piece.transform.warp(xy[inside])
    return places
