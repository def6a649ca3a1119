"""The state of the Retina tab."""

from collections.abc import Collection, Sequence
from typing import Any

from PySide6.QtCore import Signal

from ...core.base.progress import Progress
from ...core.base.types import Array
from ...core.project.annotation import Annotation
from ...core.project.eye import Eye
from ...core.project.frame.eye_frame import EyeFrame
from ...core.project.frame.study_eye import StudyEye
from ...core.project.locks import Edits
from ...core.project.project import Project
from .document import Document
from .eye_geometry import EyeGeometry
from .eye_loading import EyeLoader
from .grouping import Branch, BySubject, name_in
from .outline_loading import OutlineLoader
from .pen_choice import PenChoice
from .tab_state import TabState
from .thickness_loading import ThicknessLoader
from .worker import Worker

GUIDANCE = {"window", "en_face_strokes", "fundus_strokes", "rejected"}
"""The fields by which a person steers an eye's fit."""
_FIT_INPUTS = GUIDANCE | {"method", "projection", "scan_mm", "vessel_weights"}
_STRETCH = 3


class RetinaState(TabState[Eye]):
    """The project's eyes, with the pictures and vessel maps of the one on show.

    Attributes
    ----------
    bscan_stretch
        How many times its true depth a B-scan is shown.
    """

    noun = "eye"
    geometry: EyeGeometry
    visits_requested = Signal()
    """The Visits page should be shown, at the selected image's eye."""

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document, worker)
        self.loader = EyeLoader(document, worker, self.update)
        self.thickness = ThicknessLoader(worker, self.update)
        self.grouping = BySubject()
        self.geometry = EyeGeometry(self.selection, self.loader)
        self.bscan_stretch = _STRETCH
        self.pen = PenChoice()
        self.outlines = OutlineLoader(worker, self.update)
        self._shared: tuple[Project | None, tuple[Eye, ...]] = None, ()
        self._visible: dict[tuple[int, str], tuple[Eye, Eye]] = {}
        self._joined: tuple[list[Annotation], object, list[Annotation]] = [], None, []
        self._outlined: tuple[Project | None, str] = None, ""
        self.grader.changed.connect(self._grader_changed)

    @property
    def study_eye(self) -> StudyEye | None:
        """The eye that the image on show belongs to, without the preview of any drag."""
        return self.document.committed.study_eye_of(self.item) if self.item else None

    @property
    def frame(self) -> EyeFrame | None:
        """The images that it is joined to."""
        return self.document.committed.frame_of(self.item) if self.item else None

    @property
    def is_on_itself(self) -> bool:
        """Whether the image on show is its own photograph, so that there is no match to judge."""
        return bool(self.item and self.item.is_picture and self.item.is_on_itself)

    def canvas_titles(self) -> tuple[str, str]:
        """Return what to call the image on show, and the photograph that it is laid on."""
        eye, frame, pictures = self.item, self.frame, self.loader.pictures
        if eye is None or frame is None or pictures is None:
            return "", ""
        side = f"{eye.known_side[0]} eye" if eye.known_side[0] else ""
        own = "OCT, en face"
        if pictures.own:
            own = _capital(eye.modality) or ("This picture" if eye.joins else "Second picture")
        own, photograph = _listed(own, eye.visit), "Photograph"
        if self.is_on_itself:
            photograph = own
        elif eye.rests_on_projection:
            photograph = "The same, with square pixels"
        elif eye.joins and (owner := frame.image_of(eye.photograph_key)) and owner.id != eye.id:
            return _listed(
                own, side
            ), f"Match to: {_listed(owner.visit, owner.modality or owner.id)}"
        return own, _listed(photograph, side)

    def scale_text(self) -> str:
        """Say which scale the eye's lengths and areas rest on, and what speaks against it."""
        scale = self.frame.scale if self.frame else None
        if scale is None:
            return "This eye has no scale, so sizes are in pixels."
        return f"{scale.text} {scale.verdict.message}".strip()

    def toggle_true_scale(self) -> None:
        """Show B-scans at true scale, or stretched in depth again, as devices do."""
        self.bscan_stretch = 1 if self.bscan_stretch > 1 else _STRETCH
        self.interrupt()
        self.update()

    def may_see(self, annotation: Annotation) -> bool:
        return self.grader.may_see(annotation)

    def signed(self, annotation: Annotation) -> Annotation:
        if annotation.is_outline:
            colour = self.pen.colour(self.document.committed)
            annotation = annotation.replace(lesion_class=self.pen.lesion_class, colour=colour)
        return annotation.sign(self.grader.name)

    def set_annotations(self, step: str, visible: Sequence[Annotation]) -> None:
        """Replace the marks that the grader sees on the image on show, and select a new one."""
        if (eye := self.item) is None:
            return
        marks = (*(each for each in eye.annotations if not self.may_see(each)), *visible)
        old = set(map(id, eye.annotations))
        new = [index for index, each in enumerate(marks) if id(each) not in old]
        self.selection.mark = ("annotations", new[0]) if new else None
        self.document.edit(step, eye.id, False, annotations=marks)

    def visible_annotations(self, eye: Eye) -> list[Annotation]:
        """Return those of an eye's marks that the grader may see."""
        return list(filter(self.grader.may_see, eye.annotations))

    def joined_extents(self) -> list[Annotation]:
        """Return the outlines that the visible extents of the image on show join into."""
        eye = self.item
        extents = [m for m in self.visible_annotations(eye) if m.shape == "extent"] if eye else []
        if extents != self._joined[0] or (eye and eye.size) != self._joined[1]:
            outlines = []
            if eye and extents:
                from ...core.analysis.lesions.extents import join_extents

                outlines = [
                    j.outline for j in join_extents(eye.model_copy(update={"annotations": extents}))
                ]
            self._joined = extents, eye and eye.size, outlines
        return self._joined[2]

    def visible_project(self) -> Project:
        """Return the project as the grader may see it, to measure and plot from. Never save it."""
        project, grader = self.document.committed, self.grader
        if not grader.is_blind:
            return project.with_shared_facts()
        # An image that is the same as before must give the same copy, or nothing stays cached.
        last, self._visible = self._visible, {}
        for eye in project.eyes:
            key = id(eye), grader.name
            self._visible[key] = last.get(key) or (
                eye,
                eye.model_copy(update={"annotations": tuple(self.visible_annotations(eye))}),
            )
        eyes = tuple(visible for _, visible in self._visible.values())
        return project.model_copy(update={"eyes": eyes}).with_shared_facts()

    def items(self) -> tuple[Eye, ...]:
        document = self.document
        if self._shared[0] is not document.committed:
            self._shared = document.committed, document.committed.with_shared_facts().eyes
        rows = list(zip(document.project.eyes, document.committed.eyes, strict=True))
        if any(
            now is not old and (now.fovea, now.disc) != (old.fovea, old.disc) for now, old in rows
        ):
            return document.project.with_shared_facts().eyes
        # In any other drag the eye's facts wait for its end, since finding them is slow.
        return tuple(
            shared if now is old else now
            for (now, old), shared in zip(rows, self._shared[1], strict=True)
        )

    def label(self, item: Eye) -> str:
        # The files of one eye's visits tend to differ only in the middle of a long name.
        is_described = item.joins and item.visit and item.modality
        return _listed(item.visit, item.modality) if is_described else self.file_name(item)

    def file_name(self, item: Eye) -> str:
        """Return what to call an image's file: for a blind grader, the image's id."""
        if self.grader.is_blind:
            return item.id
        path, series = item.source.path, item.source.scene
        # A folder of B-scans tends to have the same name for every eye.
        name = path.name if path.suffix else f"{path.parent.name}/{path.name}"
        return f"{name} #{series + 1}" if series else name

    def details(self, item: Eye) -> str:
        if self.label(item) != (name := self.file_name(item)):
            return name
        return _listed(item.visit, str(item.date or ""), item.modality)

    @staticmethod
    def read_thumbnail(item: Eye) -> Array:
        from ...core.io.oct import open_photograph

        if item.joins and item.is_picture:
            return open_photograph(item.source, item.source).rgb(128)
        return open_photograph(item.source, item.fundus).rgb(128)

    def load_images(self) -> None:
        self._follow_outlines()
        self.loader.follow(self.item)
        if not self.document.previewing:
            self.geometry.follow(self.frame)
            self.geometry.fundus_um = self.item.fundus_um if self.item else None
            loader = self.loader
            is_idle = not self.worker.working and bool(loader.vessels or loader.problem)
            scan = loader.pictures.scan if loader.pictures else None
            self.thickness.follow(self.item, scan, is_idle)

    def _follow_outlines(self) -> None:
        eye, project = self.item, self.document.committed
        last_project, last_id = self._outlined
        if project is not last_project or (eye.id if eye else "") != last_id:
            self._outlined = project, eye.id if eye else ""
            self.outlines.follow(eye, self.visible_project().study_eye_of(eye) if eye else None)

    def _grader_changed(self) -> None:
        self._outlined = None, ""
        self.outlines.follow(None, None)
        self._list_again()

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


def _listed(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _register(eye: Eye, progress: Progress) -> Eye:
    """Register an eye. A window that a person placed gives way to the fit that starts from it."""
    from ...core.workflows.eyes import register

    eye = register(eye, progress)
    fitted = eye.automatic and eye.automatic.transform
    placed_by_window = eye.window and eye.manual and not eye.landmarks_alone
    return eye.replace(manual=None) if fitted and placed_by_window else eye
