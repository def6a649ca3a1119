"""Giving each point its item, and its position in that item's pixels."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from unicodedata import normalize

import numpy as np

from ...base.errors import InputError, RegistraError
from ...base.types import Array, Mask
from ...io.points.point_set import PointSet
from ..item import Item
from .assigning import Assignment, Image, assign_images

Units = Literal["auto", "px", "um"]

_NO_ITEM = -1


@dataclass(frozen=True, eq=False)
class NamedSet:
    """One of several saved sets of points: the ids of the items it covers, and its points."""

    name: str
    covered: frozenset[str]
    members: Mask


@dataclass(frozen=True, eq=False)
class Located:
    """The points of some files, one file after another, placed on items.

    Attributes
    ----------
    xy
        (n, 2) in the pixels of each point's item.
    item
        Each point's index into `items`, or -1 if it has none.
    covered
        The ids of the items that the files cover, including those where they found nothing.
    warnings
        Sentences about points that were given no item, and files that were left out.
    named_sets
        The saved sets that the points came from, if there are several to count apart.
    implied
        Those of `covered` that no file names, and that only share a specimen with ones that do.
    """

    point_sets: Sequence[PointSet]
    items: Sequence[Item]
    xy: Array
    item: Array
    covered: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    implied: frozenset[str] = frozenset()
    named_sets: Sequence[NamedSet] = ()

    @cached_property
    def off_tissue(self) -> Mask:
        """(n,) True where a point's own file says that it is off the tissue."""
        parts = [
            np.zeros(len(part.xy), bool) if part.off_tissue is None else part.off_tissue
            for part in self.point_sets
        ]
        return np.concatenate([np.zeros(0, bool), *parts])

    def by_item(self) -> Iterator[tuple[Item, Array]]:
        """Yield each item that has points, with their indices."""
        for index, members in _groups(self.item):
            if index != _NO_ITEM:
                yield self.items[index], members

    def classes(self) -> tuple[list[str], Array]:
        """Return the sorted names of the classes, with "" for none, and each point's index."""
        each = [name for part in self.point_sets for name in part.classes or [""] * len(part.xy)]
        # Spellings that differ only in case, or in how an accent is stored, take the commonest.
        spellings = {
            name: normalize("NFKC", name).casefold() for name, _ in Counter(each).most_common()
        }
        usual = {key: name for name, key in reversed(spellings.items())}
        names = sorted(usual.values())
        places = {name: code for code, name in enumerate(names)}
        codes = {name: places[usual[key]] for name, key in spellings.items()}
        return names, np.fromiter(map(codes.__getitem__, each), np.intp, len(each))


def locate_points(
    point_sets: Sequence[PointSet],
    items: Sequence[Item],
    units: Units = "auto",
    scale: float | None = None,
    pixel_um: float | None = None,
    default: Item | None = None,
    chosen: Collection[str] = (),
) -> Located:
    """Match points to items, and convert them to those items' pixels.

    Parameters
    ----------
    items
        All the project's items, so that points on one that is not chosen are recognised.
    units
        `auto` takes a unit of length only where the file gives one.
    scale
        How many times larger the copy of the image was on which the points were found. It
        replaces any size that the file gives.
    pixel_um
        The sections' pixel size, in place of their own, for points in µm.
    default
        The item for a lone file that is about one image and does not say which. Without it, that
        is the only chosen item, if there is just one.
    chosen
        The ids of the items to keep, or none for all. The others' points get no item.
    """
    if not all(0 < number < np.inf for number in (scale, pixel_um) if number is not None):
        raise RegistraError("A scale or a pixel size must be a positive number.")
    kept = [index for index, item in enumerate(items) if not chosen or item.id in chosen]
    places = {index: place for place, index in enumerate(kept)}
    defaults = [i for i in kept if (items[i].id == default.id if default else len(kept) == 1)]
    warnings = []
    if fresh := [points for points in point_sets if not points.is_mapped]:
        mapped = (points.title for points in point_sets if points.is_mapped)
        warnings += [f"{title} is left out: it is a table of mapped points." for title in mapped]
        point_sets = fresh
    used: dict[bytes | int, tuple[PointSet, Array, Array]] = {}
    covered: set[int] = set()
    faults = []
    assignments = assign_images(point_sets, items, defaults)
    for points, assignment in zip(point_sets, assignments, strict=True):
        xy, owners, is_stray = _place(points, assignment, items, places, (units, scale, pixel_um))
        key = _fingerprint(points, xy, owners) if len(point_sets) > 1 else None
        if key in used:
            warnings.append(f"{points.title} is left out: it repeats {used[key][0].title}.")
            continue
        used[key or len(used)] = points, xy, owners
        covered |= assignment.covered
        if is_stray.any():
            faults.append(_describe_strays(points, assignment, is_stray))
    all_xy = np.concatenate([np.empty((0, 2)), *(xy for _, xy, _ in used.values())])
    owners = np.concatenate([np.empty(0, np.intp), *(part for _, _, part in used.values())])
    ids = frozenset(items[index].id for index in covered if index in places)
    if len(owners) and (owners == _NO_ITEM).all():
        is_known = any(image.items for each in assignments for image in each.images)
        if faults and not is_known and not any(each.are_numbered for each in assignments):
            known = ", ".join(item.source.path.name for item in items[:3])
            raise RegistraError(f"{faults[0]} The project's images start with {known}.")
        if covered and not ids:
            others = ", ".join(items[index].id for index in sorted(covered)[:3])
            warnings.append(f"No point is on {items[kept[0]].id}. They are on {others}.")
    sets = [points for points, _, _ in used.values()]
    implied = ids & {items[index].id for each in assignments for index in each.implied}
    located = [items[index] for index in kept]
    return Located(sets, located, all_xy, owners, ids, (*warnings, *faults), implied)


