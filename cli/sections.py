"""The commands that put sections in an atlas."""

from pathlib import Path
from typing import Any

import click

from . import options
from .options import COUNTED_FROM_1, PATH, POSITIVE, EngineChoice
from .reporting import progress_bar, report

_specimen = options.together(
    click.option(
        "--specimen", metavar="NAME", help="The animal or block. By default, the images' folder."
    ),
    click.option("--group", metavar="NAME", help="The specimen's group, such as control."),
)


@click.command()
@click.argument("images", metavar="IMAGE_OR_FOLDER...", type=PATH, nargs=-1, required=True)
@options.atlas
@options.out_folder
@_specimen
@click.option(
    "--plane",
    type=EngineChoice("data.placement", "Orientation"),
    help="The planes to search. By default all three views of a brain with known axes, else any.",
)
@click.option(
    "--series", is_flag=True, help="Fit the specimen's sections together, numbered by their names."
)
@click.option(
    "--structures", metavar="S", multiple=True, help="A visible structure's id, acronym or name."
)
@click.option(
    "--absent", metavar="S", multiple=True, help="A structure that is not in the section."
)
@click.option("--pixel-um", type=POSITIVE, help="The images' pixel size, in place of their own.")
@click.option("--channel", type=COUNTED_FROM_1, metavar="N", help="Place by this channel alone.")
@click.option(
    "--scene",
    "scenes",
    type=COUNTED_FROM_1,
    metavar="N",
    multiple=True,
    help="A scene to take from each file. By default, all.",
)
@click.option("--split-slides", is_flag=True, help="Find several sections on each image.")
@click.option("--group-channels", is_flag=True, help="Join files that are channels of one image.")
@options.overwrite
@options.workers
def place(
    images: tuple[Path, ...],
    atlas: str,
    voxel_um: tuple[float, float, float] | None,
    labels: Path | None,
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    **settings: Any,
) -> int:
    """Place sections in an atlas.

    Run it again to resume: only what is new, changed or failed is redone, and manual work is kept.
    --structures, --absent and --scene take one value each, and repeat.
    """
    with progress_bar() as progress:
        from ..core import api

        opened = api.open_atlas(atlas, voxel_um, labels, progress)
        workers = api.Workers(jobs, scheduler)
        outcome = api.place(images, opened, out, workers=workers, progress=progress, **settings)
    return report(outcome, out)


@click.command("import")
@click.argument("alignment", type=PATH)
@options.atlas
@options.out_folder
@_specimen
@click.option(
    "--images",
    type=click.Path(exists=True, file_okay=False),
    help="The folder of the images. By default, the alignment's own.",
)
@options.overwrite
def import_alignment(
    alignment: Path,
    atlas: str,
    voxel_um: tuple[float, float, float] | None,
    labels: Path | None,
    out: Path,
    **settings: Any,
) -> int:
    """Import a QuickNII, VisuAlign or DeepSlice alignment.

    It works without the images.
    """
    with progress_bar() as progress:
        from ..core import api

        opened = api.open_atlas(atlas, voxel_um, labels, progress)
        outcome = api.import_alignment(alignment, opened, out, progress=progress, **settings)
    return report(outcome, out)
