"""The command that finds the fovea, the disc and the side."""

from collections import Counter
from pathlib import Path

import click

from . import options
from .options import PATH
from .reporting import note, progress_bar


@click.command()
@click.argument("images", metavar="IMAGE_OR_FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="ANATOMY.csv", required=True, help="The table to write.")
@options.replace_files
@options.workers
def anatomy(
    images: tuple[Path, ...],
    out: Path,
    replace_files: bool,
    jobs: int | None,
    scheduler: str | None,
) -> int:
    """Find the fovea, the optic disc and the side in retinal images.

    Writes a row for each image, in its own pixels. What is not in view is left empty. The status
    is the fovea's, so an image without one is `failed` even if it shows the disc.
    """
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        found = api.anatomy(
            images, out, replace_files=replace_files, workers=workers, progress=progress
        )
    for image, each in found.items():
        if each.status != "ok":
            note(f"{each.status}: {image.name}: {each.message.removeprefix(f'{image.name}: ')}")
    counts = Counter[str](each.status for each in found.values())
    tally = (f"{counts[status]} {status}" for status in ("ok", "check", "failed") if counts[status])
    click.echo(f"{', '.join(tally)}. See {out}")
    return int(counts["failed"] > 0)
