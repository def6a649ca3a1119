"""The pictures of a study eye, by visit and by kind, and reading them for its frame."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy import ndimage

from ...base.progress import Progress, silent
from ...base.types import Array, Points, Size
from ...data.pictures.picture import Picture
from ...data.verdict import Verdict
from ...geometry.pixels import border, pixel_grid
from ...geometry.tracks import Tracks
from ...io.oct import open_scan
from ...project.annotation import Surface
from ...project.eye import Eye
from ...project.eye_images import open_picture, open_target
from ...project.frame.eye_frame import EyeFrame
from ...project.frame.study_eye import StudyEye
from ...project.specimen import name_key
from ...retina.images.projection import project
from ..shown_eye import kept_of
from .placing import FieldPicture, Placed

MAX_SIDE = 4096
OWN_PICTURE = "Scan's own picture"
"""The kind of a localizer or a photograph that lies in a scan's file."""
_TRACK_POINTS = 128
_ROW_BLUR = 0.04  # of the B-scans


@dataclass(frozen=True, eq=False)
class EyePicture:
    """Something of an eye that can be shown in its frame.

    Attributes
    ----------
    role
        Whether it is the image itself, a volume's projection, or the photograph that it came with.
    visit
        An index into the study eye's visits.
    kind
        The modality as first typed, or a plain word. Pictures of one kind make a mosaic.
    """

    image: Eye
    role: Literal["picture", "en face", "photograph"]
    visit: int
    kind: str
    frame: EyeFrame

    @property
    def key(self) -> str:
        """The name of its pixels in the frame."""
        return self.image.photograph_key if self.role == "photograph" else self.image.own_key

    @property
    def surface(self) -> Surface:
        """What an outline that is drawn on it lies on, among its image's annotations."""
        return "fundus" if self.role == "photograph" else "en_face"

    @property
    def size(self) -> Size | None:
        """The width and height, once its file has been read."""
        return self.image.fundus_size if self.role == "photograph" else self.image.size

    @property
    def content(self) -> Hashable:
        """What tells its pixels from any others."""
        image = self.image
        source = image.fundus if self.role == "photograph" and image.fundus else image.source
        return self.role, source, image.projection if self.role == "en face" else ""

    @cached_property
    def placement(self) -> int:
        """What tells its place in the frame from any other."""
        transform = self.frame.transform(self.key, self.frame.key)
        return hash(transform and transform.model_dump_json())

    @cached_property
    def border(self) -> Points:
        """A closed path around it, in the frame."""
        return self.frame.carry(border(self.size or (1, 1), 24), self.key, self.frame.key)

    def reach(self, points: Points) -> Array:
        """Return how far (n, 2) points of the frame are from its middle. Its edge is at 0.5."""
        own = self.frame.carry(points, self.frame.key, self.key)
        shares = np.abs((own + 0.5) / (self.size or (1, 1)) - 0.5).max(axis=-1)
        return np.asarray(np.nan_to_num(shares, nan=np.inf))

    @cached_property
    def verdict(self) -> Verdict:
        """How far its place in the frame can be trusted."""
        if self.role == "photograph" and not self.image.joins:
            return self.frame.verdict(self.key, self.frame.key)
        return self.image.verdict()

    def read(self, progress: Progress = silent, blanked: bool = False) -> FieldPicture:
        """Read its pixels. If `blanked`, they hold only retina, and no burnt-in text."""
        if self.role == "en face":
            scan = open_scan(self.image.source, progress)
            if scan.volume is not None:  # A sum over depth leaves nothing of any text to read.
                pixels = _en_face(scan.volume, self.image)
                return FieldPicture.of(pixels, scan.size, np.ones((2, 2), bool))
            assert scan.en_face is not None
            picture = scan.picture or Picture.of_array(scan.en_face)
        else:
            picture = (open_target if self.role == "photograph" else open_picture)(self.image)
        pixels = picture.rgb(MAX_SIDE)
        progress(0.7, "")
        return FieldPicture.of(
            pixels, picture.size, kept=kept_of(picture, pixels) if blanked else None
        )

    def place(self, pixels: FieldPicture) -> Placed:
        """Lay its pixels on the frame's reference."""
        carry, reference = self.frame.carry, self.frame.key
        return Placed(
            pixels,
            partial(carry, start=self.key, end=reference),
            partial(carry, start=reference, end=self.key),
        )


def list_pictures(study_eye: StudyEye) -> list[EyePicture]:
    """Return each of an eye's pictures once, in the order of the visits. None is excluded."""
    listed = {image.own_key for image in study_eye.images if image.joins}
    spellings: dict[str, str] = {}
    pictures = []
    for number, visit in enumerate(study_eye.visits):
        for image in (each for each in visit.images if not each.excluded):
            for role, kind in _roles(image, listed):
                kind = spellings.setdefault(name_key(kind), kind)
                pictures.append(EyePicture(image, role, number, kind, study_eye.frame_of(image)))
    return pictures


def trusted_among(pictures: Iterable[EyePicture], with_doubtful: bool = False) -> list[EyePicture]:
    """Return the pictures that may go into a mosaic or a difference."""
    statuses = ("ok", "check") if with_doubtful else ("ok",)
    return [each for each in pictures if each.verdict.status in statuses]


def is_raster(image: Eye) -> bool:
    """Whether a volume's B-scans lie side by side. Lines and circles are placed by their tracks."""
    stages = image.base.stages if image.base else ()
    return not image.is_picture and not any(isinstance(stage, Tracks) for stage in stages)


def scan_paths(frame: EyeFrame, image: Eye) -> Points:
    """Return (paths, n, 2) points of the frame: a raster's border, or each other B-scan's track."""
    assert image.size is not None
    paths = border(image.size, 24)[None]
    if not is_raster(image):
        paths = pixel_grid(image.size, (_TRACK_POINTS, image.size[1]))
    return frame.carry(paths, image.own_key, frame.key)


def _roles(
    image: Eye, listed: set[str]
) -> Iterator[tuple[Literal["picture", "en face", "photograph"], str]]:
    has_own = not image.joins or (image.is_root and not image.rests_on_projection)
    if has_own and image.photograph_key not in listed:
        listed.add(image.photograph_key)
        yield "photograph", "Photograph" if image.fundus else OWN_PICTURE
    if image.is_picture:
        yield "picture", image.modality or "Picture"
    elif is_raster(image):
        yield "en face", image.modality or "OCT"


def _en_face(volume: Array, image: Eye) -> Array:
    """Project a volume in the same way at every visit, and even out its B-scans' brightness."""
    projected = project(volume, "mean" if image.projection == "auto" else image.projection)
    levels = np.median(projected, axis=1, keepdims=True)
    smooth = ndimage.gaussian_filter1d(levels, _ROW_BLUR * len(levels), axis=0, mode="nearest")
    projected = projected - levels + smooth
    low, high = np.percentile(projected, (0.5, 99.8))
    # Black stays near where it is, or a slight change would be a large share of a dark part.
    low = max(low - 0.5 * (high - low), min(low, 0))
    return np.asarray(np.clip((projected - low) / (high - low + 1e-9), 0, 1) * 255, np.uint8)
