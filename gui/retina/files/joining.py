"""Joining the images of study eyes in the background."""

from collections.abc import Hashable, Sequence
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal

from ....core.analysis.visits.pictures import OWN_PICTURE
from ....core.base.progress import Progress, portion
from ....core.io.oct import open_scan
from ....core.project.eye import Eye
from ....core.project.frame.study_eye import StudyEye
from ...state.retina_state import RetinaState
from ...state.worker import Work


def needs_joining(eye: StudyEye) -> bool:
    """Whether an eye has pairs that stand apart, or images that have no place yet."""
    images = [each for each in eye.images if not each.excluded]
    return len({id(eye.frame_of(each)) for each in images}) > 1 or any(
        each.joins and each.base is None for each in images
    )


def join_eye(state: RetinaState, eye: StudyEye) -> None:
    """Join an eye's loose images, and its pairs through their photographs."""
    from ....core.workflows.visits.joining import photographs_as_images

    project = state.document.committed
    stored = project.study_eye_of(eye.images[0])
    photographs = photographs_as_images(project, stored)
    state.document.commit("Join the images", project.with_items(photographs))
    join_in_background(state, "Join the images", stored.ids[:1], bool(photographs))


def add_own_pictures(state: RetinaState, eye: StudyEye) -> None:
    """Make an image of the localizer or the photograph in each scan's file, and join those."""
    shown = {each.picture_key for each in eye.images if each.is_anchor}
    scans = [
        each
        for each in eye.images
        if each.joins and each.size and not (each.is_picture or each.excluded)
        if each.replace(fundus=None).photograph_key not in shown
    ]

    def add(pictures: list[Eye]) -> None:
        project, step = state.document.committed, "Add the scans' own pictures"
        if not pictures:
            state.document.notify("This eye's scans hold no other picture.")
            return
        ids = project.new_ids("eye", len(pictures))
        images = [each.replace(id=new) for each, new in zip(pictures, ids, strict=True)]
        state.document.commit(step, project.with_items(images))
        join_in_background(state, step, ids, extends_last_step=True)

    state.worker.run("Reading the scans", partial(_own_pictures, scans), add)


def _own_pictures(scans: Sequence[Eye], progress: Progress) -> list[Eye]:
    pictures = []
    for number, image in enumerate(scans):
        scan = open_scan(
            image.source, portion(progress, number / len(scans), (number + 1) / len(scans))
        )
        if picture := scan.fundus or scan.localizer:
            labels = {name: getattr(image, name) for name in ("subject", "side", "visit", "date")}
            source = image.source.replace(picture_size=picture.size)
            pictures.append(
                Eye(
                    id="",
                    source=source,
                    joins=True,
                    is_picture=True,
                    modality=OWN_PICTURE,
                    **labels,
                )
            )
    return pictures


def join_in_background(
    state: RetinaState, step: str, image_ids: Sequence[str], extends_last_step: bool
) -> None:
    """Join the study eyes of some images as one undo step, each as it is when its turn comes."""
    project = state.document.committed
    wanted = set(image_ids)
    eyes = [each.ids for each in project.study_eyes() if wanted.intersection(each.ids)]
    _Joining(state, step, state.document.history.last_step if extends_last_step else object(), eyes)


class _Joining(QObject):
    """Takes each image into the project as soon as it is joined, so that Cancel keeps it."""

    _joined = Signal(object, object)

    def __init__(
        self, state: RetinaState, step: str, merge_key: Hashable, eyes: list[tuple[str, ...]]
    ) -> None:
        super().__init__(state)
        self._state, self._step, self._merge_key = state, step, merge_key
        self._joined.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        self._job = state.worker.run_each("Joining", eyes, self._prepare, lambda _: None)
        state.worker.finished.connect(self.deleteLater)

    def _prepare(self, ids: tuple[str, ...]) -> Work[None] | None:
        project = self._state.document.committed
        if (first := next((each for each in project.eyes if each.id in ids), None)) is None:
            return None
        eye = project.study_eye_of(first)
        images = {each.id: each for each in project.eyes if each.id in eye.ids}
        fellow = [e for e in project.eyes if e.subject == eye.subject and e.id not in images]

        def join(progress: Progress) -> None:
            from ....core.workflows.visits.joining import join_one_by_one

            for image in join_one_by_one(list(images.values()), progress, fellow):
                self._joined.emit(images[image.id], image)
                images[image.id] = image

        return join

    def _receive(self, before: Eye, after: Eye) -> None:
        if self._state.worker.is_pending(self._job):
            # An image that was tried as the reference may rightly end with no result.
            result = before.replace(automatic=None), after
            self._state.document.apply_results(self._step, [result], self._merge_key)
