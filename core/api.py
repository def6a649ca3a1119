"""Everything that the command line does, for Python. docs/python-api.md has examples.

Each function mirrors the command of its name. What is wrong with a call raises `RegistraError`;
what is wrong with one file of many gives that item the status `failed`. No function replaces one
of its inputs, nor, without `replace_files`, a file that Registra did not write.
"""

import datetime
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .atlas.volume import Atlas
from .base.caches import cache_size, clear_caches
from .base.destination import ForeignFiles
from .base.errors import Cancelled, InputError, RegistraError
from .base.paths import absolute
from .base.progress import Progress, portion, silent
from .base.types import XY, Region
from .base.workers import Workers
from .data.atlas_link import AtlasLink
from .data.placement import Orientation, Ticks
from .data.registration import Method, Projection, Side
from .data.source import Source
from .io.atlases import (
    download_atlas,
    import_atlas,
    installed_atlases,
    link_to,
    open_atlas,
    open_linked,
)
from .project.points import Kind
from .project.project import Project
from .project.section import Section
from .project.sources import relink_from_folder
from .project.storage import ProjectFile, load_project, project_path, save_project
from .workflows.batch import commands as batches
from .workflows.batch.demo_files import publish_examples
from .workflows.batch.output_folder import OutputFolder
from .workflows.batch.removing import remove_from_project
from .workflows.batch.run import Outcome
from .workflows.exporting import export as exports
from .workflows.exporting.export import FORMATS, Exported, ExportOptions
from .workflows.layers import LayeredScan, LayerOptions, write_layers
from .workflows.listing import image_paths, listed_eyes, section_sources
from .workflows.pairs import Pair, read_pairs
from .workflows.study.adding_points import AddedPoints, add_point_files
from .workflows.study.specimens import SpecimenOptions
from .workflows.study.subjects import groups_in
from .workflows.vessel_masks import checked_weights, write_trained_network, write_vessel_masks

__all__ = [
    "FORMATS",
    "AddedPoints",
    "Cancelled",
    "Exported",
    "ForeignFiles",
    "LayeredScan",
    "Outcome",
    "RegistraError",
    "Workers",
    "add_points",
    "batch",
    "cache_size",
    "clear_caches",
    "demo",
    "download_atlas",
    "export",
    "import_alignment",
    "import_atlas",
    "installed_atlases",
    "load_project",
    "map_points",
    "open_atlas",
    "place",
    "register",
    "relink",
    "remove",
    "save_project",
    "train_atlas",
    "train_vessels",
    "vessels",
]

File = str | Path
_THIS_MACHINE = Workers()


