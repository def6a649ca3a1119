"""`registra add-outlines`: from other programs' masks and shapes to a project's outlines."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from natsort import natsorted

from ...analysis.lesions.drawing import Pen, free_names
from ...analysis.lesions.matching import group_by
from ...analysis.lesions.polygons import parts_of, with_polygon
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, silent
from ...data.source import Source
from ...geometry.pixels import rescale_points
from ...io.outlines.masks import read_mask
from ...io.outlines.regions import Region, Regions
from ...io.outlines.shapes import read_geojson, read_rois
from ...io.points.masks import MASK_SUFFIXES
from ...project.annotation import DEFAULT_COLOUR, Annotation
from ...project.eye import Eye
from ...project.project import Project
from ...project.provenance import fingerprint
from ...project.sources import content_digest, sources_of
from ...project.specimen import known_spelling, name_key
from .mask_names import Sheet, SheetFinder

_READERS = {".geojson": read_geojson, ".json": read_geojson, ".roi": read_rois, ".zip": read_rois}
SUFFIXES = (*MASK_SUFFIXES, ".jpg", ".jpeg", *_READERS)
_MOST_CLASSES = 12
"""A mask with more values than this numbers its lesions."""
_COLOUR = re.compile(r"#[0-9a-f]{6}")


@dataclass(frozen=True)
class AddedOutlines:
    """The project with the outlines.

    Attributes
    ----------
    added, replaced, unchanged
        How many outlines came, went, and were there already.
    changed
        The images whose annotations differ.
    failures
        Why each file that could not be used was left out.
    """

    project: Project
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    changed: list[Eye] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _File:
    path: Path
    sheet: Sheet
    regions: list[Region]
    is_mask: bool
    digest: str

    @property
    def name_hash(self) -> str:
        return fingerprint(self.path.name.casefold())  # The name may be a patient's.


def add_masks(
    project: Project,
    paths: Iterable[Path],
    item: str | None = None,
    lesion_class: str | Mapping[str, str] = "",
    grader: str = "",
    overwrite: bool = False,
    progress: Progress = silent,
) -> AddedOutlines:
    """Add the outlines in some files, or folders of them, to the images that they are named after.

    They replace this grader's earlier ones from the same file, unless a person has changed those.
    `lesion_class` is the class of all of them, or of each value or colour that is wanted.
    """
    if item is not None and not isinstance(project.find(item), Eye):
        raise RegistraError(f'The project has no eye "{item}". summary.csv lists its items.')
    listed, finder = _list_files(project, paths), SheetFinder(project, item)
    files, failures = [], []
    for number, path in enumerate(listed):
        progress(number / len(listed), "Reading the outlines")
        try:
            files.append(_read(path, finder))
        except InputError as error:
            failures.append(str(error))
    if not files:
        raise RegistraError(failures[0] if failures else "There is no mask among those files.")
    present = [each for eye in project.eyes for each in eye.annotations]
    classes = _classes_by_label(files, lesion_class, [each.lesion_class for each in present])
    grader = known_spelling(grader, (each.grader for each in present))
    result = AddedOutlines(project, failures=failures)
    result.warnings.extend(f"{file.path.name} is empty." for file in files if not file.regions)
    if unwanted := natsorted({r.label for file in files for r in file.regions} - {*classes}):
        result.warnings.append(f"No class was given for {', '.join(unwanted[:12])}: left out.")
    emptied = [lesion_class] if isinstance(lesion_class, str) else [*lesion_class.values()]
    for own in group_by(files, lambda file: file.sheet.eye.id):
        new = [each for file in own for each in _outlines(file, classes, grader)]
        covered = {*map(name_key, (*emptied, *classes.values()))}
        result = _merge(result, own, new, grader, covered, overwrite)
    return replace(result, project=project.with_items(result.changed))


def _list_files(project: Project, paths: Iterable[Path]) -> list[Path]:
    pictures = {source.path for item in project.items for source in sources_of(item).values()}
    listed = []
    for path in paths:
        within = natsorted(path.rglob("[!.]*")) if path.is_dir() else []
        listed += [f for f in within if f.suffix.lower() in SUFFIXES and f not in pictures]
        listed += [] if path.is_dir() else [path]
    return list(dict.fromkeys(listed))


def _read(path: Path, finder: SheetFinder) -> _File:
    digest = content_digest(Source(path=path))
    read = _READERS.get(path.suffix.lower(), read_mask)(path)
    sheet = finder.find(path, read.size)
    return _File(path, sheet, _fit_to(sheet, read, path), read.size is not None, digest)


def _fit_to(sheet: Sheet, read: Regions, path: Path) -> list[Region]:
    """Return the regions in the picture's pixels, or refuse those that cannot be of it."""
    size, own = sheet.size, read.size
    if size is None:
        raise InputError(path, f"its image, {sheet.eye.id}, has not been read. Register it first.")
    about = f"{sheet.eye.id}, which is {size[0]} × {size[1]} pixels"
    if own is None:
        points = shapely.get_coordinates([each.area for each in read.regions])
        if (np.abs(points / size - 0.5) > 0.55).any():
            raise InputError(path, f"its outlines do not lie within {about}.")
        return read.regions
    # An en face map has a resolution of its own along each axis.
    is_volume = sheet.image == "en_face" and not sheet.eye.is_picture
    if not is_volume and abs(own[0] * size[1] - own[1] * size[0]) > max(*size, *own):
        raise InputError(path, f"at {own[0]} × {own[1]}, it is no scaled copy of {about}.")
    return [
        replace(each, area=shapely.transform(each.area, lambda at: rescale_points(at, own, size)))
        for each in read.regions
    ]


