"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ...base.atomic import write_atomically

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_CARE = re.compile(r'["\r\n]|,[-=+@\t]')
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a UTF-8 table, whole or not at all.

    None and NaN become empty cells. Text that a spreadsheet would run as a formula gets a leading
    apostrophe; numbers, even when given as text, stay numbers.
    """
    text = io.TextIOWrapper(content := io.BytesIO(), "utf-8", "replace", newline="")
    csv.writer(text).writerows(map(_cell, row) for row in chain([columns], rows))
    text.flush()
    write_atomically(path, content.getvalue())


def write_records(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows whose cells are given by column. A cell that a row lacks is empty."""
    write_csv(path, columns, (map(row.get, columns) for row in rows))


def write_csv_lines(path: Path, columns: Sequence[str], lines: Iterable[str]) -> None:
    """Write a table from the output of `csv_line`, so that cells which repeat are made once."""
    content, pending = io.BytesIO(), chain([csv_line(columns)], lines)
    while block := list(islice(pending, 10_000)):
        content.write("\r\n".join([*block, ""]).encode(errors="replace"))
    write_atomically(path, content.getvalue())


def csv_line(row: Iterable[Any]) -> str:
    """Return cells as they stand in a CSV file. Two results may be joined by a comma."""
    cells = tuple(row)
    try:
        line = ",".join(cells)
    except TypeError:
        pass
    else:
        # Most rows need no quoting. Mapping and writing 200,000 points takes 0.8 s this way, and
        # the csv module needs 1.4 s for the writing alone, with formulas guarded. A million short
        # rows take 0.7 s, against 1.3 s through pandas.
        if line.count(",") == len(cells) - 1 and not _NEEDS_CARE.search(f",{line}"):
            return line
    text = io.StringIO()
    # The extra cell keeps a lone empty one from being quoted.
    csv.writer(text).writerow([*map(_cell, cells), "-"])
    return text.getvalue()[: -len(",-\r\n")]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        is_formula = value.startswith(FORMULA_STARTS) and not _PLAIN_NUMBER.fullmatch(value)
        return f"'{value}" if is_formula else value
    if isinstance(value, float | np.floating):
        return f"{value:.10g}" if math.isfinite(value) else ""
    return _cell(str(value)) if isinstance(value, Path) else value