def _place(
    points: PointSet,
    assignment: Assignment,
    items: Sequence[Item],
    places: dict[int, int],
    reading: tuple[Units, float | None, float | None],
) -> tuple[Array, Array, Mask]:
    """Return each point's pixel, its item's index among those kept, and whether it is unmatched.

    A point on an item that is not kept has no pixel and no index, but does not count as unmatched.
    """
    xy, owners = np.full_like(points.xy, np.nan), np.full(len(points.xy), _NO_ITEM)
    is_stray = np.asarray(np.isfinite(points.xy).all(axis=1))
    for code, members in _groups(assignment.codes):
        candidates = assignment.images[code].items
        if not any(index in places for index in candidates):
            is_stray[members] &= not candidates
            continue
        _check_distinct(points, assignment.images[code], items)
        for index in candidates:
            pixels = _pixels(points, members, items[index], *reading)
            is_part = points.in_whole_file and items[index].source.crop is not None
            mine = _within_crop(pixels, items[index]) | (not is_part)
            is_stray[members[mine]] = False
            if index in places:
                xy[members[mine]], owners[members[mine]] = pixels[mine], places[index]
    return xy, owners, is_stray


def _groups(codes: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def _describe_strays(points: PointSet, assignment: Assignment, is_stray: Mask) -> str:
    names = (assignment.images[code].name for code in np.unique(assignment.codes[is_stray])[:3])
    listed = ", ".join(f'"{name}"' for name in names)
    advice = (
        " A plane goes to the section with its number, as in `_s012`." * assignment.are_numbered
    )
    return f"{points.title}: {is_stray.sum()} points are on no image here ({listed}).{advice}"


def _fingerprint(points: PointSet, xy: Array, owners: Array) -> bytes | None:
    """Hash a file's points, classes and items, to notice that two files repeat each other."""
    placed = np.flatnonzero((owners != _NO_ITEM) & np.isfinite(xy).all(axis=1))
    if not len(placed):
        return None
    rows = np.column_stack([owners[placed], xy[placed].round(2) + 0.0])
    order = np.lexsort(rows.T)
    classes = [points.classes[at] if points.classes else "" for at in placed[order]]
    return hashlib.sha256(rows[order].tobytes() + repr(classes).encode()).digest()


def _check_distinct(points: PointSet, image: Image, items: Sequence[Item]) -> None:
    """Several items can share a name only as crops of one picture that holds the points."""
    sources = [items[index].source for index in image.items]
    pictures = {(source.path, source.scene) for source in sources}
    are_crops = points.in_whole_file and len(pictures) == 1 and all(s.crop for s in sources)
    if len(sources) > 1 and not are_crops:
        ids = ", ".join(items[index].id for index in image.items[:5])
        problem = f'"{image.name}" is ambiguous: it fits {ids}.'
        raise InputError(
            points.path, f"{problem} Add a `specimen` or `item` column, or give --specimen."
        )


def _within_crop(pixels: Array, item: Item) -> Array:
    ends = np.array(item.source.crop[2:] if item.source.crop else (np.inf, np.inf)) - 0.5
    return np.asarray(((pixels >= -0.5) & (pixels < ends)).all(axis=1))


def _pixels(
    points: PointSet,
    members: Array,
    item: Item,
    units: Units,
    scale: float | None,
    pixel_um: float | None,
) -> Array:
    xy, centre = points.xy[members], 0.5 * points.from_corner
    if units == "um" or (units == "auto" and points.in_micrometres):
        pixel_um = pixel_um or item.source_pixel_um
        if pixel_um is None:
            problem = f"its points are in µm, but {item.source.path.name} has no pixel size."
            raise InputError(points.path, f"{problem} Give one.")
        xy = xy * (points.unit_um or 1) / pixel_um - centre
    else:
        known = [by for name, by in points.scales.items() if name in item.source.path.name.lower()]
        factor: float | Array = 1 / scale if scale else known[0] if known else 1
        if not scale and points.image_sizes is not None and item.size:
            sizes = points.image_sizes[members]
            factor = item.size / np.where(sizes > 0, sizes, item.size)
        # Copies of an image share their corner, not the centre of their first pixel.
        xy = xy * factor + ((0.5 - centre) * factor - 0.5)
    return xy - item.source.crop[:2] if points.in_whole_file and item.source.crop else xy
