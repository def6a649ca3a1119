"""The time and memory that a synthetic slide takes, and frames a second with a million cells.

    python -m benchmarks.cells_speed slide FOLDER [TISSUE_SHARE...]
    python -m benchmarks.cells_speed view

A slide is a tiled, compressed 16-bit TIFF of 600 megapixels at 0.5 µm, searched by `registra cells`
in one process. With no display, set QT_QPA_PLATFORM=offscreen.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

from .cells_planted import count_matches, draw_cells, plant_cells

_TILE, _TILES = 512, (52, 44)
_DIAMETER_PX = 20
_FRAMES = 40


def search_slide(folder: Path, share: float) -> str:
    """Write a slide whose left part is tissue, search it, and compare with what was planted."""
    import imagecodecs

    across, down = _TILES
    columns, size = round(share * across), (_TILE, _TILE)
    planted = plant_cells(size, _DIAMETER_PX)
    glass = np.random.default_rng(0).normal(100, 2, size)
    glass_tile, tissue_tile = (
        bytes(imagecodecs.zstd_encode(each.astype(np.uint16).tobytes()))
        for each in (glass, 16.0 * draw_cells(size, planted, _DIAMETER_PX))
    )
    tiles = (tissue_tile if x < columns else glass_tile for _ in range(down) for x in range(across))
    slide, table = folder / "slide.tif", folder / "cells.csv"
    shape = (down * _TILE, across * _TILE)
    tifffile.imwrite(slide, tiles, shape=shape, dtype=np.uint16, tile=size, compression="zstd")
    command = [sys.executable, "-m", "registra.app", "cells", str(slide), "--out", str(table)]
    process = subprocess.Popen(
        [*command, "--pixel-um", "0.5", "--jobs", "1", "--replace-files"],
        env=os.environ | {"REGISTRA_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    slide.unlink()
    if process.returncode:
        raise SystemExit("The search failed.")
    found = np.loadtxt(table, delimiter=",", skiprows=1, usecols=(1, 2), ndmin=2)
    corners = _TILE * np.argwhere(np.ones((columns, down)))
    truth = (corners[:, None] + planted).reshape(-1, 2)
    matched = count_matches(found, truth, _DIAMETER_PX / 4)
    return (
        f"| {columns / across:.0%} | {usage.ru_utime + usage.ru_stime:.0f} s "
        f"| {usage.ru_maxrss / 2**20:.2f} GB | {len(truth):,} | {len(truth) - matched} "
        f"| {len(found) - matched} |"
    )


def time_view(folder: Path) -> None:
    """Pan and zoom over a section with a million cells, shown on it and on the atlas."""
    os.environ["REGISTRA_DATA"] = str(folder / "data")
    from PySide6.QtWidgets import QApplication

    from registra.core.atlas.synthetic import phantom
    from registra.core.data.source import Source
    from registra.core.geometry.transform import flat_section
    from registra.core.io.atlases import link_to, open_atlas
    from registra.core.project.points import SavedPoints
    from registra.core.project.project import Project
    from registra.core.project.section import Section
    from registra.core.workflows.example_atlas import write_example
    from registra.gui.atlas.atlas_tab import AtlasTab
    from registra.gui.window.main_window import MainWindow

    from .window_input import Mouse, settle

    application = QApplication([])
    atlas, image = write_example(folder)
    size, placement = phantom.SECTION_SIZE, flat_section(phantom.example_plane())
    section = Section(id="s", source=Source(path=image), size=size, manual=placement)
    window = MainWindow([AtlasTab])
    window.resize(1366, 768)
    window.show()
    tab = window.findChild(AtlasTab)
    assert tab is not None
    canvas, middle, mouse = tab.views.section_canvas, np.divide(size, 2), Mouse()

    def milliseconds(frame: Callable[[int], object], frames: int = _FRAMES) -> str:
        start = time.thread_time()
        for number in range(frames):
            frame(number)
            application.processEvents()
        return f"{(time.thread_time() - start) / frames * 1000:.0f} ms"

    print("| Cells | Zoom × 1, 4, 12, 50 | Zooming in and out | Adding one |")
    rng = np.random.default_rng(0)
    for count in (0, 10**6):
        xy, classes = rng.normal(middle, middle / 3, (count, 2)), rng.integers(3, size=count)
        cells = SavedPoints.of("cells", xy, classes, classes=["", "a", "b"])
        link = link_to(open_atlas(atlas))
        window.document.reset(Project(atlas=link, sections=(section.replace(point_sets=[cells]),)))
        settle(window)
        steady = []
        for zoom in (1, 4, 12, 50):
            canvas.fit()
            canvas.zoom(zoom)
            steady.append(milliseconds(lambda n: mouse.wheel(canvas, middle, 0.05 * (-1) ** n)))
        canvas.fit()
        sweep = milliseconds(lambda n: mouse.wheel(canvas, middle, 1 if n < _FRAMES / 2 else -1))
        tab.toolbox.choose(tab.cells_page.tool)
        adding = milliseconds(lambda n: mouse.click(canvas, middle + 9 * n), 3)
        print(f"| {count:,} | {', '.join(steady)} | {sweep} | {adding} |")
    window.document.history.mark_saved()
    window.close()


def main(what: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory(dir=arguments[0] if arguments else None) as folder:
        if what == "view":
            time_view(Path(folder))
            return
        print("| Tissue | CPU time | Peak memory | Planted | Missed | Extra |")
        for share in arguments[1:] or ("0.25", "0.5", "1"):
            print(search_slide(Path(folder), float(share)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
