"""The dialog that puts every specimen in its group."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QScrollArea, QVBoxLayout, QWidget

from ....core.project.project import Project
from ....core.project.study_edits import group_specimens
from ...state.document import Document
from ...widgets import dialogs
from ...widgets.controls import set_choices
from ...widgets.labels import plain_label


class GroupsDialog(QDialog):
    """A box for each specimen. A name typed in one is offered in the others."""

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set the groups")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.boxes: dict[str, QComboBox] = {}
        form = QFormLayout(sheet := QWidget())
        for specimen in document.committed.specimens:
            box = self.boxes[specimen.name] = QComboBox(editable=True)
            box.setCompleter(None)  # type: ignore[arg-type]  # It would turn "KO" into "KO 2".
            box.setEditText(specimen.group)
            field = box.lineEdit()
            assert field is not None
            field.setPlaceholderText("no group")
            field.editingFinished.connect(self._offer_names)
            form.addRow(plain_label(specimen.name), box)
        self._offer_names()
        area = QScrollArea(widgetResizable=True)
        area.setWidget(sheet)
        buttons, self.ok = dialogs.ok_and_cancel(self, "Set the groups")
        column = QVBoxLayout(self)
        column.addWidget(plain_label("Type or choose the group of each animal, such as control."))
        column.addWidget(area)
        column.addWidget(buttons)
        self.resize(440, min(sheet.sizeHint().height() + 100, 560))
        self.accepted.connect(partial(document.try_commit, "Set the groups", self._regroup))

    def _offer_names(self) -> None:
        typed = [box.currentText().strip() for box in self.boxes.values()]
        names = [name for name in dict.fromkeys(typed) if name]
        for box, own in zip(self.boxes.values(), typed, strict=True):
            set_choices(box, names, names.index(own) if own else -1)

    def _regroup(self, project: Project) -> Project:
        # All leave their groups first, or an old spelling would win over the one typed.
        project = group_specimens(project, self.boxes, "")
        for name, box in self.boxes.items():
            project = group_specimens(project, [name], box.currentText())
        return project