def _classes_by_label(
    files: Sequence[_File], given: str | Mapping[str, str], known: Sequence[str]
) -> dict[str, str]:
    labels = {region.label for file in files for region in file.regions}
    if not isinstance(given, str):
        by_key = {name_key(label): name for label, name in given.items()}
        classes = {each: by_key[name_key(each)] for each in labels if name_key(each) in by_key}
    elif given.strip():
        classes = dict.fromkeys(labels, given)
    else:
        classes = {label: label for label in labels}
        masks = [file for file in files if file.is_mask]
        values = {region.label for file in masks for region in file.regions}
        is_binary = all(len(file.regions) < 2 for file in masks) and (
            len(values) < 2 or values <= {"0", "1", "255", "65535"}
        )
        for value in values:
            is_class = not is_binary and len(values) <= _MOST_CLASSES
            classes[value] = f"Label {value}" if is_class or f"Label {value}" in known else ""
    return {label: known_spelling(name, dict.fromkeys(known)) for label, name in classes.items()}


def _outlines(file: _File, classes: Mapping[str, str], grader: str) -> Iterator[Annotation]:
    for region in (each for each in file.regions if each.label in classes):
        is_colour = _COLOUR.fullmatch(region.label) and region.label not in ("#000000", "#ffffff")
        colour = region.label if is_colour else DEFAULT_COLOUR
        start = Pen(file.sheet.image, grader, classes[region.label], "", colour).start(region.name)
        came_from = f"{file.name_hash}:{fingerprint([file.digest, region.label])}"
        start = start.replace(origin="imported", came_from=came_from)
        yield from (with_polygon(start, part) for part in parts_of(region.area))


def _merge(
    result: AddedOutlines,
    files: Sequence[_File],
    new: Sequence[Annotation],
    grader: str,
    classes: set[str],
    overwrite: bool,
) -> AddedOutlines:
    """Put one image's new outlines in place of those that came from the same files."""
    eye, names = files[0].sheet.eye, {file.name_hash for file in files}
    contents = {each.came_from.partition(":")[2] for each in new}

    def is_earlier(each: Annotation) -> bool:
        name, _, content = each.came_from.partition(":")
        is_same_file = content in contents or (
            name in names and name_key(each.lesion_class) in classes
        )
        return is_same_file and name_key(each.grader) == name_key(grader)

    earlier = [each for each in eye.annotations if is_earlier(each)]
    if [*map(_essence, earlier)] == [*map(_essence, new)]:
        return replace(result, unchanged=result.unchanged + len(new))
    if any(each.origin == "drawn" for each in earlier) and not overwrite:
        result.warnings.append(
            f"{eye.id} keeps its outlines from {files[0].path.name}, which a person has changed. "
            "--overwrite replaces them."
        )
        return result
    kept = [each for each in eye.annotations if not is_earlier(each)]
    numbered = free_names([*kept, *new], "Outline")
    named = [each if each.name else each.replace(name=next(numbered)) for each in new]
    result.changed.append(eye.replace(annotations=[*kept, *named]))
    return replace(result, added=result.added + len(new), replaced=result.replaced + len(earlier))


def _essence(outline: Annotation) -> tuple[object, ...]:
    return outline.image, outline.points, outline.holes, outline.lesion_class
