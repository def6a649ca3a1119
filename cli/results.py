"""The commands that work on a project, whichever tab it belongs to."""

from pathlib import Path

import click

from . import options
from .options import PATH
from .reporting import note, progress_bar, report


@click.command()
@options.out_folder
@options.overwrite
def demo(out: Path, overwrite: bool) -> int:
    """Run both built-in, synthetic examples, with no display."""
    with progress_bar() as progress:
        from ..core import api

        outcome = api.demo(out, overwrite=overwrite, progress=progress)
    return report(outcome, out)


@click.command()
@click.argument("project", metavar="DIR", type=PATH)
@click.argument("folder", type=PATH)
def relink(project: Path, folder: Path) -> int:
    """Find a project's moved or renamed images in FOLDER."""
    with progress_bar() as progress:
        from ..core import api
        from ..core.project.sources import source_problem

        items = api.relink(project, folder, progress=progress).items
        problems = [problem for problem in map(source_problem, items) if problem]
    for problem in problems:
        note(problem)
    click.echo(f"{len(items) - len(problems)} of {len(items)} items have their files.")
    return int(bool(problems))
