"""Every export, in the one list that the window and the command line both offer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...atlas.volume import Atlas
from ...base.destination import Destination, Input, SearchedFolder, is_same_place
from ...base.errors import InputError, RegistraError
from ...base.paths import absolute
from ...base.progress import Progress, portion, silent
from ...data.stains import Stain
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.sources import is_missing, source_problem
from ..inputs import atlas_inputs, is_picture, picture_folders, project_inputs
from . import writers
from .options import ExportOptions as ExportOptions

if TYPE_CHECKING:
    from ...project.locating.locate import Located


@dataclass(frozen=True)
class Format:
    """A kind of export.

    Attributes
    ----------
    writer
        Writes the files, and returns them.
    suffix
        That of the file which it writes, or "" if it writes a folder.
    options, needs
        The fields of `ExportOptions` that it takes, and the one that it requires.
    one_plane
        Whether it holds only one plane for a section, and so none for its pieces.
    one_specimen
        Whether its files describe one series, so that each specimen needs a folder of its own.
    is_cached
        Whether it reads the saved points, or their cached sums, itself. It needs no list of them.
    has_main_table
        Whether it writes one table in place of its folder, when it is given a `.csv` path.
    """

    name: str
    title: str
    tab: Literal["atlas", "retina", "both"]
    writer: Callable[[writers.Request], list[Path]]
    suffix: str = ""
    options: tuple[str, ...] = ()
    needs: str = ""
    one_plane: bool = False
    one_specimen: bool = False
    is_cached: bool = False
    has_main_table: bool = False


def _write_rebuilt(kind: str, job: writers.Request) -> list[Path]:
    from .reconstruction_exports import WRITERS

    return WRITERS[kind](job)


def _write_graded(kind: str, job: writers.Request) -> list[Path]:
    from .grading_exports import WRITERS

    return WRITERS[kind](job)


_POINTS = ("points", "units", "scale", "pixel_um")
_STAIN = ("threshold", "dark_stain")
_NAMES = ("identified",)
_GRADED = (*_NAMES, "grader")
_STUDY = (*_POINTS, "cell_class", "measure", "level", "groups", "without_doubtful")
_FIGURE = ("level", "labels", "show_cells")

# fmt: off
FORMATS = {each.name: each for each in (
    Format("points", "Each point's position and structure", "both",
           writers.points, ".csv", (*_POINTS, *_NAMES), needs="points"),
    Format("structures", "Areas, counts and intensities per structure", "atlas",
           writers.structures, options=(*_POINTS, *_STAIN)),
    Format("groups", "Each animal's densities, and the groups compared", "atlas",
           partial(writers.study_results, "groups"), options=_STUDY, is_cached=True),
    Format("group-plots", "Bar charts of the groups, with a dot for each animal", "atlas",
           partial(writers.study_results, "group-plots"),
           options=(*_STUDY, "structures", "by_side"), is_cached=True),
    Format("heatmap", "Heat maps on slices of the atlas", "atlas",
           partial(writers.study_results, "heatmap"),
           options=(*_STUDY, "plane", "slices", "by_side"), is_cached=True),
    Format("tracks", "Tracks: their ends, angles and structures by depth", "atlas",
           partial(_write_rebuilt, "tracks"),
           options=(*_POINTS, "probe_spacing_um", "probe_tip_um", "probe_sites"), is_cached=True),
    Format("sites", "Injection sites and lesions: volumes and structures", "atlas",
           partial(_write_rebuilt, "sites"), options=("level",)),
    Format("domains", "Stained tissue in 3D, and its overlaps", "atlas",
           partial(_write_rebuilt, "domains"), options=(*_STAIN, "level")),
    Format("scene", "A 3D picture, with files for brainrender and other viewers", "atlas",
           partial(_write_rebuilt, "scene"),
           options=(*_POINTS, *_STAIN, "structures", "view", "show_sections", "show_domains"),
           is_cached=True),
    Format("quicknii", "QuickNII JSON and XML", "atlas", writers.quicknii, ".json",
           one_plane=True, one_specimen=True),
    Format("visualign", "VisuAlign JSON, with the warp", "atlas", writers.visualign, ".json",
           one_plane=True, one_specimen=True),
    Format("flat", "Label maps for Nutil (.flat)", "atlas", writers.flat, one_specimen=True),
    Format("woolz", "Section parameters for EMAP's viewer", "atlas", writers.woolz),
    Format("masks", "Label masks at full size", "atlas", writers.masks),
    Format("geojson", "Outlines for QuPath", "atlas", writers.geojson),
    Format("imagej-rois", "Outlines for ImageJ", "atlas", writers.imagej_rois),
    Format("resampled", "Sections resampled into the atlas", "atlas", writers.resampled,
           one_specimen=True),
    Format("ascans", "Every A-scan's position on the photograph", "retina", writers.ascans),
    Format("retina-images", "The en face image on the photograph, and the reverse", "retina",
           writers.retina_images, options=_NAMES),
    Format("en-face-map", "Another en face map on the photograph", "retina",
           writers.en_face_map, options=("en_face_map",), needs="en_face_map"),
    Format("thickness", "Thickness maps and ETDRS sectors", "retina", writers.thickness),
    Format("thickness-change", "The change in thickness between visits", "retina",
           writers.thickness_change, options=_NAMES),
    Format("mosaic", "Each visit's overlapping pictures as one mosaic", "retina",
           writers.mosaic, options=(*_NAMES, "with_doubtful")),
    Format("both-eyes", "Left and right eyes on one grid", "retina", writers.both_eyes),
    Format("lesions", "Lesions' areas and growth at each visit", "retina",
           partial(_write_graded, "lesions"), options=_GRADED, has_main_table=True),
    Format("agreement", "Agreement between graders", "retina",
           partial(_write_graded, "agreement"), options=_NAMES, has_main_table=True),
    Format("eye-report", "An HTML report for each eye, over its visits", "retina",
           partial(_write_graded, "eye-report"), options=_GRADED),
    Format("annotations", "Annotations as a table", "both", writers.annotations, ".csv", _NAMES),
    Format("annotations-geojson", "Annotations for QuPath", "both", writers.annotations_geojson,
           options=_NAMES),
    Format("summary", "Each item's status, position and error", "both",
           writers.summary, ".csv", _NAMES),
    Format("png", "Figures as PNG", "both", partial(writers.figures, "png"),
           options=(*_NAMES, *_FIGURE)),
    Format("svg", "Figures as SVG", "both", partial(writers.figures, "svg"),
           options=(*_NAMES, *_FIGURE)),
    Format("montage", "Each specimen's sections on one page", "atlas",
           writers.montage, options=_FIGURE),
    Format("report", "An HTML report, doubtful cases first", "both",
           writers.report, ".html", _NAMES),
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
    project_file: Path | None = None,
) -> Exported:
    """Write one of `FORMATS`, whole or not at all.

    The project's atlas is opened if it is needed and not given. `project_file` is where the project
    was read from, which no export may replace.
    """
    from ..batch.first_release import is_summary_of
    from ..batch.output_folder import check_key_survives
    from ..judging import judge_all
    from .tissue_masks import with_masks

    if format not in FORMATS:
        raise RegistraError(f'There is no format "{format}". There are: {", ".join(FORMATS)}.')
    chosen, options = FORMATS[format], options or ExportOptions()
    if chosen.has_main_table and (Path(out).suffix.lower() == ".csv" or _is_stream(Path(out))):
        chosen = replace(chosen, suffix="" if Path(out).is_dir() else ".csv")
    target = _target(chosen, absolute(out))
    if chosen.tab != "atlas":  # An eye's status rests on all its images, exported or not.
        project = project.with_items(judge_all(project.eyes, None, progress)).with_shared_facts()
    whole, to = project, _image_to_carry_to(project, options.to)
    project = _select_items(_select_specimens(project, options.specimens), chosen, options.items)
    located = _points(whole, project, chosen, options)
    if chosen.needs and not (located or getattr(options, chosen.needs)):
        raise RegistraError(f"The format {format} needs --{chosen.needs.replace('_', '-')}.")
    used = [item for item in project.items if not item.excluded]
    needs_atlas = bool(project.sections)
    if format == "points" and located:
        used = [item for item, _ in located.by_item()]
        needs_atlas &= not used or any(item.target_dimensions == 3 for item in used)
    atlas = (atlas or _atlas_of(project, progress)) if needs_atlas else None
    project = project.with_items(judge_all(used, atlas, progress))
    if located:
        by_id = {item.id: item for item in project.items}
        located = replace(located, items=[by_id[item.id] for item in located.items])
    project, located, doubts = with_masks(project, located, atlas, format, portion(progress, 0, 0))
    destination = Destination(
        target.parent if chosen.suffix else target,
        partial(_inputs, whole, project_file, atlas, chosen, options),
        options.replace_files,
        lambda path: format == "summary" and is_summary_of(path, whole),
    )
    if chosen.suffix:
        is_named = options.identified or not project.eyes
        check_key_survives(target, project.items if format == "summary" and is_named else ())
    stain = None if options.threshold is None else Stain(options.threshold, options.dark_stain)
    request = writers.Request(
        project=whole.narrowed_to(project.items) if project.eyes else project,
        to=to,
        atlas=atlas and whole.naming.apply(atlas),
        out=target,
        home=destination.folder,
        located=located,
        stain=stain or project.stains,
        en_face_map=options.en_face_map,
        identified=options.identified,
        progress=progress,
        options=options,
        is_one_file=bool(chosen.suffix),
        warnings=doubts,
    )
    is_among_pictures = any(is_same_place(destination.folder, f) for f in picture_folders(whole))
    files = _write(chosen, request, destination, is_among_pictures)
    failed = [item for item in used if item.transform() is None]
    warnings = _warnings(located, atlas) + doubts
    if FORMATS[format].one_plane:
        warnings += [
            f"{section.source.path.name}: its pieces lose their own planes in this format."
            for section in project.sections
            if section.pieces and not section.excluded
        ]
        warnings.append(_relief_warning(project))
    if format != "points" and not chosen.is_cached:  # Mapping points reads no image.
        warnings += [source_problem(item) for item in used if not is_missing(item.source)]
    return Exported(files, failed, [*filter(None, warnings)])


def _image_to_carry_to(project: Project, item_id: str) -> Eye | None:
    image = project.find(item_id) if item_id else None
    if item_id and not isinstance(image, Eye):
        raise RegistraError(f'The project has no eye\'s image "{item_id}". summary.csv lists them.')
    return image if isinstance(image, Eye) else None


def _relief_warning(project: Project) -> str:
    """Say how far the curved sections lie from the flat planes that a format holds."""
    from ...analysis.local_status import off_plane_um
    from ...exports.sections.sampling import is_exported

    curved = [
        section
        for section in project.sections
        if (base := section.base) and base.surface != base.plane and is_exported(section)
    ]
    if not curved:
        return ""
    return (
        f"This format holds flat planes. Tissue lies up to {max(map(off_plane_um, curved)):.0f} µm "
        "from them, and the files give that distance for each section."
    )


def _write(
    chosen: Format, request: writers.Request, destination: Destination, is_among_pictures: bool
) -> list[Path]:
    """Write into a staging folder, and publish it if every file may take its place."""
    target = request.out
    if _is_stream(target):
        destination.check_inputs([target])
        if chosen.one_plane or not chosen.suffix:
            raise InputError(target, f"the format {chosen.name} writes several files.")
        return chosen.writer(request)
    parts = _split_by_specimen(chosen, request)
    if chosen.suffix:  # A long report should not be refused only at its end.
        destination.check(part.out for part in parts)
    with destination.staging() as staging:
        staged = []
        for part in parts:
            staged += chosen.writer(
                replace(part, out=staging / part.out.relative_to(destination.folder))
            )
        destination.publish(staging, aside=lambda path: is_among_pictures and is_picture(path))
    return [destination.folder / file.relative_to(staging) for file in staged]


def _split_by_specimen(chosen: Format, request: writers.Request) -> list[writers.Request]:
    """Return the request, or one for each specimen if the format cannot hold several."""
    from ...exports.sections.sampling import is_exported, specimen_stems

    project = request.project
    if not chosen.one_specimen or len(stems := specimen_stems(project)) < 2:
        return [request]
    placed = [
        each for each in project.specimens if any(map(is_exported, project.sections_of(each)))
    ]
    parts = []
    for number, specimen in enumerate(placed):
        # The specimen's name alone is often that of the folder of its images.
        home = request.home / f"{chosen.name}-{stems[specimen.name]}"
        part = replace(
            request,
            project=project.with_only(project.sections_of(specimen)),
            out=home / request.out.relative_to(request.home),
            home=home,
            progress=portion(request.progress, number / len(placed), (number + 1) / len(placed)),
        )
        parts.append(part)
    return parts or [request]


def _is_stream(path: Path) -> bool:
    """Whether a path is a pipe or a device, such as `/dev/stdout`, which is only written to."""
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or path == Path("/dev/stdout")


def _target(chosen: Format, out: Path) -> Path:
    """Return the file or folder to write."""
    if chosen.suffix and out.is_dir():
        return out / (chosen.name + chosen.suffix)
    if not chosen.suffix and out.is_file():
        raise InputError(out, f"it is a file, and the format {chosen.name} writes a folder.")
    return out


def _inputs(
    project: Project,
    project_file: Path | None,
    atlas: Atlas | None,
    chosen: Format,
    options: ExportOptions,
) -> Iterator[Input]:
    """Yield all that an export is made from, the files of items that it leaves out included."""
    from ...io.points import POINT_SUFFIXES, list_point_files

    yield from project_inputs(project)
    yield from map(absolute, filter(None, [project_file, options.en_face_map]))
    if atlas and atlas.path:  # It may have been found elsewhere than the project says.
        yield from atlas_inputs(atlas.path)
    points = [*map(absolute, options.points)] if "points" in chosen.options else []
    for file in list_point_files(points):
        yield from (file, file.with_name("scalefactors_json.json"))
    if chosen.name != "points":  # The reader passes over a table of mapped points.
        for folder in points:
            yield SearchedFolder(folder, "the points", lambda f: f.suffix.lower() in POINT_SUFFIXES)


def _select_specimens(project: Project, names: Sequence[str]) -> Project:
    if not names:
        return project
    specimens = dict.fromkeys(map(project.specimen_named, names))
    return project.with_only(each for one in specimens for each in project.sections_of(one))


def _select_items(project: Project, chosen: Format, ids: Sequence[str]) -> Project:
    """Keep the chosen items of the format's own tab."""
    if unknown := [each for each in ids if project.find(each) is None]:
        raise RegistraError(f'The project has no item "{unknown[0]}". summary.csv lists its items.')
    kept = {"atlas": project.sections, "retina": project.eyes, "both": project.items}[chosen.tab]
    items = [item for item in kept if not ids or item.id in ids]
    if not items:
        noun = {"atlas": "section", "retina": "eye", "both": "item"}[chosen.tab]
        raise RegistraError(f"There is no {noun} to export as {chosen.name}.")
    return project.with_only(items)


