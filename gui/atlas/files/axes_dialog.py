"""Asking which way an atlas's array axes run, so that it has coronal and other standard views."""

from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLabel, QWidget

from ....core.atlas.volume import AXIS_STARTS, Atlas
from ...widgets import dialogs

_OPPOSITE = dict(zip("apsilr", "paisrl", strict=True))


class AxesDialog(QDialog):
    """Offers a direction for each axis. It accepts only three that are at right angles."""

    def __init__(self, parent: QWidget, atlas: Atlas) -> None:
        super().__init__(parent)
        self.setWindowTitle("Name the atlas's axes")
        form = QFormLayout(self)
        form.addRow(QLabel("Say which way each axis runs as its distance rises. No section moves."))
        self.directions = [QComboBox() for _ in range(3)]
        buttons, self.confirm = dialogs.ok_and_cancel(self, "Name the axes")
        for axis, (box, known) in enumerate(zip(self.directions, atlas.axes or "asr", strict=True)):
            for letter, start in AXIS_STARTS.items():
                box.addItem(f"From {start} to {AXIS_STARTS[_OPPOSITE[letter]]}", letter)
            box.setCurrentIndex(box.findData(known))
            box.currentIndexChanged.connect(self._check)
            form.addRow(f"Axis {axis}", box)
        form.addRow(buttons)

    @property
    def letters(self) -> str:
        """Where each axis starts, such as `asr`."""
        return "".join(box.currentData() for box in self.directions)

    def _check(self) -> None:
        ends = {*self.letters, *(_OPPOSITE[letter] for letter in self.letters)}
        self.confirm.setEnabled(len(ends) == len(AXIS_STARTS))
