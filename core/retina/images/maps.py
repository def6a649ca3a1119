"""An eye's images and vessel maps, shared between the registration and the display."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from ...base.compute import helpers, one_thread
from ...base.progress import Progress, silent
from ...base.types import XY, Array, Mask, Points
from ...data.pictures.picture import Picture
from ...data.registration import Projection, RetinaSettings
from ...data.scan import Scan
from ...geometry.pixels import corners, pixel_grid, resizing, scaled_size
from ...geometry.resampling import resize_image
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..vessels.network import UNet
from ..vessels.segmentation import THRESHOLD, dark_vessels, shipped_network
from .en_faces import EnFaces
from .field import field_diameter, vessel_channel
from .working_images import WorkingImage, prepare_picture

_DISPLAY_SIDE = 2048
_MAGNIFIED_SHARE = 0.34  # of the field's diameter
_MAGNIFIED_SIDE = 720

_en_faces: WeakKeyDictionary[Scan, tuple[XY | None, UNet, EnFaces]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class EyeMaps:
    """An eye's pixels, with a person's strokes painted into the vessel maps.

    Each array covers its whole image, at a resolution of its own.
    """

    settings: RetinaSettings
    scan: Scan
    picture: Picture
    network: UNet
    en_faces: EnFaces
    photo: WorkingImage
    projection: Projection

    @property
    def scan_mm(self) -> XY | None:
        """The scan's size: a person's, else the file's."""
        return self.settings.scan_mm or self.scan.scan_mm

    def prepare_scan(
        self, projection: Projection | None = None, aspect: float | None = None
    ) -> WorkingImage:
        """Return the scan as the registration sees it."""
        working = self.en_faces.prepare(projection or self.projection, aspect)
        return working.with_strokes(self.settings.en_face_strokes)

    def magnify_photo(self, centre: XY) -> WorkingImage:
        """Return a closer view of the photograph about a point, with a person's edits."""
        closer = magnify(
            self.picture, prepare_picture(self.picture, self.network), centre, self.network
        )
        return closer.with_strokes(self.settings.fundus_strokes).without(self.settings.rejected)

    def magnify_under(self, transform: Transform) -> WorkingImage | None:
        """Return a closer view of a widefield photograph, if the scan covers little of it."""
        if self.scan.pattern != "raster" or not self.photo.is_widefield:
            return None
        outline = transform(corners(self.scan.size))
        extent = np.ptp(self.photo.from_full(outline), axis=0).max()
        if not extent < 0.8 * _MAGNIFIED_SHARE * field_diameter(self.photo.field):
            return None
        # The view of the middle is usually there already.
        middle = self.photo.from_full(np.vstack([outline, self.photo.centre]))
        is_central = np.abs(middle - middle[-1]).max() < _MAGNIFIED_SHARE / 2 * field_diameter(
            self.photo.field
        )
        return self.magnify_photo(self.photo.centre if is_central else tuple(outline.mean(axis=0)))

    @cached_property
    def scan_image(self) -> WorkingImage:
        """The scan's working image in the projection in use."""
        return self.prepare_scan()

    @cached_property
    def en_face(self) -> Array:
        """The (B-scan, A-scan) projection as uint8."""
        image = self.en_faces.image(self.projection)
        low, high = np.percentile(image, (0.5, 99.8))
        return np.asarray(np.clip((image - low) / (high - low + 1e-9), 0, 1) * 255, np.uint8)

    @cached_property
    def fundus(self) -> Array:
        """The photograph as uint8 RGB."""
        return self.picture.rgb(_DISPLAY_SIDE)

    @cached_property
    def en_face_vessels(self) -> Mask:
        """The scan's vessels. Only a raster has any: other B-scans are not side by side."""
        if self.scan.pattern != "raster":
            return np.zeros(self.en_face.shape, bool)
        return self.scan_image.on_full(self.scan_image.probability) > THRESHOLD

    @cached_property
    def fundus_vessels(self) -> Mask:
        """The photograph's vessels."""
        return self.photo.probability > THRESHOLD

    @cached_property
    def vessel_points(self) -> Points:
        """Points along the scan's surer vessels, in scan pixels."""
        if self.scan.pattern != "raster":
            return np.empty((0, 2))
        lines = self.scan_image.lines
        return self.scan_image.to_full(lines.subset(lines.weights > 0.3).thin(2500).points)


@lru_cache(maxsize=2)
def magnify(picture: Picture, whole: WorkingImage, centre: XY, network: UNet) -> WorkingImage:
    """Return about 60 degrees of an ultra-widefield picture, at the scale of an ordinary one."""
    side = _MAGNIFIED_SHARE * field_diameter(whole.field) / whole.scaling.matrix[0][0]
    extent = np.minimum(side, picture.size).astype(int)
    corner = np.clip(centre - extent / 2, 0, picture.size - extent).astype(int)
    size = scaled_size(tuple(extent), _MAGNIFIED_SIDE / side)
    pixels = picture.read(_MAGNIFIED_SIDE, (*corner.tolist(), *extent.tolist()))
    image = whole.polarity * resize_image(vessel_channel(pixels), size)
    scaling = Affine.of(
        resizing(tuple(extent), size).array() @ Affine.of(np.c_[np.eye(2), -corner]).array()
    )
    field = whole.covers(scaling.backward(pixel_grid(size).reshape(-1, 2))).reshape(image.shape)
    return WorkingImage(image, field, dark_vessels(image, field, network), picture.size, scaling)


@one_thread()
def prepare_maps(
    scan: Scan,
    picture: Picture,
    settings: RetinaSettings | None = None,
    network: UNet | None = None,
    preferred: Projection | None = None,
    progress: Progress = silent,
) -> EyeMaps:
    """Find the vessels of a scan and a photograph. The work is kept for the next call.

    `preferred` is the projection that an earlier registration used.
    """
    settings, network = settings or RetinaSettings(), network or shipped_network()
    # The two images are independent, so each takes a core.
    with helpers(1) as beside:
        photo = beside.submit(prepare_picture, picture, network)
        scan_mm = settings.scan_mm or scan.scan_mm
        if scan not in _en_faces or _en_faces[scan][:2] != (scan_mm, network):
            _en_faces[scan] = scan_mm, network, EnFaces(scan, scan_mm, network)
        en_faces = _en_faces[scan][2]
        progress(0.4, "Finding the vessels")
        choices = en_faces.choices(settings.projection)
        projection = preferred if preferred in choices else choices[0]
        if scan.pattern == "raster":
            en_faces.prepare(projection).lines  # noqa: B018 - traced now, while the other core works
    painted = photo.result().with_strokes(settings.fundus_strokes)
    return EyeMaps(settings, scan, picture, network, en_faces, painted, projection)
