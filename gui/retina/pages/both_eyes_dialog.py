"""A person's two eyes side by side, on one grid."""

from difflib import SequenceMatcher
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollBar,
    QWidget,
)

from ....core.base.progress import Progress
from ....core.base.types import Points
from ....core.project.eye import Eye
from ...state.retina_state import RetinaState
from ...widgets import dialogs
from ..views.bscan_view import ScrollingCanvas
from ..views.picture_canvas import PICTURE, PictureCanvas

if TYPE_CHECKING:
    from ....core.analysis.both_eyes import AlignedEyes


def show_both_eyes(state: RetinaState, parent: QWidget) -> None:
    """Compare the current eye with the other selected one, or else with the likeliest fellow."""
    eye = state.item
    others = [other for other in state.items() if eye and other.id != eye.id and other.base]
    if eye is None or not others:
        dialogs.warn(parent, "Add and register the other eye first.")
        return
    selected = set(state.selection.ids)

    def likeness(other: Eye) -> tuple[bool, bool, bool, bool, float]:
        names = SequenceMatcher(None, str(eye.source.path), str(other.source.path))
        opposite = {other.known_side[0], eye.known_side[0]} == {"left", "right"}
        same_subject, same_visit = other.subject == eye.subject, other.visit == eye.visit
        return other.id in selected, same_subject, opposite, same_visit, names.ratio()

    BothEyesDialog(state, parent, eye, sorted(others, key=likeness, reverse=True)).open()


class BothEyesDialog(QDialog):
    """Each eye's en face image or photograph above a B-scan. All four move together."""

    def __init__(self, state: RetinaState, parent: QWidget, eye: Eye, others: list[Eye]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Both eyes, fovea on fovea and disc on disc")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._state, self._eye, self._others = state, eye, others
        self._parent = parent
        self.aligned: AlignedEyes | None = None
        self.faces = PictureCanvas("grid"), PictureCanvas("grid")
        self.bscans = ScrollingCanvas("grid B-scan"), ScrollingCanvas("grid B-scan")
        self.row = QScrollBar(Qt.Orientation.Horizontal)
        self.row.setToolTip("The row of the grid. Click an image, or turn the wheel over a B-scan.")
        self.fellow, self.picture = QComboBox(), QComboBox()
        self.fellow.addItems([f"{self._name(other)}: {state.label(other)}" for other in others])
        self.picture.addItems(["En face images", "Photographs"])
        self.export = QPushButton("Export…", autoDefault=False)
        controls, grid = QHBoxLayout(), QGridLayout(self)
        for widget in (QLabel("Compare with"), self.fellow, self.picture):
            controls.addWidget(widget)
        controls.addStretch()
        controls.addWidget(self.export)
        grid.addLayout(controls, 0, 0, 1, 2)
        grid.addWidget(self.row, 3, 0, 1, 2)
        for row, (first, second), stretch in ((1, self.faces, 2), (2, self.bscans, 1)):
            first.link(second)
            grid.addWidget(first, row, 0)
            grid.addWidget(second, row, 1)
            grid.setRowStretch(row, stretch)
        for face, bscan in zip(self.faces, self.bscans, strict=True):
            face.clicked.connect(self._go_to)
            bscan.scrolled.connect(lambda by: self.row.setValue(self.row.value() + by))
        self.row.valueChanged.connect(self._draw)
        self.picture.activated.connect(self._draw)
        self.fellow.activated.connect(self._align)
        self.export.clicked.connect(self._export)
        self.finished.connect(lambda: state.worker.forget(self))
        self.resize(parent.window().size() * 0.9)
        self._align()

    @property
    def eyes(self) -> list[Eye]:
        """The right eye, then the left, as they are when facing the person."""
        pair = (self._eye, self._others[self.fellow.currentIndex()])
        return sorted(pair, key=lambda eye: eye.known_side[0] == "left")

    def _align(self) -> None:
        first, second = self.eyes

        def align(progress: Progress) -> "AlignedEyes":
            from ....core.analysis.both_eyes import align_eyes

            return align_eyes(first, second, progress)

        self._wait("Aligning…")
        self._state.worker.latest(self, align, self._show, self._failed)

    def _wait(self, message: str) -> None:
        self.aligned = None
        self.export.setEnabled(False)
        for canvas in (*self.faces, *self.bscans):
            canvas.clear()
        for canvas in self.faces:
            canvas.set_message(message)

    def _failed(self, error: Exception) -> None:
        self._wait(self._state.worker.reason(error))

    def _show(self, aligned: "AlignedEyes") -> None:
        self._wait("")
        self.aligned = aligned
        self.export.setEnabled(True)
        self.row.setMaximum(len(aligned.en_faces[0]) - 1)
        self.row.setValue(self.row.maximum() // 2)
        self._draw()

    def _draw(self) -> None:
        aligned, row = self.aligned, self.row.value()
        if aligned is None:
            return
        pictures = aligned.photographs if self.picture.currentIndex() else aligned.en_faces
        placements = aligned.first_from_grid, aligned.second_from_grid
        for index, eye in enumerate(self.eyes):
            face, bscan, volume = self.faces[index], self.bscans[index], aligned.volumes[index]
            height, width = pictures[index].shape[:2]
            mirrored = np.linalg.det(placements[index].array()) < 0
            face.title = self._name(eye) + ", mirrored" * bool(mirrored)
            face.set_extent((width, height), aligned.pixel_um)
            face.set_image(PICTURE, pictures[index])
            face.set_lines("row", [[(-0.5, row), (width - 0.5, row)]], "track")
            face.set_points("fovea", [((width - 1) / 2, (height - 1) / 2)], "highlight", 11, "+")
            if volume is None:
                bscan.set_message("This eye has only an en face image.")
                continue
            aspect = aligned.depth_um and aligned.pixel_um and aligned.depth_um / aligned.pixel_um
            bscan.title = "Levelled at the RPE" + ("" if aspect else ", depth not to scale")
            bscan.set_extent((width, volume.shape[1]), aligned.pixel_um, aspect or 0.5)
            bscan.set_image(PICTURE, volume[row])

    def _name(self, eye: Eye) -> str:
        return f"{eye.id}, {eye.known_side[0] or 'unknown'} eye"

    def _go_to(self, xy: Points) -> None:
        self.row.setValue(round(xy[1]))

    def _export(self) -> None:
        from ...panels.export_dialog import ExportDialog

        ExportDialog(self._state, self._parent, "both-eyes", self.eyes).open()
