"""The dialog that shows and clears the caches."""

from PySide6.QtCore import QLocale, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from ...core.base.app_folders import cache_folder
from ..state.document import Document
from ..state.worker import Worker
from ..widgets import dialogs


def manage_caches(document: Document, worker: Worker, window: QWidget) -> None:
    """Say where the caches are and how large, and offer to clear them."""
    from ...core.base.caches import cache_size, clear_caches

    size = QLocale().formattedDataSize
    text = (
        f"The caches take {size(cache_size())} in\n{cache_folder()}\n\n"
        "They hold no work of yours, and are rebuilt when they are needed."
    )
    answer = dialogs.ask(window, text, ["Show the folder", "Clear"])
    if answer == "Clear":
        worker.run(
            "Clearing the caches",
            lambda _: clear_caches(),
            lambda freed: document.notify(f"Freed {size(freed)}."),
        )
    elif answer:
        QDesktopServices.openUrl(QUrl.fromLocalFile(cache_folder()))
