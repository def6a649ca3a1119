"""Carrying the outlines of an eye's other images to the one on show, and adding up its visit's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ...core.base.progress import Progress
from ...core.base.types import Points
from ...core.project.annotation import Annotation
from ...core.project.eye import Eye
from ...core.project.frame.study_eye import StudyEye
from .worker import Worker

if TYPE_CHECKING:
    from ...core.analysis.lesions.measuring import LesionVisit


@dataclass(frozen=True, eq=False)
class Carried:
    """Another image's outline, with its rings on the `en_face` and the `fundus` canvas.

    `visit` names the visit that it is from, or is "" for the visit on show.
    """

    outline: Annotation
    visit: str
    paths: dict[str, list[Points]]


class OutlineLoader:
    """Follows the image on show in the background.

    Attributes
    ----------
    carried
        These stay while an edit is followed, so that they do not blink.
    totals
        All of the visit's lesions, for each class and grader. None while they are measured.
    """

    def __init__(self, worker: Worker, loaded: Callable[[], None]) -> None:
        self._worker, self._loaded = worker, loaded
        self.carried: list[Carried] = []
        self.totals: list[LesionVisit] | None = []
        self._followed: tuple[str, StudyEye | None] = "", None

    def follow(self, eye: Eye | None, study_eye: StudyEye | None) -> None:
        """Start whatever is needed. `study_eye` holds only the marks that may be shown."""
        last_id, last_study_eye = self._followed
        self._followed = eye.id if eye else "", study_eye
        if self._followed == (last_id, last_study_eye):
            return
        if self._followed[0] != last_id:
            self.carried = []
        if eye and study_eye and any(image.annotations for image in study_eye.images):
            self.totals = None
            self._worker.latest(self, partial(_gather, study_eye, eye), self._keep)
        else:
            self.forget()

    def forget(self) -> None:
        """Drop what is loaded, and what is on its way."""
        self._worker.forget(self)
        self.carried, self.totals = [], []

    def _keep(self, found: tuple[list[Carried], "list[LesionVisit]"]) -> None:
        self.carried, self.totals = found
        self._loaded()


def _gather(
    study_eye: StudyEye, eye: Eye, progress: Progress
) -> tuple[list[Carried], "list[LesionVisit]"]:
    from ...core.analysis.lesions.carrying import carry_outline, outlines_of
    from ...core.analysis.lesions.measuring import measure_lesions

    frame, own_visit = study_eye.frame_of(eye), study_eye.visit_of(eye)
    keys, carried = {"en_face": eye.own_key, "fundus": eye.photograph_key}, []
    for image in (image for image in frame.images if image.id != eye.id):
        progress(0, "")
        visit = study_eye.visit_of(image)
        name = "" if visit is own_visit else visit.name or str(visit.date or "another visit")
        for outline in outlines_of(image):
            paths = {on: carry_outline(frame, image, outline, key) for on, key in keys.items()}
            carried.append(Carried(outline, name, paths))
    measured = measure_lesions(study_eye)
    lesions, totals = (
        [row for each in series for row in each.visits if study_eye.visits[row.index] is own_visit]
        for series in (measured.lesions, measured.totals)
    )
    # The lesions' notes tell which outlines a total leaves out.
    notes = tuple(note for row in lesions for note in row.notes)
    return carried, [replace(total, notes=notes) for total in totals]
