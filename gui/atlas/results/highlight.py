"""Showing, in the Atlas tab, the structure that was chosen among the results."""

from ....core.base.types import Mask
from ...state.atlas_state import AtlasState
from ...state.layers import Layer
from ...widgets.drawing.changes import Changes
from ..views.pictures import tint_mask
from ..views.section_views import SectionViews

LAYER = "Chosen structure"


class Highlight:
    """Tints some labels on every section, until its layer is switched off."""

    def __init__(self, state: AtlasState, views: SectionViews) -> None:
        self._state, self._views, self._changes = state, views, Changes()
        self._chosen: tuple[str, Mask] | None = None

    def show(self, section_id: str, labels: Mask) -> None:
        """Open a section with these label indices tinted."""
        state = self._state
        if state.layers.get(LAYER) is None:
            tip = "The structure that was chosen in the results"
            state.layers.add(Layer(LAYER, 5, opacity=0.3, colour="selected", tip=tip))
        self._chosen = (state.atlas.identity, labels) if state.atlas else None
        state.layers.set(LAYER, visible=True)
        state.selection.choose(section_id)

    def refresh(self) -> None:
        """Draw the tint on the section's canvas."""
        cut, canvas = self._views.cut, self._views.section_canvas
        if self._chosen is None:
            return
        identity, labels = self._chosen
        is_shown = self._state.layers.shown(LAYER)
        if self._changes.any_in(LAYER, cut, labels, is_shown):
            if cut and is_shown and cut.atlas.identity == identity:
                canvas.set_image(LAYER, tint_mask(labels[cut.labels], "selected"), cut.size)
            else:
                canvas.remove(LAYER)
