"""The dialog for an error that Registra did not expect."""

import platform
import traceback

from PySide6.QtCore import qVersion
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from ...core.base.version import program_version
from ..widgets.labels import plain_label


class FaultDialog(QDialog):
    """Says that the work is safe, and offers the details to copy."""

    def __init__(self, parent: QWidget, error: BaseException) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        versions = f"Registra {program_version()}, Python {platform.python_version()}"
        details = f"{versions}, Qt {qVersion()}, {platform.platform()}\n\n"
        details += "".join(traceback.format_exception(error))
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setPlainText(details)
        self.details.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.copy = buttons.addButton("Copy details", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy.clicked.connect(lambda: QApplication.clipboard().setText(details))
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(
            plain_label(
                "Something went wrong in Registra. Your work is still in the window, and can be "
                "saved. The details may hold file names: read them before you pass them on."
            )
        )
        column.addWidget(self.details)
        column.addWidget(buttons)
        self.resize(720, 420)
