"""Whose eye an image shows, and when and how it was taken."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from ....core.base.errors import RegistraError
from ....core.project.eye import Eye
from ....core.project.study_edits import assign_eyes, group_subjects
from ...state.retina_state import RetinaState
from ...widgets import dialogs

_FIELDS = {
    "subject": ("Subject", "Your study's id, never a name"),
    "group": ("Group", "Such as treated"),
    "visit": ("Visit", "Such as baseline"),
    "date": ("Date", "Such as 2024-03-31"),
    "modality": ("Modality", "Such as OCT"),
}


class VisitFields(QWidget):
    """The fields alone. None is filled in from a file, whose name may be a patient's."""

    def __init__(self) -> None:
        super().__init__()
        self.editors = {
            name: QLineEdit(placeholderText=hint) for name, (_, hint) in _FIELDS.items()
        }
        self.editors["subject"].setToolTip("Exports hold this id as you type it")
        self.form = QFormLayout(self)
        for name, editor in self.editors.items():
            self.form.addRow(_FIELDS[name][0], editor)

    def value(self, name: str) -> Any:
        """Return a field's value. A date that cannot be read, or a group of nobody, is refused."""
        from ....core.io.tables.dates import parse_date

        text = self.editors[name].text().strip()
        if name == "group" and text and not self.value("subject"):
            raise RegistraError("A group holds subjects. Give the subject's id first.")
        return text if name != "date" else parse_date(text) if text else None


class VisitPage(VisitFields):
    """The fields of the image on show. Each entry is one undo step."""

    def __init__(self, state: RetinaState) -> None:
        super().__init__()
        self._state, self._shown_id = state, ""
        self.setToolTip("To change several images at once, drag them in the tree")
        for name, editor in self.editors.items():
            editor.editingFinished.connect(partial(self._enter, name))

    def refresh(self) -> None:
        """Show the current image's fields, except one that is being typed in."""
        eye, project = self._state.item, self._state.document.project
        eye_id = eye.id if eye else ""
        for name, editor in self.editors.items():
            if eye_id != self._shown_id or not editor.isModified():
                value = eye and (project.group_of(eye) if name == "group" else getattr(eye, name))
                editor.setText(str(value or ""))
        self._shown_id = eye_id
        self.setEnabled(eye is not None)

    def _enter(self, name: str) -> None:
        if (eye := self._state.item) is None or not self.editors[name].isModified():
            return
        self.editors[name].setModified(False)
        try:
            value = self.value(name)
        except RegistraError as error:
            self.refresh()
            dialogs.warn(self, str(error))
            return
        self.store(eye, name, value)

    def store(self, eye: Eye, name: str, value: Any) -> None:
        """Make a field's new value an undo step."""
        document, step = self._state.document, f"Set the {name}"
        if name == "subject":
            document.commit(step, assign_eyes(document.committed, [eye.id], value))
        elif name == "group":
            document.commit(step, group_subjects(document.committed, [eye.subject], value))
        else:
            document.edit(step, eye.id, False, **{name: value})
