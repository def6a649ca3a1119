"""A user who works the window at random. It finds the pages, commands and controls by looking."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar, cast

import numpy as np
from PySide6 import QtWidgets as widgets
from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtGui import QAction, QColor, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QMenu, QWidget

from registra.core.base.types import Points
from registra.gui.widgets.actions import plain_name
from registra.gui.widgets.drawing.canvas import Canvas
from registra.gui.window.main_window import MainWindow

from .window_input import LEFT, NO_KEYS, Button, Keys, ScreenMouse, press_keys, settle

T = TypeVar("T")
W = TypeVar("W", bound=QWidget)

_FILLED_IN = {"QInputDialog", "RenameDialog", "GroupsDialog", "CropDialog"}
"""Any other is cancelled, since it may write a file, use the network or close the project."""
_WORDS = ("", "a", "control", "Visit 2", "2024-03-01", "0", "1.5", "-3", "<b>é&", "ok", "x" * 90)
_MODIFIERS = (Keys.ShiftModifier, Keys.ControlModifier, Keys.AltModifier)
_CONTROLS = (
    widgets.QAbstractButton,
    widgets.QAbstractItemView,
    widgets.QAbstractSlider,
    widgets.QAbstractSpinBox,
    widgets.QComboBox,
    widgets.QLineEdit,
    widgets.QTabBar,
)


class RandomUser:
    """Uses any command, control or picture that is on show. The project must count as unsaved.

    Attributes
    ----------
    used
        How often each command, control and page was used, by its name.
    """

    def __init__(self, window: MainWindow, seed: int) -> None:
        self._window, self._rng, self._mouse = window, np.random.default_rng(seed), ScreenMouse()
        self._start = window.document.committed
        self._last_spots: dict[QWidget, Points] = {}
        self._pokes_left = 0
        self.used: Counter[str] = Counter()
        self._is_active = True
        self._keep_answering()
        self._weights: dict[Callable[[], object], float] = {
            self._drag: 18,
            self._click: 12,
            self._double_click: 3,
            self._wheel: 4,
            self._interrupted_drag: 3,
            self._command: 14,
            self._tool: 8,
            lambda: self._use_a_control_in(window): 25,
            self._side_page: 4,
            self._page: 2,
            lambda: press_keys(window, "Ctrl+Z"): 3,
            lambda: press_keys(window, "Ctrl+Shift+Z"): 1,
            lambda: press_keys(window, "Ctrl+."): 3,
        }

    def act(self) -> None:
        """Do one thing."""
        weights, self._pokes_left = np.array(list(self._weights.values())), 4
        list(self._weights)[self._rng.choice(len(weights), p=weights / weights.sum())]()
        QApplication.processEvents()
        while self._answer():
            pass
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        project, start = self._window.document.committed, self._start
        sizes = [(len(each.sections), len(each.eyes)) for each in (project, start)]
        if any(2 * now < first for now, first in zip(*sizes, strict=True)):
            self.start_afresh()

    def start_afresh(self) -> None:
        """Go back to the first project, as a step that can be undone."""
        self._window.document.commit("Start afresh", self._start)

    def stop(self) -> None:
        """Cancel the jobs, and wait for the window to come to rest."""
        self._pokes_left = 0
        self._window.worker.cancel()
        settle(self._window)
        while self._answer():
            pass
        self._is_active = False

    def _keep_answering(self) -> None:
        # The next call is booked first, since an answer may itself wait for another dialog.
        if self._is_active:
            QTimer.singleShot(5, self._window, self._keep_answering)
            if QApplication.activePopupWidget() or QApplication.activeModalWidget():
                self._answer()

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._rng.integers(len(choices)))]

    def _pick_rare(self, named: Sequence[tuple[str, T]]) -> T:
        """Choose by name, and favour the names that have been used least."""
        names = Counter(name for name, _ in named)
        weights = np.array([1 / (names[name] * (1 + self.used[name]) ** 0.5) for name, _ in named])
        name, chosen = named[self._rng.choice(len(named), p=weights / weights.sum())]
        self.used[name] += 1
        return chosen

    def _answer(self) -> bool:
        """Do one thing in the topmost menu or dialog, and return whether there was any."""
        shown = [each for each in self._window.findChildren(QDialog) if each.isVisible()]
        top = QApplication.activePopupWidget() or QApplication.activeModalWidget()
        if (top := top or next(iter(shown), None)) is None:
            return False
        self._pokes_left -= 1
        is_filled_in = type(top).__name__ in _FILLED_IN and self._pokes_left >= 0
        if isinstance(top, QMenu) and self._pokes_left > 0 and not _controls_in(top):
            top.close()
            self._trigger(list(_commands_in(top.actions())))
        elif (is_filled_in or isinstance(top, QMenu)) and self._pokes_left > 0:
            self._use_a_control_in(top)
        elif isinstance(top, widgets.QColorDialog):
            top.setCurrentColor(QColor(*self._rng.integers(256, size=3).tolist()))
            top.accept()
        elif isinstance(top, QDialog):
            self.used[f"dialog {type(top).__name__}"] += 1
            top.reject()
        else:
            top.close()
        self._window.activateWindow()
        return True

    def _command(self) -> None:
        owners = [self._window.menuBar(), *_on_show(self._window, widgets.QAbstractItemView)]
        self._trigger([each for owner in owners for each in _commands_in(owner.actions())])

    def _trigger(self, commands: Sequence[QAction]) -> None:
        if commands:
            command = self._pick_rare([(_name_of(each), each) for each in commands])
            keys = command.shortcut().toString(QKeySequence.SequenceFormat.PortableText)
            if keys and self._rng.random() < 0.5:
                press_keys(self._window, keys)
            else:
                command.trigger()

    def _tool(self) -> None:
        buttons = _on_show(self._window, widgets.QToolButton)
        commands = filter(None, (each.defaultAction() for each in buttons))
        self._trigger([each for each in commands if each.actionGroup()])

    def _page(self) -> None:
        pages = self._window.pages
        titles = [(f"page {pages.tabText(index)}", index) for index in range(pages.count())]
        if (page := pages.widget(self._pick_rare(titles))) is not None:
            pages.setCurrentWidget(page)

    def _side_page(self) -> None:
        bars = _on_show(self._window, widgets.QTabBar)
        tabs = [
            (f"page {bar.tabText(index)}", (bar, index))
            for bar in bars
            for index in range(bar.count())
            if bar is not self._window.pages.tabBar() and bar.isTabEnabled(index)
        ]
        if tabs:
            bar, index = self._pick_rare(tabs)
            bar.setCurrentIndex(index)
        elif not bars:  # The welcome is on show.
            self._page()

    def _use_a_control_in(self, holder: QWidget) -> None:
        if not (controls := _controls_in(holder)):
            return
        control = self._pick_rare([(_name_of(each), each) for each in controls])
        if isinstance(control, widgets.QAbstractButton):
            control.click()
        elif isinstance(control, widgets.QComboBox) and not control.isEditable():
            for _ in range(self._rng.integers(1, 4)):
                QTest.keyClick(control, self._pick([Qt.Key.Key_Up, *[Qt.Key.Key_Down] * 2]))
        elif isinstance(control, widgets.QAbstractSpinBox) and self._rng.random() < 0.6:
            control.stepBy(int(self._rng.integers(-5, 6)))
        elif isinstance(control, widgets.QLineEdit | widgets.QAbstractSpinBox | widgets.QComboBox):
            self._type_in(control)
        elif isinstance(control, widgets.QAbstractSlider):
            control.setSliderDown(True)
            for position in self._rng.uniform(control.minimum(), control.maximum(), 2):
                control.setSliderPosition(round(position))
            control.setSliderDown(False)
        else:
            self._pick([self._click, self._click, self._double_click, self._drag])(control)

    def _type_in(self, control: QWidget) -> None:
        field = control if isinstance(control, widgets.QLineEdit) else None
        if field := field or control.findChild(widgets.QLineEdit):
            control.setFocus()
            field.selectAll()
            QTest.keyClick(control, Qt.Key.Key_Delete)
            field.insert(self._pick(_WORDS))
            QTest.keyClick(control, Qt.Key.Key_Return)
            self._window.setFocus()

    def _spots(self, count: int, given: QWidget | None) -> tuple[QWidget, Points]:
        """Return a picture and some places on it, often from where a mark may have been left."""
        canvases: list[QWidget] = [*_on_show(self._window, Canvas)]
        target = given or self._pick(canvases or [self._window.pages])
        if isinstance(target, widgets.QAbstractScrollArea):
            target = target.viewport()
        shares = self._rng.beta(2, 2, 2) + self._rng.normal(0, 0.08, (count, 2))
        if isinstance(view := target.parent(), widgets.QAbstractItemView):
            # Most tables are short, and a click below their rows does nothing.
            heights = range(0, target.height(), 8)
            filled = [y for y in heights if view.indexAt(QPoint(30, y)).isValid()]
            shares[:, 1] *= min(1.2 * max(filled, default=target.height()) / target.height(), 1)
        spots = shares * (target.width(), target.height())
        if isinstance(target.parent(), Canvas):
            if target in self._last_spots and self._rng.random() < 0.3:
                spots[0] = self._pick(list(self._last_spots[target]))
            self._last_spots[target] = spots
        return target, spots

    def _modifiers(self) -> Keys:
        return self._pick(_MODIFIERS) if self._rng.random() < 0.2 else NO_KEYS

    def _drag(self, target: QWidget | None = None) -> None:
        target, path = self._spots(int(self._rng.integers(2, 5)), target)
        button = Button.RightButton if self._rng.random() < 0.1 else LEFT
        self._mouse.drag(target, *path, button=button, modifiers=self._modifiers())

    def _interrupted_drag(self) -> None:
        target, (start, middle, end) = self._spots(3, None)
        self._mouse.press(target, start)
        self._mouse.move(target, middle, LEFT)
        commands = _commands_in(self._window.menuBar().actions())
        self._trigger([each for each in commands if not each.shortcut().isEmpty()])
        QApplication.processEvents()
        self._mouse.move(target, end, LEFT)
        self._mouse.release(target, end)

    def _click(self, target: QWidget | None = None) -> None:
        target, (spot,) = self._spots(1, target)
        self._mouse.move(target, spot)
        self._mouse.click(target, spot, self._modifiers())

    def _double_click(self, target: QWidget | None = None) -> None:
        target, (spot,) = self._spots(1, target)
        self._mouse.double_click(target, spot)

    def _wheel(self) -> None:
        target, (spot,) = self._spots(1, None)
        self._mouse.wheel(target, spot, float(self._rng.integers(-4, 5)), self._modifiers())


def _on_show(holder: QWidget, kind: type[W]) -> list[W]:
    return [each for each in holder.findChildren(kind) if each.isVisible() and each.isEnabled()]


def _controls_in(holder: QWidget) -> list[QWidget]:
    """Return Qt's controls, and those of our widgets that answer the mouse, such as plots."""
    return [
        each
        for each in _on_show(holder, QWidget)
        if isinstance(each, _CONTROLS) or _answers_the_mouse(cast(type, type(each)))
        if not isinstance(each, Canvas | widgets.QScrollBar)
        if not isinstance(each.parent(), widgets.QAbstractSpinBox | widgets.QComboBox)
    ]


@cache
def _answers_the_mouse(kind: type) -> bool:
    own = (each for each in kind.__mro__ if not each.__module__.startswith("PySide6"))
    return any({"mousePressEvent", "mouseReleaseEvent"} & vars(each).keys() for each in own)


def _commands_in(actions: Sequence[QAction]) -> Iterator[QAction]:
    for each in actions:
        if each.isVisible() and each.isEnabled() and not each.isSeparator():
            menu = each.menu()
            yield from _commands_in(menu.actions()) if isinstance(menu, QMenu) else [each]


def _name_of(thing: QAction | QWidget) -> str:
    if isinstance(thing, QAction):
        name = plain_name(thing)
        return f"command {name[:4] if name.startswith(('Undo', 'Redo')) else name}"
    holder = thing
    while not type(holder).__module__.startswith("registra") and (above := holder.parentWidget()):
        holder = above
    text = thing.text() if isinstance(thing, widgets.QAbstractButton) else ""
    return f"control {type(holder).__name__} {type(thing).__name__} {text or thing.toolTip()[:30]}"
