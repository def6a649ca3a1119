"""The outlines that are not the image's own shapes: other pictures', and joined extents."""

from collections import defaultdict
from collections.abc import Sequence

from ....core.base.types import Points
from ...state.retina_state import RetinaState
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from ..views import eye_layers as layers


class OutlineOverlay:
    """Draws them in every view. Another visit's are dashed."""

    def __init__(self, state: RetinaState, canvases: Sequence[Canvas]) -> None:
        self._state, self._canvases = state, canvases
        self._changes = Changes()

    def draw(self) -> None:
        """Draw the tab's eye."""
        state = self._state
        shapes = state.joined_extents(), state.outlines.carried
        for canvas in self._canvases:
            row = state.geometry.bscan_row if canvas.image == "bscan" else None
            if self._changes.any_in(
                canvas.image, *shapes, state.loader.pictures, state.transform, row
            ):
                self._draw_on(canvas)

    def _draw_on(self, canvas: Canvas) -> None:
        state, is_bscan = self._state, canvas.image == "bscan"
        # The outlines of one layer and colour are drawn as one line, since there may be hundreds.
        lines: dict[tuple[str, str], list[Points]] = defaultdict(list)
        for outline in [] if is_bscan else state.joined_extents():
            paths = state.geometry.annotation_paths(outline, canvas.image)
            lines[layers.EXTENTS, outline.colour] += paths
        for each in state.outlines.carried if state.loader.pictures else ():
            colour, paths = each.outline.colour, each.paths["en_face" if is_bscan else canvas.image]
            if not each.visit:
                shown = state.geometry.brackets(each.outline, paths) if is_bscan else paths
                lines[layers.OTHER_PICTURES, colour] += shown
            elif not is_bscan:  # Brackets from every visit would bury the retina.
                lines[layers.OTHER_VISITS, colour] += paths
        for (layer, colour), paths in lines.items():
            width, is_dashed = 1.5 if layer == layers.EXTENTS else 1, layer == layers.OTHER_VISITS
            canvas.set_lines(f"{layer}/{colour}", paths, colour, width, is_dashed, edged=True)
        parts = {f"{layer}/{colour}" for layer, colour in lines}
        for layer in (layers.EXTENTS, layers.OTHER_PICTURES, layers.OTHER_VISITS):
            canvas.keep_only(layer, parts)
