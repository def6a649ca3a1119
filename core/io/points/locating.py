"""Giving each point its item, and its position in that item's pixels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from unicodedata import normalize

import numpy as np

from ...errors import InputError, RegistraError
from ...project.item import Item
from ...project.section import Section
from ...types import Array, Mask
from .matching import ItemFinder
from .point_set import PointSet

Units = Literal["auto", "px", "um"]

_NO_ITEM = -1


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
        The ids of the items that the files speak for, including those where they found nothing.
    warnings
        Sentences about points that were given no item.
    """

    point_sets: Sequence[PointSet]
    items: Sequence[Item]
    xy: Array
    item: Array
    covered: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()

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
) -> Located:
    """Match points to items, and convert them to those items' pixels.

    Parameters
    ----------
    units
        `auto` takes µm only where a column's name says so.
    scale
        How many times larger the copy of the image was on which the points were found. It
        replaces any size that the file gives.
    pixel_um
        The sections' pixel size, in place of their own, for points in µm.
    default
        The item for a file that names none, in its cells or in its own name.
    """
    if not all(0 < number < np.inf for number in (scale, pixel_um) if number is not None):
        raise RegistraError("A scale or a pixel size must be a positive number.")
    finder = ItemFinder(items)
    fallback = finder.by_id(default.id) if default else [0] if len(items) == 1 else []
    all_xy, all_owners, warnings = [np.empty((0, 2))], [np.empty(0, np.intp)], []
    covered: set[int] = set()
    for points in point_sets:
        names, codes, candidates = _candidates(points, finder, fallback, len(point_sets) > 1)
        xy, owners = np.full_like(points.xy, np.nan), np.full(len(codes), _NO_ITEM)
        for code, members in _groups(codes):
            _check_distinct(points, names[code], [items[index] for index in candidates[code]])
            for index in candidates[code]:
                item = items[index]
                pixels = _pixels(points, members, item, units, scale, pixel_um)
                mine = _within_crop(pixels, item) | (len(candidates[code]) == 1)
                xy[members[mine]], owners[members[mine]] = pixels[mine], index
        strays = codes[(owners == _NO_ITEM) & np.isfinite(points.xy).all(axis=1)]
        if count := len(strays):
            listed = ", ".join(f'"{names[code]}"' for code in np.unique(strays)[:3])
            warnings.append(f"{points.path.name}: {count} points are on no image here ({listed}).")
        if len(point_sets) == 1 and len(names) > 1:
            covered.update(range(len(items)))
        covered.update(*candidates or [finder.by_companion(points.path) or fallback])
        all_xy.append(xy)
        all_owners.append(owners)
    owners = np.concatenate(all_owners)
    if warnings and (owners == _NO_ITEM).all():
        known = ", ".join(item.source.path.name for item in items[:3])
        raise RegistraError(f"{warnings[0]} The project's images start with {known}.")
    ids = frozenset(items[index].id for index in covered)
    return Located(point_sets, items, np.concatenate(all_xy), owners, ids, tuple(warnings))


def _groups(codes: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def _candidates(
    points: PointSet, finder: ItemFinder, fallback: list[int], one_of_several: bool
) -> tuple[list[str], Array, list[list[int]]]:
    """Return the distinct names of images, each point's index into those, and their items."""
    count = len(points.xy)
    numbers = [""] * count if points.numbers is None else points.numbers.astype(str).tolist()
    keys = zip(points.item_ids or [""] * count, points.files or [""] * count, numbers, strict=True)
    distinct: dict[tuple[str, str, str], int] = {}
    codes = np.fromiter((distinct.setdefault(key, len(distinct)) for key in keys), np.intp, count)
    companion = finder.by_companion(points.path)
    names, candidates = [], []
    for item_id, file, number in distinct:
        number = number.removesuffix("nan").removesuffix(".0")
        found = finder.by_id(item_id) or (finder.by_file(file) if file else [])
        if number and not file and not found:
            found = finder.by_number(float(number))
        if len(distinct) == 1 and not found:
            # A file about one image may know it by a name that it has since lost.
            found = companion if item_id or file else companion or fallback
            if not (found or item_id or file or number or one_of_several):
                advice = "Add a `file` or `item` column, or name the file after its image."
                raise InputError(points.path, f"it does not say which image it is for. {advice}")
        elif not (item_id or file or number):
            found = fallback
        names.append(file or item_id or number or ("" if len(distinct) > 1 else points.path.stem))
        candidates.append(list(dict.fromkeys(found)))
    return names, codes, candidates


def _check_distinct(points: PointSet, name: str, items: list[Item]) -> None:
    """Several items can share a name only as crops of one picture that holds the points."""
    pictures = {(item.source.path, item.source.scene) for item in items}
    are_crops = points.in_whole_file and len(pictures) == 1 and all(i.source.crop for i in items)
    if len(items) > 1 and not are_crops:
        ids = ", ".join(item.id for item in items[:5])
        raise InputError(
            points.path, f'"{name}" is ambiguous: it fits {ids}. Add an `item` column.'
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
        pixel_um = pixel_um or (item.pixel_um if isinstance(item, Section) else None)
        if pixel_um is None:
            problem = f"its points are in µm, but {item.source.path.name} has no pixel size."
            raise InputError(points.path, f"{problem} Give one.")
        xy = xy / pixel_um - centre
    else:
        known = [by for name, by in points.scales.items() if name in item.source.path.name.lower()]
        factor: float | Array = 1 / scale if scale else known[0] if known else 1
        if not scale and points.image_sizes is not None and item.size:
            sizes = points.image_sizes[members]
            factor = item.size / np.where(sizes > 0, sizes, item.size)
        # Copies of an image share their corner, not the centre of their first pixel.
        xy = xy * factor + ((0.5 - centre) * factor - 0.5)
    return xy - item.source.crop[:2] if points.in_whole_file and item.source.crop else xy
