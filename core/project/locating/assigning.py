"""Deciding which image each row of points belongs to, before any items are filtered out.

A row's own cells decide first: an id, a file's name or a section's number. Next comes the name of
its sheet or file, and then its plane in a stack. A single file with none of these is assigned to
the default item.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...base.types import Array
from ...io.file_names import name_parts, serial_number, stem_of
from ...io.points.point_set import Planes, PointSet
from ..item import Item
from .image_names import ItemFinder, Match, holds_name

_ADVICE = "Add a `file` or `item` column, or name the file after its image."


@dataclass(frozen=True)
class Image:
    """An image as a file of points names it, and the first row that does."""

    name: str
    match: Match
    row: int = 0

    @property
    def items(self) -> tuple[int, ...]:
        """The indices of the items that it may be."""
        return self.match.items


@dataclass(frozen=True, eq=False)
class Assignment:
    """The images of one set of points.

    Attributes
    ----------
    codes
        Each point's index into `images`.
    covered
        The items that the set covers, including those where it found nothing.
    are_numbered
        Whether the images are planes of a whole brain, of which a project may hold none.
    implied
        Those of `covered` that the set does not name, and is only taken to have found nothing on.
    """

    images: list[Image]
    codes: Array
    covered: set[int]
    are_numbered: bool = False
    implied: frozenset[int] = frozenset()


def assign_images(
    point_sets: Sequence[PointSet], items: Sequence[Item], default: Sequence[int]
) -> list[Assignment]:
    """Return each set's images. `default` holds the index of the default item, if there is one."""
    finder, is_alone = ItemFinder(items), len(point_sets) == 1
    own_names = _keep_closest_matches([_by_own_name(points, finder) for points in point_sets])
    assignments = []
    for points, own in zip(point_sets, own_names, strict=True):
        assignment = _by_cells(points, finder, own)
        if (
            assignment is None
            and points.planes
            and (points.planes.kind != "stack" or not own.items)
        ):
            assignment = _by_planes(points, points.planes, finder, own)
        if assignment is None:
            if is_alone and not (own.items or own.is_elsewhere):
                if not default and len(points.xy):
                    raise InputError(
                        points.path, f"it does not say which image it is for. {_ADVICE}"
                    )
                own = Match(tuple(default))
            codes = np.zeros(len(points.xy), np.intp)
            assignment = Assignment([Image(points.path.stem, own)], codes, set(own.items))
        if is_alone:
            assignment = _as_lone_file(points, assignment, items, default)
        assignments.append(assignment)
    return assignments


def _by_own_name(points: PointSet, finder: ItemFinder) -> Match:
    by_sheet = finder.by_file(points.sheet) if points.sheet else Match()
    if by_sheet.items or by_sheet.is_elsewhere:
        return by_sheet
    return finder.by_companion(points.path)


def _by_cells(points: PointSet, finder: ItemFinder, own: Match) -> Assignment | None:
    """Assign the rows by what their cells name, or return None if none names an image."""
    files = points.files if points.files and any(points.files) else _titles(points, finder)
    numbers = (
        None if points.numbers is None else np.nan_to_num(points.numbers, nan=-np.inf).tolist()
    )
    if not (points.item_ids or files or numbers):
        return None
    columns = (points.item_ids or repeat(""), numbers or repeat(-np.inf), files or repeat(""))
    distinct: dict[tuple[Any, ...], int] = {}
    # A column that names none of the project's specimens uses names of its own, and says nothing.
    is_known = any(map(finder.by_specimen, set(points.specimens or ())))
    specimens = points.specimens if is_known and points.specimens else repeat("")
    keys = zip(specimens, *columns, *points.other_files, strict=False)
    codes = np.fromiter((distinct.setdefault(key, len(distinct)) for key in keys), np.intp)
    first_rows = np.unique(codes, return_index=True)[1].tolist()
    images = [
        _within_specimen(_image(points, finder, row, key), specimen, finder)
        for (specimen, *key), row in zip(distinct, first_rows, strict=True)
    ]
    if not any(image.name for image in images):
        return None
    matches = _keep_closest_matches([image.match for image in images])
    images = [replace(image, match=match) for image, match in zip(images, matches, strict=True)]
    _check_one_name_each(points, images)
    if own.items:
        _check_against_own_name(points, images)
        if all(image.items == own.items for image in images if image.name):
            images = [image if image.name else replace(image, match=own) for image in images]
        # `P1/OD.csv` says which of two patients' `OD.png` it means.
        if len(images) == 1 and (both := tuple(i for i in images[0].items if i in own.items)):
            images = [replace(images[0], match=Match(both))]
    return Assignment(images, codes, {index for image in images for index in image.items})


def _within_specimen(image: Image, specimen: str, finder: ItemFinder) -> Image:
    """Keep those of an image's items that are from the specimen which its row names."""
    if not (specimen and image.items):
        return image
    kept = tuple(index for index in image.items if index in finder.by_specimen(specimen))
    match = replace(image.match, items=kept, is_elsewhere=not kept)
    return replace(image, name=f"{specimen}: {image.name}", match=match)


def _titles(points: PointSet, finder: ItemFinder) -> list[str] | None:
    """Return the first column of labels in which some label is an image's name."""
    for labels in points.labels:
        for label in set(labels):
            if serial_number(label) is not None or finder.by_file(label) != Match():
                return labels
    return None


