"""Qt's own mouse and key events, for the window's benchmarks and tests."""

import time
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from registra.gui.panels.study_tree import StudyTree
from registra.gui.state.grouping import Branch
from registra.gui.window.main_window import MainWindow

Button = Qt.MouseButton
Keys = Qt.KeyboardModifier
LEFT, NO_BUTTON, NO_KEYS = Button.LeftButton, Button.NoButton, Keys.NoModifier
_PATIENCE_S = 240


class Mouse:
    """Sends events to a canvas, at positions in the image's pixels."""

    def press(
        self, canvas: Any, xy: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        self._send(canvas, QEvent.Type.MouseButtonPress, xy, button, button, modifiers)

    def move(
        self, canvas: Any, xy: ArrayLike, held: Button = NO_BUTTON, modifiers: Keys = NO_KEYS
    ) -> None:
        self._send(canvas, QEvent.Type.MouseMove, xy, NO_BUTTON, held, modifiers)

    def release(
        self, canvas: Any, xy: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        self._send(canvas, QEvent.Type.MouseButtonRelease, xy, button, NO_BUTTON, modifiers)

    def click(self, canvas: Any, xy: ArrayLike, modifiers: Keys = NO_KEYS) -> None:
        self.press(canvas, xy, modifiers=modifiers)
        self.release(canvas, xy, modifiers=modifiers)

    def double_click(self, canvas: Any, xy: ArrayLike) -> None:
        self.click(canvas, xy)
        self._send(canvas, QEvent.Type.MouseButtonDblClick, xy, LEFT, LEFT, NO_KEYS)
        self.release(canvas, xy)

    def drag(
        self, canvas: Any, *path: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        self.press(canvas, path[0], button, modifiers)
        for start, end in pairwise(np.array(path, float)):
            for xy in ((start + end) / 2, end):
                self.move(canvas, xy, button, modifiers)
        self.release(canvas, path[-1], button, modifiers)

    def wheel(self, canvas: Any, xy: ArrayLike, notches: float, modifiers: Keys = NO_KEYS) -> None:
        at, turn = self._locate(canvas, xy)[1], QPoint(0, round(120 * notches))
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, NO_BUTTON, modifiers, phase, False)
        QApplication.sendEvent(self._locate(canvas, xy)[0], event)

    def _locate(self, canvas: Any, xy: ArrayLike) -> tuple[QWidget, QPointF]:
        return canvas.viewport(), QPointF(*canvas.to_screen(xy))

    def _send(
        self,
        canvas: Any,
        kind: QEvent.Type,
        xy: ArrayLike,
        button: Button,
        held: Button,
        keys: Keys,
    ) -> None:
        widget, at = self._locate(canvas, xy)
        event = QMouseEvent(kind, at, widget.mapToGlobal(at), button, held, keys)
        QApplication.sendEvent(widget, event)


class ScreenMouse(Mouse):
    """Sends events to any widget, at positions in its own pixels."""

    def _locate(self, canvas: Any, xy: ArrayLike) -> tuple[QWidget, QPointF]:
        return canvas, QPointF(*np.asarray(xy, float))

    def _send(
        self,
        canvas: Any,
        kind: QEvent.Type,
        xy: ArrayLike,
        button: Button,
        held: Button,
        keys: Keys,
    ) -> None:
        if isValid(canvas):  # An earlier event of the gesture may have removed it.
            super()._send(canvas, kind, xy, button, held, keys)


def drag_row(tree: StudyTree, row: Branch | str, onto: Branch | str) -> None:
    """Drag an item's or a heading's row to the upper half of another."""
    start, end = (
        tree.visualItemRect(tree.rows[key]).center() - QPoint(0, 4) for key in (row, onto)
    )
    QTest.mousePress(tree.viewport(), LEFT, pos=start)
    QTest.mouseMove(tree.viewport(), end)
    QTest.mouseRelease(tree.viewport(), LEFT, pos=end)


def press_keys(window: MainWindow, *sequences: str) -> None:
    """Press keys such as `Ctrl+Z`, one after another."""
    for sequence in sequences:
        QTest.keySequence(window.focusWidget() or window, QKeySequence(sequence))


def settle(window: MainWindow) -> None:
    """Handle events until the worker has nothing left to do."""
    deadline = time.monotonic() + _PATIENCE_S
    QApplication.processEvents()
    while window.worker.busy:
        if time.monotonic() > deadline:
            raise TimeoutError("the worker hangs")
        time.sleep(0.005)
        QApplication.processEvents()
