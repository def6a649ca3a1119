"""How the Retina tab's canvases relate to the eye on show."""

import numpy as np

from ...core.analysis import annotations
from ...core.base.types import XY, Points
from ...core.geometry.stages import Affine, RowShift
from ...core.geometry.transform import Transform
from ...core.project.annotation import Annotation
from ...core.project.eye import Eye
from ...core.project.frame.eye_frame import EyeFrame
from .eye_loading import EyeLoader, Pictures
from .geometry import CanvasGeometry, Surface
from .selection import Selection

_TICK = 0.03  # of a B-scan's depth, above and below an extent's ends


class EyeGeometry(CanvasGeometry[Eye]):
    """The en face image, the photograph and the B-scan.

    Attributes
    ----------
    fundus_um
        The size of the photograph's pixels, which holds still during a drag.
    """

    source_image, target_image = "en_face", "fundus"
    refusal = (
        "This is the picture that it is matched to. Draw in the other view, "
        "or choose that picture in the list."
    )

    def __init__(self, selection: Selection[Eye], loader: EyeLoader) -> None:
        super().__init__(selection)
        self._loader = loader
        self.fundus_um: float | None = None
        self.bscan_row = 0
        self._carried: dict[tuple[int, str], tuple[Annotation, list[Points]]] = {}
        self._carried_by: object = None
        self._sizes: dict[int, tuple[Annotation, annotations.Measurement]] = {}
        self._basis: object = None

    def follow(self, frame: EyeFrame | None) -> None:
        """Forget the sizes that are known if anything has changed in the eye but its marks."""
        eye, images = self._selection.item, frame.images if frame else ()
        unmarked = [dict(image) | {"annotations": ()} for image in images]
        if (basis := (eye and eye.id, self._loader.pictures, unmarked)) != self._basis:
            self._basis, self._sizes = basis, {}

    def starting_transform(self, item: Eye) -> Transform | None:
        pictures = self._loader.pictures
        if pictures is None or pictures.scan.pattern != "raster":
            return None
        return window_transform(pictures, central_window(pictures, self.scan_shape()))

    def scan_shape(self) -> float:
        """Return the scan's height over its width: by its size, or else as its pixels suggest."""
        if self._selection.item is None or self._loader.pictures is None:
            return 1.0
        scan = self._loader.pictures.scan
        width, height = self._selection.item.scan_mm or scan.scan_mm or scan.size
        return (
            height / width
            if self._selection.item.scan_mm or scan.scan_mm or scan.volume is None
            else 1.0
        )

    def target_unit(self) -> tuple[float, str]:
        return (self.fundus_um, "µm") if self.fundus_um else (1.0, "px")

    def measure(self, annotation: Annotation) -> annotations.Measurement:
        assert self._selection.item
        scan = self._loader.pictures.scan if self._loader.pictures else None
        if id(annotation) not in self._sizes:
            size = annotations.measure(self._selection.item, annotation, scan=scan)
            self._sizes[id(annotation)] = annotation, size
        return self._sizes[id(annotation)][1]

    def measured_by(self) -> object:
        return self._basis

    def describe(self, annotation: Annotation) -> str:
        eye = self._selection.item
        places = {
            "bscan": f"B-scan {(annotation.bscan or 0) + 1}",
            "fundus": "the photograph",
            "en_face": "this picture" if eye and eye.is_picture else "the en face image",
        }
        grader = f" by {annotation.grader}" if annotation.grader else ""
        time = f", {annotation.drawn_at:%Y-%m-%d %H:%M}" if annotation.drawn_at else ""
        if annotation.is_copy:
            return f"Copied from {annotation.came_from or 'another visit'}{grader}{time}."
        return f"{annotation.origin.title()} on {places[annotation.image]}{grader}{time}."

    def surface(self, image: str) -> Surface | None:
        eye = self._selection.item
        if eye is None or self._loader.pictures is None:
            return None
        if image == "fundus" and eye.joins:
            if eye.is_picture and eye.is_on_itself:
                return "en_face", None
            if not eye.is_on_itself or eye.rests_on_projection:
                return None  # A shape there would pass for one of another image, or visit.
        return image, self.bscan_row if image == "bscan" else None

    def annotation_paths(self, annotation: Annotation, image: str) -> list[Points]:
        eye, pictures = self._selection.item, self._loader.pictures
        if eye is None or pictures is None:
            return []
        if annotation.shape == "extent":
            is_on_show = (annotation.image, annotation.bscan) == self.surface(image)
            return self._extent_paths(annotation, pictures) if is_on_show else []
        if image == "bscan":
            if annotation.image == "bscan":
                return super().annotation_paths(annotation, image)
            return self.brackets(annotation, self.annotation_paths(annotation, "en_face"))
        # Carrying a shape backwards through a warp is too slow to repeat for each B-scan.
        if (by := (eye.id, pictures, self._selection.transform)) != self._carried_by:
            self._carried = {}
        self._carried_by = by
        if (key := (id(annotation), image)) not in self._carried:
            self._carried[key] = annotation, super().annotation_paths(annotation, image)
        return self._carried[key][1]

    def brackets(self, annotation: Annotation, en_face_paths: list[Points]) -> list[Points]:
        """Return what shows a flat shape on the B-scan: a bracket over the A-scans in it."""
        eye, pictures = self._selection.item, self._loader.pictures
        if not (eye and pictures and pictures.band and en_face_paths):
            return []
        rows = en_face_paths[0][:, 1]
        if not (np.abs(rows - self.bscan_row) <= 0.5).any() and not (
            (rows < self.bscan_row).any() and (rows > self.bscan_row).any()
        ):
            return []
        outer, *holes = (path[np.isfinite(path[:, 0])].tolist() for path in en_face_paths)
        on_scan = annotation.model_copy(
            update={"image": "en_face", "points": outer, "holes": holes}
        )
        top, bottom = np.interp((0.12, 0.9), (0, 1), pictures.band)
        path: list[XY] = []
        for first, last in annotations.on_bscan(eye, on_scan, self.bscan_row):
            path += [(first, bottom), (first, top), (last, top), (last, bottom), (np.nan, np.nan)]
        return [np.array(path)] if path else []

    @staticmethod
    def _extent_paths(extent: Annotation, pictures: Pictures) -> list[Points]:
        ends, volume = np.array(extent.points), pictures.scan.volume
        tick = np.array([0, _TICK * (0 if volume is None else volume.shape[1])])
        return [ends, *(np.array([end - tick, end + tick]) for end in ends)]


def window_transform(pictures: Pictures, window: Points) -> Transform:
    """Return the transform that stretches the scan, gaps and all, over a window's corners."""
    scan, corners = pictures.scan, pictures.corners
    stages: list[RowShift | Affine] = []
    if scan.positions is not None:
        stages.append(RowShift.to_positions(scan.positions))
        corners = stages[0].forward(corners)
    stages.append(Affine.through(corners, window))
    return Transform(source="scan_px", target="fundus_px", stages=tuple(stages))


def central_window(pictures: Pictures, shape: float) -> Points:
    """Return an upright window in the middle of the photograph, `shape` times as high as wide."""
    size = np.array(pictures.photograph.size)
    sides = 0.45 * size.min() * np.array([1, shape]) / max(shape, 1)
    return np.asarray(
        (size - 1) / 2 + ((pictures.corners + 0.5) / pictures.scan.size - 0.5) * sides
    )
