"""Progress bars and messages. Progress, notes and failures go to standard error."""

import math
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.base.progress import Progress

if TYPE_CHECKING:
    from ..core.workflows.batch.run import Outcome

_SECONDS_BETWEEN_LINES = 2


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress: as a bar in a terminal, and as occasional lines in a log."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import console, progress

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console.Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda fraction, step: bar.update(task, completed=fraction, description=step)


def _progress_lines() -> Progress:
    last_time, last_line = -math.inf, ""

    def report(fraction: float, step: str) -> None:
        nonlocal last_time, last_line
        line = f"{fraction:4.0%} {step}"
        if line != last_line and time.monotonic() - last_time >= _SECONDS_BETWEEN_LINES:
            last_time, last_line = time.monotonic(), line
            note(line)

    return report


def note(text: str) -> None:
    """Tell the user something that is not the command's result."""
    click.echo(text, err=True)


def report(outcome: "Outcome", out: Path) -> int:
    """Say what became of a command's items, and return its exit status."""
    from ..core.project.sources import reported_verdict

    counts = Counter[str]()
    for item in outcome.items:
        verdict = reported_verdict(item)
        status = "excluded" if item.excluded else verdict.status
        counts[status] += 1
        name = item.source.path.name
        if reason := outcome.not_redone.get(item.id):
            reason = reason.removeprefix(f"{name}: ")
            note(f"not redone: {name}: {reason} Its earlier result is kept.")
        elif status == "failed" or (status == "check" and not item.manual):
            note(f"{status}: {name}: {verdict.message.removeprefix(f'{name}: ')}")
    for text in outcome.notes:
        note(text)
    if outcome.reused:
        note(f"{outcome.reused} of {len(outcome.items)} were done already.")
    tally = (f"{counts[key]} {key}" for key in ("ok", "check", "failed", "excluded") if counts[key])
    click.echo(f"{', '.join(tally)}. See {out / 'summary.csv'}")
    return int(counts["failed"] > 0 or bool(outcome.not_redone))
