"""The table of OCT and fundus pairs that `registra batch` reads."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, RegistraError
from ..io.tables import read_table
from ..paths import absolute
from ..project.eye import Side
from ..types import XY

MAX_PAIRS = 10_000  # so that their results fit in one project

_MAX_SCAN_MM = 50
_FILE = r"( (file|path|folder|image|name|file ?name|file ?path))?"
_OCT, _FUNDUS = rf"(oct|oct scan|oct volume){_FILE}", rf"(fundus|photo|photograph|cfp){_FILE}"
_LENGTH = r"\s*(\d+(?:[.,]\d*)?|[.,]\d+)\s*(?:mm)?\s*"
_SIDES: dict[str, Side] = {
    **dict.fromkeys(("right", "r", "od", "re"), "right"),
    **dict.fromkeys(("left", "l", "os", "le"), "left"),
}


@dataclass(frozen=True)
class Pair:
    """A scan and its photograph. `series` counts from 1, and None means each one in the file."""

    oct: Path
    fundus: Path | None = None
    scan_mm: XY | None = None
    series: int | None = None
    side: Side | None = None


def read_pairs(path: Path) -> list[Pair]:
    """Read the pairs, each once. Paths count from the table's folder."""
    table = read_table(path, _OCT, described="oct and fundus")
    columns = [
        table.find(pattern)
        for pattern in (
            _OCT,
            _FUNDUS,
            r"scan( size)? ?\(?mm\)?|scan size",
            r"(oct )?series",
            r"side|laterality",
        )
    ]
    lines = [line for line, _ in table.numbered_rows()]
    if not 0 < len(lines) <= MAX_PAIRS:
        raise InputError(path, f"it lists {len(lines):,} pairs, and may list 1 to {MAX_PAIRS:,}.")
    cells = [[""] * len(lines) if column is None else table.texts(column) for column in columns]
    pairs = []
    for line, *row in zip(lines, *cells, strict=True):
        try:
            pairs.append(_pair(absolute(path).parent, *row))
        except RegistraError as error:
            raise InputError(path, f"on line {line}, {error}") from error
    return list(dict.fromkeys(pairs))


def parse_scan_mm(text: str) -> XY:
    """Read a scan's size, such as `6x6` or `5,7 × 4,3 mm`."""
    match = re.fullmatch(f"{_LENGTH}[x×*]{_LENGTH}", unicodedata.normalize("NFKC", text).lower())
    if match is None:
        raise RegistraError(f'"{text}" is not a scan size. Write it as WIDTHxHEIGHT, such as 6x6.')
    width, height = (float(length.replace(",", ".")) for length in match.groups())
    if not (min(width, height) > 0 and max(width, height) <= _MAX_SCAN_MM):
        raise RegistraError(f'"{text}" is not a scan size in mm: above 0, up to {_MAX_SCAN_MM}.')
    return width, height


def _pair(folder: Path, oct: str, fundus: str, scan_mm: str, series: str, side: str) -> Pair:
    if not oct:
        raise RegistraError("the oct cell is empty.")
    if series and not re.fullmatch(r"0*[1-9][0-9]{0,5}([.,]0*)?", series):
        raise RegistraError(f'"{series}" is not the number of a series, counted from 1.')
    if side and side.casefold() not in _SIDES:
        raise RegistraError(f'"{side}" is not a side. Write right, left, OD or OS.')
    return Pair(
        _path(oct, folder),
        _path(fundus, folder) if fundus else None,
        parse_scan_mm(scan_mm) if scan_mm else None,
        int(re.split("[.,]", series)[0]) if series else None,
        _SIDES.get(side.casefold()),
    )


def _path(cell: str, folder: Path) -> Path:
    """Find a file whose name was typed on any system: accents and spaces have several codes."""
    typed = [cell, cell.strip('"').replace("\\", "/")]
    spellings = [
        *typed,
        *(unicodedata.normalize(form, typed[1]) for form in ("NFC", "NFD", "NFKC")),
    ]
    paths = [absolute(each if each.startswith("~/") else folder / each) for each in spellings]
    return next(filter(os.path.exists, paths), paths[1])
