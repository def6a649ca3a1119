"""Every export, in the one list that the window and the command line both offer."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from ..atlas.volume import Atlas
from ..errors import InputError, RegistraError
from ..paths import absolute
from ..progress import Progress, portion, silent
from ..project.item import Item
from ..project.project import Project
from ..project.sources import is_missing, source_problem, sources_of

if TYPE_CHECKING:
    from ..io.points import Located


@dataclass(frozen=True)
class ExportOptions:
    """The choices that some formats take.

    Attributes
    ----------
    items
        The ids of the items to export. With none, all are.
    points
        Files of points, or folders of them.
    units, scale, pixel_um
        The points' units; how many times larger the copy of the image was on which they were
        found; and the pixel size, for points in µm.
    threshold, dark_stain
        What counts as stained: values above this, in the file's units, or below it.
    identified
        Whether to keep eyes' file names and what lies outside the retinal field.
    """

    items: Sequence[str] = ()
    points: Sequence[Path] = ()
    units: Literal["auto", "px", "um"] = "auto"
    scale: float | None = None
    pixel_um: float | None = None
    threshold: float | None = None
    dark_stain: bool = False
    en_face_map: Path | None = None
    identified: bool = False


@dataclass(frozen=True)
class Format:
    """A kind of export.

    Attributes
    ----------
    writer
        A function in `core.io.exports`. It gets those of `export`'s values that it names.
    suffix
        That of the file which it writes, or "" if it writes a folder.
    options, needs
        The fields of `ExportOptions` that it takes, and the one that it cannot do without.
    one_plane
        Whether it holds only one plane for a section, and so none for its pieces.
    """

    name: str
    title: str
    tab: Literal["atlas", "retina", "both"]
    writer: str
    suffix: str = ""
    options: tuple[str, ...] = ()
    needs: str = ""
    one_plane: bool = False


_POINTS = ("points", "units", "scale", "pixel_um")
_STAIN = ("threshold", "dark_stain")
_NAMES = ("identified",)

# fmt: off
FORMATS = {each.name: each for each in (
    Format("points", "Each point's position and structure", "both",
           "point_table.write_point_table", ".csv", _POINTS, needs="points"),
    Format("structures", "Areas, counts and intensities per structure", "atlas",
           "structure_tables.write_structure_tables", options=(*_POINTS, *_STAIN)),
    Format("quicknii", "QuickNII JSON and XML", "atlas", "quint.write_quicknii", ".json",
           one_plane=True),
    Format("visualign", "VisuAlign JSON, with the warp", "atlas", "quint.write_visualign", ".json",
           one_plane=True),
    Format("flat", "Label maps for Nutil (.flat)", "atlas", "quint.write_flat_maps"),
    Format("woolz", "Section parameters for EMAP's viewer", "atlas",
           "woolz_views.write_woolz_views"),
    Format("masks", "Label masks at full size", "atlas", "masks.write_label_masks"),
    Format("geojson", "Outlines for QuPath", "atlas", "outlines.write_geojson_outlines"),
    Format("imagej-rois", "Outlines for ImageJ", "atlas", "outlines.write_imagej_rois"),
    Format("resampled", "Sections resampled into the atlas", "atlas", "resampled.write_resampled"),
    Format("ascans", "Every A-scan's position on the photograph", "retina",
           "retina.write_ascan_positions"),
    Format("retina-images", "The en face image on the photograph, and the reverse", "retina",
           "retina.write_retina_images", options=_NAMES),
    Format("en-face-map", "Another en face map on the photograph", "retina",
           "retina.write_en_face_map", options=("en_face_map",), needs="en_face_map"),
    Format("thickness", "Thickness maps and ETDRS sectors", "retina",
           "retina_sectors.write_thickness"),
    Format("both-eyes", "Left and right eyes on one grid", "retina",
           "retina_both_eyes.write_both_eyes"),
    Format("annotations", "Annotations as a table", "both",
           "annotations.write_annotations_csv", ".csv"),
    Format("annotations-geojson", "Annotations for QuPath", "both",
           "annotations.write_annotations_geojson"),
    Format("summary", "Each item's file, status and position", "both",
           "summary.write_summary", ".csv"),
    Format("png", "Figures as PNG", "both", "figures.write_figures", options=_NAMES),
    Format("svg", "Figures as SVG", "both", "figures.write_figures", options=_NAMES),
    Format("report", "An HTML report, doubtful cases first", "both",
           "report.write_report", ".html", _NAMES),
)}
# fmt: on


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote, the items that had no result for it, and any doubts."""

    files: list[Path]
    failed: list[Item]
    warnings: list[str]


