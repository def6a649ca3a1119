"""Frames a second while the 3D view turns, with 100,000 synthetic cells, and no OpenGL.

    python -m benchmarks.speed_scene ../shared/data/atlases/allen_mouse_50um HPF TH CP

A frame is all that follows a move of the mouse, painting included. The yardstick is matplotlib's
3D axes, drawing the same cells and nothing else. With no display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Points, Size
from registra.core.data.source import Source
from registra.core.exports.encoding import png_bytes
from registra.core.exports.scene.camera import Camera
from registra.core.exports.scene.parts import Cloud, Scene
from registra.core.exports.scene.render import LIGHT, render
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.tissue_mask import TissueMask
from registra.core.workflows.study.scene import SceneChoice, build_scene
from registra.gui.atlas.results.rebuilt.scene_canvas import SceneCanvas
from registra.gui.state.worker import Worker

CELLS, FRAMES, SECTION_SIZE = 100_000, 30, (456, 320)


def planted_cells(atlas: Atlas) -> Points:
    """Return cells that are spread evenly through the atlas's labels."""
    points = np.random.default_rng(0).uniform(0, atlas.extent_um, (10 * CELLS, 3))
    return np.asarray(points[atlas.labels_at(points) > 0][:CELLS], np.float32)


def cut_series(atlas: Atlas, count: int, folder: Path) -> Project:
    """Return a project of flat cuts through the atlas."""
    view, sections = standard_views(atlas)[0], []
    for index, depth in enumerate(np.linspace(0.15, 0.85, count) * atlas.extent_um[view.axis]):
        transform = flat_section(plane_at(Pose(view, depth), atlas, SECTION_SIZE))
        points, source = transform(pixel_grid(SECTION_SIZE)), Source(path=folder / f"{index}.png")
        source.path.write_bytes(png_bytes(atlas.nearest(atlas.grey, points)))
        tissue = TissueMask.of(atlas.labels_at(points) > 0, source, None)
        sections.append(
            Section(
                id=str(index), source=source, size=SECTION_SIZE, manual=transform, tissue=tissue
            )
        )
    return Project(sections=tuple(sections))


def turning_ms(scene: Scene, size: Size) -> float:
    """Return the mean CPU time of the window's thread for each move of the mouse."""
    worker = Worker()
    canvas = SceneCanvas(worker)
    canvas.resize(*size)
    canvas.show()
    QTest.qWaitForWindowExposed(canvas)
    canvas.show_scene(scene, LIGHT)
    QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=QPoint(10, 100))
    times = []
    for frame in range(FRAMES + 5):
        start = time.thread_time()
        QTest.mouseMove(canvas, QPoint(20 + 10 * frame, 100))
        canvas.repaint()
        times.append(time.thread_time() - start)
        assert canvas.image is not None, "the frame was not painted"
    QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton)
    canvas.close()
    worker.close()
    return 1000 * float(np.mean(times[5:]))


def matplotlib_ms(cells: Points, size: Size) -> float:
    """Return the CPU time of one frame of a 3D scatter plot."""
    figure = Figure((size[0] / 100, size[1] / 100), 100)
    axes = figure.add_subplot(projection="3d")
    axes.scatter(*cells.T, s=1, linewidths=0, depthshade=False)
    axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    start = time.thread_time()
    canvas.draw()  # type: ignore[no-untyped-call]
    return 1000 * (time.thread_time() - start)


def main() -> None:
    """Print a table of frame times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("atlas", type=Path)
    parser.add_argument("structures", nargs="*")
    given = parser.parse_args()
    atlas, application = open_atlas(given.atlas), QApplication([])
    cells = planted_cells(atlas)
    cloud = Cloud("cells", "cells", "", "cells", (230, 97, 1), False, cells)
    choose = partial(SceneChoice, tuple(atlas.structures.find(x).id for x in given.structures))
    print(
        "| Size | Sections | CPU ms | Frames a CPU second | At rest, CPU s | matplotlib, CPU ms |"
    )
    print("|---|---|---|---|---|---|")
    for size, count in (((605, 540), 0), ((1400, 900), 0), ((605, 540), 6), ((605, 540), 25)):
        with tempfile.TemporaryDirectory() as scratch:
            project = cut_series(atlas, count, Path(scratch))
            choice = choose(sections=tuple(section.id for section in project.sections))
            scene = Scene(atlas, (*build_scene(project, atlas, choice).parts, cloud))
        frame, start = turning_ms(scene, size), time.thread_time()
        render(scene, Camera(), size)
        figures = f"{frame:.0f} | {1000 / frame:.0f} | {time.thread_time() - start:.1f}"
        print(f"| {size[0]} x {size[1]} | {count} | {figures} | {matplotlib_ms(cells, size):.0f} |")
    application.quit()


if __name__ == "__main__":
    main()
