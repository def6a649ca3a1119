"""The dialog that asks for one eye's files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QWidget,
)

from ....core.base.errors import RegistraError
from ....core.io.tables.reading import TABLE_SUFFIXES
from ....core.workflows.pairs import Pair, parse_scan_mm
from ...widgets import dialogs
from ...widgets.labels import heading, plain_label
from ..pages.visit_page import VisitFields


class AddEyeDialog(QDialog):
    """Asks for a scan, its photograph, its size, and whose it is."""

    pair_chosen = Signal(Pair)
    table_chosen = Signal(object)
    several_wanted = Signal()

    def __init__(
        self, parent: QWidget, scan: Path | None = None, photograph: Path | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add an eye")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.scan, self.photograph = QLineEdit(str(scan or "")), QLineEdit(str(photograph or ""))
        self.scan_mm = QLineEdit()
        self.scan.setPlaceholderText(
            "Device file, DICOM disc, folder of B-scans, TIFF or en face image"
        )
        self.photograph.setPlaceholderText("Leave empty if the OCT file or disc holds one")
        self.scan_mm.setPlaceholderText("Such as 6x6. Leave empty if unknown or in the file.")
        self._problem = plain_label()
        buttons, self.ok = dialogs.ok_and_cancel(self, "Add and register")
        table = buttons.addButton("Table of pairs…", QDialogButtonBox.ButtonRole.ResetRole)
        table.setToolTip("A whole study at once: a CSV file with the columns oct and fundus")
        table.clicked.connect(self._choose_table)
        self.several = buttons.addButton("Several images…", QDialogButtonBox.ButtonRole.ResetRole)
        self.several.setToolTip("Any number of one eye's scans and pictures, from any visits")
        self.several.clicked.connect(self.reject)
        self.several.clicked.connect(self.several_wanted)
        grid = QGridLayout(self)
        rows = (("OCT", self.scan), ("Photograph", self.photograph), ("Size, mm", self.scan_mm))
        for row, (name, editor) in enumerate(rows):
            grid.addWidget(QLabel(name), row, 0)
            grid.addWidget(editor, row, 1)
        for row, column, text, slot in (
            (0, 2, "File…", partial(self._fill, self.scan, dialogs.choose_file, "OCT")),
            (0, 3, "Folder…", partial(self._fill, self.scan, dialogs.choose_folder, "OCT folder")),
            (1, 2, "File…", partial(self._fill, self.photograph, dialogs.choose_file, "Fundus")),
            (1, 3, "Swap", self._swap),
        ):
            grid.addWidget(button := QPushButton(text, autoDefault=False), row, column)
            button.clicked.connect(lambda _=False, slot=slot: slot())
        self.visit = VisitFields()
        self.visit.form.setContentsMargins(0, 0, 0, 0)
        for row, widget in enumerate(
            (heading("In the study (optional)"), self.visit, self._problem, buttons), 3
        ):
            grid.addWidget(widget, row, 0, 1, 4)
        grid.setColumnMinimumWidth(1, 440)

    def accept(self) -> None:
        scan, photograph, size = (
            e.text().strip() for e in (self.scan, self.photograph, self.scan_mm)
        )
        # Windows puts quotes around a copied path.
        paths = [
            Path(text.strip('"')).expanduser() if text else None for text in (scan, photograph)
        ]
        try:
            if paths[0] is None:
                raise RegistraError("Choose the OCT scan.")
            for path in paths:
                if path and not path.exists():
                    raise RegistraError(f"There is no {path}.")
            labels = {name: self.visit.value(name) for name in self.visit.editors}
            pair = Pair(paths[0], paths[1], parse_scan_mm(size) if size else None, **labels)
        except RegistraError as error:
            self._problem.setText(str(error))
            return
        super().accept()
        self.pair_chosen.emit(pair)

    def _fill(
        self, editor: QLineEdit, ask: Callable[[QWidget, str], Path | None], title: str
    ) -> None:
        if path := ask(self, title):
            editor.setText(str(path))

    def _swap(self) -> None:
        scan = self.scan.text()
        self.scan.setText(self.photograph.text())
        self.photograph.setText(scan)

    def _choose_table(self) -> None:
        kinds = f"Tables (*{' *'.join(TABLE_SUFFIXES)})"
        if path := dialogs.choose_file(self, "Table of pairs", kinds):
            self.reject()
            self.table_chosen.emit(path)
