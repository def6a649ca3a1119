"""Listing the files of points, and choosing the reader for each."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...data.pictures.refusals import reading
from ..tables.reading import TABLE_SUFFIXES
from .image_columns import is_cellprofiler_companion
from .masks import MASK_SUFFIXES, is_named_as_mask, mask_points
from .point_set import PointSet
from .shapes import cell_counter_points, geojson_points, roi_points
from .tabular import is_mapped_header, table_points

_SHAPE_READERS = {
    **dict.fromkeys((".geojson", ".json"), geojson_points),
    **dict.fromkeys((".roi", ".zip"), roi_points),
    ".xml": cell_counter_points,
}
POINT_SUFFIXES = (*TABLE_SUFFIXES, *_SHAPE_READERS)
_UNREAD_SUFFIXES = (".parquet", ".numbers")
_HEADER_BYTES = 2**20


def read_point_files(paths: Iterable[Path], progress: Progress = silent) -> list[PointSet]:
    """Read the files given and those in the folders given. Each sheet of a workbook is a set."""
    files, point_sets = list_point_files(paths), []
    for index, file in enumerate(files):
        progress(index / len(files), file.name)
        point_sets += _read(file)
    return point_sets


def read_points(path: Path) -> PointSet:
    """Read a file that holds one set of points."""
    points, *others = _read(path)
    if others:
        raise InputError(path, "it has points on several sheets.")
    return points


def list_point_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files given, and the files of points in the folders given, each once."""
    files: dict[str, Path] = {}
    for path in paths:
        for file in _files_in(path) if path.is_dir() else [path]:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _read(path: Path) -> list[PointSet]:
    with reading(path, "a file of points"):
        suffix = path.suffix.lower()
        reader = mask_points if suffix in MASK_SUFFIXES else _SHAPE_READERS.get(suffix)
        return [reader(path)] if reader else table_points(path)


def _files_in(folder: Path) -> list[Path]:
    from natsort import natsorted

    inside = natsorted(folder.glob("[!.~]*"))
    files = [
        file
        for file in inside
        if file.suffix.lower() in POINT_SUFFIXES
        and file.name != "scalefactors_json.json"
        and not file.name.endswith("_cp_outlines.txt")
        and not is_cellprofiler_companion(file)
    ]
    # A table that cannot be read is refused by name, unless a converted copy lies beside it.
    stems = {file.stem for file in files}
    files += [f for f in inside if f.suffix.lower() in _UNREAD_SUFFIXES and f.stem not in stems]
    # A table beside a mask lists the same cells, and the other pictures there are the sections.
    files = files or [file for file in inside if is_named_as_mask(file)]
    if not files:
        raise InputError(folder, "the folder holds no files of points.")
    return [file for file in files if not _is_mapped(file)] or files


def _is_mapped(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return is_mapped_header(file.readline(_HEADER_BYTES).decode("ascii", "ignore"))
    return False
