"""The atlas's structures on one canvas: outlined, coloured, ticked, and under the mouse."""

import numpy as np

from ....core.atlas.display.cut import Cut
from ....core.base.types import Array, Points
from ...widgets import theme
from ...widgets.drawing.changes import Changes
from .pictures import fill_structures, tint_mask
from .section_canvas import SectionCanvas
from .tree_level import TreeLevel

OUTLINES, COLOURS, TICKED = "Outlines", "Atlas colours", "Ticked structures"
_HOVER = "hover"


class StructureLayers:
    """Draws each layer again only when its content has changed."""

    def __init__(self, canvas: SectionCanvas, level: TreeLevel) -> None:
        self._canvas, self._level, self._changes = canvas, level, Changes()
        self._cut: Cut | None = None
        canvas.cleared.connect(self._forget)

    def draw(self, cut: Cut | None, ticked: tuple[int, ...], ink: str) -> None:
        """Show a cut's structures, or none. `ink` is the colour of their outlines."""
        canvas, shown, merging = self._canvas, self._canvas.layers.shown, self._level.merging
        self._cut = cut
        if self._changes.any_in(OUTLINES, cut, ink, shown(OUTLINES), merging):
            self.tint(0)
            canvas.pointed_at = ""
            segments: Points = np.empty((0, 2, 2))
            if cut and shown(OUTLINES):
                segments = cut.outlines if merging is None else cut.outlines_of(self._labels(cut))
            canvas.set_segments(OUTLINES, segments, ink)
        if self._changes.any_in(COLOURS, cut, shown(COLOURS), merging):
            if cut and shown(COLOURS):
                colours = cut.atlas.structures.colours
                canvas.set_image(COLOURS, fill_structures(self._labels(cut), colours), cut.size)
            else:
                canvas.remove(COLOURS)
        ticked = ticked if shown(TICKED) else ()
        if self._changes.any_in(TICKED, cut, ticked, theme.colour("highlight")):
            if cut and ticked:
                inside = cut.atlas.structures.covered_by(ticked)[cut.labels]
                canvas.set_image(TICKED, tint_mask(inside, "highlight"), cut.size)
            else:
                canvas.remove(TICKED)

    def tint(self, index: int) -> None:
        """Tint the structure that the mouse is on, by its label index, or with 0 none."""
        canvas, cut = self._canvas, self._cut
        if not self._changes.any_in(_HOVER, index):
            return
        if cut and index:
            canvas.set_image(_HOVER, tint_mask(self._labels(cut) == index, "outline", 70), cut.size)
            canvas.drawn(_HOVER).setZValue(8)
        else:
            canvas.remove(_HOVER)

    def _labels(self, cut: Cut) -> Array:
        """Return a cut's label indices, at the chosen level of the tree."""
        merging = self._level.merging
        return cut.labels if merging is None else merging[cut.labels]

    def _forget(self) -> None:
        self._cut = None
        self._changes.clear()
