"""An eye's pictures with burnt-in text blanked. Every export takes its pixels from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from ..base.types import Array, Mask, Points
from ..data.pictures.picture import Picture
from ..geometry.pixels import rescale_points
from ..geometry.resampling import values_at
from ..retina.blanking.mask import blank, bscan_text_mask, retina_mask
from ..retina.images.maps import EyeMaps
from ..retina.images.showing import retina_field

_LEAST_SEARCHED_SIDE = 1600  # In a smaller copy, small print is too blurred to find.
_OUTLINED_SIDE = 400


def kept_of(picture: Picture, rgb: Array) -> Mask:
    """Return what may be passed on of a picture, of which `rgb` is a copy at any size."""
    if max(rgb.shape[:2]) >= min(max(picture.size), _LEAST_SEARCHED_SIDE):
        return retina_mask(rgb)
    return retina_mask(picture.rgb(_LEAST_SEARCHED_SIDE))


def show_picture(picture: Picture, max_side: int | None, identified: bool = False) -> Array:
    """Return one picture as uint8 RGB, as `ShownEye.photograph` does, without finding vessels."""
    rgb = picture.rgb(max_side)
    return rgb if identified else blank(rgb, kept_of(picture, rgb))


@dataclass(frozen=True, eq=False)
class ShownEye:
    """The pictures and vessels of `EyeMaps`, with only the retina left unless `identified`.

    The vessel masks are blanked as well, because the vessel network traces letters too.

    Attributes
    ----------
    max_side
        The longest side of the photograph, or None for its own.
    """

    maps: EyeMaps
    max_side: int | None = None
    identified: bool = False

    @cached_property
    def photograph(self) -> Array:
        """The photograph as uint8 RGB."""
        return blank(self._rgb, self._kept_of_photograph)

    @property
    def fundus_vessels(self) -> Mask:
        """The photograph's vessels."""
        return blank(self.maps.fundus_vessels, self._kept_of_photograph)

    @property
    def en_face(self) -> Array:
        """The (B-scan, A-scan) projection as uint8."""
        return blank(self.maps.en_face, self._kept_of_en_face)

    @property
    def sheet(self) -> Array:
        """What is laid over the photograph: uint8 grey or colour, and then its opacity.

        A camera's picture keeps its colours, and is clear beyond its retina.
        """
        picture = self.maps.scan.picture
        if picture is None or self.maps.en_faces.is_scanned:
            return np.dstack([self.en_face, np.full_like(self.maps.en_face, 255)])
        rgb = picture.rgb(self.max_side)
        return blank(np.dstack([rgb, retina_field(rgb) * np.uint8(255)]), self._kept_of_en_face)

    @property
    def outline(self) -> list[Points]:
        """The scan's outline in its own pixels. A camera's picture ends where its retina does."""
        scan = self.maps.scan
        if scan.picture is None or self.maps.en_faces.is_scanned:
            return scan.outline()
        field = retina_field(scan.picture.rgb(_OUTLINED_SIDE))
        rims = find_contours(ndimage.gaussian_filter(np.pad(field, 8).astype(float), 2), 0.5)
        return [rescale_points(rim[:, ::-1] - 8, field.shape[::-1], scan.size) for rim in rims]

    @property
    def vessel_points(self) -> Points:
        """Points along the scan's surer vessels, in scan pixels."""
        points, size = self.maps.vessel_points, self.maps.scan.size
        within = np.clip(points, 0, np.subtract(size, 1))
        return np.asarray(points[values_at(self._kept_of_en_face, size, within)])

    @cached_property
    def volume(self) -> Array | None:
        """The B-scans. Those that a viewer saved as pictures can bear a name."""
        volume = self.maps.scan.volume
        if volume is None or self.identified:
            return volume
        return np.asarray(volume * ~bscan_text_mask(volume))

    @cached_property
    def _rgb(self) -> Array:
        return self.maps.picture.rgb(self.max_side)

    @cached_property
    def _kept_of_photograph(self) -> Mask:
        if self.identified:
            return np.ones(self._rgb.shape[:2], bool)
        return kept_of(self.maps.picture, self._rgb)

    @cached_property
    def _kept_of_en_face(self) -> Mask:
        # Our own projection sums over depth, which leaves nothing of a B-scan's text to read.
        if self.identified or self.maps.scan.en_face is None:
            return np.ones(self.maps.en_face.shape, bool)
        return retina_mask(self.maps.scan.en_face)
