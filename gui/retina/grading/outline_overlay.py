"""The outlines that are not the image's own shapes: other pictures', and joined extents."""

from collections.abc import Sequence

from ...state.retina_state import RetinaState
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from ..views import eye_layers as layers


class OutlineOverlay:
    """Draws them in every view. Another visit's are dashed, and bear its name."""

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
                canvas.remove(layers.EXTENTS, layers.OTHER_PICTURES, layers.OTHER_VISITS)
                if state.loader.pictures:
                    self._draw_on(canvas)

    def _draw_on(self, canvas: Canvas) -> None:
        geometry, is_bscan = self._state.geometry, canvas.image == "bscan"
        for index, outline in enumerate([] if is_bscan else self._state.joined_extents()):
            paths = geometry.annotation_paths(outline, canvas.image)
            canvas.set_lines(f"{layers.EXTENTS}/{index}", paths, outline.colour, 1.5, edged=True)
        named = {""}
        for index, each in enumerate(self._state.outlines.carried):
            if is_bscan and each.visit:
                continue  # Brackets from every visit would bury the retina.
            name = f"{layers.OTHER_VISITS if each.visit else layers.OTHER_PICTURES}/{index}"
            paths = each.paths["en_face" if is_bscan else canvas.image]
            paths = geometry.brackets(each.outline, paths) if is_bscan else paths
            canvas.set_lines(name, paths, each.outline.colour, 1, bool(each.visit), edged=True)
            if each.visit not in named:
                named.add(each.visit)
                canvas.set_labels(name, paths[0], [each.visit], each.outline.colour)
