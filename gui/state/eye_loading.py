"""Reading the eye on show in the background: its pictures first, then its vessel maps."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ...core.base.progress import Progress
from ...core.base.types import Array, Mask, Points
from ...core.geometry.pixels import corners
from ...core.project.eye import Eye
from ...core.project.history import pixels_of
from .document import Document
from .worker import Worker

if TYPE_CHECKING:
    from ...core.io.images import Picture
    from ...core.io.oct import Scan
    from ...core.retina.images.maps import EyeMaps

_OVERVIEW_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Pictures:
    """An eye's files, opened.

    Attributes
    ----------
    overview, is_green
        A small copy of the photograph, and whether green marks would be lost on it.
    corners
        The scan's, in the order of `Eye.window`.
    own, own_overview, own_field
        A source that is a flat picture, a small copy, and where that copy shows retina.
    band
        For a volume, the depths between which the retina lies.
    """

    scan: "Scan"
    photograph: "Picture"
    overview: Array
    is_green: bool
    corners: Points
    own: "Picture | None" = None
    own_overview: Array | None = None
    own_field: Mask | None = None
    band: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Vessels:
    """What is drawn of `EyeMaps`, which would otherwise compute it on the GUI thread."""

    maps: "EyeMaps"
    en_face: Array
    en_face_mask: Mask
    fundus_mask: Mask
    points: Points


class EyeLoader:
    """Keeps `pictures` and `vessels` those of the eye on show, or None while they load.

    Attributes
    ----------
    problem
        Why they cannot be had.
    """

    def __init__(self, document: Document, worker: Worker, loaded: Callable[[], None]) -> None:
        self._document, self._worker, self._loaded = document, worker, loaded
        self.pictures: Pictures | None = None
        self.vessels: Vessels | None = None
        self.problem = ""
        self._files: Hashable = None
        self._settings: Hashable = None
        document.replaced.connect(self.forget)

    def forget(self) -> None:
        """Drop what is loaded, and what is on its way."""
        self.pictures = self.vessels = self._files = self._settings = None
        self.problem = ""
        self._worker.forget(self)

    def follow(self, eye: Eye | None) -> None:
        """Start whatever load the eye needs."""
        files = eye and pixels_of(eye)
        if files != self._files:
            self.forget()
            self._files = files
            if eye:
                self._worker.latest(self, partial(_pictures, eye), self._keep_pictures, self._fail)
        if eye is None or self.pictures is None or self._document.previewing:
            return
        if eye.size is None or eye.fundus_size is None:
            sizes = {"size": self.pictures.scan.size, "fundus_size": self.pictures.photograph.size}
            self._document.fill_in(eye.id, **sizes)
        used = eye.automatic and eye.automatic.projection
        settings = (eye.projection, used, eye.scan_mm, eye.en_face_strokes, eye.fundus_strokes)
        if settings != self._settings:
            self._settings = settings
            self._worker.latest(self, partial(_vessels, eye), self._keep_vessels, self._fail)

    def _keep_pictures(self, pictures: Pictures) -> None:
        self.pictures = pictures
        self._loaded()

    def _keep_vessels(self, vessels: Vessels) -> None:
        self.vessels, self.problem = vessels, ""
        self._loaded()

    def _fail(self, error: Exception) -> None:
        self.problem = self._worker.reason(error)
        self._loaded()


def _pictures(eye: Eye, progress: Progress) -> Pictures:
    from ...core.io.images import Picture
    from ...core.io.oct import open_photograph, open_scan
    from ...core.retina.images.showing import is_green, retina_band, retina_field

    scan = open_scan(eye.source, progress)
    photograph = open_photograph(eye.source, eye.fundus)
    overview = photograph.rgb(_OVERVIEW_SIDE)
    pictures = Pictures(scan, photograph, overview, is_green(overview), corners(scan.size))
    if scan.volume is not None:
        return replace(pictures, band=retina_band(scan.volume))
    assert scan.en_face is not None
    own = scan.picture or Picture.of_array(scan.en_face)
    small = own.rgb(_OVERVIEW_SIDE)
    return replace(pictures, own=own, own_overview=small, own_field=retina_field(small))


def _vessels(eye: Eye, progress: Progress) -> Vessels:
    from ...core.project.eye_images import eye_maps

    maps = eye_maps(eye, progress)
    return Vessels(
        maps, maps.en_face, maps.en_face_vessels, maps.fundus_vessels, maps.vessel_points
    )