def locate_point_files(project: Project, ids: set[str], options: ExportOptions) -> "Located":
    """Read the files of points, and keep those on the items with these ids, or on any."""
    from ...io.points import read_point_files
    from ...project.locating.locate import locate_points

    point_sets = read_point_files(map(absolute, options.points))
    items = _select_specimens(project, options.specimens).items
    return locate_points(
        point_sets, items, options.units, options.scale, options.pixel_um, chosen=ids
    )


def _points(
    whole: Project, narrowed: Project, chosen: Format, options: ExportOptions
) -> "Located | None":
    """Return the points of the files that were given, or else those that the project holds."""
    if "points" not in chosen.options:
        return None
    from ..study.point_sets import locate_saved_points

    if options.points and options.point_sets:
        raise RegistraError("Give files of points or the name of saved ones, but not both.")
    if options.points:
        return locate_point_files(whole, {item.id for item in narrowed.items}, options)
    if chosen.is_cached:
        return None
    if chosen.name == "points":
        return locate_saved_points(narrowed.items, options.point_sets)
    return locate_saved_points(narrowed.items, options.point_sets, "cells")


def _atlas_of(project: Project, progress: Progress) -> Atlas:
    from ...io.atlases import open_linked

    if project.atlas is None:
        raise RegistraError("The project has no atlas.")
    return open_linked(project.atlas, progress)


def _warnings(located: "Located | None", atlas: Atlas | None) -> list[str]:
    from ...analysis.point_plausibility import point_warnings
    from ...atlas.volume import NO_VOXEL_SIZE

    warnings = [NO_VOXEL_SIZE] if atlas and not atlas.calibrated else []
    if located:
        warnings += [*located.warnings, *(each.message for each in point_warnings(located, atlas))]
    return warnings
