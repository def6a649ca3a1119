"""A scan's en face images, and their vessels at whatever aspect the scan turns out to have."""

import numpy as np
from scipy import ndimage

from ...base.types import XY, Array, Mask, Size
from ...data.pictures.picture import Picture
from ...data.registration import Projection
from ...data.scan import Scan
from ...geometry.pixels import scaled_size
from ...geometry.resampling import resize_image
from ..vessels.network import UNet
from ..vessels.segmentation import clarity, dark_vessels, polarity
from .field import field_mask
from .projection import project, projections
from .working_images import WorkingImage, prepare_picture

_SIDE = 384
_PIXEL_UM = 16
_PREVIEW_ZOOM = 0.6
_LARGEST_COLOUR_MAP = 1024  # a larger colour picture is a photograph, even with no border
_OBLONG = 2.2  # an en face image wider than this has probably kept one row for each B-scan
_CLEAR, _VERY_CLEAR = 0.015, 0.025
_TRIALS: tuple[tuple[Projection, int, float], ...] = (
    ("rpe", 1, 1),
    ("shadow", 1, 1),
    ("mean", 1, _VERY_CLEAR),
    ("std", 1, _CLEAR),
    ("mean", -1, _CLEAR),
)
"""A projection, its sign, and how clear an earlier one must be to spare it the trial.

Shadows are dark. Only the mean is also tried bright, for angiography volumes.
"""


class EnFaces:
    """Projects a scan and finds its vessels, once each.

    Attributes
    ----------
    is_scanned
        Whether the rows were taken one after another. False for a camera's round picture.
    aspects
        The likely ratios of the scan's height to its width, the likeliest first.
    """

    def __init__(self, scan: Scan, scan_mm: XY | None, network: UNet) -> None:
        self._network = network
        self._volume = scan.volume
        self._positions = scan.row_positions
        self._prepared: dict[tuple[Projection, Size], WorkingImage] = {}
        self._signs: dict[Projection, int] = {}
        width, height = scan.size[0], float(self._positions.max()) + 1
        self._side = float(_SIDE)
        self._photograph: WorkingImage | None = None
        self.is_scanned = True
        if scan.en_face is None:
            assert scan.volume is not None
            self._images = projections(scan.volume)
            spread = ndimage.median_filter(self._images["std"], (1, 5))
            self._field: Mask = spread > 0.3 * np.percentile(spread, 70)
            self._field &= self._field.mean(axis=1, keepdims=True) > 0.3
            self.aspects = [1.0, 0.75]
        else:
            self._images = {"auto": scan.en_face}
            self._field = field_mask(scan.en_face)
            self.is_scanned = bool(self._field[:: max(1, len(self._field) - 1)].mean() > 0.9)
            self.is_scanned |= not 1 / _OBLONG < height / width < _OBLONG
            self._field = self._field & (np.ptp(scan.en_face, axis=1, keepdims=True) > 0)
            self._side = float(np.clip(np.sqrt(width * height), _SIDE, 1.4 * _SIDE))
            self.aspects = [height / width, 1.0][:: -1 if width > _OBLONG * height else 1]
            picture = scan.picture or Picture.of_array(scan.en_face)
            # A photograph is prepared alike in either role, so that the order does not matter.
            if not self.is_scanned or (picture.is_colour and max(scan.size) > _LARGEST_COLOUR_MAP):
                self.is_scanned = False
                self._photograph = prepare_picture(picture, network).as_scan()
        if scan_mm:
            self.aspects = [scan_mm[1] / scan_mm[0]]
            side = 1000 * np.sqrt(scan_mm[0] * scan_mm[1]) / _PIXEL_UM
            self._side = float(np.clip(side, 0.75 * _SIDE, 1.5 * _SIDE))

    def image(self, projection: Projection) -> Array:
        """Return a (B-scan, A-scan) projection as it is, with its own polarity."""
        if self._volume is None:
            return self._images["auto"]
        if projection not in self._images:
            self._images[projection] = project(self._volume, projection)
        return self._images[projection]

    def choices(self, wanted: Projection) -> list[Projection]:
        """Return the projections to try, that with the clearest vessels first."""
        if self._volume is None:
            return ["auto"]
        if wanted != "auto":
            return [wanted]
        if not self._signs:
            clarities: dict[tuple[Projection, int], float] = {}
            for kind, sign, enough in _TRIALS:
                is_needed = max(clarities.values(), default=0) < enough
                clarities[kind, sign] = self._clarity(kind, sign) if is_needed else 0
            for kind, sign in sorted(clarities, key=lambda trial: -clarities[trial]):
                self._signs.setdefault(kind, sign)
        return list(self._signs)

    def prepare(self, projection: Projection, aspect: float | None = None) -> WorkingImage:
        """Return a projection with its vessels, resampled to an aspect or to the likeliest."""
        if self._photograph:
            return self._photograph
        size = self._size(aspect or self.aspects[0])
        if (projection, size) not in self._prepared:
            image = self._level_rows(projection)
            small, field = resize_image(image, size), resize_image(self._field, size) > 0.9
            sign = self._signs.get(projection) or polarity(small, field, self._network)
            self._prepared[projection, size] = WorkingImage.of_en_face(
                sign * image, self._field, self._positions, size, self._network
            )
        return self._prepared[projection, size]

    def _size(self, aspect: float) -> Size:
        root = np.sqrt(np.clip(aspect, 0.1, 10))
        return round(self._side / root), round(self._side * root)

    def _level_rows(self, projection: Projection) -> Array:
        """Even out the B-scans' brightness, or the steps between them would pass for vessels."""
        image = self.image(projection)
        return np.asarray(image - np.median(image, axis=1, keepdims=True))

    def _clarity(self, projection: Projection, sign: int) -> float:
        size = scaled_size(self._size(self.aspects[0]), _PREVIEW_ZOOM)
        image, field = (
            resize_image(self._level_rows(projection), size),
            resize_image(self._field, size) > 0.9,
        )
        return clarity(dark_vessels(sign * image, field, self._network))
