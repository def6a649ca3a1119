"""The table of mapped points: each input row, with where it lies in the atlas or photograph."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from ...atlas.volume import Atlas
from ...progress import Progress, silent
from ...project.eye import Eye
from ...project.item import Item
from ...project.section import Section
from ...types import Array
from ..points import Located, PointSet
from ..tables import plain_name, write_csv
from .sampling import HEMISPHERES, damaged_at, hemispheres_at, provenance

_BLOCK = 20_000
_ATLAS_COLUMNS = (
    *("atlas_0_um", "atlas_1_um", "atlas_2_um", "structure_id", "structure"),
    *("structure_acronym", "hemisphere", "tally"),
)
_TALLIES = ("unassigned", "counted", "excluded")


def write_point_table(
    located: Located, atlas: Atlas | None, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write the points' rows, in order, with new cells that are empty where there is no result.

    `atlas` is needed if any item is a section. An input column with the name of a new one is kept,
    with `input_` before its name; but an `item` column simply stays.
    """
    given, rows = _input_rows(located.point_sets)
    adds_item = "item" not in map(plain_name, given)
    new = ["item"] * adds_item + ["status"]
    mapped, excluded = mapped_points(located, progress)
    has_eyes = any(isinstance(item, Eye) for item in located.items)
    constants = provenance(atlas) if atlas else {}
    new += [*_ATLAS_COLUMNS] * bool(atlas) + ["fundus_x", "fundus_y"] * has_eyes + [*constants]
    # The last entry of each is for points with no item, whose index is -1.
    ids = np.array([*(item.id for item in located.items), ""], object)
    used = set(np.unique(located.item).tolist())
    verdicts = (item.verdict().status if i in used else "" for i, item in enumerate(located.items))
    statuses = np.array([*verdicts, ""], object)
    is_eye = np.array([*(isinstance(item, Eye) for item in located.items), False])

    def new_cells(block: slice) -> Iterator[tuple[str, ...]]:
        progress(0.3 + 0.7 * block.start / len(mapped), "Writing the points")
        owners = located.item[block]
        columns: list[Any] = [ids[owners]] * adds_item + [statuses[owners]]
        if atlas:
            in_atlas = np.where(is_eye[owners, None], np.nan, mapped[block])
            columns += _atlas_cells(atlas, in_atlas, excluded[block], is_eye[owners])
        if has_eyes:
            columns += map(_decimals, np.where(is_eye[owners], mapped[block, :2].T, np.nan))
        return zip(*columns, *map(repeat, constants.values()), strict=False)

    blocks = (slice(start, start + _BLOCK) for start in range(0, len(mapped), _BLOCK))
    added = chain.from_iterable(map(new_cells, blocks))
    names = [*_renamed(given, new), *new]
    write_csv(out, names, ((*row, *cells) for row, cells in zip(rows, added, strict=True)))
    return [out]


def mapped_points(located: Located, progress: Progress) -> tuple[Array, Array]:
    """Return (n, 3) positions, NaN for no result, and whether each point is left out of counts."""
    mapped = np.full((len(located.xy), 3), np.nan)
    excluded = np.zeros(len(mapped), bool)
    done = 0
    for item, members in located.by_item():
        for block in np.array_split(members, len(members) // (10 * _BLOCK) + 1):
            progress(0.3 * done / len(mapped), "Mapping the points")
            known = block[np.isfinite(located.xy[block]).all(axis=1)]
            mapped[known, : item.target_dimensions] = item.map(located.xy[known])
            excluded[block] = _left_out(item, located.xy[block])
            done += len(block)
    return mapped, excluded


def _left_out(item: Item, pixels: Array) -> Array | bool:
    return item.excluded or (isinstance(item, Section) and damaged_at(item, pixels))


def _atlas_cells(atlas: Atlas, points_um: Array, excluded: Array, is_eye: Array) -> list[Any]:
    labels = atlas.labels_at(points_um).astype(np.intp)
    tallies = np.where(excluded, 2, labels > 0)
    labels[np.isnan(points_um[:, 0]) | (atlas.labels is None)] = -1
    names = [("0", "", ""), *((str(s.id), s.name, s.acronym) for s in atlas.structures), ("",) * 3]
    return [
        *map(_decimals, points_um.T),
        *np.array(names, object)[labels].T,
        np.array(HEMISPHERES, object)[hemispheres_at(atlas, points_um)],
        np.where(is_eye, "", np.array(_TALLIES, object)[tallies]),
    ]


def _decimals(values: Array) -> list[str]:
    return [f"{value:.3f}".removesuffix("nan") for value in values.tolist()]


def _input_rows(point_sets: Sequence[PointSet]) -> tuple[list[str], Iterator[Sequence[Any]]]:
    """Return the columns of all the files, and their rows. Several files' rows name their file."""
    if len(point_sets) == 1:
        return list(point_sets[0].columns), iter(point_sets[0].rows())
    # A file may use one name twice, so a column is known by its name and its repetition.
    keys = [
        [(name, points.columns[:at].count(name)) for at, name in enumerate(points.columns)]
        for points in point_sets
    ]
    union = list(dict.fromkeys(chain.from_iterable(keys)))

    def rows() -> Iterator[Sequence[Any]]:
        for points, own in zip(point_sets, keys, strict=True):
            places = [own.index(key) if key in own else None for key in union]
            for row in points.rows():
                yield [*("" if at is None else row[at] for at in places), points.path.name]

    return [*(name for name, _ in union), "points_file"], rows()


def _renamed(given: Sequence[str], new: Sequence[str]) -> list[str]:
    taken = {plain_name(name) for name in (*given, *new)}
    names = []
    for name in given:
        if name.strip() in new:
            while plain_name(name) in taken:
                name = f"input_{name.strip()}"
        names.append(name)
    return names
