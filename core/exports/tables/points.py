"""The table of mapped points: each input row, with where it lies in the atlas or photograph."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.bregma import BREGMA_COLUMNS, BREGMA_SOURCE, from_bregma_mm, has_bregma
from ...analysis.carrying import carry_points
from ...analysis.counts import TALLIES, map_points
from ...analysis.local_status import doubtful_at
from ...atlas.sides import HEMISPHERES, hemispheres_at
from ...atlas.volume import Atlas
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask
from ...io.points import PointSet
from ...io.tables.csv_writing import csv_line, write_csv_lines
from ...io.tables.reading import plain_name
from ...project.eye import Eye
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.sources import reported_verdict
from ..sections.sampling import provenance
from ..study_columns import study_cells, study_columns

_BLOCK = 20_000
_ATLAS_COLUMNS = (
    *("atlas_0_um", "atlas_1_um", "atlas_2_um", "structure_id", "structure"),
    *("structure_acronym", "hemisphere", "tally"),
)
_TALLIES = np.array(TALLIES, object)


def write_point_table(
    project: Project,
    located: Located,
    atlas: Atlas | None,
    out: Path,
    identified: bool = False,
    progress: Progress = silent,
    to: Eye | None = None,
) -> list[Path]:
    """Write the points' rows, in order, with new cells that are empty where there is no result.

    `atlas` is needed if any item is a section. An input column with the name of a new one is kept,
    with `input_` before its name. But an `item` column simply stays, and so does a user's own
    `group` or the like, beside the project's `study_group`. Unless `identified`, no row that may be
    an eye's names its file of points, which may be named after a patient.
    """
    # The last entry of each array by item is for points with no item, whose index is -1.
    is_eye = np.array([*(item.kind == "eye" for item in located.items), False])
    has_eyes = bool(is_eye.any())
    is_private = np.append(is_eye[:-1], bool(project.eyes)) & (not identified)
    given, rows = _input_rows(located.point_sets, is_private[located.item])
    adds_item = "item" not in map(plain_name, given)
    study = study_columns(located.items, identified)
    about = ["item"] * adds_item + ["status", *study]
    is_own = not all(points.is_mapped for points in located.point_sets)
    taken = {name.strip() for name in given} & set(study) if is_own else set()
    points = map_points(located, atlas, portion(progress, 0, 0.3))
    mapped = points.positions
    constants = provenance(atlas) if atlas else {}
    is_stereotaxic = atlas is not None and has_bregma(atlas)
    constants |= {"bregma": BREGMA_SOURCE} if is_stereotaxic else {}
    new = [f"study_{name}" if name in taken else name for name in about]
    new += [*_ATLAS_COLUMNS] * bool(atlas) + [*BREGMA_COLUMNS] * is_stereotaxic
    new += ["fundus_x", "fundus_y"] * has_eyes + ["to_x", "to_y"] * bool(to)
    new += ["local_status", *constants]
    local_statuses = _local_statuses(located, mapped)
    if to:
        carried, is_sure = carry_points(project, located, to)
        local_statuses[~is_sure & (local_statuses == "ok")] = "check"
    used = set(np.unique(located.item).tolist())
    records = [
        {"item": item.id, "status": reported_verdict(item).status}
        | study_cells(project, item, identified)
        if index in used
        else {}
        for index, item in enumerate(located.items)
    ]
    item_cells = _lines([record.get(key, "") for key in about] for record in [*records, {}])
    structures = [(s.id, s.name, s.acronym) for s in atlas.structures] if atlas else []
    structure_cells = _lines([(0, "", ""), *structures, ("", "", "")])

    def lines(block: slice) -> Iterator[str]:
        progress(0.3 + 0.7 * block.start / len(mapped), "Writing the points")
        owners = located.item[block]
        columns: list[Any] = [map(csv_line, islice(rows, len(owners))), item_cells[owners]]
        if atlas:
            in_atlas = np.where(is_eye[owners, None], np.nan, mapped[block])
            labels = atlas.labels_at(in_atlas).astype(np.intp)
            tallies = _TALLIES[points.tallies[block]]
            labels[np.isnan(in_atlas[:, 0]) | (atlas.labels is None)] = -1
            sides = np.array(HEMISPHERES, object)[hemispheres_at(atlas, in_atlas)]
            columns += [_decimals(in_atlas), structure_cells[labels], sides, tallies]
            if is_stereotaxic:
                columns.append(_decimals(from_bregma_mm(atlas, in_atlas)))
        if has_eyes:
            columns.append(_decimals(np.where(is_eye[owners, None], mapped[block, :2], np.nan)))
        if to:
            columns.append(_decimals(carried[block]))
        columns.append(local_statuses[block])
        if constants:
            columns.append(repeat(csv_line(constants.values()), len(owners)))
        return map(",".join, zip(*columns, strict=True))

    blocks = (slice(start, start + _BLOCK) for start in range(0, len(mapped), _BLOCK))
    write_csv_lines(
        out, [*_rename_clashes(given, new), *new], chain.from_iterable(map(lines, blocks))
    )
    return [out]


def _local_statuses(located: Located, mapped: Array) -> Array:
    """Return `ok` or `check` for each point, and nothing for one with no result."""
    codes = np.zeros(len(mapped), np.uint8)
    for item, members in located.by_item():
        codes[members] = 1 + doubtful_at(item, located.xy[members])
    return np.array(["", "ok", "check"], object).take(codes * np.isfinite(mapped[:, 0]))


def _lines(rows: Iterable[Sequence[Any]]) -> Array:
    return np.array([*map(csv_line, rows)], object)


def _decimals(points: Array) -> list[str]:
    """Return each point's cells, with empty ones for NaN."""
    layout = (",".join(["%.3f"] * points.shape[1]) + "\n") * len(points)
    return (layout % tuple(points.ravel().tolist())).replace("nan", "").splitlines()


def _input_rows(
    point_sets: Sequence[PointSet], is_private: Mask
) -> tuple[list[str], Iterator[Sequence[Any]]]:
    """Return the columns of all the files, and their rows.

    The rows of several files also name their file, except where `is_private`.
    """
    if len(point_sets) == 1:
        return list(point_sets[0].columns), iter(point_sets[0].rows())
    # A file may use one name twice, so a column is known by its name and its repetition.
    keys = [
        [(name, points.columns[:at].count(name)) for at, name in enumerate(points.columns)]
        for points in point_sets
    ]
    union = list(dict.fromkeys(chain.from_iterable(keys)))

    def rows() -> Iterator[Sequence[Any]]:
        hidden = iter(is_private.tolist())
        for points, own in zip(point_sets, keys, strict=True):
            file = points.path.name
            places = [own.index(key) if key in own else None for key in union]
            for row in points.rows():
                cells = ("" if at is None else row[at] for at in places)
                yield [*cells, "" if next(hidden) else file]

    return [*(name for name, _ in union), "points_file"], rows()


def _rename_clashes(given: Sequence[str], new: Sequence[str]) -> list[str]:
    taken = {plain_name(name) for name in (*given, *new)}
    names = []
    for name in given:
        if name.strip() in new:
            while plain_name(name) in taken:
                name = f"input_{name.strip()}"
        names.append(name)
    return names
