"""How quickly the window opens, and follows a landmark in the Retina tab.

    python -m benchmarks.speed_window

It uses the synthetic examples, at 1366 x 768. With no display, set QT_QPA_PLATFORM=offscreen.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.retina.views.eye_layers import VIEWS
from registra.gui.tools.tool import as_xy
from registra.gui.window.main_window import MainWindow

from .window_input import LEFT, Mouse, press_keys, settle

_STARTS = 5
_FRAMES = 40
_REPORT = """
import os, time
from PySide6.QtWidgets import QApplication
def on_screen():
    QApplication.processEvents()
    print(time.process_time(), flush=True)
    os._exit(0)
"""
_BARE = """
import pyqtgraph as pg
application = pg.mkQApp()
window = pg.GraphicsLayoutWidget(size=(1366, 768))
window.addPlot()
window.show()
on_screen()
"""
_OURS = """
from registra import app
from registra.gui.window.main_window import MainWindow
def start(window, files, start=MainWindow.start):
    start(window, files)
    {then}
    on_screen()
MainWindow.start = start
app.main()
"""


def start_up(folder: Path) -> list[float]:
    """Return the least CPU seconds to paint a bare pyqtgraph window, the welcome, and a tab."""
    # Both run from compiled bytecode, as installed packages do. The first run compiles it.
    variables = os.environ | {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}

    def seconds(program: str) -> float:
        command = [sys.executable, "-c", _REPORT + program]
        return float(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)

    steps = "pass", "window.pages.setCurrentWidget(window.pages.tabs[0])"
    programs = [_BARE, *(_OURS.format(then=step) for step in steps)]
    return list(np.min([list(map(seconds, programs)) for _ in range(_STARTS)], axis=0))


def landmark_frames(window: MainWindow, tab: RetinaTab) -> dict[str, float]:
    """Return, for each view, the CPU ms from a move of the mouse to the painted picture."""
    window.pages.setCurrentWidget(tab)
    settle(window)
    assert tab.state.item and tab.state.item.size
    sources = pixel_grid(tab.state.item.size, (10, 5)).reshape(-1, 2)
    targets = tab.state.item.map(sources) + np.random.default_rng(0).normal(0, 2, sources.shape)
    ends = zip(map(as_xy, sources), map(as_xy, targets), strict=True)
    tab.state.document.edit(
        "Add", tab.state.item.id, landmarks=[Landmark(source=s, target=t) for s, t in ends]
    )
    mouse, canvas, times = Mouse(), tab.views.photograph, {}
    for key, view in enumerate(VIEWS, 1):
        press_keys(window, "L", str(key))
        settle(window)
        mouse.press(canvas, targets[24])
        began = time.thread_time()
        for frame in range(_FRAMES):
            mouse.move(canvas, targets[24] + 10 + frame / 4, LEFT)
            QApplication.processEvents()
        times[view] = 1000 * (time.thread_time() - began) / _FRAMES
        assert tab.state.document.previewing
        press_keys(window, "Esc")
        mouse.release(canvas, targets[24])
    return times


def main() -> None:
    """Print a table of CPU times."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGISTRA_DATA"] = scratch  # keeps settings and autosaves out of the user's
        bare, *ours = start_up(Path(scratch))
        print("| Work | CPU time |\n|---|---|")
        print(f"| A bare pyqtgraph window on screen | {bare:.2f} s |")
        for part, seconds in zip(("welcome and menus", "tabs too"), ours, strict=True):
            print(f"| Registra's {part} | {seconds:.2f} s, {seconds / bare:.2f} times that |")
        application = QApplication([])
        window = MainWindow([AtlasTab, RetinaTab])
        window.resize(1366, 768)
        window.show()
        window.files.example()
        settle(window)
        tab = window.pages.tabs[1]
        assert isinstance(tab, RetinaTab)
        for view, milliseconds in landmark_frames(window, tab).items():
            print(f"| Dragging one of 50 landmarks, {view} view | {milliseconds:.0f} ms a frame |")
        window.shut_down()
        application.quit()


if __name__ == "__main__":
    main()
