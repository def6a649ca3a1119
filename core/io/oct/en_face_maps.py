"""A user's own map over a scan, such as a thickness map, with its values as they are."""

from pathlib import Path

import numpy as np

from ...base.types import Array
from ...data.pictures.limits import Unreadable, check_size
from ...data.pictures.refusals import first_bytes, reading
from ..images import open_image
from ..tables.reading import MISSING
from ..text import read_text

_MOST_VALUES = 100_000_000


def read_en_face_map(path: Path) -> Array:
    """Return (rows, columns, layers) from a picture, a .npy file or a grid of numbers as text."""
    with reading(path):
        if first_bytes(path).startswith(b"\x93NUMPY"):
            values = np.load(path, mmap_mode="r")
        elif path.suffix.lower() in (".csv", ".tsv", ".txt", ".dat"):
            values = _grid(read_text(path))
        else:
            values = open_image(path).stored()
            values = values[..., :1] if (values == values[..., :1]).all() else values
        check_size(values.shape, _MOST_VALUES)
        if values.ndim not in (2, 3) or values.shape[2:] > (16,) or values.dtype.kind not in "buif":
            raise Unreadable("it is not a flat map of numbers.")
        return np.atleast_3d(np.array(values))


def _grid(text: str) -> Array:
    """Read rows of numbers. Lines of text above them are a title; an empty cell is unknown."""
    delimiter = next((each for each in ";\t," if each in text.strip().rpartition("\n")[2]), None)
    rows: list[list[float | None]] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [
            cell.strip().strip('"').replace(",", ".").lower() for cell in line.split(delimiter)
        ]
        if not any(cells):
            continue
        values = [_number(cell) for cell in cells]
        if None in values:
            written = [value for value, cell in zip(values, cells, strict=True) if cell]
            if rows or written.count(None) < len(written) / 2:
                raise Unreadable(f"line {number} is not a row of plain numbers.")
            continue
        rows.append(values)
        if len(values) != len(rows[0]):
            raise Unreadable(f"line {number} has {len(values)} values, not {len(rows[0])}.")
    if len(rows) < 2:
        raise Unreadable("it is not a grid of numbers.")
    grid = np.array(rows, float)
    if np.isnan(grid[0, 0]) and _counts(grid[0, 1:]) and _counts(grid[1:, 0]):
        return grid[1:, 1:]  # a data frame, with its columns and rows numbered
    return grid[:, :-1] if np.isnan(grid[:, -1]).all() else grid


def _counts(values: Array) -> bool:
    return bool((np.diff(values) == 1).all())


def _number(cell: str) -> float | None:
    try:
        return np.nan if cell in MISSING else float(cell)
    except ValueError:
        return None
