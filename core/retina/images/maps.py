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
from ..vessels.network import UNet
from ..vessels.segmentation import THRESHOLD, shipped_network
from .en_faces import EnFaces
from .working_images import WorkingImage

_DISPLAY_SIDE = 2048

_en_faces: WeakKeyDictionary[Scan, tuple[XY | None, UNet, EnFaces]] = WeakKeyDictionary()
prepare_picture = lru_cache(maxsize=3)(WorkingImage.of_picture)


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
