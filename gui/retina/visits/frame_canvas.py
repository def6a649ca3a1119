"""A canvas in the reference's pixels, whose pictures may reach beyond the reference."""

import numpy as np

from ....core.analysis.visits.grid import Grid
from ....core.base.types import Points
from ...widgets.drawing.viewport import cover
from ..views.photograph_canvas import PhotographCanvas
from .renders import Render


class FrameCanvas(PhotographCanvas):
    """Fits its view to a `home` of its own.

    Attributes
    ----------
    seen
        A grid of the screen's pixels, from when the view last came to rest.
    """

    def __init__(self) -> None:
        self._home: Grid | None = None
        super().__init__()
        self.title = ""
        self.seen: Grid | None = None
        self.rested.connect(self._look)

    def set_home(self, corners: Points, pixel_um: float | None, is_new_frame: bool) -> None:
        """Give the box that a fitted view shows. A zoomed view stays, unless the frame is new."""
        home = Grid.around(corners, 512)
        has_moved, self._home = home != self._home, home
        self.extent = max(round(home.region[2]), 1), max(round(home.region[3]), 1)
        self.set_extent(self.extent, pixel_um)
        if is_new_frame or (has_moved and self._fitted):
            self.seen = None
            self.fit()

    def fit(self) -> None:
        if self._home:
            self._look_at(cover(self._home.region), fitted=True)

    def show_renders(self, layer: str, whole: Render | None, part: Render | None) -> None:
        """Draw a picture, and over it the sharper part that is in view."""
        for name, render in ((layer, whole), (f"{layer}/detail", part)):
            if render:
                self.set_image(name, render.pixels, region=render.grid.region)
                self.drawn(name).setZValue(_height(name))
            else:
                self._discard(name)

    def _look(self) -> None:
        origin, unit = self.to_screen([(0, 0), (1, 1)])
        corners = (np.array([(0, 0), (self.width(), self.height())]) - origin) / (unit - origin)
        self.seen = Grid.around(
            corners, max(self.width(), self.height()) * self.devicePixelRatioF()
        )


def _height(layer: str) -> float:
    """Scans and maps lie over the picture, and each one's detail over the whole."""
    return ("scans" in layer or "map" in layer) + 0.1 * layer.endswith("/detail")
