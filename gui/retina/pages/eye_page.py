"""The side page with what all of an eye's images share: its side, fovea, scale and reference."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton, QWidget

from ....core.project.frame import edits
from ...state.retina_state import RetinaState
from ...widgets.actions import button
from ...widgets.controls import side_by_side
from ...widgets.labels import heading, plain_label
from ..views import eye_layers as layers
from .choices import choices, choose, form_of
from .scale_controls import ScaleControls

_SIDES = {None: "Automatic", "right": "Right (OD)", "left": "Left (OS)"}
_FOVEA_STATUSES = {"ok": "Confirmed.", "check": "Not confirmed.", "failed": "Not found."}


class EyePage(QWidget):
    """Each change here is one undo step."""

    def __init__(self, state: RetinaState, mark_anatomy: QAction) -> None:
        super().__init__()
        self._state = state
        self.side = choices(_SIDES, "Which eye this image shows")
        self._evidence, self._etdrs = plain_label(muted=True), plain_label(muted=True)
        self.fovea, self.reference = plain_label(), plain_label()
        self.fovea.setToolTip("Sectors and distances need a confirmed fovea")
        self.unmark = QPushButton("Forget my marks")
        self.unmark.setToolTip("Use the fovea and the disc that Registra finds")
        self.scale = ScaleControls(state)
        self.make_reference = QPushButton("Make this image the reference")
        self.make_reference.setToolTip("No match and no outline changes")
        self._reference_heading = heading("Reference")
        self._form = form_of(
            self,
            heading("Side"),
            self.side,
            self._evidence,
            heading("Fovea"),
            self.fovea,
            self._etdrs,
            side_by_side(button(mark_anatomy, "Mark (O)"), self.unmark),
            heading("Scale"),
            self.scale,
            self._reference_heading,
            self.reference,
            self.make_reference,
        )
        self.side.activated.connect(self._side_chosen)
        self.unmark.clicked.connect(self._unmark)
        self.make_reference.clicked.connect(self._make_reference)

    def refresh(self) -> None:
        """Show the tab's eye."""
        eye, frame = self._state.item, self._state.frame
        self.setEnabled(eye is not None)
        self.scale.refresh()
        has_others = frame is not None and len(frame.images) > 1
        for row in (self._reference_heading, self.reference, self.make_reference):
            self._form.setRowVisible(row, has_others)
        if eye is None or frame is None:
            for label in (self._evidence, self.fovea, self._etdrs):
                label.clear()
            return
        side, evidence = eye.known_side
        choose(self.side, eye.side)
        self._evidence.setText(f"{(side or 'unknown').title()} eye: {evidence}.")
        fovea, has_scale = eye.known_fovea, self._state.geometry.fundus_um is not None
        self.fovea.setText(f"{_FOVEA_STATUSES[fovea.status]} {fovea.evidence}" if eye.base else "–")
        self.unmark.setEnabled(any(image.fovea or image.disc for image in frame.images))
        self._etdrs.setText(f"The ETDRS grid needs {'the fovea' if has_scale else 'a scale'}.")
        is_lacking = self._state.layers.shown(layers.ETDRS) and not (has_scale and fovea.place)
        self._form.setRowVisible(self._etdrs, is_lacking)
        is_reference = frame.reference.id == eye.id
        name = "this one" if is_reference else self._state.label(frame.reference)
        self.reference.setText(f"The eye's {len(frame.images)} images are shown on {name}.")
        self.make_reference.setEnabled(not is_reference)

    def _side_chosen(self) -> None:
        if eye := self._state.item:
            self._state.document.edit("Say which eye", eye.id, side=self.side.currentData())

    def _unmark(self) -> None:
        eye, study_eye = self._state.item, self._state.study_eye
        if eye and study_eye:
            fovea, disc = (edits.set_mark(study_eye, eye, n, None) for n in ("fovea", "disc"))
            changes = {key: fovea.get(key, {}) | disc.get(key, {}) for key in fovea | disc}
            self._state.document.edit_many("Forget the fovea and the disc", changes)

    def _make_reference(self) -> None:
        eye, study_eye = self._state.item, self._state.study_eye
        if eye and study_eye:
            changes = edits.set_reference(study_eye, eye)
            self._state.document.edit_many("Choose the reference", changes)
