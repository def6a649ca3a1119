"""The small questions and messages of the window. File names in them stay plain text."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QPushButton,
    QWidget,
)

from .labels import plain_tip
from .settings import settings

_LAST_FOLDER = "last_folder"


def warn(parent: QWidget, text: str) -> None:
    """Show why something could not be done. It does not wait for the user."""
    box = _box(parent, QMessageBox.Icon.Warning, text)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask(parent: QWidget, text: str, answers: Sequence[str]) -> str | None:
    """Return the answer chosen, or None for Cancel. The first is the default."""
    box = _box(parent, QMessageBox.Icon.Question, text)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0])
    box.exec()
    box.deleteLater()
    chosen = box.clickedButton()
    return next((a for a, button in zip(answers, buttons, strict=True) if button is chosen), None)


def ask_name(parent: QWidget, text: str, known: Sequence[str]) -> str | None:
    """Return a name that was chosen from those known or typed, or None for Cancel."""
    label = plain_tip(text)
    name, agreed = QInputDialog.getItem(parent, "Registra", label, [*known] or [""], editable=True)
    return name.strip() if agreed else None


def ok_and_cancel(dialog: QDialog, verb: str) -> tuple[QDialogButtonBox, QPushButton]:
    """Return a dialog's row of buttons, and the one in it that accepts."""
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    ok = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return buttons, ok


def choose_file(parent: QWidget, title: str, patterns: str = "") -> Path | None:
    """Ask for a file to open."""
    return _remember_folder(QFileDialog.getOpenFileName(parent, title, _start(), patterns)[0])


def choose_files(parent: QWidget, title: str, patterns: str = "") -> list[Path]:
    """Ask for any number of files to open."""
    names = QFileDialog.getOpenFileNames(parent, title, _start(), patterns)[0]
    return [path for name in names if (path := _remember_folder(name))]


def choose_folder(parent: QWidget, title: str) -> Path | None:
    """Ask for a folder."""
    return _remember_folder(QFileDialog.getExistingDirectory(parent, title, _start()))


def choose_new_file(parent: QWidget, title: str, suggestion: Path) -> Path | None:
    """Ask where to write a file with the suggestion's suffix. It confirms an overwrite."""
    dialog = QFileDialog(parent, title, str(Path(_start(), suggestion)), f"*{suggestion.suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)
    chosen = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return _remember_folder(chosen)


def _box(parent: QWidget, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "Registra", text, parent=parent.window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return box


def _start() -> str:
    return str(settings().value(_LAST_FOLDER, str(Path.home())))


def _remember_folder(name: str) -> Path | None:
    if not name:
        return None
    settings().setValue(_LAST_FOLDER, str(Path(name).parent))
    return Path(name)
