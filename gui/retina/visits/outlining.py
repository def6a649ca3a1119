"""Drawing a lesion on a visit's picture, and copying it to the next visit."""

from typing import Literal

import numpy as np
from PySide6.QtCore import Qt

from ....core.analysis.lesions.carrying import copy_outlines, image_key, outlines_of
from ....core.analysis.lesions.drawing import Pen, add_area, erase_area, loop_area
from ....core.analysis.lesions.polygons import Area
from ....core.analysis.visits.pictures import EyePicture
from ....core.base.errors import RegistraError
from ....core.base.types import Points
from ....core.project.annotation import Annotation
from ....core.project.eye import Eye
from ...state.pen_choice import PenChoice
from ...tools.tool import SKETCH
from ...widgets.drawing.viewport import PointerOn
from .frame_canvas import FrameCanvas
from .pictures_view import PicturesView
from .visits_state import Choice, Shown, VisitsState

Mode = Literal["draw", "erase"]


class Outlining:
    """Takes the left button while it has a `mode`. An outline is kept in its picture's pixels."""

    def __init__(self, state: VisitsState, pictures: PicturesView) -> None:
        self._state, self._pictures = state, pictures
        self.mode: Mode | None = None
        self._path: list[Points] = []
        for canvas in pictures.canvases:
            canvas.gestures = self
        state.document.interrupted.connect(self.cancel)

    @property
    def known_classes(self) -> list[str]:
        """Those of the eye's outlines, from the first."""
        images = self._state.study_eye.images if self._state.study_eye else ()
        found = (
            each.lesion_class for image in images for each in image.annotations if each.is_outline
        )
        return list(dict.fromkeys(found))

    @property
    def class_in_use(self) -> str:
        """The class of the next outline: the one that was typed, or else the eye's first."""
        return self._state.tab.pen.lesion_class or next(iter(self.known_classes), "")

    def set_mode(self, mode: Mode | None) -> None:
        """Start or stop drawing. That needs a picture which holds still."""
        self.mode, state = mode, self._state
        if mode:
            state.tab.grader.introduce()
        self.cancel()
        for canvas in self._pictures.canvases:
            canvas.setCursor(Qt.CursorShape.CrossCursor if mode else Qt.CursorShape.ArrowCursor)
        if mode and state.view != "Side by side":
            state.view = "One visit"
        if mode and state.outlines == "none":
            state.outlines = "own"
        state.update()

    def press(self, pointer: PointerOn[FrameCanvas]) -> bool:
        self._path = [pointer.xy]
        return bool(self.mode and pointer.canvas.drawn("Pictures"))

    def move(self, pointer: PointerOn[FrameCanvas]) -> None:
        self._path.append(pointer.xy)
        pointer.canvas.set_lines(SKETCH, [[*self._path, self._path[0]]], "selected", 1.5)

    def release(self, pointer: PointerOn[FrameCanvas]) -> None:
        path, shown = (
            np.array([*self._path, pointer.xy]),
            self._pictures.on_show.get(pointer.canvas),
        )
        self.cancel()
        if not pointer.dragged:
            self._state.set(cursor=pointer.xy)
        elif shown and self.mode == "draw":
            self._draw(shown, path)
        elif shown:
            self._erase(shown, path)

    def hover(self, pointer: PointerOn[FrameCanvas]) -> None:
        pass

    def double_click(self, pointer: PointerOn[FrameCanvas]) -> bool:
        return False

    def cancel(self) -> None:
        """Forget the loop in progress."""
        for canvas in self._pictures.canvases:
            canvas.end_drag()
            canvas.remove(SKETCH)

    def drawn_at(self, visit: int) -> list[tuple[Eye, Annotation]]:
        """Return those of a visit's outlines that are the grader's, or nobody's."""
        state = self._state
        images = state.visits[visit].images if visit < len(state.visits) else ()
        joined = (
            {each.id for each in state.frame.images if not each.excluded} if state.frame else ()
        )
        return [
            (image, outline)
            for image in images
            if image.id in joined
            for outline in outlines_of(image)
            if state.tab.grader.may_change(outline)
        ]

    def copy_to_next(self) -> None:
        """Copy the outlines of the visit on show to the next one's picture, and show that."""
        state = self._state
        state.tab.grader.introduce()
        try:
            changed = self._copies_on(state.shown(Choice(state.current.visit + 1)))
        except RegistraError as error:
            state.document.notify(str(error))
            return
        edits = {each.id: {"annotations": each.annotations} for each in changed}
        state.document.edit_many("Copy the outlines", edits)
        state.step(1)

    def confirm(self) -> None:
        """Say that the copies at the visit on show are right as they are."""
        grader, edits = self._state.tab.grader.name, {}
        copies = [each for each in self.drawn_at(self._state.current.visit) if each[1].is_copy]
        for image, _ in copies:
            own = [outline for holder, outline in copies if holder.id == image.id]
            shapes = [a.sign(grader) if a in own else a for a in self._stored(image).annotations]
            edits[image.id] = {"annotations": shapes}
        self._state.document.edit_many("Confirm the outlines", edits)

    def _copies_on(self, later: Shown) -> list[Eye]:
        state, frame, changed = self._state, self._state.frame, dict[str, Eye]()
        if frame is None or not later.pictures:
            raise RegistraError(f"{later.title} has no picture that is joined to the others.")
        for image, outline in self.drawn_at(state.current.visit):
            points = frame.carry(outline.points, image_key(image, outline), frame.key)
            if target := _holder(later, points):
                onto = changed.get(target.image.id) or self._stored(target.image)
                copies = copy_outlines(
                    frame, image, [outline], onto, state.tab.grader.name, target.surface
                )
                changed[onto.id] = onto.replace(annotations=copies)
            else:
                state.document.notify(f"{outline.name} lies outside {later.title}.")
        return list(changed.values())

    def _draw(self, shown: Shown, path: Points) -> None:
        if (picture := _holder(shown, path)) is None:
            self._state.document.notify("Draw inside the picture.")
            return
        # A second stroke must meet the outline that it extends, on whichever field that lies.
        drawn = {image.id for image, _ in self.drawn_at(shown.choice.visit)}
        holders = (p for p in shown.pictures if p.image.id in drawn and _share_on(p, path) == 1)
        picture = next(holders, picture)
        shapes = add_area(self._stored(picture.image).annotations, *self._stroke(picture, path))
        self._state.document.edit("Draw an outline", picture.image.id, annotations=shapes)

    def _erase(self, shown: Shown, path: Points) -> None:
        state, changed = self._state, dict[str, tuple[Annotation, ...]]()
        for each in state.pictures:
            if each.visit == shown.choice.visit and each.frame is state.frame:
                shapes = changed.get(each.image.id, self._stored(each.image).annotations)
                if shapes and (erased := erase_area(shapes, *self._stroke(each, path))) != shapes:
                    changed[each.image.id] = erased
        if not changed:
            state.document.notify("The loop meets no outline of this visit, class and grader.")
        edits = {image_id: {"annotations": shapes} for image_id, shapes in changed.items()}
        state.document.edit_many("Erase from an outline", edits)

    def _stroke(self, picture: EyePicture, path: Points) -> tuple[Area, Pen]:
        points = picture.frame.carry(path, picture.frame.key, picture.key)
        tab = self._state.tab
        pen = PenChoice(self.class_in_use).on(
            (picture.surface, None), tab.grader.name, tab.document.committed
        )
        return loop_area(points[np.isfinite(points).all(axis=1)]), pen

    def _stored(self, image: Eye) -> Eye:
        """Return the image with all its marks, also those that are hidden from the grader."""
        stored = self._state.document.committed.find(image.id)
        assert isinstance(stored, Eye)
        return stored


def _share_on(picture: EyePicture, points: Points) -> float:
    return float((picture.reach(points) <= 0.5).mean())


def _holder(shown: Shown, points: Points) -> EyePicture | None:
    """Return the picture that holds the most of some points, and has them nearest its middle."""
    best = min(shown.pictures, key=lambda p: (-_share_on(p, points), p.reach(points).max()))
    return best if _share_on(best, points) > 0 else None
