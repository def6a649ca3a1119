"""Choosing where an eye's one scale comes from."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ....core.project.eye import AXIAL_LENGTH_MM, Eye
from ....core.project.frame import edits
from ...state.retina_state import RetinaState
from ...widgets.labels import plain_label
from .choices import NumberField, choices, choose, form_of

_SOURCES = {
    None: "Automatic",
    "scan": "An OCT scan's size",
    "file": "The file's pixel size",
    "typed": "A pixel size that I type",
    "disc": "Disc to fovea (rough)",
}
_LACKING = {
    None: "Type a scan's size on the Image page, or choose a source here.",
    "scan": "No matched scan of this eye has a size. Type it on the Image page.",
    "file": "No file of this eye gives a pixel size.",
    "typed": "Type the size of a pixel.",
    "disc": "Press O, and mark the fovea and the disc.",
}


class ScaleControls(QWidget):
    """The scale of the eye on show. Each change is one undo step, for all of the eye's images."""

    typed = Signal()
    """A value was entered, so the keys can go back to the images."""

    def __init__(self, state: RetinaState) -> None:
        super().__init__()
        self._state = state
        self._awaited_id = ""
        self.source = choices(
            _SOURCES,
            "Every length and area of this eye uses this one scale.\n"
            "To use one scan of several, choose this while that scan is on show.",
        )
        self.pixel_um = NumberField("The width of one pixel on the retina, such as 11.3")
        self.axial_mm = NumberField("The eye's length, if measured. It corrects the scale.")
        self.axial_mm.setPlaceholderText("optional")
        self.summary = plain_label()
        self._form = form_of(
            self,
            ("From", self.source),
            ("Pixel, µm", self.pixel_um),
            ("Axial length, mm", self.axial_mm),
            self.summary,
        )
        self._form.setContentsMargins(0, 0, 0, 0)
        self.source.activated.connect(self._source_chosen)
        self.pixel_um.editingFinished.connect(self._pixel_typed)
        self.axial_mm.editingFinished.connect(self._length_typed)

    def refresh(self) -> None:
        """Show the scale of the tab's eye."""
        eye, frame = self._state.item, self._state.frame
        if eye is None or frame is None:
            self.summary.clear()
            self._form.setRowVisible(self.pixel_um, False)
            return
        chosen = next((image.scale_source for image in frame.images if image.scale_source), None)
        source = "typed" if self._awaited_id == eye.id else chosen
        choose(self.source, source)
        self._form.setRowVisible(self.pixel_um, source == "typed")
        self.pixel_um.show_value(eye.typed_um, eye.id)
        self.pixel_um.setPlaceholderText(f"of {_typed_picture(eye)}")
        lengths = (image.axial_length_mm for image in frame.images if image.axial_length_mm)
        self.axial_mm.show_value(next(lengths, None), eye.id)
        text = self._state.scale_text()
        if source != chosen:
            text = f"{_LACKING['typed']} Until then: {text}"
        elif frame.scale is None:
            text += f" {_LACKING[source]}"
        elif pixel_um := frame.pixel_um(eye.typed_key):
            text += f" A pixel of {_typed_picture(eye)} is {pixel_um:.3g} µm."
        self.summary.setText(text)

    def _source_chosen(self) -> None:
        eye, study_eye, source = self._state.item, self._state.study_eye, self.source.currentData()
        if eye is None or study_eye is None:
            return
        self._awaited_id = eye.id if source == "typed" else ""
        if source == "typed":
            self.refresh()
            self.pixel_um.setFocus()
        else:
            self._state.document.edit_many(
                "Choose the scale", edits.set_scale(study_eye, eye, source)
            )

    def _pixel_typed(self) -> None:
        eye, study_eye = self._state.item, self._state.study_eye
        if eye and study_eye and self.pixel_um.isModified():
            self._awaited_id, pixel_um = "", self.pixel_um.take_value()
            changes = edits.set_scale(study_eye, eye, "typed" if pixel_um else None, pixel_um)
            self._state.document.edit_many("Type the pixel size", changes)
            self.typed.emit()

    def _length_typed(self) -> None:
        study_eye, document = self._state.study_eye, self._state.document
        if study_eye is None or not self.axial_mm.isModified():
            return
        length, (least, most) = self.axial_mm.take_value(), AXIAL_LENGTH_MM
        if length is None or least <= length <= most:
            document.edit_many("Set the axial length", edits.set_axial_length(study_eye, length))
        else:
            document.notify(f"An eye is {least} to {most} mm long, so {length:g} was not used.")
            self.refresh()
        self.typed.emit()


def _typed_picture(eye: Eye) -> str:
    return "this picture" if eye.joins and eye.is_picture else "the photograph"
