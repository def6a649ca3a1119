"""Drives the window through seeded random actions, and reports faults, stalls and memory.

    python -m benchmarks.window_random --actions 10000

The project holds the synthetic examples: sections with cells in two groups, a pair, and an eye with
three visits. Jobs run, and are cancelled, meanwhile.
With no display, set QT_QPA_PLATFORM=offscreen.
"""

import ctypes
import gc
import os
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import psutil
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from registra.core.base.errors import RegistraError
from registra.core.project import history
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.project.specimen import Specimen
from registra.core.project.storage import load_project, save_project
from registra.core.workflows.examples import example_project, example_visits_project, solve_example
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.state.collector import Collector
from registra.gui.window.main_window import MainWindow

from .random_user import RandomUser
from .window_input import settle

_AFRESH_EVERY = 500
"""The project would otherwise grow for ever, and its memory with it."""


def small_study(examples: Project, visits: Project) -> Project:
    """Return four animals with two of the example's sections each, its pair, and the visits."""
    rng, section = np.random.default_rng(0), examples.sections[0]
    assert section.size is not None
    sections = [
        section.replace(
            id=new_id,
            specimen=f"animal {index // 2}",
            point_sets=[SavedPoints.of("cells", rng.random((300, 2)) * section.size)],
        )
        for index, new_id in enumerate(examples.new_ids("section", 8))
    ]
    specimens = [Specimen(name=f"animal {n}", group=("control", "drug")[n % 2]) for n in range(4)]
    pair = examples.eyes[0].replace(id=visits.new_ids("eye", 1)[0])
    study = visits.replace(atlas=examples.atlas, specimens=specimens)
    return study.with_items([*sections, pair])


def undo_all(window: MainWindow) -> list[str]:
    """Undo every step, and return their names."""
    steps = []
    while step := window.document.history.undo_name:
        steps.append(step)
        window.document.history.undo()
    return steps


def memory_in_use() -> int:
    """Return the resident MB, without mapped files or what the C library holds for reuse."""
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0)) >> 20


class Faults:
    """Prints each fault the first time. A job that declines in words is a refusal, and no fault."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()

    def of_job(self, error: BaseException) -> None:
        if isinstance(error, RegistraError):
            self.refusals[str(error)] += 1
        else:
            self.add(error)

    def add(self, error: BaseException) -> None:
        place = str(traceback.extract_tb(error.__traceback__)[-3:])
        if not self.counts[place]:
            click.echo("".join(traceback.format_exception(error)))
        self.counts[place] += 1


def run_actions(window: MainWindow, user: RandomUser, actions: int, faults: Faults) -> float:
    """Print memory as the run goes, and return the CPU seconds of the longest action."""
    longest = 0.0
    click.echo("| Actions | MB in use | Qt objects | Undo steps | Faults |\n|---|---|---|---|---|")
    for done in range(1, actions + 1):
        began = time.thread_time()
        try:
            user.act()
        except Exception as error:
            faults.add(error)
        longest = max(longest, time.thread_time() - began)
        if done % _AFRESH_EVERY == 0:
            window.worker.cancel()
            user.start_afresh()
            settle(window)
            gc.unfreeze()  # As when the person turns to another program.
            gc.collect()
            gc.freeze()
            objects, steps = len(window.findChildren(QObject)), window.document.history.undo_count
            row = done, memory_in_use(), objects, steps, faults.counts.total()
            click.echo("| " + " | ".join(map(str, row)) + " |")
    return longest


@click.command(help=__doc__)
@click.option("--actions", default=10_000)
@click.option("--seed", default=0)
@click.option("--undo-steps", default=200, help="A shorter history than the program's fills soon.")
@click.option("--list-used", is_flag=True, help="Print how often each control was used.")
def main(actions: int, seed: int, undo_steps: int, list_used: bool) -> None:
    examples = example_project()
    unsolved = [item for item in examples.items if item.automatic is None]
    examples = examples.with_items(solve_example(examples, item) for item in unsolved)
    start = small_study(examples, example_visits_project())
    application, faults = QApplication([]), Faults()
    Collector(application)
    warnings.simplefilter("error", RuntimeWarning)
    history.MAX_STEPS = undo_steps
    sys.excepthook = lambda _kind, error, _trace: faults.add(error)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGISTRA_DATA"] = scratch  # keeps settings and autosaves out of the user's
        window = MainWindow([AtlasTab, RetinaTab])
        window.worker.failed.connect(faults.of_job)
        window.resize(1366, 768)
        window.show()
        window.document.reset(start, saved=False)
        settle(window)
        user = RandomUser(window, seed)
        longest = run_actions(window, user, actions, faults)
        user.stop()
        window.document.undo()  # The last step may have started afresh.
        end = window.document.committed
        save_project(end, Path(scratch, "end.registra"))
        survives = load_project(Path(scratch, "end.registra")) == end
        window.document.history.mark_saved()
        window.shut_down()
    if list_used:
        click.echo("\n".join(f"{count} {name}" for name, count in sorted(user.used.items())))
    kinds = Counter(name.partition(" ")[0] for name in user.used)
    click.echo("Used: " + ", ".join(f"{count} {kind}s" for kind, count in kinds.items()))
    click.echo(f"The longest action kept the window's thread for {longest:.2f} CPU seconds.")
    click.echo(f"{faults.refusals.total()} jobs were refused: {sorted(faults.refusals)}")
    click.echo(f"{faults.counts.total()} faults. The project survives saving: {survives}.")
    sys.exit(bool(faults.counts) or not survives)


if __name__ == "__main__":
    main()
