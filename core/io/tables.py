"""Reading tables as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..types import Array
from .csv_writing import FORMULA_STARTS
from .text import read_text

MAX_ROWS = 20_000_000

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 100
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_SUMMARY = r"\b(totals?|sum|mean|average|sd|min|max)\b"
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_TYPOGRAPHY = str.maketrans("−", "-", "'’ \u00a0\u202f\u2009")


def plain_name(name: str) -> str:
    """Return a column's name in lower case, with one space for each run of `_`, `-` or spaces."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", " ", unicodedata.normalize("NFKC", name).lower()).strip()


@dataclass(frozen=True)
class Table:
    """A table whose rows are parsed on request, so that a wide one takes little memory.

    Columns are asked for by regular expressions, such as `file|image`, which must match the whole
    of a column's `plain_name`. Empty rows and repeats of the header are passed over.
    """

    path: Path
    columns: tuple[str, ...]
    content: bytes
    delimiter: str = ","
    header_line: int = 0

    def find(self, *patterns: str) -> int | None:
        """Return the index of the column that the first fitting pattern names."""
        for pattern in patterns:
            found = _matching(self.columns, pattern)
            if len(found) > 1:
                names = " and ".join(f'"{self.columns[index]}"' for index in found)
                raise InputError(self.path, f"the columns {names} mean the same. Rename one.")
            if found:
                return found[0]
        return None

    def column(self, *patterns: str) -> int:
        """Return the index of a column that the table must have."""
        if (index := self.find(*patterns)) is None:
            raise InputError(self.path, f"it has no column {patterns[0].split('|')[0]}.")
        return index

    def numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its cells, one for each column."""
        header, width = list(self.columns), len(self.columns)
        reader = _reader(self.content, self.delimiter, strict=self.delimiter != "\t")
        try:
            for cells in reader:
                line = reader.line_num
                if line <= self.header_line or cells == header or not any(map(str.strip, cells)):
                    continue
                if len(cells) != width:
                    if cells[0].startswith("#"):
                        continue
                    if "".join(cells[width:]).strip():
                        problem = f"line {line} has {len(cells)} cells, but the header has {width}."
                        raise InputError(self.path, f"{problem} Is a comma in a value unquoted?")
                    cells = (cells + [""] * width)[:width]
                yield line, cells
        except csv.Error as error:
            problem = f"a quotation mark at or before line {reader.line_num} is unmatched"
            raise InputError(self.path, f"{problem} ({error}).") from error

    def rows(self) -> Iterator[list[str]]:
        """Yield each row's cells."""
        return map(itemgetter(1), self.numbered_rows())

    def summary_rows(self) -> int:
        """Return how many of the last rows are totals or means, as ImageJ's Summarize adds."""
        if not re.search(_SUMMARY.encode(), self.content[-100_000:], re.IGNORECASE):
            return 0
        last = deque(self.rows(), 8)
        count = len(list(takewhile(_is_summary, reversed(last))))
        # Where every row has such a word, it is a name.
        return count if count < len(last) else 0

    def texts(self, column: int) -> list[str]:
        """Return a column's cells, without outer spaces or the apostrophe that guards a formula."""
        known: dict[str, str] = {}  # Names repeat, and a million copies of one would be wasted.
        cells = (row[column] for row in self.rows())
        return [known.get(cell) or known.setdefault(cell, _unguarded(cell)) for cell in cells]

    def numbers(self, *columns: int) -> Array:
        """Return (rows, columns) numbers, with NaN for empty cells.

        The columns are read together because one may show which decimal mark the others use.
        """
        cells = [row[column] for row in self.rows() for column in columns]
        if self.delimiter != ";":
            with suppress(ValueError):
                return _finite(np.array(cells, float)).reshape(-1, len(columns))
        cells = [cell.translate(_TYPOGRAPHY).strip() for cell in cells]
        decimal = self._decimal_mark(cells, columns)
        values = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                values[index] = _number(cell, decimal)
            except ValueError:
                raise self._cell_error(index, columns, "is not a number.") from None
        return _finite(values).reshape(-1, len(columns))

    def _decimal_mark(self, cells: list[str], columns: Sequence[int]) -> str:
        undecided = None
        for index, cell in enumerate(cells):
            marks = [mark for mark in ".," if mark in cell]
            if len(marks) == 2:
                return max(marks, key=cell.rfind)
            if marks and not _GROUPED[marks[0]].fullmatch(cell):
                return marks[0]
            if marks and cell.count(marks[0]) > 1:
                return "." if marks == [","] else ","
            if marks and undecided is None:
                undecided = index, marks[0]
        if undecided is None:
            return "."
        # Every mark has three digits after it. That is ImageJ's habit, and also how thousands are
        # set off; but then the values under a thousand would be the ones without a mark.
        index, mark = undecided
        usual = mark == ("," if self.delimiter == ";" else ".")
        bare = [cell.lstrip("+-") for cell in cells if cell.lstrip("+-").isdecimal()]
        if usual or any(len(cell) > 3 for cell in bare) or not bare:
            return mark
        reason = f'is ambiguous: "{mark}" may mark decimals or thousands.'
        raise self._cell_error(index, columns, f"{reason} Save it with two or four decimals.")

    def _cell_error(self, index: int, columns: Sequence[int], reason: str) -> InputError:
        row, place = divmod(index, len(columns))
        line, cells = next(islice(self.numbered_rows(), row, None))
        value, name = cells[columns[place]][:40], self.columns[columns[place]]
        return InputError(self.path, f'on line {line}, "{value}" in the column {name} {reason}')


def read_table(path: Path, *required: str, described: str = "") -> Table:
    """Read a CSV or TSV file. Its header is the first row that has all the `required` columns.

    `described` names those columns in the error, where their patterns would not read well.
    """
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(path, "it is a workbook. Save the sheet as CSV.")
    content = read_text(path).encode()
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise InputError(path, f"it has more rows than the limit of {MAX_ROWS:,}.")
    headers = []
    for delimiter in _DELIMITERS:
        reader = _reader(content, delimiter, strict=False)
        with suppress(csv.Error):
            for cells in islice(reader, _LINES_ABOVE_HEADER):
                if any(cells) and all(_matching(cells, pattern) for pattern in required):
                    headers.append((reader.line_num, cells, delimiter))
                    break
    if not headers:
        wanted = described or " and ".join(pattern.split("|")[0] for pattern in required)
        first = content.lstrip()[:80].decode(errors="ignore").splitlines() or [""]
        raise InputError(path, f'it needs a header with {wanted}, but starts with "{first[0]}".')
    line, cells, delimiter = min(headers, key=lambda header: (header[0], -len(header[1])))
    return Table(path, tuple(cells), content, delimiter, line)


def _is_summary(row: list[str]) -> bool:
    return any(re.fullmatch(f"{_SUMMARY}:?", plain_name(cell)) for cell in row[:2])


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _reader(content: bytes, delimiter: str, strict: bool) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _matching(names: Sequence[str], pattern: str) -> list[int]:
    return [index for index, name in enumerate(names) if re.fullmatch(pattern, plain_name(name))]


def _number(cell: str, decimal: str) -> float:
    if cell.lower() in MISSING:
        return math.nan
    thousands = "," if decimal == "." else "."
    if thousands in cell and not _GROUPED[thousands].fullmatch(cell.partition(decimal)[0]):
        raise ValueError(cell)
    return float(cell.replace(thousands, "").replace(decimal, "."))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)