def _image(points: PointSet, finder: ItemFinder, row: int, key: Sequence[Any]) -> Image:
    item_id, number, *files = key
    by_id = finder.by_id(item_id)
    # CellProfiler names a file for each channel, and any of them may be the one that was placed.
    named = [Image(file, finder.by_file(file), row) for file in files if file]
    if not named:
        if points.is_mapped and not item_id:  # Registra found no image for this row before.
            return Image("(no item)", Match(is_elsewhere=True), row)
        if by_id or number == -np.inf:
            return Image(item_id, Match(by_id), row)
        return Image(f"{number:g}", Match(finder.by_number(number)), row)
    if by_id:
        if not any(by_id[0] in image.items for image in named):
            problem = f'the item "{item_id}" is not the image "{named[0].name}".'
            raise InputError(points.path, f"on {points.name_row(row)}, {problem} Correct one.")
        return Image(item_id, Match(by_id), row)
    image = next((image for image in named if image.items), named[0])
    numbered = tuple(index for index in image.items if index in finder.by_number(number))
    return replace(image, match=replace(image.match, items=numbered)) if numbered else image


def _keep_closest_matches(matches: list[Match]) -> list[Match]:
    """Drop a loose match, such as `P2/OD.png`, if another name fits the item better."""
    best: dict[int, int] = defaultdict(lambda: -1)
    for match in matches:
        for index in match.items:
            best[index] = max(best[index], match.closeness)
    return [
        Match(is_elsewhere=True)
        if match.unconfirmed and match.items and all(best[i] > match.closeness for i in match.items)
        else match
        for match in matches
    ]


def _check_one_name_each(points: PointSet, images: list[Image]) -> None:
    """Refuse names from two folders, or of two scenes, that fit one item equally well."""
    seen: dict[tuple[int, ...], Image] = {}
    for image in images:
        if image.items and image.match.unconfirmed:
            first = seen.setdefault(image.items, image)
            if first.match.unconfirmed != image.match.unconfirmed:
                problem = f'"{image.name}" fits the same image as "{first.name}".'
                where = points.name_row(image.row)
                raise InputError(points.path, f"on {where}, {problem} Add an `item` column.")


def _check_against_own_name(points: PointSet, images: list[Image]) -> None:
    """Refuse a file that is named after one of the project's images, but names only others."""
    if any(image.items or image.match.is_elsewhere for image in images):
        return
    image = next(image for image in images if image.name)
    if not holds_name(name_parts(points.path)[-1], stem_of(name_parts(image.name)[-1])):
        problem = f'"{image.name}" is on no image here, though the file is named after one.'
        where = points.name_row(image.row)
        raise InputError(points.path, f"on {where}, {problem} Correct the name, or remove it.")


def _by_planes(points: PointSet, planes: Planes, finder: ItemFinder, own: Match) -> Assignment:
    """Give each plane to the section with its number, where the two orders must be the same."""
    values, codes = np.unique(planes.values, return_inverse=True)
    numbers = values
    if planes.kind != "numbered":
        numbers = values + (values[0] == 0)
        if own.is_elsewhere and planes.kind == "stack":
            numbers = np.full(len(values), np.nan)
        elif not finder.is_series_of(np.nanmax(numbers)):
            problem = (
                f"its {planes.name} runs from {values[0]:g} to {np.nanmax(values):g}, and it does "
                "not say which image each is. Add a `file` or `section number` column"
            )
            depths = ", or, if they are depths in one section, name the file after its image"
            raise InputError(points.path, f"{problem}{depths * (planes.kind == 'stack')}.")
    images = [
        Image(f"{planes.name} {value:g}", Match(finder.by_number(number)))
        for value, number in zip(values, numbers, strict=True)
    ]
    covered = {index for image in images for index in image.items}
    return Assignment(images, codes, covered, are_numbered=planes.kind == "numbered")


def _as_lone_file(
    points: PointSet, assignment: Assignment, items: Sequence[Item], default: Sequence[int]
) -> Assignment:
    """Let a single file cover the whole specimens of its images, or else the default item."""
    images = assignment.images
    # Two names that each fit several items are two images, as are two that fit none.
    distinct = {image.items if len(image.items) == 1 else image.name for image in images}
    if len(distinct - {""}) > 1:
        return assignment if assignment.are_numbered else _with_whole_specimens(assignment, items)
    if not default or any(image.name and default[0] not in image.items for image in images):
        return assignment
    if points.in_whole_file and items[default[0]].source.crop:
        return assignment  # Each crop of a slide takes only the points within it.
    images = [replace(image, match=Match(tuple(default))) for image in images]
    return replace(assignment, images=images, covered=set(default))


def _with_whole_specimens(assignment: Assignment, items: Sequence[Item]) -> Assignment:
    """A table has no row for a section without cells, but says nothing of another animal."""
    specimens = [item.study_labels.get("specimen") for item in items]
    named = {specimens[at] for at in assignment.covered} - {None}
    implied = frozenset(at for at, each in enumerate(specimens) if each in named)
    implied -= assignment.covered
    return replace(assignment, covered=assignment.covered | implied, implied=implied)
