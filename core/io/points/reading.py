"""Choosing the reader for a file of points."""

from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted

from ...errors import InputError
from ..text import reading
from .point_set import PointSet
from .shapes import cell_counter_points, geojson_points, roi_points
from .tabular import table_points

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), table_points),
    **dict.fromkeys((".geojson", ".json"), geojson_points),
    **dict.fromkeys((".roi", ".zip"), roi_points),
    ".xml": cell_counter_points,
}
POINT_SUFFIXES = tuple(_READERS)


def read_points(path: Path) -> PointSet:
    """Read a table, QuPath's GeoJSON, ImageJ's ROIs or Cell Counter file, or Visium's positions."""
    if path.suffix.lower() == ".parquet":
        raise InputError(path, "Parquet is not read. Save the table as CSV.")
    with reading(path, "a file of points"):
        return _READERS.get(path.suffix.lower(), table_points)(path)


def list_point_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files given, and the files of points in the folders given."""
    files = []
    for path in paths:
        inside = [
            file
            for file in natsorted(path.glob("[!.~]*"))
            if file.suffix.lower() in POINT_SUFFIXES and file.name != "scalefactors_json.json"
        ]
        if path.is_dir() and not inside:
            raise InputError(path, "the folder holds no files of points.")
        files += inside or [path]
    return files
