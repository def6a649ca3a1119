"""What detection and a threshold would give on the part of the section in view."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from ....core.atlas.cells.search import Search
from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.base.types import Array, Region
from ....core.data.pictures.picture import Picture
from ....core.workflows.cells.finding import plan_search, preview_cells
from ...state.atlas_state import AtlasState
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from ..views.pictures import tint_mask
from .choices import CellChoices

CELLS, STAIN = "Cell preview", "Stain preview"
_ON_LIGHT = "#0040ff"
_CELLS_ACROSS = 160
_STAIN_SIDE = 1600
"""A wider view is previewed in its middle: a reduced picture would give another answer."""


class _Preview(QObject):
    """Loads something about the part in view, in the background, whenever the view comes to rest.

    Attributes
    ----------
    message
        A sentence on what the preview shows, or on why there is none.
    """

    layer: str

    def __init__(self, state: AtlasState, canvas: Canvas, choices: CellChoices) -> None:
        super().__init__(state)
        self._state, self._canvas, self._choices = state, canvas, choices
        self._changes = Changes()
        self._loaded: tuple[Region, Array] | None = None
        self._is_on = False
        self.message = ""
        canvas.rested.connect(self._follow_view)
        canvas.cleared.connect(self._stop)

    def _follow_view(self) -> None:
        if self._is_on:
            self._state.update()

    def _stop(self, message: str = "") -> None:
        self._state.worker.forget(id(self))
        self._changes.clear()
        self._canvas.remove(self.layer)
        self._loaded, self._is_on, self.message = None, False, message

    def _part_in_view(self, picture: Picture, longest: float) -> Region | None:
        self._is_on = True
        seen = self._canvas.visible_region(picture.size)
        if seen is None:
            return None
        left, top, width, height = seen
        across, down = min(width, int(longest)), min(height, int(longest))
        part = (left + (width - across) // 2, top + (height - down) // 2, across, down)
        x, y = np.cumsum(np.reshape(part, (2, 2)), axis=0).T - 0.5
        frame = [] if part == seen else [np.column_stack([x[[0, 1, 1, 0, 0]], y[[0, 0, 1, 1, 0]]])]
        self._canvas.set_lines(f"{self.layer}/frame", frame, "selected")
        return part

    def _arrive(self, region: Region, array: Array) -> None:
        self._loaded = region, array
        self._state.update()

    def _fail(self, error: Exception) -> None:
        self._loaded, self.message = None, self._state.worker.reason(error)
        self._canvas.remove(self.layer)
        self._state.update()


class CellPreview(_Preview):
    """Holds the peaks of every score, so that the sensitivity needs no new search."""

    layer = CELLS

    def refresh(self) -> None:
        """Search again if the view or the settings have changed, and draw."""
        choices, picture = self._choices, self._state.loader.picture
        if not (choices.is_on_show and choices.previews_cells and picture):
            return self._stop()
        try:
            search = plan_search(picture, choices.request, choices.pixel_um)
        except RegistraError as error:
            return self._stop(str(error))
        region = self._part_in_view(picture, _CELLS_ACROSS * search.diameter_px)
        if region and self._changes.any_in("search", picture, search, region):
            self._loaded, self.message = None, "Searching…"
            job = partial(preview_cells, picture, search, region)
            self._state.worker.latest(id(self), job, partial(self._arrive, region), self._fail)
        if self._loaded:
            self._draw(self._loaded[1], search)
        return None

    def _draw(self, peaks: Array, search: Search) -> None:
        least = self._choices.settings.least_score
        if self._changes.any_in("cells", peaks, least):
            xy = peaks[peaks[:, 2] >= least, :2]
            self._canvas.set_cloud(
                CELLS,
                xy,
                [_ON_LIGHT if search.dark else "selected"],
                diameter=1.25 * search.diameter_px,
            )
            self.message = f"{len(xy):,} cells in the preview"


class StainPreview(_Preview):
    """Holds the channel's own values, so that a new threshold needs no reading."""

    layer = STAIN

    def refresh(self) -> None:
        """Read again if the view or the channel has changed, and draw."""
        choices, picture = self._choices, self._state.loader.picture
        if not (choices.is_on_show and choices.previews_stain and picture):
            return self._stop()
        region = self._part_in_view(picture, _STAIN_SIDE)
        channel = picture.channel_names.index(choices.channel_to_threshold)
        if region and self._changes.any_in("values", picture, channel, region):
            self._loaded, self.message = None, "Reading…"
            job = partial(_read_values, picture, channel, region)
            self._state.worker.latest(id(self), job, partial(self._arrive, region), self._fail)
        stain = choices.stain_on_show
        if self._loaded and self._changes.any_in("stain", self._loaded[1], stain):
            stained = stain.covers(self._loaded[1])
            self._canvas.set_image(STAIN, tint_mask(stained, "fold", 210), region=self._loaded[0])
            self._canvas.drawn(STAIN).setZValue(4)
            self.message = f"{np.count_nonzero(stained) / stained.size:.1%} of the preview"
        return None


def _read_values(picture: Picture, channel: int, region: Region, progress: Progress) -> Array:
    return np.ascontiguousarray(picture.values(region=region)[..., channel])
