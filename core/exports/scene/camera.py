"""Where a scene is seen from. There is no perspective, so one scale bar serves all of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...atlas.pose import direction
from ...atlas.volume import Atlas
from ...base.types import XY, Array, Size

_ZOOMS = (0.3, 30)


@dataclass(frozen=True)
class Camera:
    """A view of an atlas.

    Attributes
    ----------
    azimuth, elevation
        Degrees from the front towards the animal's left, and above the horizon.
    zoom
        At 1, the atlas's longest side about fills the picture's width.
    shift
        How far the atlas's middle is to the right of the picture's, and below it, in µm.
    """

    azimuth: float = 55
    elevation: float = 25
    zoom: float = 1
    shift: XY = (0, 0)

    def turned(self, azimuth: float, elevation: float) -> Self:
        """Return the camera moved around the atlas by these degrees."""
        height = min(max(self.elevation + elevation, -90), 90)
        return replace(self, azimuth=(self.azimuth + azimuth) % 360, elevation=height)

    def zoomed(self, factor: float) -> Self:
        """Return the camera with the picture enlarged about its middle."""
        return replace(self, zoom=min(max(self.zoom * factor, _ZOOMS[0]), _ZOOMS[1]))

    def shifted(self, right_um: float, down_um: float) -> Self:
        """Return the camera with the atlas moved in the picture."""
        return replace(self, shift=(self.shift[0] + right_um, self.shift[1] + down_um))

    def axes(self, atlas: Atlas) -> Array:
        """Return the picture's right, its down and the line of sight, as rows in the atlas."""
        # With unknown anatomy, axis 0 serves as front to back, and axis 1 as top to bottom.
        front, left, up = np.array(
            [direction(atlas, to) for to in "als"]
            if atlas.axes
            else np.diag([-1, -1, -1])[[0, 2, 1]]
        )
        azimuth, elevation = np.radians([self.azimuth, self.elevation])
        level = np.cos(azimuth) * front + np.sin(azimuth) * left
        right = np.cos(azimuth) * left - np.sin(azimuth) * front
        down = np.sin(elevation) * level - np.cos(elevation) * up
        return np.array([right, down, -np.cos(elevation) * level - np.sin(elevation) * up])

    def pixels_a_um(self, atlas: Atlas, size: Size) -> float:
        """Return the scale of a picture of this size."""
        tallest = 0.92 if atlas.is_brain else 1.06  # A brain lies level, and an embryo stands.
        return self.zoom * min(size[0] / 1.15, size[1] / tallest) / float(atlas.extent_um.max())


VIEWS = {
    "oblique": Camera(),
    "front": Camera(0, 0),
    "left": Camera(90, 0),
    "back": Camera(180, 0),
    "right": Camera(270, 0),
    "top": Camera(180, 90, 0.88),
    "bottom": Camera(0, -90, 0.88),
}