def export(
    project: Project,
    format: str,
    out: str | Path,
    options: ExportOptions | None = None,
    atlas: Atlas | None = None,
    progress: Progress = silent,
) -> Exported:
    """Write one of `FORMATS`. The project's atlas is opened if it is needed and not given."""
    from ..analysis.measures import Stain
    from .measuring import with_masks

    if format not in FORMATS:
        raise RegistraError(f'There is no format "{format}". There are: {", ".join(FORMATS)}.')
    chosen, options = FORMATS[format], options or ExportOptions()
    if chosen.needs and not getattr(options, chosen.needs):
        raise RegistraError(f"The format {format} needs --{chosen.needs.replace('_', '-')}.")
    target = _target(chosen, absolute(out), project, options)
    project = _narrowed(project, chosen, options.items)
    located = _located(project, options) if "points" in chosen.options and options.points else None
    used = [item for item in project.items if not item.excluded]
    needs_atlas = bool(project.sections)
    if format == "points" and located:
        used = [item for item, _ in located.by_item()]
        needs_atlas &= not used or any(item.target_dimensions == 3 for item in used)
    atlas = (atlas or _atlas_of(project, progress)) if needs_atlas else None
    project, located, doubts = with_masks(project, located, atlas, format, portion(progress, 0, 0))
    threshold = options.threshold
    values = {
        "project": project,
        "atlas": atlas,
        "out": target,
        "progress": progress,
        "located": located,
        "stain": None if threshold is None else Stain(threshold, options.dark_stain),
        "en_face_map": options.en_face_map,
        "identified": options.identified,
        "kind": format,
    }
    write = _writer(chosen)
    target.parent.mkdir(parents=True, exist_ok=True)
    files = write(
        **{key: values[key] for key in inspect.signature(write).parameters & values.keys()}
    )
    failed = [item for item in used if item.transform() is None]
    warnings = _warnings(located, atlas) + doubts
    if FORMATS[format].one_plane:
        warnings += [
            f"{section.source.path.name}: its pieces lose their own planes in this format."
            for section in project.sections
            if section.pieces and not section.excluded
        ]
    if format != "points":  # mapping points reads no image
        warnings += [source_problem(item) for item in used if not is_missing(item.source)]
    return Exported(files, failed, [*filter(None, warnings)])


def _writer(chosen: Format) -> Callable[..., list[Path]]:
    module, name = chosen.writer.split(".")
    found = import_module(f"..io.exports.{module}", __package__)
    return cast(Callable[..., list[Path]], getattr(found, name))


def _target(chosen: Format, out: Path, project: Project, options: ExportOptions) -> Path:
    """Return where to write. It is never one of the files that the export is made from."""
    if chosen.suffix and out.is_dir():
        out /= chosen.name + chosen.suffix
    if not chosen.suffix and out.is_file():
        raise InputError(out, f"it is a file, and the format {chosen.name} writes a folder.")
    if out.is_file():
        inputs = [source.path for item in project.items for source in sources_of(item).values()]
        inputs += filter(None, [*options.points, options.en_face_map])
        if out.suffix == ".registra" or any(map(out.samefile, filter(os.path.exists, inputs))):
            raise InputError(out, "it is a project or an input, so is not overwritten.")
    return out


def _narrowed(project: Project, chosen: Format, ids: Sequence[str]) -> Project:
    """Keep the chosen items of the format's own tab."""
    if unknown := [each for each in ids if project.find(each) is None]:
        raise RegistraError(f'The project has no item "{unknown[0]}". summary.csv lists its items.')
    kept = {"atlas": project.sections, "retina": project.eyes, "both": project.items}[chosen.tab]
    items = [item for item in kept if not ids or item.id in ids]
    if not items:
        noun = {"atlas": "section", "retina": "eye", "both": "item"}[chosen.tab]
        raise RegistraError(f"There is no {noun} to export as {chosen.name}.")
    return project.replace(sections=(), eyes=()).with_items(items)


def _located(project: Project, options: ExportOptions) -> "Located":
    from ..io.points import list_point_files, locate_points, read_points

    point_sets = [read_points(path) for path in list_point_files(map(absolute, options.points))]
    return locate_points(point_sets, project.items, options.units, options.scale, options.pixel_um)


def _atlas_of(project: Project, progress: Progress) -> Atlas:
    from ..io.atlases import open_linked

    if project.atlas is None:
        raise RegistraError("The project has no atlas.")
    return open_linked(project.atlas, progress)


def _warnings(located: "Located | None", atlas: Atlas | None) -> list[str]:
    from ..atlas.volume import NO_VOXEL_SIZE
    from ..io.points import point_warnings

    warnings = [NO_VOXEL_SIZE] if atlas and not atlas.calibrated else []
    if located:
        warnings += [*located.warnings, *(each.message for each in point_warnings(located, atlas))]
    return warnings
