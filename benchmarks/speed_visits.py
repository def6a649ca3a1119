"""How long a step to the next visit takes, against opening that visit's photograph.

    python -m benchmarks.speed_visits

It enlarges the synthetic eye to a clinic's sizes, and repeats its visits. The registrations are its
real ones. The window is 1366 x 768; with no display, set QT_QPA_PLATFORM=offscreen.
"""

import datetime
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from registra.core.data.source import Source
from registra.core.geometry.pixels import resizing, scaled_size
from registra.core.io.oct import open_scan
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.retina.synthetic.visits import DEPTH_UM, SCAN_MM
from registra.core.workflows.examples import example_visits_project
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.retina.visits.board import VisitsBoard
from registra.gui.window.main_window import MainWindow

from .window_input import Mouse, press_keys, settle

_VISITS = 8
_ZOOM = 3.5  # to photographs of about 3,000 pixels a side
_DEEPER, _WIDER = 6, 2  # to volumes of 96 x 960 x 512


def enlarged_study(folder: Path) -> Project:
    """Write each visit's photograph and volume, and carry the example's registrations over."""
    example, images = example_visits_project().eyes, list[Eye]()
    assert example[0].size
    reference = Source(path=folder / "0.jpg")
    reference_size = scaled_size(example[0].size, _ZOOM)
    for number in range(2 * _VISITS):
        small = example[number % len(example)]
        assert small.size and small.automatic and small.automatic.transform
        if small.is_picture:
            path, size = folder / f"{number}.jpg", scaled_size(small.size, _ZOOM)
            Image.open(small.source.path).resize(size).save(path, quality=92)
        else:
            path, volume = folder / f"{number}.npy", open_scan(small.source).volume
            assert volume is not None
            np.save(path, volume.repeat(_DEEPER, axis=1).repeat(_WIDER, axis=2))
            size = _WIDER * small.size[0], small.size[1]
        fit, grow = small.automatic.transform, resizing(small.size, size)
        stages = resizing(size, small.size), *fit.stages, resizing(example[0].size, reference_size)
        outlines = [
            each.replace(points=grow.forward(np.array(each.points)).tolist())
            for each in small.annotations
        ]
        unmarked = dict.fromkeys(
            ("in_photograph", "in_scan_picture", "pit", "scan_mm", "fundus_um")
        )
        image = Eye(
            id=f"eye-{number + 1:03d}",
            source=Source(path=path),
            fundus=reference,
            size=size,
            fundus_size=reference_size,
            automatic=small.automatic.replace(transform=fit.replace(stages=stages), **unmarked),
            annotations=tuple(outlines),
            date=datetime.date(2020 + number // 2, 1, 1),
            **{
                name: getattr(small, name)
                for name in ("subject", "side", "modality", "joins", "is_picture")
            },
        )
        sized = {"scan_mm": (SCAN_MM, SCAN_MM), "depth_um": DEPTH_UM / _DEEPER}
        images.append(image if small.is_picture else image.replace(**sized))
    return Project(eyes=tuple(images))


def milliseconds(act: Callable[[], object], widget: QWidget) -> float:
    """Return the window's thread's CPU time until an action's result is painted."""
    start = time.thread_time()
    act()
    QApplication.processEvents()
    widget.repaint()  # A canvas may put off its painting until the next round of events.
    return 1000 * (time.thread_time() - start)


def open_in(viewer: QLabel, file: str) -> None:
    """Do what a plain viewer does at each step."""
    viewer.setPixmap(QPixmap(file))


def step_through(window: MainWindow, board: VisitsBoard, key: str) -> tuple[list[float], int]:
    """Return each step's time, and the most bytes kept. A step that must load anything raises."""
    times, most = [], 0
    for _ in range(_VISITS - 1):
        settle(window)
        before = board.state.current
        most = max(most, board.state.loads.nbytes)
        times.append(milliseconds(lambda: press_keys(window, key), board))
        if board.state.loads.is_waiting or board.state.current == before:
            raise RuntimeError("the next visit was not ready")
    return times, most


def main() -> None:
    """Print the times, and their ratios to a plain viewer's."""
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        project = enlarged_study(Path(folder))
        viewer = QLabel(scaledContents=True)
        viewer.setFixedSize(560, 560)
        viewer.show()
        files = [str(each.source.path) for each in project.eyes if each.is_picture]
        plain = np.median([milliseconds(partial(open_in, viewer, file), viewer) for file in files])
        viewer.close()
        print(f"Qt alone, opening and showing a photograph: {plain:.0f} ms")
        window = MainWindow([AtlasTab, RetinaTab])
        window.resize(1366, 768)
        window.show()
        tab = window.pages.tabs[1]
        assert isinstance(tab, RetinaTab)
        window.pages.setCurrentWidget(tab.visits)
        window.document.reset(project)
        board = tab.visits.board
        assert board is not None
        for name, view, notches, key in (
            ("One visit", "1", 0, "Right"),
            ("Side by side, zoomed in", "3", 7, "Left"),
        ):
            settle(window)
            press_keys(window, view)
            if notches:
                Mouse().wheel(board.pictures.first, (1800, 1600), notches)
            for _ in range(3):  # The view comes to rest.
                settle(window)
                time.sleep(0.15)
            start = time.process_time()
            times, most = step_through(window, board, key)
            ahead = (time.process_time() - start - sum(times) / 1000) / len(times)
            print(
                f"{name}: median {np.median(times):.0f} ms, {np.median(times) / plain:.2f} times "
                f"that; longest {max(times):.0f} ms; reading ahead {ahead:.1f} s a step; "
                f"at most {most / 2**20:.0f} MB kept"
            )
        window.shut_down()
    application.quit()


if __name__ == "__main__":
    main()
