"""Collecting garbage on the window's thread, without ever holding it for long."""

import gc
import time

from PySide6.QtCore import QObject, QTimer

_INTERVAL_MS = 500
_BURST = 20_000
"""So many new objects come from an import or from opening a project."""
_LONGEST_S = 0.015


class Collector(QTimer):
    """Takes the place of Python's own, since a Qt object that a job's thread finalises crashes.

    It also lets Python run now and then, and so notice Ctrl-C.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=_INTERVAL_MS)
        gc.disable()
        self.timeout.connect(collect_garbage)
        self.start()


def collect_garbage() -> None:
    """Collect the generations that Python itself would, and set a large heap aside."""
    counts, thresholds = gc.get_count(), gc.get_threshold()
    if counts[0] <= thresholds[0]:
        return
    is_full = counts[0] > _BURST or counts[1] > thresholds[1]
    began = time.thread_time()
    gc.collect(2 if is_full else 0)
    if is_full and time.thread_time() - began > _LONGEST_S:
        # Nearly all that survived is libraries and the project, which have no cycles to collect.
        # A frozen object is still freed with its last reference.
        gc.freeze()
