"""Taking files that are dropped on a window."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget


def welcome_files(event: QDragEnterEvent) -> None:
    """Accept a drag that carries files."""
    if any(url.isLocalFile() for url in event.mimeData().urls()):
        event.acceptProposedAction()


def take_files(event: QDropEvent, widget: QWidget, take: Callable[[list[Path]], None]) -> None:
    """Accept a drop, and hand its paths over."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the source deletes its files
    event.accept()
    # Later, because the program that the files came from hangs until this returns.
    QTimer.singleShot(0, widget, lambda: take(paths))
