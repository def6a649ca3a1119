import gc
from itertools import pairwise

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from registra.gui.atlas.tab import AtlasTab
from registra.gui.retina.tab import RetinaTab
from registra.gui.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
NO_KEYS = Qt.KeyboardModifier.NoModifier


class Mouse:
    """Sends Qt's own mouse events to a canvas, at positions in the image's pixels."""

    def press(self, canvas, xy, button=LEFT, modifiers=NO_KEYS):
        self._send(canvas, QEvent.Type.MouseButtonPress, xy, button, button, modifiers)

    def move(self, canvas, xy, held=Qt.MouseButton.NoButton, modifiers=NO_KEYS):
        self._send(canvas, QEvent.Type.MouseMove, xy, Qt.MouseButton.NoButton, held, modifiers)

    def release(self, canvas, xy, button=LEFT, modifiers=NO_KEYS):
        none = Qt.MouseButton.NoButton
        self._send(canvas, QEvent.Type.MouseButtonRelease, xy, button, none, modifiers)

    def click(self, canvas, xy, modifiers=NO_KEYS):
        self.press(canvas, xy, modifiers=modifiers)
        self.release(canvas, xy, modifiers=modifiers)

    def double_click(self, canvas, xy):
        self.click(canvas, xy)
        self._send(canvas, QEvent.Type.MouseButtonDblClick, xy, LEFT, LEFT, NO_KEYS)
        self.release(canvas, xy)

    def drag(self, canvas, *path, button=LEFT, modifiers=NO_KEYS):
        self.press(canvas, path[0], button, modifiers)
        for start, end in pairwise(path):
            for xy in np.linspace(start, end, 3)[1:]:
                self.move(canvas, xy, button, modifiers)
        self.release(canvas, path[-1], button, modifiers)

    def wheel(self, canvas, xy, notches, modifiers=NO_KEYS):
        at = QPointF(*canvas.to_screen(xy))
        turn, none = QPoint(0, round(120 * notches)), Qt.MouseButton.NoButton
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, none, modifiers, phase, False)
        QApplication.sendEvent(canvas.viewport(), event)

    def _send(self, canvas, kind, xy, button, held, modifiers):
        at = QPointF(*canvas.to_screen(xy))
        event = QMouseEvent(kind, at, canvas.viewport().mapToGlobal(at), button, held, modifiers)
        QApplication.sendEvent(canvas.viewport(), event)


@pytest.fixture
def mouse():
    return Mouse()


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    """An empty window at 1366 x 768, with settings of its own. A job's fault fails the test."""
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path / "data"))
    gc.disable()  # as in the program: Qt objects must be collected on this thread
    window = MainWindow([AtlasTab, RetinaTab])
    window.errors = []
    window.worker.failed.connect(window.errors.append)
    window.resize(1366, 768)
    with qtbot.waitActive(window):
        window.show()
    yield window
    window.document.history.mark_saved()
    window.close()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    assert not window.errors


@pytest.fixture
def settle(qtbot, window):
    """Wait until the worker has nothing left to do."""

    def wait():
        QApplication.processEvents()
        qtbot.waitUntil(lambda: not window.worker.busy, timeout=240_000)

    return wait


@pytest.fixture
def keys(window):
    """Press keys such as `Ctrl+Z`, one after another."""

    def press(*sequences):
        for sequence in sequences:
            QTest.keySequence(window.focusWidget() or window, QKeySequence(sequence))

    return press
