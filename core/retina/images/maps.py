"""An eye's images and vessel maps, shared between the registration and the display."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from ...base.compute import helpers, one_thread
from ...base.progress import Progress, portion, silent
from ...base.types import XY, Array, Mask, Points
from ...data.registration import Projection
from ...data.source import Source
from ...io.images import Picture
from ...io.oct import Scan, open_photograph, open_scan
from ...project.eye import Eye
from ..vessels.network import UNet
from ..vessels.segmentation import THRESHOLD, vessel_network
from .en_faces import EnFaces
from .working_images import View

_DISPLAY_SIDE = 2048

_en_faces: WeakKeyDictionary[Scan, tuple[XY | None, UNet, EnFaces]] = WeakKeyDictionary()
picture_view = lru_cache(maxsize=3)(View.of_picture)


@dataclass(frozen=True, eq=False)
class EyeMaps:
    """An eye's pixels, with a person's strokes painted into the vessel maps.

    Each array covers its whole image, at a resolution of its own.
    """

    eye: Eye
    scan: Scan
    picture: Picture
    network: UNet
    en_faces: EnFaces
    photo: View
    projection: Projection

    def scan_view(self, projection: Projection | None = None, aspect: float | None = None) -> View:
        """Return the scan as the registration sees it."""
        view = self.en_faces.view(projection or self.projection, aspect)
        return view.with_strokes(self.eye.en_face_strokes)

    @cached_property
    def view(self) -> View:
        """The scan's view in the projection in use."""
        return self.scan_view()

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
        return self.view.on_full(self.view.probability) > THRESHOLD

    @cached_property
    def fundus_vessels(self) -> Mask:
        """The photograph's vessels."""
        return self.photo.probability > THRESHOLD

    @cached_property
    def vessel_points(self) -> Points:
        """Points along the scan's surer vessels, in scan pixels."""
        if self.scan.pattern != "raster":
            return np.empty((0, 2))
        lines = self.view.lines
        return self.view.to_full(lines.subset(lines.weights > 0.3).thinned(2500).points)


@one_thread()
def eye_maps(eye: Eye, progress: Progress = silent) -> EyeMaps:
    """Read an eye's files and find their vessels. The work is kept for the next call."""
    scan = open_scan(eye.source, portion(progress, 0, 0.5))
    network = vessel_network(eye.vessel_weights.path if eye.vessel_weights else None)
    progress(0.5, "Finding the vessels")
    if eye.fundus:
        changed = eye.fundus.path.stat().st_mtime_ns if eye.fundus.path.exists() else 0
        picture = _photograph(eye.fundus, changed)
    else:
        picture = open_photograph(eye)
    # The two images have nothing to do with each other yet, so each takes a core.
    with helpers(1) as beside:
        photo = beside.submit(picture_view, picture, network)
        scan_mm = eye.scan_mm or scan.scan_mm
        if scan not in _en_faces or _en_faces[scan][:2] != (scan_mm, network):
            _en_faces[scan] = scan_mm, network, EnFaces(scan, scan_mm, network)
        en_faces = _en_faces[scan][2]
        progress(0.7, "Finding the vessels")
        choices = en_faces.choices(eye.projection)
        used = eye.automatic.projection if eye.automatic else None
        projection = used if used in choices else choices[0]
        if scan.pattern == "raster":
            en_faces.view(projection).lines  # noqa: B018 - traced now, while the other core works
    painted = photo.result().with_strokes(eye.fundus_strokes)
    return EyeMaps(eye, scan, picture, network, en_faces, painted, projection)


@lru_cache(maxsize=2)
def _photograph(source: Source, changed: int) -> Picture:
    return open_photograph(Eye(id="", source=source, fundus=source))
