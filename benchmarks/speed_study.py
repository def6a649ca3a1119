"""Opening, stepping through, editing and comparing a study of 4,000 sections and 5 million cells.

    registra place SECTIONS --atlas ATLAS --out PLACED
    python -m benchmarks.speed_study PLACED [groups] [window]

The study repeats the placed sections. With no display, set QT_QPA_PLATFORM=offscreen.
"""

import json
import os
import statistics
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from registra.core import api
from registra.core.geometry.landmarks import Landmark
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.state.collector import Collector
from registra.gui.window.main_window import MainWindow

from .large_study import large_study
from .window_input import press_keys

_STEPS = 15
_TICK_MS = 2


def cpu_s(work: Callable[[], object]) -> float:
    """Return the CPU seconds that some work takes, on all threads."""
    began = time.process_time()
    work()
    return time.process_time() - began


def run_until(
    is_done: Callable[[], object], first: Callable[[], None] = lambda: None
) -> np.ndarray:
    """Run the event loop, and return its longest turn in ms: its own CPU time, and on the clock."""
    loop, ticks = QEventLoop(), [(time.thread_time(), time.perf_counter())]

    def tick() -> None:
        ticks.append((time.thread_time(), time.perf_counter()))
        if is_done():
            loop.quit()

    timer = QTimer(loop, interval=_TICK_MS)
    timer.timeout.connect(tick)
    timer.start()
    first()
    loop.exec()
    timer.stop()
    return np.asarray(1000 * np.diff(ticks, axis=0).max(axis=0))


def window_rows(path: Path) -> Iterator[str]:
    """Time the window, at 1366 x 768."""
    application = QApplication([])
    Collector(application)
    window = MainWindow([AtlasTab, RetinaTab])
    window.resize(1366, 768)
    window.show()
    window.worker.failed.disconnect()  # Its dialog would wait for ever.
    window.worker.failed.connect(_give_up)
    tab = window.pages.tab
    assert isinstance(tab, AtlasTab)
    parsing = cpu_s(lambda: json.loads(path.read_bytes()))
    window.open_paths([path])
    listed = cpu_s(partial(run_until, lambda: tab.study.tree.rows))
    shown = listed + cpu_s(partial(run_until, lambda: tab.views.cut))
    yield f"Python's json parsing the file, of {path.stat().st_size >> 20} MB | {parsing:.1f} s"
    yield f"Opening, until the tree is listed | {listed:.1f} s, {listed / parsing:.1f} times that"
    yield f"The same, until the first section is drawn | {shown:.1f} s"
    run_until(lambda: not window.worker.busy)
    yield from step_rows(window, tab)
    yield from edit_rows(window, tab)
    window.document.history.mark_saved()
    window.shut_down()


def _give_up(error: Exception) -> None:
    traceback.print_exception(error)
    os._exit(1)


def step_rows(window: MainWindow, tab: AtlasTab) -> Iterator[str]:
    """Time a key's press until the section and its outlines are painted."""
    selection = tab.state.selection

    def timed(step: Callable[[], None]) -> float:
        # Only the window's thread counts once the picture is there: the others read ahead.
        began, own = time.process_time(), time.thread_time()
        step()
        waited = tab.views.cut is None
        if waited:
            run_until(lambda: tab.views.cut)
        QApplication.processEvents()
        took = time.process_time() - began if waited else time.thread_time() - own
        run_until(lambda: not window.worker.busy)
        return 1000 * took

    for name, step in (
        ("Jumping to a far section", lambda: selection.choose(selection.order[selection.row + 7])),
        ("Stepping to the next section", partial(press_keys, window, "PgDown")),
    ):
        times = [timed(step) for _ in range(_STEPS)]
        yield f"{name} | {statistics.median(times):.0f} ms, at most {max(times):.0f}"


def edit_rows(window: MainWindow, tab: AtlasTab) -> Iterator[str]:
    """Find the longest that some edits, and all that follows them, hold the window."""
    state, section = tab.state, tab.state.item
    assert section is not None
    pair = Landmark(source=(400, 300), target=section.map([403, 303]).tolist())
    edits: dict[str, Callable[[], None]] = {
        "Excluding a section": partial(press_keys, window, "X"),
        "Undoing that": partial(press_keys, window, "Ctrl+Z"),
        "Adding a landmark": lambda: state.document.edit("Add", section.id, landmarks=[pair]),
        "Accepting a section": partial(press_keys, window, "A"),
        "Moving a specimen to another group": lambda: state.document.try_commit(
            "Group", lambda project: state.grouping.set_group(project, ["animal 0"], "c")
        ),
        "An autosave": window.autosave.write,
    }
    for name, edit in edits.items():
        own, clock = run_until(lambda: not window.worker.busy, edit)
        yield f"{name} holds the window for | {own:.0f} ms, and {clock:.0f} on the clock"


def group_rows(path: Path) -> Iterator[str]:
    """Time the export of the table of groups, with the opening of the project."""
    export = partial(api.export, path, "groups", path.with_name("groups"))
    opening = cpu_s(partial(api.load_project, path))
    yield f"Opening the project in Python | {opening:.1f} s"

    def row(name: str) -> str:
        took = cpu_s(export)
        return f"`groups`, {name} | {took:.1f} s, {took / opening:.1f} times that"

    yield row("with an empty cache")
    yield row("as the commands and the window leave the cache")
    api.save_project(_with_other_cells(api.load_project(path)), path)
    yield row("with the areas cached, but none of the counts")


def _with_other_cells(project: Project) -> Project:
    return project.with_items(
        each.replace(point_sets=[SavedPoints.of("cells", each.point_sets[0].xy + 1)])
        for each in project.sections
    )


PARTS = {"groups": group_rows, "window": window_rows}


@click.command(help=__doc__)
@click.argument("placed", type=click.Path(exists=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--specimens", default=40, help="Each has 100 sections.")
def main(placed: Path, parts: tuple[str, ...], specimens: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["REGISTRA_DATA"] = str(folder / "data")
        os.environ["REGISTRA_CACHE"] = str(folder / "cache")
        path, project = folder / "study.registra", api.load_project(placed)
        assert project.atlas is not None
        api.open_atlas(project.atlas.path)  # Whoever placed the sections has it in the cache.
        api.save_project(large_study(project, folder, specimens), path)
        click.echo("| Work | CPU time |\n|---|---|")
        for part in parts or PARTS:
            for row in PARTS[part](path):
                click.echo(f"| {row} |")


if __name__ == "__main__":
    main()
