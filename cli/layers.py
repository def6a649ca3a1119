"""The command that finds the retina's layers."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from . import options
from .reporting import note, progress_bar


@click.command()
@click.argument("scans", metavar="OCT...", type=options.PATH, nargs=-1, required=True)
@options.out_folder
@options.scan_geometry
@click.option(
    "--ignore-file-layers",
    is_flag=True,
    help="Find the boundaries even where the file has its own.",
)
@options.workers
def layers(
    scans: tuple[Path, ...], out: Path, jobs: int | None, scheduler: str | None, **settings: Any
) -> int:
    """Find the ILM and Bruch's membrane in OCT scans.

    OCT is a vendor file, a multi-page TIFF, a folder of one volume's B-scans, or a picture of one
    B-scan. Writes STEM.csv for each, with a row for each A-scan, and layers_summary.csv.
    """
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        results = api.layers(scans, out, workers=workers, progress=progress, **settings)
    for each in results:
        if each.verdict.status != "ok":
            note(f"{each.verdict.status}: {each.source.path.name}: {each.verdict.message}")
    counts = Counter(each.verdict.status for each in results)
    tally = ", ".join(f"{counts[key]} {key}" for key in ("ok", "check", "failed") if counts[key])
    click.echo(f"{tally}. See {out / 'layers_summary.csv'}")
    return int(counts["failed"] > 0)
