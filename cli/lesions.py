"""The command that brings other programs' outlines into a project."""

from pathlib import Path
from typing import Any

import click

from . import options
from .options import PATH
from .reporting import note, progress_bar


@click.command("add-outlines")
@click.argument("project", metavar="DIR", type=PATH)
@click.argument("masks", metavar="MASK_OR_FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--item", metavar="ID", help="The image that they are of. By default, by name.")
@click.option(
    "--class",
    "classes",
    metavar="[VALUE=]NAME",
    multiple=True,
    help="The lesions' class. With a mask's value or colour, as in 2=drusen, it repeats.",
)
@click.option("--grader", metavar="NAME", default="", help="Who, or which program, made them.")
@click.option("--overwrite", is_flag=True, help="Replace those that a person has changed, too.")
@options.replace_files
def add_outlines(
    project: Path,
    masks: tuple[Path, ...],
    classes: tuple[str, ...],
    replace_files: bool,
    **settings: Any,
) -> int:
    """Save lesions' outlines from masks, GeoJSON or ImageJ's ROI files.

    Each file is named after its image, as in baseline_mask.png. Adding a file again replaces its
    earlier outlines.
    """
    by_value = dict(each.split("=", 1) for each in classes if "=" in each)
    if len(classes) > 1 and len(by_value) < len(classes):
        raise click.UsageError("With several --class, give each its own value, as in 2=drusen.")
    with progress_bar() as progress:
        from ..core import api

        lesion_class = by_value or "".join(classes)
        done = api.add_outlines(
            project, masks, lesion_class=lesion_class, progress=progress, **settings
        )
    for failure in done.failures:
        note(f"failed: {failure}")
    for warning in done.warnings:
        note(f"Warning: {warning}")
    replaced = f", in place of {done.replaced:,}" if done.replaced else ""
    unchanged = f" {done.unchanged:,} were there already." if done.unchanged else ""
    click.echo(
        f"Saved {done.added:,} outlines on {len(done.changed):,} images{replaced}.{unchanged}"
    )
    return int(bool(done.failures))
