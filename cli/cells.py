"""The commands that find cells and measure stains."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .options import PATH, POSITIVE
from .reporting import note, progress_bar

if TYPE_CHECKING:
    from ..core.workflows.cells.detecting import Detected

_project = click.argument("project", metavar="DIR", type=PATH)
_sizes = options.together(
    click.option("--pixel-um", type=POSITIVE, help="The pixel size, in place of each image's own."),
    click.option("--diameter-um", type=POSITIVE, help="A cell's rough diameter. By default, 10."),
    click.option("--diameter-px", type=POSITIVE, help="The same in pixels, with no pixel size."),
)
_finding = options.together(
    _sizes,
    click.option("--channel", type=options.COUNTED_FROM_1, metavar="N", help="The cells' channel."),
    click.option("--dark-stain", is_flag=True, help="Cells are darker than the tissue."),
    click.option(
        "--sensitivity",
        type=click.FloatRange(0, 100),
        default=50,
        metavar="N",
        help="From 0, for only the surest cells, to 100. By default, 50.",
    ),
    options.workers,
)
_saved_cells = options.together(
    click.option("--name", default="cells", metavar="NAME", help="The set's name."),
    click.option("--item", "items", metavar="ID", multiple=True, help="Only this one. Repeats."),
    click.option(
        "--specimen", "specimens", metavar="NAME", multiple=True, help="Only this one. Repeats."
    ),
    options.replace_files,
)


@click.command()
@click.argument("images", metavar="IMAGE_OR_FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="CELLS.csv", required=True, help="The table to write.")
@_finding
@options.replace_files
def cells(
    images: tuple[Path, ...], out: Path, jobs: int | None, scheduler: str | None, **settings: Any
) -> int:
    """Find cells in images, and write each one's file, x, y and score."""
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        results = api.cells(images, out, workers=workers, progress=progress, **settings)
    failed = _report((each.source.path, each.error, each.doubts) for each in results)
    count = sum(len(each.cells) for each in results)
    click.echo(f"Found {count:,} cells in {len(results) - failed:,} images. See {out}")
    return int(failed > 0)


@click.command()
@_project
@_finding
@_saved_cells
def detect(
    project: Path, jobs: int | None, scheduler: str | None, replace_files: bool, **settings: Any
) -> int:
    """Find the cells of a project's sections, and save them for exports to use.

    A person's edits to the set are kept. A run that was stopped carries on where it was.
    """
    with progress_bar() as progress:
        from ..core import api

        done = api.detect(
            project, workers=api.Workers(jobs, scheduler), progress=progress, **settings
        )
    if reused := sum(each.was_done for each in done.sections):
        note(f"{reused} of {len(done.sections)} were done already.")
    return _report_saved(done, "Saved")


@click.command()
@_project
@click.argument("channel")
@click.argument("value", type=float, required=False)
@click.option("--dark-stain", is_flag=True, help="Stained pixels lie below the threshold.")
@click.option("--remove", is_flag=True, help="Remove the channel's threshold.")
@options.replace_files
def threshold(
    project: Path, channel: str, value: float | None, dark_stain: bool, remove: bool, **_: Any
) -> None:
    """Save what counts as stained in a CHANNEL, given by its name or its number from 1.

    VALUE is in the file's units. The structures export then gives each structure's stained share.
    """
    if remove == (value is not None):
        raise click.UsageError("Give either a VALUE or --remove.")
    from ..core import api

    stains = api.threshold(project, channel, value, dark_stain=dark_stain).stains
    listed = (f"{n} {'below' if s.is_dark else 'above'} {s.threshold:g}" for n, s in stains.items())
    click.echo(f"Stained: {', '.join(listed) or 'nothing'}.")


@click.command("mark-positive")
@_project
@click.argument("channel")
@_sizes
@_saved_cells
def mark_positive(project: Path, channel: str, replace_files: bool, **settings: Any) -> int:
    """Class saved cells as positive or not in a CHANNEL, by its saved threshold.

    Imported cells are measured at the diameter given, and detected ones at their own.
    """
    with progress_bar() as progress:
        from ..core import api

        done = api.mark_positive(project, channel, progress=progress, **settings)
    return _report_saved(done, "Marked")


def _report_saved(done: "Detected", verb: str) -> int:
    failed = _report((each.section.source.path, each.error, each.doubts) for each in done.sections)
    saved = [each.saved for each in done.sections if each.saved is not None]
    click.echo(f"{verb} {sum(map(len, saved)):,} cells on {len(saved):,} sections.")
    return int(failed > 0)


def _report(results: Iterable[tuple[Path, str, tuple[str, ...]]]) -> int:
    """Tell of each failure, and of each doubt once. Return the number of failures."""
    failed, doubted = 0, defaultdict(list)
    for path, error, doubts in results:
        if error:
            failed += 1
            note(f"failed: {error}")
        for doubt in doubts:
            doubted[doubt].append(path.name)
    for doubt, (first, *others) in doubted.items():
        note(f"check: {first}{f' and {len(others)} more' if others else ''}: {doubt}")
    return failed
