"""The commands for OCT scans and fundus photographs."""

from pathlib import Path
from typing import Any

import click

from . import options
from .options import COUNTED_FROM_1, PATH, POSITIVE, EngineChoice
from .reporting import note, progress_bar, report

_registration = options.together(
    options.out_folder,
    options.scan_geometry,
    click.option(
        "--method",
        type=EngineChoice("data.registration", "Method"),
        default="fuzzy",
        help="fuzzy by default. The others are the paper's method and its baselines.",
    ),
    click.option(
        "--projection",
        type=EngineChoice("data.registration", "Projection"),
        default="auto",
        help="How the en face image is made. By default the best one is taken.",
    ),
    options.weights,
    options.overwrite,
)


@click.command()
@click.argument("oct", type=PATH)
@click.argument("fundus", type=PATH, required=False)
@_registration
@click.option(
    "--oct-series",
    type=COUNTED_FROM_1,
    metavar="N",
    help="The series to take from a file of several. By default each is registered.",
)
@click.option("--subject", metavar="ID", default="", help="Your id for the person. Not a name.")
@click.option("--group", metavar="NAME", default="", help="The subject's group.")
@click.option("--visit", metavar="NAME", default="", help="The visit, such as baseline.")
@click.option("--date", type=options.DATE, help="The visit's date, such as 2024-03-31.")
@click.option("--modality", metavar="NAME", default="", help="The kind of scan, such as OCTA.")
@click.option("--side", type=EngineChoice("data.registration", "Side"), help="Which eye it is.")
def register(oct: Path, fundus: Path | None, out: Path, **settings: Any) -> int:
    """Register an OCT scan to a fundus photograph.

    OCT is a folder of B-scans, a multi-page TIFF, a vendor file or an en face image. FUNDUS may be
    left out when the OCT file holds a picture.
    """
    with progress_bar() as progress:
        from ..core import api

        outcome = api.register(oct, fundus, out, progress=progress, **settings)
    return report(outcome, out)


@click.command()
@click.argument("pairs", metavar="TABLE.csv", type=PATH)
@_registration
@options.workers
def batch(pairs: Path, out: Path, jobs: int | None, scheduler: str | None, **settings: Any) -> int:
    """Join each eye's images across visits, or register a table of pairs.

    A table of images has the columns image, subject and eye, and if you wish visit, date, modality,
    group, scan_mm, series and reference. A table of pairs has oct and fundus in place of image.
    Paths count from the table's folder. Run it again to resume, or to add a visit.
    """
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        outcome = api.batch(pairs, out, workers=workers, progress=progress, **settings)
    return report(outcome, out)


@click.command()
@click.argument("project", metavar="DIR", type=PATH)
@options.replace_files
@options.workers
def join(project: Path, jobs: int | None, scheduler: str | None, replace_files: bool) -> int:
    """Put the pairs of each eye into one frame.

    Pairs with the same subject and side are joined through their photographs, which become items.
    """
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        outcome = api.join(project, replace_files=replace_files, workers=workers, progress=progress)
    return report(outcome, project if project.is_dir() else project.parent)


@click.command("set-eye")
@click.argument("project", metavar="DIR", type=PATH)
@click.argument("item")
@click.option("--reference", is_flag=True, help="Make ITEM the eye's reference.")
@click.option(
    "--scale",
    type=click.Choice(["auto", "scan", "file", "typed", "disc"], case_sensitive=False),
    help="Where the eye's scale comes from.",
)
@click.option("--pixel-um", type=POSITIVE, help="A typed scale: the size of ITEM's pixels.")
@click.option("--axial-length-mm", type=float, metavar="N", help="The eye's length. 0 removes it.")
@click.option("--fovea", type=(float, float), metavar="X Y", help="Its place on ITEM.")
@click.option("--disc", type=(float, float), metavar="X Y", help="Its centre on ITEM.")
@options.replace_files
def set_eye(project: Path, item: str, **facts: Any) -> None:
    """Set an eye's reference, scale, fovea or disc.

    ITEM is any of the eye's images, as summary.csv names it. For a volume or a pair, pixels are
    those of its photograph.
    """
    from ..core import api

    saved = api.set_eye(project, item, **facts)
    frame = saved.frame_of(next(image for image in saved.eyes if image.id == item))
    scale = (
        f"{frame.scale.text} {frame.scale.verdict.message}" if frame.scale else "It has no scale."
    )
    click.echo(f"The eye's reference is {frame.reference.id}. {scale}".strip())


@click.command()
@click.argument("images", metavar="IMAGE_OR_FOLDER...", type=PATH, nargs=-1, required=True)
@options.out_folder
@options.weights
@options.workers
def vessels(
    images: tuple[Path, ...],
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    **settings: Any,
) -> int:
    """Find the vessels in retinal images.

    Writes STEM.png for each, 0 or 255, at the image's size.
    """
    with progress_bar() as progress:
        from ..core import api

        workers = api.Workers(jobs, scheduler)
        masks = api.vessels(images, out, workers=workers, progress=progress, **settings)
    for image, mask in masks.items():
        if not isinstance(mask, Path):
            note(f"failed: {image.name}: {str(mask).removeprefix(f'{image.name}: ')}")
        elif mask.stem != image.stem:
            note(f"The mask of {image} is {mask.name}, since another image has its name.")
    written = sum(isinstance(mask, Path) for mask in masks.values())
    click.echo(f"Wrote {written} of {len(masks)} masks to {out}")
    return int(written < len(masks))


@click.command("train-vessels")
@click.argument("folders", metavar="FOLDER...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="WEIGHTS.safetensors", required=True)
@options.replace_files
@click.option(
    "--recipe",
    type=EngineChoice("retina.vessels.training", "RECIPES"),
    default="small",
    help="small by default; paper is the paper's U-Net.",
)
@click.option("--minutes", type=POSITIVE, help="By default 20, or for paper its 500 epochs.")
@click.option("--leave-out", metavar="PATTERN", multiple=True, help="Stems not to train on.")
@click.option("--start-from", type=PATH, help="Weights to go on from.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N")
def train_vessels(folders: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Train a vessel network on your own labelled images.

    Each FOLDER holds images/ and labels/, whose files share stems. Use the result with --weights.
    """
    with progress_bar() as progress:
        from ..core import api

        api.train_vessels(folders, out, progress=progress, **settings)
    click.echo(f"Wrote {out}")
