"""The commands that work on a project, whichever tab it belongs to."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .options import PATH, POSITIVE, EngineChoice
from .reporting import note, progress_bar, report

if TYPE_CHECKING:
    from ..core.workflows.exporting.export import Exported

_project = click.argument("project", metavar="DIR", type=PATH)
_reading_points = options.together(
    click.option("--item", "items", metavar="ID", multiple=True, help="Only this item. Repeats."),
    click.option(
        "--specimen", "specimens", metavar="NAME", multiple=True, help="Only this one. Repeats."
    ),
    click.option(
        "--units",
        type=click.Choice(["auto", "px", "um"], case_sensitive=False),
        default="auto",
        help="The points' units. By default pixels, unless a column's name says µm.",
    ),
    click.option("--scale", type=POSITIVE, help="The points are from a copy N times larger."),
    click.option("--pixel-um", type=POSITIVE, help="The pixel size, for points in µm."),
)
_exporting = options.together(
    options.replace_files,
    click.option("--atlas", metavar="ATLAS", help="Where the project's atlas is now."),
    _reading_points,
)
_comparing = options.together(
    click.option("--class", "cell_class", metavar="NAME", default="", help="Only these cells."),
    click.option(
        "--measure",
        type=EngineChoice("analysis.groups.study", "Measure"),
        metavar="MEASURE",
        default="density",
        help="What groups are compared by: density (the default), count, area or stained.",
    ),
    click.option(
        "--level",
        type=options.LEVEL,
        help="A depth in the tree of structures, or all, or regions for your own.",
    ),
    click.option(
        "--group", "groups", metavar="NAME", multiple=True, help="Repeats. The reference is first."
    ),
    click.option("--without-doubtful", is_flag=True, help="Leave out doubtful tissue."),
)
_drawing = options.together(
    click.option(
        "--structure", "structures", metavar="NAME", multiple=True, help="One to plot. Repeats."
    ),
    click.option(
        "--plane",
        type=click.Choice(["coronal", "sagittal", "horizontal"], case_sensitive=False),
        help="A heat map's. By default, that of the sections.",
    ),
    click.option("--slices", type=click.IntRange(1, 24), default=6, help="A heat map's number."),
    click.option("--by-side", is_flag=True, help="Give each side of a heat map its own values."),
    click.option(
        "--labels",
        type=click.Choice(["none", "few", "all"], case_sensitive=False),
        default="few",
        help="The structures that a section's figure names.",
    ),
    click.option("--show-cells", is_flag=True, help="Draw the saved points on a section's figure."),
)
_rebuilding = options.together(
    click.option("--probe-spacing-um", type=POSITIVE, help="From one recording site to the next."),
    click.option(
        "--probe-tip-um", type=click.FloatRange(0), default=0, help="From the tip to site 1."
    ),
    click.option("--probe-sites", type=click.IntRange(1), help="By default, up to the surface."),
    click.option(
        "--view",
        type=EngineChoice("exports.scene.camera", "VIEWS"),
        metavar="SIDE",
        default="oblique",
        help="A scene's: oblique (the default), front, back, left, right, top or bottom.",
    ),
    click.option("--show-sections", is_flag=True, help="Put the sections' pictures in a scene."),
    click.option("--show-domains", is_flag=True, help="Put the thresholded stains in a scene."),
)


class _ListingFormats(click.Command):
    """A command whose help ends with the export formats."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from ..core.workflows.exporting.export import FORMATS

        with formatter.section("Formats"):
            formatter.write_dl(
                [(f.name, f"{f.title} ({f.suffix or 'a folder'})") for f in FORMATS.values()]
            )


@click.command()
@options.out_folder
@options.overwrite
def demo(out: Path, **settings: Any) -> int:
    """Run both built-in, synthetic examples, with no display."""
    with progress_bar() as progress:
        from ..core import api

        outcome = api.demo(out, progress=progress, **settings)
    return report(outcome, out)


