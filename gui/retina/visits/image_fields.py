"""Correcting whose eye the selected image shows, and when and how it was taken."""

from functools import partial

from ....core.base.errors import RegistraError
from ....core.project.eye import Eye
from ....core.project.study_edits import assign_eyes
from ...widgets import dialogs
from ...widgets.controls import choice_box
from ..pages.visit_page import VisitFields
from .visits_state import VisitsState

_WITH_JOINED = "This also changes the images that are surely joined to this one."


class ImageFields(VisitFields):
    """A subject or a side changes for all that is surely one eye, and a date for a visit."""

    def __init__(self, state: VisitsState) -> None:
        super().__init__()
        self._state, self._shown_id = state, ""
        self.side = choice_box(_WITH_JOINED)
        self.side.addItems(["right", "left"])
        self.form.removeRow(self.editors.pop("group"))
        self.form.insertRow(1, "Eye", self.side)
        self.form.setContentsMargins(0, 0, 0, 0)
        self.form.setVerticalSpacing(3)
        self.editors["subject"].setToolTip(f"Exports hold this id as you type it. {_WITH_JOINED}")
        self.editors["date"].setToolTip("This also changes the visit's other images of that date")
        self.side.textActivated.connect(self._choose_side)
        for name, editor in self.editors.items():
            editor.editingFinished.connect(partial(self._enter, name))

    def refresh(self) -> None:
        """Show the selected image's fields, except one that is being typed in."""
        image, eye = self._state.tab.item, self._state.study_eye
        for name, editor in self.editors.items():
            if (image and image.id) != self._shown_id or not editor.isModified():
                editor.setText(str(getattr(image, name, "") or ""))
        self.side.setCurrentIndex(self.side.findText(eye.side or "") if eye else -1)
        self._shown_id = image.id if image else ""
        self.setEnabled(image is not None)

    def _same_eye(self, image: Eye) -> list[str]:
        frame = self._state.document.committed.frame_of(image)
        links = ((each.id, frame.verdict(each.own_key, image.own_key)) for each in frame.images)
        return [image_id for image_id, link in links if link.status == "ok"]

    def _choose_side(self, side: str) -> None:
        if image := self._state.tab.item:
            edits = {image_id: {"side": side} for image_id in self._same_eye(image)}
            self._state.document.edit_many("Set the side", edits)

    def _enter(self, name: str) -> None:
        image, document, step = self._state.tab.item, self._state.document, f"Set the {name}"
        if image is None or not self.editors[name].isModified():
            return
        self.editors[name].setModified(False)
        try:
            value = self.value(name)
        except RegistraError as error:
            self.refresh()
            dialogs.warn(self, str(error))
            return
        if name == "subject":
            document.commit(step, assign_eyes(document.committed, self._same_eye(image), value))
            return
        visit = document.committed.study_eye_of(image).visit_of(image)
        is_shared = name == "date" and (image.visit or image.date)
        images = (
            [each for each in visit.images if each.date == image.date] if is_shared else [image]
        )
        document.edit_many(step, {each.id: {name: value} for each in images})
