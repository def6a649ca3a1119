"""The `registra atlas` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .options import PATH, POSITIVE
from .reporting import note, progress_bar

if TYPE_CHECKING:
    from ..core.atlas.volume import Atlas

_replace = options.together(
    click.option("--overwrite", is_flag=True, help="Replace an installed one of that name."),
    options.replace_files,
)


@click.group()
def atlas() -> None:
    """List, download or import atlases, name their axes, and train their models."""


@atlas.command("list")
@click.option("--available", is_flag=True, help="List those that can be downloaded instead.")
@click.option(
    "--embryonic-day", type=POSITIVE, help="Say which of EMAP's stages fits, and how to get it."
)
def list_atlases(available: bool, embryonic_day: float | None) -> None:
    """List the installed atlases, with their versions and stages."""
    from ..core.io.atlases import downloadable_atlases, guide, installed_atlases

    if embryonic_day:
        lines = [f"{stage}\t{stage.url}" for stage in guide.theiler_stages(embryonic_day)]
        lines += guide.EMAP_STEPS
    elif available:
        lines = list(downloadable_atlases())
    else:
        lines = [
            f"{each.name}\t{each.version}\t{each.stage or 'stage unknown'}\t{each.path}"
            for each in installed_atlases()
        ]
    if not lines:
        lines = ["No atlas is installed. Import your own, or `registra atlas download` one:"]
        lines += [f"  {each.name:<28}{each.advice}" for each in guide.SUGGESTED_ATLASES]
    click.echo("\n".join(lines))


@atlas.command()
@click.argument("name")
@_replace
def download(name: str, overwrite: bool, replace_files: bool) -> None:
    """Download one of BrainGlobe's atlases, such as allen_mouse_25um."""
    with progress_bar() as progress:
        from ..core.io.atlases import download_atlas

        installed = download_atlas(name, overwrite, progress, replace_files)
    _describe(installed)


@atlas.command("import")
@click.argument("path", type=PATH)
@click.option("--name", help="The name to open it by. By default, the file's or folder's.")
@options.atlas_files
@click.option("--table", "table_path", type=PATH, help="The structures' names and tree.")
@click.option("--stage", help="The developmental stage or age, such as TS21.")
@_replace
def import_atlas(path: Path, labels: Path | None, **settings: Any) -> None:
    """Copy an atlas's folder or volume into Registra's own, to open it by name."""
    with progress_bar() as progress:
        from ..core.io.atlases import import_atlas as copy_in

        installed = copy_in(path, labels_path=labels, progress=progress, **settings)
    _describe(installed)


@atlas.command("axes")
@click.argument("name", metavar="ATLAS")
@click.argument("letters", required=False)
@options.atlas_files
@click.option("--forget", is_flag=True, help="Return to the axes that the atlas's files give.")
def name_atlas_axes(
    name: str,
    letters: str | None,
    voxel_um: tuple[float, float, float] | None,
    labels: Path | None,
    forget: bool,
) -> None:
    """Show an atlas's anatomical axes, or name them once, so that --plane works in it.

    LETTERS say where each array axis starts: a or p (anterior, posterior), s or i (superior,
    inferior), and l or r (left, right). Allen's are asr. The atlas's own files are not changed.
    """
    if letters and forget:
        raise click.UsageError("Give either the letters or --forget.")
    with progress_bar() as progress:
        from ..core.atlas.volume import AXIS_STARTS
        from ..core.io.atlases import name_axes, open_atlas

        opened = open_atlas(name, voxel_um, labels, progress)
        if letters is not None or forget:
            opened = name_axes(opened, letters)
    for axis, count in enumerate(opened.grey.shape):
        start = f"starts at the {AXIS_STARTS[opened.axes[axis]]}" if opened.axes else "is not named"
        click.echo(f"Axis {axis} ({count} voxels) {start}.")


@atlas.command()
@click.argument("name", metavar="ATLAS")
@options.atlas_files
@click.option("--minutes", type=POSITIVE, default=20, help="How long to train. By default 20.")
@click.option("--restart", is_flag=True, help="Discard the checkpoint of a stopped training.")
def train(
    name: str,
    voxel_um: tuple[float, float, float] | None,
    labels: Path | None,
    minutes: float,
    restart: bool,
) -> None:
    """Train the models for an atlas. Run it again to resume."""
    with progress_bar() as progress:
        from ..core import api

        opened = api.open_atlas(name, voxel_um, labels, progress)
        advice = api.train_atlas(opened, minutes=minutes, resume=not restart, progress=progress)
    click.echo(advice)


def _describe(installed: "Atlas") -> None:
    from ..core.atlas.volume import NO_VOXEL_SIZE

    shape = " x ".join(map(str, installed.grey.shape))
    stage = installed.stage or "stage unknown"
    click.echo(
        f"Installed {installed.name} ({stage}): {shape} voxels, "
        f"{len(installed.structures)} structures."
    )
    if not installed.calibrated:
        note(NO_VOXEL_SIZE)
    if installed.synthetic_grey:
        note("It has only labels, so its grey values are synthetic.")
