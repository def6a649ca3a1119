"""The bottom line of the window: a hint or a notice, and the progress of jobs."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QProgressBar, QStatusBar, QToolButton

from ..state.worker import Worker
from ..widgets.actions import action
from ..widgets.labels import OneLine, plain_label

_NOTICE_MS = 7000


class StatusBar(QStatusBar):
    """Shows the tool's hint, except for a while after a notice."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(sizeGripEnabled=False)
        self.text, self._step = OneLine(), plain_label()
        self._step.setMaximumWidth(480)
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedSize(140, 12)
        self.cancel = action(self, "Cancel the job", worker.cancel, shortcut="Ctrl+.")
        self.cancel.setIconText("Cancel")
        self.cancel_button = QToolButton()
        self.cancel_button.setDefaultAction(self.cancel)
        self.addWidget(self.text, 1)
        self._step.setWordWrap(False)
        for widget in (self._step, self.progress, self.cancel_button):
            self.addPermanentWidget(widget)
        # The same height with and without the button, so that the images stay still.
        self.setFixedHeight(self.cancel_button.sizeHint().height() + 4)
        self._hint = ""
        self._notice = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._notice.timeout.connect(lambda: self.show_hint(self._hint))
        worker.progressed.connect(self._show_progress)
        worker.finished.connect(lambda: self._show_job(False))
        self._show_job(False)

    def show_hint(self, hint: str) -> None:
        """Set the lasting text."""
        self._hint = hint
        self._notice.stop()
        self.text.setForegroundRole(QPalette.ColorRole.PlaceholderText)
        self.text.setText(hint)

    def notify(self, notice: str) -> None:
        """Show a text for some seconds."""
        self.text.setForegroundRole(QPalette.ColorRole.Link)
        self.text.setText(notice)
        self._notice.start()

    def _show_progress(self, title: str, fraction: float, step: str) -> None:
        self._step.setText(f"{title}: {step}" if step else title)
        self.progress.setValue(round(100 * fraction))
        self._show_job(True)

    def _show_job(self, running: bool) -> None:
        self.cancel.setEnabled(running)
        for widget in (self._step, self.progress, self.cancel_button):
            widget.setVisible(running)
