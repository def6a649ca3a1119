"""Reading tables as spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import InputError
from ...base.types import Array
from ..text import read_text
from .csv_writing import FORMULA_STARTS
from .workbooks import WORKBOOK_SUFFIXES, is_workbook, read_sheets

MAX_ROWS = 20_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 100
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_SUMMARY = r"\b(totals?|sum|mean|average|sd|min|max)\b"
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_UNITS = r"[(\[].*[)\]]|([μunmc]m|px|pixels?)\^?[23]?|units?"
_TYPOGRAPHY = str.maketrans("−\uff0d\uff0e\uff0c", "--.,", "'’ \u00a0\u202f\u2009")


def plain_name(name: str) -> str:
    """Return a column's name in lower case, with one space for each run of `_`, `-` or spaces."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", " ", unicodedata.normalize("NFKC", name).lower()).strip()


@dataclass(frozen=True)
class Table:
    """A table whose rows are parsed on request, so that a wide one takes little memory.

    Columns are asked for by regular expressions, such as `file|image`, which must match the whole
    of a column's `plain_name`. Empty rows and repeats of the header are passed over.

    The csv module parses them. pandas reads a million points in 1.1 s against 2.5 s here, but it
    cannot say on which line a bad cell stands, and errors must.

    Attributes
    ----------
    header_line, last_line
        The rows lie on the lines after the first of these, up to the second.
    sheet
        Its name, if it is a workbook's.
    """

    path: Path
    columns: tuple[str, ...]
    content: bytes
    delimiter: str = ","
    header_line: int = 0
    last_line: float = math.inf
    sheet: str = ""

    def name_line(self, line: int) -> str:
        """Return the words by which a message names a line."""
        return f'row {line} of the sheet "{self.sheet}"' if self.sheet else f"line {line}"

    def name_row(self, index: int) -> str:
        """Return the words by which a message names the row with this index."""
        return self.name_line(next(islice(self.numbered_rows(), index, None))[0])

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

    def find_all(self, pattern: str) -> list[int]:
        """Return the indices of all the columns that a pattern names."""
        return _matching(self.columns, pattern)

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
                if (line := reader.line_num) > self.last_line:
                    return
                if line <= self.header_line or cells == header or not any(map(str.strip, cells)):
                    continue
                if len(cells) != width:
                    if cells[0].startswith(("#", "```")):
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

    def summaries(self) -> list[tuple[int, list[str]]]:
        """Return the last rows, with their lines, that are labelled as totals, means and so on."""
        if not re.search(_SUMMARY.encode(), self.content[-100_000:], re.IGNORECASE):
            return []
        last = deque(self.numbered_rows(), 8)
        found = list(takewhile(lambda row: summary_label(row[1]), reversed(last)))
        # If every row has such a word, it is a name and not a summary.
        return found[::-1] if len(found) < len(last) else []

    def summary_rows(self) -> int:
        """Return how many of the last rows are labelled as totals, means and so on."""
        return len(self.summaries())

    def before(self, line: int) -> "Table":
        """Return the table without this line and those below it."""
        return replace(self, last_line=line - 1)

    def texts(self, column: int) -> list[str]:
        """Return a column's cells, without outer spaces or the apostrophe that guards a formula."""
        return self.texts_by_column([column])[column]

    def texts_by_column(self, columns: Sequence[int]) -> dict[int, list[str]]:
        """Return the `texts` of several columns, from one pass over the file."""
        known: dict[str, str] = {}  # Names repeat, and a million copies of one would be wasted.
        cells = (row[column] for row in self.rows() for column in columns) if columns else ()
        texts = [
            known.get(cell) or known.setdefault(cell, _strip_formula_guard(cell)) for cell in cells
        ]
        return {column: texts[place :: len(columns)] for place, column in enumerate(columns)}

    def records(self, fields: Mapping[str, int | None]) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's line and its texts by field. A field with no column is empty."""
        for line, row in self.numbered_rows():
            yield (
                line,
                {
                    key: "" if at is None else _strip_formula_guard(row[at])
                    for key, at in fields.items()
                },
            )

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
        return InputError(
            self.path, f'on {self.name_line(line)}, "{value}" in the column {name} {reason}'
        )


def read_table(path: Path, *required: str, described: str = "") -> Table:
    """Read the one table of a file, as `read_tables` finds it."""
    first, *others = read_tables(path, *required, described=described)
    if others:
        problem = f'the sheets "{first.sheet}" and "{others[0].sheet}" both hold such a table.'
        raise InputError(path, f"{problem} Keep one.")
    return first


def read_tables(path: Path, *required: str, described: str = "") -> list[Table]:
    """Read a CSV or TSV file, or each sheet of a workbook that has all the `required` columns.

    The header is the first row that has them. `described` names those columns in the error, where
    their patterns would not read well.
    """
    if path.suffix.lower() in (".numbers", ".parquet"):
        raise InputError(path, f"{path.suffix} files are not read. Save the table as CSV.")
    sheets = read_sheets(path) if is_workbook(path) else {"": read_text(path)}
    found = (_table(path, sheet, text.encode(), required) for sheet, text in sheets.items())
    if tables := [table for table in found if table]:
        return tables
    wanted = described or " and ".join(pattern.split("|")[0] for pattern in required)
    first = next(iter(sheets.values()), "").lstrip()[:80].splitlines() or [""]
    raise InputError(path, f'it needs a header with {wanted}, but starts with "{first[0]}".')


def summary_label(row: Sequence[str]) -> tuple[int, str] | None:
    """Return the column and the word, such as `mean`, that label a row as a summary."""
    for column, cell in enumerate(row[:2]):
        if match := re.fullmatch(f"{_SUMMARY}:?", plain_name(cell)):
            return column, match[1]
    return None


def is_row_of_units(row: Sequence[str]) -> bool:
    """Whether a row holds nothing but units, such as `mm`, `[a.u.]` and `-`."""
    return all(cell in MISSING or re.fullmatch(_UNITS, cell) for cell in map(plain_name, row))


def _table(path: Path, sheet: str, content: bytes, required: Sequence[str]) -> Table | None:
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise InputError(path, f"it has more rows than the limit of {MAX_ROWS:,}.")
    headers = []
    for delimiter in "," if sheet else _DELIMITERS:
        reader = _reader(content, delimiter, strict=False)
        with suppress(csv.Error):
            for cells in islice(reader, _LINES_ABOVE_HEADER):
                if any(cells) and all(_matching(cells, pattern) for pattern in required):
                    headers.append((reader.line_num, cells, delimiter))
                    break
    if not headers:
        return None
    line, cells, delimiter = min(headers, key=lambda header: (header[0], -len(header[1])))
    return Table(path, tuple(cells), content, delimiter, line, sheet=sheet)


def _strip_formula_guard(cell: str) -> str:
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
