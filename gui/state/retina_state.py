"""The state of the Retina tab."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...core.analysis import annotations
from ...core.base.progress import Progress
from ...core.base.types import XY, Array, Points
from ...core.geometry.stages import Affine, RowShift
from ...core.geometry.transform import Transform
from ...core.project.annotation import Annotation
from ...core.project.eye import Eye
from ...core.project.locks import Edits
from ...core.project.project import Project
from .document import Document
from .eye_loading import EyeLoader, Pictures
from .geometry import CanvasGeometry, Surface
from .grouping import Branch, BySubject, name_in
from .selection import Selection
from .tab_state import TabState
from .thickness_loading import ThicknessLoader
from .worker import Worker

GUIDANCE = {"window", "en_face_strokes", "fundus_strokes", "rejected"}
"""The fields by which a person steers an eye's fit."""
_FIT_INPUTS = GUIDANCE | {"method", "projection", "scan_mm", "vessel_weights"}
_STRETCH = 3


class EyeGeometry(CanvasGeometry[Eye]):
    """The en face image, the photograph and the B-scan.

    Attributes
    ----------
    fundus_um
        The size of the photograph's pixels, which holds still during a drag.
    """

    source_image, target_image = "en_face", "fundus"

    def __init__(self, selection: Selection[Eye], loader: EyeLoader) -> None:
        super().__init__(selection)
        self._loader = loader
        self.fundus_um: float | None = None
        self.bscan_row = 0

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

    def measure(self, annotation: Annotation) -> str:
        scan = self._loader.pictures.scan if self._loader.pictures else None
        return (
            str(annotations.measure(self._selection.item, annotation, scan=scan))
            if self._selection.item
            else ""
        )

    def describe(self, annotation: Annotation) -> str:
        if annotation.image == "bscan":
            return f"On B-scan {(annotation.bscan or 0) + 1}."
        return "On the photograph." if annotation.image == "fundus" else "On the en face image."

    def surface(self, image: str) -> Surface | None:
        if self._loader.pictures is None:
            return None
        return image, self.bscan_row if image == "bscan" else None

    def annotation_points(self, annotation: Annotation, image: str) -> Points | None:
        if self._selection.item is None or self._loader.pictures is None:
            return None
        if image != "bscan" or annotation.image == "bscan":
            return super().annotation_points(annotation, image)
        if (volume := self._loader.pictures.scan.volume) is None:
            return None
        # A flat shape has no depth, so it brackets the A-scans that it covers.
        top, bottom = 0.12 * volume.shape[1], 0.92 * volume.shape[1]
        path: list[XY] = []
        for first, last in annotations.on_bscan(self._selection.item, annotation, self.bscan_row):
            path += [(first, bottom), (first, top), (last, top), (last, bottom), (np.nan, np.nan)]
        return np.array(path) if path else None


class RetinaState(TabState[Eye]):
    """The project's eyes, with the pictures and vessel maps of the one on show.

    Attributes
    ----------
    bscan_stretch
        How many times its true depth a B-scan is shown.
    """

    noun = "eye"
    geometry: EyeGeometry

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document, worker)
        self.loader = EyeLoader(document, worker, self.update)
        self.thickness = ThicknessLoader(worker, self.update)
        self.grouping = BySubject()
        self.geometry = EyeGeometry(self.selection, self.loader)
        self.bscan_stretch = _STRETCH

    @property
    def is_on_itself(self) -> bool:
        """Whether the image on show is its own photograph, so that there is no match to judge."""
        return bool(
            self.item
            and self.item.source == self.item.fundus
            and self.loader.pictures
            and self.loader.pictures.own
        )

    def canvas_titles(self) -> tuple[str, str]:
        """Return what to call the image on show, and the photograph that it is laid on."""
        eye, pictures = self.item, self.loader.pictures
        own = (
            ((eye and eye.modality) or "Second picture")
            if pictures and pictures.own
            else "OCT, en face"
        )
        side = eye and eye.known_side[0]
        return own, "Photograph" + (f", {side} eye" if side else "")

    def toggle_true_scale(self) -> None:
        """Show B-scans at true scale, or stretched in depth again, as devices do."""
        self.bscan_stretch = 1 if self.bscan_stretch > 1 else _STRETCH
        self.interrupt()
        self.update()

    def visible_annotations(self, eye: Eye) -> list[Annotation]:
        """Return those of an eye's marks that the grader may see."""
        return list(filter(self.grader.may_see, eye.annotations))

    def visible_project(self) -> Project:
        """Return the project as the grader may see it, to measure and plot from. Never save it."""
        project = self.document.committed
        if not self.grader.is_blind:
            return project
        return project.with_items(
            eye.replace(annotations=self.visible_annotations(eye)) for eye in project.eyes
        )

    def items(self) -> tuple[Eye, ...]:
        return self.document.project.with_shared_facts().eyes

    def label(self, item: Eye) -> str:
        if self.grader.is_blind:
            return item.id
        path, series = item.source.path, item.source.scene
        # A folder of B-scans tends to have the same name for every eye.
        name = path.name if path.suffix else f"{path.parent.name}/{path.name}"
        return f"{name} #{series + 1}" if series else name

    def details(self, item: Eye) -> str:
        return ", ".join(map(str, filter(None, (item.visit, item.date, item.modality))))

    @staticmethod
    def read_thumbnail(item: Eye) -> Array:
        from ...core.io.oct import open_photograph

        return open_photograph(item.source, item.fundus).rgb(128)

    def load_images(self) -> None:
        self.loader.follow(self.item)
        if not self.document.previewing:
            self.geometry.fundus_um = self.item.fundus_um if self.item else None
            loader = self.loader
            is_idle = not self.worker.working and bool(loader.vessels or loader.problem)
            scan = loader.pictures.scan if loader.pictures else None
            self.thickness.follow(self.item, scan, is_idle)

    def side_edits(self, ids: Collection[str], branch: Branch) -> Edits:
        side = {"Left eye": "left", "Right eye": "right"}.get(name_in(branch, "eye"))
        moved = (eye for eye in self.items() if eye.id in ids)
        return {eye.id: {"side": side} for eye in moved if side and eye.known_side[0] != side}

    def register(self, eyes: Sequence[Eye]) -> None:
        """Register eyes in the background."""
        self.run_each("Register", eyes, _register)
        if any(eye.landmarks_alone for eye in eyes):
            self.document.notify("Your landmarks stay in force. See Discard my corrections.")

    def edit_and_refit(self, step: str, **fields: Any) -> None:
        """Change what the current eye's fit goes by, and fit again. Both undo as one step."""
        if self.item is None:
            return
        document, earlier = self.document, self.document.history.last_step
        document.edit(step, self.item.id, False, **fields)
        eye, edited = self.item, document.history.last_step

        def is_wanted() -> bool:
            now = document.committed.find(eye.id)
            return all(getattr(now, name, None) == getattr(eye, name) for name in _FIT_INPUTS)

        if edited is not earlier:
            self.run_each(step, [eye], _register, edited, is_wanted)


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


def _register(eye: Eye, progress: Progress) -> Eye:
    """Register an eye. A window that a person placed gives way to the fit that starts from it."""
    from ...core.workflows.eyes import register

    eye = register(eye, progress)
    fitted = eye.automatic and eye.automatic.transform
    placed_by_window = eye.window and eye.manual and not eye.landmarks_alone
    return eye.replace(manual=None) if fitted and placed_by_window else eye
