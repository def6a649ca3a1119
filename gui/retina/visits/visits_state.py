"""Which eye, visit and pictures the Visits page shows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from ....core.analysis.visits.pictures import EyePicture, list_pictures, scan_paths, trusted_among
from ....core.base.types import Points
from ....core.project.eye import Eye
from ....core.project.frame.eye_frame import EyeFrame
from ....core.project.frame.study_eye import StudyEye, Visit
from ...state.retina_state import RetinaState
from .loads import Loads

View = Literal["One visit", "Flicker", "Side by side", "Difference", "Thickness change"]
_VISIT_COLOURS = ("#56b4e9", "#f0e442", "#ff7ac8", "#2fe0a0", "#ff9a3c", "#b9a2ff")


class Choice(NamedTuple):
    """A visit, by its index, with all its pictures of one kind or only the one with this key."""

    visit: int
    key: str = ""


class PlacedScan(NamedTuple):
    """A volume in the frame."""

    image: Eye
    visit: int
    paths: Points
    is_sure: bool


@dataclass(frozen=True)
class Shown:
    """The pictures that stand for a choice.

    Attributes
    ----------
    left_out
        Those of the same kind whose place is doubtful.
    is_doubtful
        Whether one that is shown is not `ok`.
    """

    choice: Choice
    title: str
    pictures: tuple[EyePicture, ...] = ()
    left_out: tuple[EyePicture, ...] = ()
    is_doubtful: bool = False


class VisitsState(QObject):
    """Follows the Retina tab's selected image to its study eye. Drawers only read it.

    Attributes
    ----------
    scans
        Each volume in `frame`, with its visit's index and its paths there.
    frame
        That of the picture which is shown alone, or else the eye's main one.
    current, other
        The visit on show, and the one that the user chose to compare it with.
    cursor
        A point of the frame.
    """

    changed = Signal()
    tab_requested = Signal()

    def __init__(self, tab: RetinaState, parent: QObject) -> None:
        super().__init__(parent)
        self.tab, self.document = tab, tab.document
        self.loads = Loads(tab.worker, self.update)
        self.study_eye: StudyEye | None = None
        self.frame: EyeFrame | None = None
        self.pictures: list[EyePicture] = []
        self.scans: list[PlacedScan] = []
        self.view: View = "One visit"
        self.current, self.kind = Choice(0), ""
        self.other: Choice | None = None
        self.cursor: Points | None = None
        self.with_doubtful = self.scans_on_top = self.is_true_to_scale = False
        self.is_matched = True
        self.outlines: Literal["all", "own", "none"] = "all"
        self._identity: Hashable = None
        self._is_shown = self._is_drawing = False
        self.document.replaced.connect(self._forget)
        for signal in (self.document.changed, tab.selection.changed, tab.grader.changed):
            signal.connect(self.update)
        for signal in (tab.worker.started, tab.worker.finished, tab.statuses.changed):
            signal.connect(self.update)

    @property
    def visits(self) -> tuple[Visit, ...]:
        """The eye's visits, from the first."""
        return self.study_eye.visits if self.study_eye else ()

    @property
    def kinds(self) -> list[str]:
        """The kinds of picture in the frame, the one that most visits have first."""
        joined = [each for each in self.pictures if each.frame is self.frame]

        def precedence(kind: str) -> tuple[int, bool, bool]:
            own = [each for each in joined if each.kind == kind]
            is_reference = any(each.key == each.frame.key for each in own)
            return -len({each.visit for each in own}), own[0].role == "en face", not is_reference

        return sorted(dict.fromkeys(each.kind for each in joined), key=precedence)

    @property
    def kind_shown(self) -> str:
        """The kind that the user chose, if the frame has it, or else the first."""
        kinds = self.kinds
        return self.kind if self.kind in kinds else next(iter(kinds), "")

    def pair(self, current: Choice | None = None) -> tuple[Choice, ...]:
        """Return a choice and what it is compared with, the earlier first. There may be nothing."""
        current = current or self.current
        singles = [Choice(each.visit, each.key) for each in self.pictures]
        candidates = [self.other, *map(Choice, range(len(self.visits))), *singles]
        shown = set(self.shown(current).pictures)
        for other in filter(None, candidates):
            is_apart = other.visit != current.visit or not shown & {*self.shown(other).pictures}
            if is_apart and (not other.key or self.shown(other).pictures):
                return (other, current) if other.visit <= current.visit else (current, other)
        return (current,)

    def shown(self, choice: Choice) -> Shown:
        """Return a choice's pictures. A visit that lacks the chosen kind shows another."""
        own = [p for p in self.pictures if p.visit == choice.visit and p.frame is self.frame]
        if choice.key:
            own = [each for each in own if each.key == choice.key]
        if not own:
            return Shown(choice, self.name_of(choice.visit))
        kind = next(k for k in (self.kind_shown, *self.kinds) if any(p.kind == k for p in own))
        own = [each for each in own if each.kind == kind]
        used = trusted_among(own, self.with_doubtful) or own[:1]
        name = self.tab.file_name(used[0].image) if choice.key else kind
        fields = f", {len(used)} fields" if used[1:] else ""
        return Shown(
            choice,
            f"{self.name_of(choice.visit)}: {name}{fields}",
            tuple(used),
            tuple(each for each in own if each not in used),
            any(each.verdict.status != "ok" for each in used),
        )

    def status_of(self, image: Eye) -> tuple[str, str]:
        """Return an image's status as the Retina tab lists it, and what is wrong with its files."""
        listed, statuses = self.tab.selection.by_id.get(image.id, image), self.tab.statuses
        return "excluded" if image.excluded else statuses.status(listed)[0], statuses.file_problem(
            listed
        )

    def name_of(self, visit: int) -> str:
        """Return a visit's name, or its number if it has none."""
        return self.visits[visit].name or f"Visit {visit + 1}"

    @staticmethod
    def colour_of(visit: int) -> str:
        """Return the colour of a visit's outlines."""
        return _VISIT_COLOURS[visit % len(_VISIT_COLOURS)]

    def neighbours(self) -> list[Choice]:
        """Return the visits that one step leads to."""
        near = (self.current.visit + 1, self.current.visit - 1)
        return [Choice(visit) for visit in near if 0 <= visit < len(self.visits)]

    def set(self, **fields: object) -> None:
        """Change some of the attributes, and have the page drawn."""
        for name, value in fields.items():
            setattr(self, name, value)
        self.update()

    def go_to_scan(self, image_id: str) -> None:
        """Put the cursor in the middle of a volume, if the frame has it."""
        for image, visit, *_ in (each for each in self.scans if each.image.id == image_id):
            assert self.frame and image.size
            middle = np.floor_divide(image.size, 2)
            self.current = self.current if self.current.visit == visit else Choice(visit)
            self.set(cursor=self.frame.carry(middle, image.own_key, self.frame.key))

    def step(self, by: int) -> None:
        """Show a later or an earlier visit."""
        if 0 <= self.current.visit + by < len(self.visits):
            self.set(current=Choice(self.current.visit + by))

    def set_shown(self, shown: bool) -> None:
        """Say whether the page is on screen. A hidden one reads nothing."""
        self._is_shown = shown
        self.loads.try_again()
        self.update() if shown else self.loads.stop()

    def update(self) -> None:
        """Follow the document, have the page drawn, and start whatever that lacked."""
        if not self._is_shown or self.document.previewing:
            return
        if self._is_drawing:
            QTimer.singleShot(0, self, self.update)
            return
        self._is_drawing = True
        try:
            self._follow()
            with self.loads.asking():
                self.changed.emit()
        finally:
            self._is_drawing = False

    def _forget(self) -> None:
        self.loads.clear()
        self._identity = None

    def _follow(self) -> None:
        project, item = self.tab.visible_project(), self.tab.item
        eye = project.study_eye_of(item) if item and project.find(item.id) else None
        if eye is not self.study_eye:
            self.study_eye, self.pictures = eye, list_pictures(eye) if eye else []
        identity = eye and ((eye.subject, eye.side) if eye.subject and eye.side else eye.ids)
        if identity != self._identity:
            self._identity, self.frame, self.cursor, self.scans = identity, None, None, []
            self.current, self.other, self.kind = Choice(0), None, ""
        self.current = self._valid(self.current) or Choice(max(len(self.visits) - 1, 0))
        self.other = self.other and self._valid(self.other)
        alone = next((each for each in self.pictures if each.key == self.current.key), None)
        frame = alone.frame if alone else eye.frames[0] if eye else None
        if self.frame and frame and self.cursor is not None and frame.key != self.frame.key:
            self.cursor = frame.carry([self.cursor], self.frame.key, frame.key)[0]
        if self.cursor is not None and not np.isfinite(self.cursor).all():
            self.cursor = None
        if frame is not self.frame:
            self.frame, self.scans = frame, self._scans_in(frame) if frame else []

    def _scans_in(self, frame: EyeFrame) -> list[PlacedScan]:
        joined = {each.id for each in frame.images if each.size and each.transform()}
        return [
            PlacedScan(image, number, scan_paths(frame, image), image.verdict().status == "ok")
            for number, visit in enumerate(self.visits)
            for image in visit.images
            if image.id in joined and not (image.is_picture or image.excluded)
        ]

    def _valid(self, choice: Choice) -> Choice | None:
        """Follow a choice through edits, which can move a picture to another visit or remove it."""
        moved = [Choice(each.visit, each.key) for each in self.pictures if each.key == choice.key]
        if moved:
            return choice if choice in moved else moved[0]
        return Choice(choice.visit) if choice.visit < len(self.visits) else None
