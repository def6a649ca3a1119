"""Drives the window through seeded random actions, and reports faults, stalls and memory.

    python -m benchmarks.window_random --actions 5000

The project holds three copies of each synthetic example. Jobs run, and are cancelled, meanwhile.
With no display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QMenu

from registra.core.base.errors import RegistraError
from registra.core.base.types import Points
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.widgets.drawing.canvas import Canvas
from registra.gui.window.help import shortcuts
from registra.gui.window.main_window import MainWindow

from .window_input import LEFT, NO_KEYS, Button, Keys, Mouse, press_keys, settle

_LEAVING_THE_PROJECT = {"New", "Quit"}


class RandomUser:
    """Presses any key that the menus list, and clicks and drags anywhere. Dialogs are cancelled."""

    def __init__(self, window: MainWindow, seed: int) -> None:
        self._window, self._rng, self._mouse = window, np.random.default_rng(seed), Mouse()
        self._start = window.document.committed
        self._dismisser = QTimer(window, interval=10)
        self._dismisser.timeout.connect(self._dismiss)
        self._dismisser.start()
        self._weights: dict[Callable[[], object], float] = {
            self._drag: 22,
            self._click: 14,
            self._any_key: 24,
            self._tool: 10,
            self._interrupted_drag: 4,
            self._double_click: 3,
            self._wheel: 5,
            self._layer: 4,
            self._row: 2,
            lambda: self._keys("Ctrl+Z"): 5,
            lambda: self._keys("Ctrl+Shift+Z"): 2,
            lambda: self._keys("Ctrl+."): 2,
            lambda: self._keys(f"Ctrl+{2 - window.pages.currentIndex()}"): 3,
        }

    def act(self) -> None:
        """Do one thing."""
        weights = np.array(list(self._weights.values()))
        list(self._weights)[self._rng.choice(len(weights), p=weights / weights.sum())]()
        QApplication.processEvents()
        self._dismiss()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if not self._window.pages.tab.state.items():
            self._window.document.commit("Add again", self._start)

    def stop(self) -> None:
        """Cancel the jobs, and wait for the window to come to rest."""
        self._window.worker.cancel()
        settle(self._window)
        self._dismiss()
        self._dismisser.stop()

    def _dismiss(self) -> None:
        for dialog in self._window.findChildren(QDialog):
            if dialog.isVisible():
                dialog.reject()
                self._window.activateWindow()

    def _keys(self, keys: str) -> None:
        press_keys(self._window, keys)

    def _any_key(self) -> None:
        menus = [entry.menu() for entry in self._window.menuBar().actions() if entry.isVisible()]
        listed = [pair for menu in menus if isinstance(menu, QMenu) for pair in shortcuts(menu)]
        name, keys = listed[self._rng.integers(len(listed))]
        if name not in _LEAVING_THE_PROJECT:
            self._keys(keys)

    def _tool(self) -> None:
        self._keys(
            self._rng.choice([tool.shortcut for tool in self._window.pages.tab.toolbox.actions])
        )

    def _spots(self, count: int) -> tuple[Canvas, Points]:
        self._window.pages.setCurrentWidget(self._window.pages.tab)  # A key may open the results.
        shown = [canvas for canvas in self._window.pages.tab.canvases if canvas.isVisible()]
        canvas = shown[self._rng.integers(len(shown))]
        seen = canvas.view.viewRect()
        shares = self._rng.uniform(0, 1, 2) + self._rng.normal(0, 0.08, (count, 2))
        return canvas, (seen.left(), seen.top()) + shares * (seen.width(), seen.height())

    def _modifiers(self) -> Keys:
        return Keys.ShiftModifier if self._rng.random() < 0.2 else NO_KEYS

    def _drag(self) -> None:
        canvas, path = self._spots(int(self._rng.integers(2, 4)))
        button = Button.RightButton if self._rng.random() < 0.1 else LEFT
        self._mouse.drag(canvas, *path, button=button, modifiers=self._modifiers())

    def _interrupted_drag(self) -> None:
        canvas, (start, middle, end) = self._spots(3)
        self._mouse.press(canvas, start)
        self._mouse.move(canvas, middle, LEFT)
        self._any_key()
        QApplication.processEvents()
        self._mouse.move(canvas, end, LEFT)
        self._mouse.release(canvas, end)

    def _click(self) -> None:
        canvas, (spot,) = self._spots(1)
        self._mouse.move(canvas, spot)
        self._mouse.click(canvas, spot, self._modifiers())

    def _double_click(self) -> None:
        canvas, (spot,) = self._spots(1)
        self._mouse.double_click(canvas, spot)

    def _wheel(self) -> None:
        canvas, (spot,) = self._spots(1)
        self._mouse.wheel(canvas, spot, float(self._rng.integers(-4, 5)), self._modifiers())

    def _layer(self) -> None:
        rows = list(self._window.pages.tab.layers_page.rows.values())
        rows[self._rng.integers(len(rows))][0].click()

    def _row(self) -> None:
        tab = self._window.pages.tab
        table = (tab.landmarks_page, tab.annotations_page)[self._rng.integers(2)].table
        if table.rowCount():
            table.selectRow(int(self._rng.integers(table.rowCount())))


def with_copies(project: Project, copies: int) -> Project:
    """Return the project with each item repeated."""
    items = [i.replace(id=f"{i.id}-{number}") for i in project.items for number in range(copies)]
    return project.replace(sections=(), eyes=()).with_items(items)


def undo_all(window: MainWindow) -> list[str]:
    """Undo every step, and return their names."""
    steps = []
    while step := window.document.history.undo_name:
        steps.append(step)
        window.document.history.undo()
    return steps


def main() -> None:
    """Print memory as the run goes, and then what went wrong. Any fault sets the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    application = QApplication([])
    faults: list[BaseException] = []
    refusals: list[BaseException] = []  # a job that declines in words, as on a wholly erased mask
    sys.excepthook = lambda _kind, error, _trace: faults.append(error)
    gc.disable()  # as in the program, which collects on the GUI thread only
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGISTRA_DATA"] = scratch  # keeps settings and autosaves out of the user's
        window = MainWindow([AtlasTab, RetinaTab])
        window.worker.failed.connect(
            lambda error: (refusals if isinstance(error, RegistraError) else faults).append(error)
        )
        window.resize(1366, 768)
        window.show()
        window.files.example()
        settle(window)
        start = with_copies(window.document.committed, 3)
        window.document.reset(start)
        user, longest = RandomUser(window, options.seed), 0.0
        print("| Actions | Resident MB | Qt widgets | Faults |\n|---|---|---|---|")
        for done in range(1, options.actions + 1):
            began = time.thread_time()
            user.act()
            longest = max(longest, time.thread_time() - began)
            if done % 50 == 0:
                gc.collect()
            if done % max(options.actions // 10, 1) == 0:
                settle(window)
                resident = psutil.Process().memory_info().rss >> 20
                widgets = len(application.allWidgets())
                print(f"| {done} | {resident} | {widgets} | {len(faults)} |", flush=True)
        user.stop()
        save_project(window.document.committed, Path(scratch, "end.registra"))
        survives = load_project(Path(scratch, "end.registra")) == window.document.committed
        steps = undo_all(window)
        undoes = window.document.committed == start
        window.document.history.mark_saved()
        window.shut_down()
    for report in dict.fromkeys("".join(traceback.format_exception(fault)) for fault in faults):
        print(report)
    print(f"\nThe longest action kept the window's thread for {longest:.2f} CPU seconds.")
    print(f"{len(refusals)} jobs were refused: {sorted(set(map(str, refusals)))}")
    print(f"The run left {len(steps)} undo steps, of {len(set(steps))} kinds.")
    print(f"It survives saving: {survives}. It undoes to the start: {undoes}.")
    sys.exit(bool(faults) or not (survives and undoes))


if __name__ == "__main__":
    main()
