"""Qt's own mouse and key events, for the window's benchmarks and tests."""

import time
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from registra.gui.panels.study_tree import StudyTree
from registra.gui.state.grouping import Branch
from registra.gui.widgets.drawing.canvas import Canvas
from registra.gui.window.main_window import MainWindow

Button = Qt.MouseButton
Keys = Qt.KeyboardModifier
LEFT, NO_BUTTON, NO_KEYS = Button.LeftButton, Button.NoButton, Keys.NoModifier
_PATIENCE_S = 240


class Mouse:
    """Sends events to a canvas, at positions in the image's pixels."""

    def press(
        self, canvas: Canvas, xy: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        _send(canvas, QEvent.Type.MouseButtonPress, xy, button, button, modifiers)

    def move(
        self, canvas: Canvas, xy: ArrayLike, held: Button = NO_BUTTON, modifiers: Keys = NO_KEYS
    ) -> None:
        _send(canvas, QEvent.Type.MouseMove, xy, NO_BUTTON, held, modifiers)

    def release(
        self, canvas: Canvas, xy: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        _send(canvas, QEvent.Type.MouseButtonRelease, xy, button, NO_BUTTON, modifiers)

    def click(self, canvas: Canvas, xy: ArrayLike, modifiers: Keys = NO_KEYS) -> None:
        self.press(canvas, xy, modifiers=modifiers)
        self.release(canvas, xy, modifiers=modifiers)

    def double_click(self, canvas: Canvas, xy: ArrayLike) -> None:
        self.click(canvas, xy)
        _send(canvas, QEvent.Type.MouseButtonDblClick, xy, LEFT, LEFT, NO_KEYS)
        self.release(canvas, xy)

    def drag(
        self, canvas: Canvas, *path: ArrayLike, button: Button = LEFT, modifiers: Keys = NO_KEYS
    ) -> None:
        self.press(canvas, path[0], button, modifiers)
        for start, end in pairwise(np.array(path, float)):
            for xy in ((start + end) / 2, end):
                self.move(canvas, xy, button, modifiers)
        self.release(canvas, path[-1], button, modifiers)

    def wheel(
        self, canvas: Canvas, xy: ArrayLike, notches: float, modifiers: Keys = NO_KEYS
    ) -> None:
        at, turn = QPointF(*canvas.to_screen(xy)), QPoint(0, round(120 * notches))
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, NO_BUTTON, modifiers, phase, False)
        QApplication.sendEvent(canvas.viewport(), event)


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


def _send(
    canvas: Canvas, kind: QEvent.Type, xy: ArrayLike, button: Button, held: Button, modifiers: Keys
) -> None:
    at = QPointF(*canvas.to_screen(xy))
    event = QMouseEvent(kind, at, canvas.viewport().mapToGlobal(at), button, held, modifiers)
    QApplication.sendEvent(canvas.viewport(), event)