def place(
    images: File | Iterable[File],
    atlas: Atlas | File,
    out: File,
    *,
    specimen: str | None = None,
    group: str | None = None,
    plane: Orientation | None = None,
    series: bool = False,
    structures: Iterable[str | int] = (),
    absent: Iterable[str | int] = (),
    pixel_um: float | None = None,
    channel: int | None = None,
    scenes: Sequence[int] = (),
    split_slides: bool = False,
    group_channels: bool = False,
    overwrite: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> Outcome:
    """Place images, and folders of them, in an atlas. Channels and scenes count from 1."""
    folder = OutputFolder(out, replace_files=replace_files)
    sources = section_sources(_listed(images), scenes, split_slides, group_channels, progress)
    atlas = _opened(atlas, progress)
    ticks = _ticks(atlas, structures, absent)
    index = None if channel is None else channel - 1
    sections = [
        Section(id="", source=source, ticks=ticks, pixel_um=pixel_um, channel=index)
        for source in sources
    ]
    options = SpecimenOptions(specimen, group, plane, series)
    return batches.place_all(sections, atlas, folder, options, overwrite, workers, progress)


def register(
    oct: File,
    fundus: File | None,
    out: File,
    *,
    scan_mm: XY | None = None,
    depth_um: float | None = None,
    oct_series: int | None = None,
    crop: Region | None = None,
    side: Side | None = None,
    subject: str = "",
    group: str = "",
    visit: str = "",
    date: datetime.date | None = None,
    modality: str = "",
    method: Method = "fuzzy",
    projection: Projection = "auto",
    weights: File | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Register an OCT scan to a photograph, or with None to the one in the scan's own file."""
    if group and not subject:
        raise RegistraError("A group needs a subject to put in it.")
    folder = OutputFolder(out, replace_files=replace_files)
    pair = Pair(absolute(oct), absolute(fundus) if fundus else None, scan_mm, oct_series, side)
    pair = replace(pair, subject=subject, group=group, visit=visit, date=date, modality=modality)
    eyes = listed_eyes(
        [pair], crop, progress, depth_um=depth_um, **_method(method, projection, weights)
    )
    return batches.register_all(eyes, folder, overwrite, _THIS_MACHINE, progress, groups_in([pair]))


def batch(
    pairs: File,
    out: File,
    *,
    scan_mm: XY | None = None,
    depth_um: float | None = None,
    crop: Region | None = None,
    method: Method = "fuzzy",
    projection: Projection = "auto",
    weights: File | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> Outcome:
    """Register the pairs that a table lists. `scan_mm` is for the rows that give none."""
    folder = OutputFolder(out, [absolute(pairs)], replace_files)
    table = read_pairs(Path(pairs))
    listed = [replace(pair, scan_mm=pair.scan_mm or scan_mm) for pair in table.pairs]
    eyes = listed_eyes(
        listed, crop, progress, depth_um=depth_um, **_method(method, projection, weights)
    )
    outcome = batches.register_all(eyes, folder, overwrite, workers, progress, groups_in(listed))
    return replace(outcome, notes=(*table.notes, *outcome.notes))


def import_alignment(
    alignment: File,
    atlas: Atlas | File,
    out: File,
    *,
    images: File | None = None,
    specimen: str | None = None,
    group: str | None = None,
    overwrite: bool = False,
    replace_files: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Make a project of a QuickNII, VisuAlign or DeepSlice file. Its images need not be there."""
    from .project.imported_alignments import read_alignment

    folder = OutputFolder(out, [absolute(alignment)], replace_files)
    atlas = _opened(atlas, progress)
    pictures = absolute(images) if images else None
    sections = read_alignment(absolute(alignment), atlas, pictures, portion(progress, 0, 0.2))
    drawing = portion(progress, 0.2, 1)
    options = SpecimenOptions(specimen, group)
    return batches.import_all(sections, atlas, folder, options, overwrite, _THIS_MACHINE, drawing)


def vessels(
    images: File | Iterable[File],
    out: File,
    *,
    weights: File | None = None,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> dict[Path, Path | RegistraError]:
    """Write vessel masks. Return, by image, its mask's path or why there is none."""
    network = checked_weights(weights)
    return write_vessel_masks(
        image_paths(_listed(images)), absolute(out), network, workers, progress, replace_files
    )


def layers(
    scans: File | Iterable[File],
    out: File,
    *,
    depth_um: float | None = None,
    scan_mm: XY | None = None,
    crop: Region | None = None,
    ignore_file_layers: bool = False,
    replace_files: bool = False,
    workers: Workers = _THIS_MACHINE,
    progress: Progress = silent,
) -> list[LayeredScan]:
    """Write a table of each scan's ILM and Bruch's membrane, and return what became of each."""
    options = LayerOptions(depth_um, scan_mm, crop, ignore_file_layers)
    paths = [absolute(scan) for scan in _listed(scans)]
    return write_layers(paths, absolute(out), options, workers, progress, replace_files)


def train_atlas(
    atlas: Atlas | File, *, minutes: float = 20, resume: bool = True, progress: Progress = silent
) -> str:
    """Train an atlas's models, and return a sentence on whether `place` now uses them."""
    from .workflows.atlas_training import advice_after, train_stack

    return advice_after(train_stack(_opened(atlas, progress), minutes, progress, resume))


def train_vessels(
    folders: File | Iterable[File],
    out: File,
    *,
    start_from: File | None = None,
    replace_files: bool = False,
    **settings: Any,
) -> None:
    """Train a vessel network. `settings` are those of `vessel_training.train_vessels`."""
    start = absolute(start_from) if start_from else None
    labelled = [*map(absolute, _listed(folders))]
    write_trained_network(labelled, absolute(out), replace_files, start, **settings)


def demo(
    out: File, *, overwrite: bool = False, replace_files: bool = False, progress: Progress = silent
) -> Outcome:
    """Write both synthetic examples into `out`, and register them there."""
    folder = OutputFolder(out, replace_files=replace_files)
    examples = publish_examples(folder, replace_files, portion(progress, 0, 0.2))
    assert examples.atlas is not None
    sections = batches.place_all(
        examples.sections,
        open_linked(examples.atlas),
        folder,
        SpecimenOptions(),
        overwrite=overwrite,
        workers=_THIS_MACHINE,
        progress=portion(progress, 0.2, 0.7),
    )
    eyes = batches.register_all(
        examples.eyes, folder, overwrite, _THIS_MACHINE, portion(progress, 0.7, 1)
    )
    return Outcome(
        eyes.project,
        sections.items + eyes.items,
        sections.reused + eyes.reused,
        ("Both examples are synthetic.", *sections.notes, *eyes.notes),
        {**sections.not_redone, **eyes.not_redone},
    )


def export(
    project: File,
    format: str,
    out: File,
    *,
    atlas: File | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Exported:
    """Export a project's file or folder. `options` are the fields of `ExportOptions`.

    `atlas` is where the project's atlas has moved to, which the project then remembers.
    """
    file = ProjectFile(project_path(project))
    loaded = file.load()
    if atlas and loaded.atlas:
        loaded = loaded.replace(atlas=_relinked(loaded.atlas, atlas, progress))
        with suppress(InputError):  # a read-only project can still be exported
            file.save(loaded)
    return exports.export(loaded, format, out, ExportOptions(**options), None, progress, file.path)


def map_points(project: File, points: File | Iterable[File], out: File, **options: Any) -> Exported:
    """Write a table of points with their places in the atlas or on the photograph."""
    return export(project, "points", out, points=[*map(Path, _listed(points))], **options)


def add_points(
    project: File,
    points: File | Iterable[File],
    *,
    name: str | None = None,
    track: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> AddedPoints:
    """Save points in a project, for exports to use. `options` are those of `map_points`."""
    reading = ExportOptions(points=[*map(Path, _listed(points))], **options)
    kind: Kind = "track" if track else "cells"
    return add_point_files(
        project_path(project), reading, kind if name is None else name, kind, progress
    )


def remove(
    project: File,
    items: Iterable[str] = (),
    *,
    specimens: Iterable[str] = (),
    point_sets: Iterable[str] = (),
    replace_files: bool = False,
) -> Project:
    """Take items, whole specimens or saved points out of a project. No image is deleted."""
    path = absolute(project_path(project))
    return remove_from_project(path, [*items], [*specimens], [*point_sets], replace_files)


def relink(project: File, folder: File, *, progress: Progress = silent) -> Project:
    """Find a project's missing files in a folder and its subfolders, by content, and save it."""
    if not Path(folder).is_dir():
        raise InputError(folder, "there is no such folder.")
    file = ProjectFile(project_path(project))
    found = relink_from_folder(file.load(), folder, progress)
    file.save(found)
    return found


def _listed(files: File | Iterable[File]) -> Iterable[File]:
    return [files] if isinstance(files, str | Path) else files


def _opened(atlas: Atlas | File, progress: Progress) -> Atlas:
    return atlas if isinstance(atlas, Atlas) else open_atlas(atlas, progress=progress)


def _method(method: Method, projection: Projection, weights: File | None) -> dict[str, Any]:
    network = checked_weights(weights)
    source = Source(path=network) if network else None
    return {"method": method, "projection": projection, "vessel_weights": source}


def _relinked(link: AtlasLink, place: File, progress: Progress) -> AtlasLink:
    """Link to the same atlas in another place. Another atlas would give wrong structures."""
    labels = link.labels_path
    if labels and not labels.exists():
        labels = absolute(place).with_name(labels.name)
    found = open_atlas(place, link.voxel_um, labels, progress)
    if found.identity != link.identity:
        raise InputError(place, f"its content is not that of {link.name}, the project's atlas.")
    return link_to(found)


def _ticks(atlas: Atlas, present: Iterable[str | int], absent: Iterable[str | int]) -> Ticks:
    seen, missing = (
        sorted({atlas.structures.find(str(name)).id for name in names})
        for names in (present, absent)
    )
    ruled_out = atlas.structures.covered_by(missing)
    for structure in map(atlas.structures.by_id, seen):
        if ruled_out[atlas.structures.index(structure.id)]:
            raise RegistraError(
                f"{structure.name} cannot be present: it is, or lies in, an absent one."
            )
    return Ticks(present=tuple(seen), absent=tuple(missing))
