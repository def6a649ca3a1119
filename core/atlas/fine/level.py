"""A raster as each stage of the fit sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...base.types import Array
from .edges import find_edge
from .grid import Grid
from .paint import Spots
from .raster import Raster, blur, halve

_SHADING_BLURS = 3.5
"""What varies over more than this many blurs is lighting or staining, not anatomy."""


@dataclass(frozen=True)
class Scale:
    """One stage of the fit.

    Attributes
    ----------
    step, blur, spacing
        Its pixels' width, its blur and its grid's spacing, all in units.
    slab
        How far above and below the sheet the atlas is read. A structure that begins just beside
        the sheet can then claim its stain, and draw the sheet to itself.
    terms
        How many terms the palette may have. While the fit is rough, more would paint over misfits.
    """

    step: int
    blur: float
    spacing: float
    slab: float
    terms: int
    rounds: int


class Level:
    """The raster's images at one stage.

    Attributes
    ----------
    tissue, domain
        1 on the tissue, and where the stain is compared: that includes the ventricles, and leaves
        out the blurred outer edge.
    centres
        The (2, rows, columns) x and y of the pixels, in units.
    detail
        The stain, band-passed.
    """

    def __init__(self, raster: Raster, scale: Scale, voxel_units: float) -> None:
        stain, cover, unknown = raster.stain, raster.cover, raster.unknown
        if scale.step == 2:
            stain, cover, unknown = halve(stain), halve(cover), halve(unknown) > 0.3
        self.scale, self.stain = scale, stain
        self.tissue = ((cover > 0.5) & ~unknown).astype(np.float32)
        self.glass = (cover < 0.5) & ~unknown
        solid = ndimage.binary_fill_holes(cover > 0.5) & ~unknown
        self.domain = ndimage.binary_erosion(solid).astype(np.float32)
        self.edge = find_edge(cover, unknown)
        self.grid = Grid(cover.shape, scale.step, scale.spacing)
        self.centres = ((np.indices(cover.shape)[::-1] + 0.5) * scale.step).astype(np.float32)
        self._shading = Grid(cover.shape, scale.step, _SHADING_BLURS * scale.blur)
        # Each side gets the blur that the other already has.
        self.variance = (scale.blur**2 + raster.sharpness**2 / 6) / scale.step**2
        self._coverage = 1 / (blur(self.domain, self.variance) + np.float32(1e-3))
        variance = (scale.blur**2 + voxel_units**2 / 12) / scale.step**2
        smooth = blur(stain * self.domain, variance) / (blur(self.domain, variance) + 1e-3)
        self.detail = smooth - self._shading.local_mean(smooth, self.domain)

    @cached_property
    def spots(self) -> Spots:
        """The spots on which the palette is fitted."""
        return Spots(self.domain, self.scale.blur, self.scale.step)

    def band_pass(self, images: Array) -> Array:
        """Return images of the atlas with only the detail that this level compares."""
        smooth = blur(images * self.domain, self.variance) * self._coverage
        return np.asarray(smooth - self._shading.local_mean(smooth, self.domain))
