"""Correcting whose eye the selected image shows, and when and how it was taken."""

from typing import Any

from ....core.project.eye import Eye
from ....core.project.study_edits import assign_eyes
from ...state.retina_state import RetinaState
from ...widgets.controls import choice_box
from ..pages.visit_page import VisitPage

_WITH_JOINED = "This also changes the images that are surely joined to this one."


class ImageFields(VisitPage):
    """A subject or a side changes for all that is surely one eye, and a date for a visit."""

    def __init__(self, state: RetinaState) -> None:
        super().__init__(state)
        self.setToolTip("")
        self.side = choice_box(_WITH_JOINED)
        self.side.addItems(["right", "left"])
        self.form.removeRow(self.editors.pop("group"))
        self.form.insertRow(1, "Eye", self.side)
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setVerticalSpacing(3)
        self.editors["subject"].setToolTip(f"Exports hold this id as you type it. {_WITH_JOINED}")
        self.editors["date"].setToolTip("This also changes the visit's other images of that date")
        self.side.textActivated.connect(self._choose_side)

    def refresh(self) -> None:
        super().refresh()
        eye = self._state.study_eye
        self.side.setCurrentIndex(self.side.findText(eye.side or "") if eye else -1)

    def _same_eye(self, image: Eye) -> list[str]:
        frame = self._state.document.committed.frame_of(image)
        links = ((each.id, frame.verdict(each.own_key, image.own_key)) for each in frame.images)
        return [image_id for image_id, link in links if link.status == "ok"]

    def _choose_side(self, side: str) -> None:
        if image := self._state.item:
            edits = {image_id: {"side": side} for image_id in self._same_eye(image)}
            self._state.document.edit_many("Set the side", edits)

    def store(self, eye: Eye, name: str, value: Any) -> None:
        document, step = self._state.document, f"Set the {name}"
        if name == "subject":
            document.commit(step, assign_eyes(document.committed, self._same_eye(eye), value))
        elif name == "date" and (eye.visit or eye.date):
            visit = document.committed.study_eye_of(eye).visit_of(eye)
            ids = [each.id for each in visit.images if each.date == eye.date]
            document.edit_many(step, {image_id: {"date": value} for image_id in ids})
        else:
            super().store(eye, name, value)
