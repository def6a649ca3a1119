"""Frames a second while the Atlas tab re-cuts an atlas, with outlines, in a 1366 x 768 window.

    python -m benchmarks.speed_atlas_view ../shared/data/atlases/allen-25um-nrrd

A frame is all that follows a move of the mouse: the edit, the cuts, the outlines, SSIM when it
is due, and painting. The yardstick is one cut with scipy and scikit-image, with no painting.
With no display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication
from scipy.ndimage import map_coordinates
from skimage.segmentation import find_boundaries

from registra.core.atlas.display.cut import cut_through
from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.sheet import DenseWarp, Sheet, Spline
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import link_to, open_atlas
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.window.main_window import MainWindow

SIZE = (1500, 1100)
FRAMES = 60


def section_at(atlas: Atlas, view: int, tilt: float, warped: bool, folder: Path) -> Section:
    """Return a synthetic section from the middle of the atlas, with its true placement."""
    standard = standard_views(atlas)[view]
    pose = Pose(standard, atlas.centre_um[standard.axis], tilt, -tilt, tilt)
    transform = flat_section(plane_at(pose, atlas, SIZE))
    if warped:
        nodes = np.moveaxis(pixel_grid(SIZE, (38, 28)), -1, 0)
        spacing = SIZE[0] / 38, SIZE[1] / 28
        x, y = (Spline.of(12 * np.sin(each / 200), (0, 0), spacing, 0.1) for each in nodes[::-1])
        relief = Spline.of(100 * np.cos(nodes[0] / 200), (0, 0), spacing, 1)
        sheet = Sheet.over(transform.plane, relief, transform.plane.normal())
        transform = transform.replace(stages=(DenseWarp(x=x, y=y), sheet))
    path = folder / f"{view}-{tilt}-{warped}.png"
    Image.fromarray(cut_through(atlas, transform, SIZE, SIZE).grey).save(path)
    return Section(id=path.stem, source=Source(path=path), size=SIZE, manual=transform)


def timed(frame: Callable[[int], object]) -> tuple[float, float]:
    """Return the mean CPU time and wall time of a frame, in ms."""
    start = np.array([time.thread_time(), time.perf_counter()])
    for index in range(FRAMES):
        frame(index)
        QApplication.processEvents()
    cpu, wall = (np.array([time.thread_time(), time.perf_counter()]) - start) * 1000 / FRAMES
    return cpu, wall


def show(window: MainWindow, atlas: Atlas, section: Section) -> None:
    """Open a section, and wait until all of it is on screen."""
    window.document.reset(Project(atlas=link_to(atlas), sections=(section,)))
    tab = window.pages.tab
    assert isinstance(tab, AtlasTab)
    while window.worker.busy or tab.views.score is None:
        QApplication.processEvents()
        time.sleep(0.01)


def drag_slider(tab: AtlasTab, name: str) -> tuple[float, float]:
    """Time the frames of a drag of one of the pose's sliders."""
    slider = tab.plane_page.controls[name].slider
    start = slider.value()
    slider.setSliderDown(True)
    times = timed(lambda index: slider.setValue(start + 3 * (index + 1)))
    slider.setSliderDown(False)
    return times


def drag_landmark(tab: AtlasTab) -> tuple[float, float]:
    """Time the frames of a drag of one of 50 landmarks."""
    section = tab.state.item
    assert section is not None
    sources = pixel_grid(SIZE, (10, 5)).reshape(-1, 2)
    targets = section.map(sources + np.random.default_rng(0).normal(0, 5, sources.shape))
    pairs = [
        Landmark(source=(s[0], s[1]), target=t)
        for s, t in zip(sources.tolist(), targets.tolist(), strict=True)
    ]

    def frame(index: int) -> None:
        moved = pairs[24].replace(source=(sources[24] + index / 2).tolist())
        tab.state.document.preview(section.id, landmarks=(*pairs[:24], moved, *pairs[25:]))

    return timed(frame)


def plain_cut(atlas: Atlas, section: Section, samples: tuple[int, int], index: int) -> None:
    """Cut as a script would, at the resolution of the tab's own cut."""
    voxels = np.moveaxis(section.map(pixel_grid(SIZE, samples) + index) / atlas.voxel_um, 2, 0)
    map_coordinates(atlas.grey, voxels, order=1)
    find_boundaries(map_coordinates(atlas.labels, voxels, order=0))


def main() -> None:
    """Print a table of frame times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas", type=Path)
    atlas = open_atlas(parser.parse_args().atlas)
    application = QApplication([])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGISTRA_DATA"] = scratch  # keeps settings and autosaves out of the user's
        window = MainWindow([AtlasTab])
        window.resize(1366, 768)
        window.show()
        tab = window.pages.tab
        assert isinstance(tab, AtlasTab)
        print("| Drag | CPU ms | Wall ms | Frames a CPU second | Plain cut, CPU ms |")
        print("|---|---|---|---|---|")
        for title, view, tilt, warped, blended, drag in (
            ("Distance, coronal", 0, 0, False, False, partial(drag_slider, tab, "distance")),
            ("Pitch, oblique", 0, 30, False, False, partial(drag_slider, tab, "pitch")),
            ("Distance, sagittal", 1, 5, False, False, partial(drag_slider, tab, "distance")),
            ("Yaw, horizontal", 2, 5, False, False, partial(drag_slider, tab, "yaw")),
            ("Pitch, warped", 0, 5, True, False, partial(drag_slider, tab, "pitch")),
            ("Pitch, warped, blended", 0, 5, True, True, partial(drag_slider, tab, "pitch")),
            ("One of 50 landmarks, warped", 0, 5, True, False, partial(drag_landmark, tab)),
        ):
            section = section_at(atlas, view, tilt, warped, Path(scratch))
            tab.views.set_blended(blended)
            show(window, atlas, section)
            cpu, wall = drag()
            assert tab.views.cut is not None
            height, width = tab.views.cut.labels.shape
            plain, _ = timed(partial(plain_cut, atlas, section, (width, height)))
            print(f"| {title} | {cpu:.1f} | {wall:.1f} | {1000 / cpu:.0f} | {plain:.1f} |")
        window.document.history.mark_saved()
        window.shut_down()
    # Left to the interpreter's exit, the window is torn down in an order that crashes Qt.
    window.deleteLater()
    application.sendPostedEvents(None, QEvent.Type.DeferredDelete)


if __name__ == "__main__":
    main()
