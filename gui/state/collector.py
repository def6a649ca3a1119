"""Collecting garbage on the window's thread, without holding it while a person is at work."""

import gc
import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

_INTERVAL_MS = 500
_BURST = 50_000
"""So many new objects come from importing a library, or from opening a large project."""
_LONGEST_S = 0.015


class Collector(QTimer):
    """Takes the place of Python's own, since a Qt object that a job's thread finalises crashes.

    Objects too many to search in a moment are frozen. Each is still freed with its last reference,
    and any cycles among them are found when the person next turns to another program.
    The timer also lets Python run now and then, and so notice Ctrl-C.
    """

    def __init__(self, application: QApplication) -> None:
        super().__init__(application, interval=_INTERVAL_MS)
        self._has_frozen = False
        gc.disable()
        application.applicationStateChanged.connect(self._collect_frozen)
        self.timeout.connect(self.collect)
        self.start()

    def collect(self) -> None:
        """Collect the new objects if there are enough, and now and then all that are not frozen."""
        counts, thresholds = gc.get_count(), gc.get_threshold()
        if counts[0] > _BURST:
            self._freeze()
        elif counts[0] > thresholds[0] and counts[1] <= thresholds[1]:
            gc.collect(0)
        elif counts[0] > thresholds[0]:
            began = time.thread_time()
            gc.collect()
            if time.thread_time() - began > _LONGEST_S:
                self._freeze()

    def _freeze(self) -> None:
        gc.freeze()
        self._has_frozen = True

    def _collect_frozen(self, state: Qt.ApplicationState) -> None:
        if self._has_frozen and state != Qt.ApplicationState.ApplicationActive:
            self._has_frozen = False
            gc.unfreeze()
            gc.collect()
            gc.freeze()