@click.command("map-points")
@_project
@click.argument("points", metavar="POINTS.csv...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="OUT.csv", required=True, help="The table to write.")
@click.option("--to", metavar="ITEM", default="", help="Also carry them to this image of the eye.")
@_exporting
def map_points(project: Path, points: tuple[Path, ...], out: Path, **settings: Any) -> int:
    """Map points to the atlas or the photograph.

    A table needs x, y and, for several images, file or item. QuPath's, ImageJ's and Visium's files
    work too, and so does a folder with a file for each image. The images are not needed.
    """
    with progress_bar() as progress:
        from ..core import api

        exported = api.map_points(project, points, out, progress=progress, **settings)
    return _report_export(exported)


@click.command("add-points")
@_project
@click.argument("points", metavar="POINTS...", type=PATH, nargs=-1, required=True)
@click.option("--name", metavar="NAME", help="The set's name. By default, cells, track or site.")
@click.option("--track", is_flag=True, help="They mark an electrode or fibre, and are not counted.")
@click.option("--site", is_flag=True, help="They are the corners of a lesion's or site's outlines.")
@_reading_points
@options.replace_files
def add_points(
    project: Path, points: tuple[Path, ...], replace_files: bool, **settings: Any
) -> None:
    """Save points in the project, for exports to use without --points.

    Under a name that exists, they replace that set's points on the images given, and no others.
    """
    with progress_bar() as progress:
        from ..core import api

        done = api.add_points(project, points, progress=progress, **settings)
    for warning in done.warnings:
        note(f"Warning: {warning}")
    replaced = f", in place of {done.replaced:,}" if done.replaced else ""
    click.echo(f"Saved {done.added:,} points on {done.images:,} images{replaced}.")


@click.command()
@_project
@click.argument("items", metavar="[ITEM]...", nargs=-1)
@click.option("--specimen", "specimens", metavar="NAME", multiple=True, help="All its sections.")
@click.option("--points", "point_sets", metavar="NAME", multiple=True, help="Saved points.")
@options.replace_files
def remove(project: Path, items: tuple[str, ...], **settings: Any) -> None:
    """Take items, specimens or saved points out of a project. No image is deleted."""
    from ..core import api

    click.echo(f"The project now holds {len(api.remove(project, items, **settings).items)} items.")


@click.command("name-structures")
@_project
@click.argument("table", metavar="TABLE.csv", type=PATH)
@click.option("--afresh", is_flag=True, help="First drop all earlier names and regions.")
@options.replace_files
def name_structures(project: Path, table: Path, afresh: bool, replace_files: bool) -> None:
    """Name and regroup the atlas's structures, for all of the project's tables.

    The table has the column structure, and any of name, acronym, parent and region.
    """
    from ..core import api

    naming = api.name_structures(project, table, afresh=afresh).naming
    click.echo(f"Changed structures: {len(naming.structures)}. Regions: {len(naming.regions)}.")


@click.command(cls=_ListingFormats)
@_project
@click.option(
    "--format",
    type=EngineChoice("workflows.exporting.export", "FORMATS"),
    metavar="FORMAT",
    required=True,
)
@click.option("--out", type=PATH, required=True, help="A file or a folder, as the format writes.")
@click.option("--points", type=PATH, multiple=True, help="Points to map or count. Repeats.")
@click.option(
    "--name", "point_sets", metavar="NAME", multiple=True, help="Only these saved points. Repeats."
)
@_exporting
@click.option("--threshold", type=float, help="Stained pixels exceed this, in the file's units.")
@click.option("--dark-stain", is_flag=True, help="Stained pixels lie below the threshold.")
@click.option("--en-face-map", type=PATH, help="A map on the scan's grid, such as thickness.")
@click.option("--with-doubtful", is_flag=True, help="Put pictures that need a check in a mosaic.")
@_comparing
@_drawing
@_rebuilding
@click.option("--grader", metavar="NAME", help="Measure only the lesions that they outlined.")
@click.option("--identified", is_flag=True, help="Keep eyes' file names, dates and burnt-in text.")
def export(project: Path, format: str, out: Path, **settings: Any) -> int:
    """Export tables, masks, figures or other programs' files."""
    with progress_bar() as progress:
        from ..core import api

        exported = api.export(project, format, out, progress=progress, **settings)
    return _report_export(exported)


def _report_export(exported: "Exported") -> int:
    for warning in exported.warnings:
        note(f"Warning: {warning}")
    for item in exported.failed:
        note(f"failed: {item.id} ({item.source.path.name}) has no result.")
    first, *others = exported.files
    click.echo(f"Wrote {first}" + (f" and {len(others)} more" if others else ""))
    return int(bool(exported.failed))


@click.command()
@_project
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
