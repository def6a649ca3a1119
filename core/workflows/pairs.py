"""The tables that `registra batch` reads: of OCT and fundus pairs, or of eyes' images."""

import datetime
import os
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..base.errors import InputError, RegistraError
from ..base.paths import absolute
from ..base.types import XY
from ..data.registration import Side
from ..io.tables.dates import day_comes_first, parse_date
from ..io.tables.reading import (
    MISSING,
    Table,
    is_row_of_units,
    plain_name,
    read_tables,
    summary_label,
)
from ..project.specimen import name_key

MAX_PAIRS = 10_000  # so that their results fit in one project

Headers = dict[str, tuple[str, ...]]

_MAX_SCAN_MM = 50
_FILE = r"( ?(file|path|folder|image|img|name))*"
_PHOTOGRAPH = r"(colou?r )?(fundus( ?(photo(graph(y)?)?|picture))?|photo(graph)?|cfp)"
_COLUMNS: Headers = {
    "oct": (rf"oct( ?(scan|volume))?{_FILE}",),
    "fundus": (f"{_PHOTOGRAPH}{_FILE}",),
    "scan_mm": (r"(oct )?scan( ?size)?[ ,/]*(in )?[(\[]?mm[)\]]?|(oct )?scan ?size",),
    "series": (r"(oct )?series( (number|no|nr))?",),
    "side": (r"(eye )?(side|laterality)( ?\(.*\))?",),
    "eye": (r"(study )?eye( ?\(.*\))?|od ?/ ?os",),
    "subject": (r"(subject|participant)( ?(id|number|no|nr|code))?", r"study ?id"),
    "group": (r"((study|treatment) )?(group|arm)",),
    "visit": (r"visit( ?(name|number|no|nr|id))?|time ?point",),
    "date": (r"((visit|scan|exam|examination|acquisition) ?)?date( ?\(.*\))?",),
    "modality": (r"modality",),
}
"""The headers of each field, as patterns for `Table.find`. `_pair` gets the cells by field."""
_IMAGE = r"(image|picture|img)( ?(file|path|name))*|file( ?(path|name))?|path"
_IMAGE_COLUMNS: Headers = {
    **_COLUMNS,
    "oct": (_IMAGE,),
    "fundus": (),
    "modality": (r"(imag(e|ing) )?modality",),
    "reference": (r"(is[ _]?)?ref(erence)?( (image|picture))?\??",),
}
_YES = ("yes", "y", "true", "1", "1.0", "x", "✓", "ref", "reference", "ja", "oui", "wahr", "vrai")
_NO = ("no", "n", "false", "0", "0.0", "nein", "non", "falsch", "faux")
_PICTURE = r".+\.(jpe?g|png|tiff?|bmp|dcm|webp|jp2)"
_LENGTH = r"\s*(\d+(?:[.,]\d*)?|[.,]\d+)\s*(?:mm)?\s*"
_SIDES: dict[str, Side] = {
    **dict.fromkeys(("right", "r", "od", "re", "right eye"), "right"),
    **dict.fromkeys(("left", "l", "os", "le", "left eye"), "left"),
}


@dataclass(frozen=True)
class Pair:
    """A row of a table. `series` counts from 1, and None means each one in the file.

    In a table of images it `joins`: `oct` is any scan or picture, and there is no `fundus`.
    """

    oct: Path
    fundus: Path | None = None
    scan_mm: XY | None = None
    series: int | None = None
    side: Side | None = None
    subject: str = ""
    group: str = ""
    visit: str = ""
    date: datetime.date | None = None
    modality: str = ""
    joins: bool = False
    is_reference: bool = False


@dataclass(frozen=True)
class PairTable:
    """A table's pairs, each once, and what the user should know about how it was read."""

    pairs: list[Pair]
    notes: tuple[str, ...] = ()


def read_pairs(path: Path) -> PairTable:
    """Read a table, or every sheet of a workbook that is one. Paths count from its folder."""
    pairs: list[Pair] = []
    unused: list[str] = []
    groups: dict[str, str] = {}
    tables, headers = _find_tables(path)
    for table in (_pairs_only(each, headers) for each in tables):
        if sum(1 for _ in table.rows()) + len(pairs) > MAX_PAIRS:
            raise InputError(path, f"it lists more pairs than the limit of {MAX_PAIRS:,}.")
        columns = _columns(table, headers)
        unused += _unused(table, columns)
        records = list(table.records(columns))
        day_first = day_comes_first([cells["date"] for _, cells in records])
        for line, cells in records:
            try:
                pairs.append(_pair(absolute(path).parent, cells, day_first))
                _check_group(pairs[-1], groups)
            except RegistraError as error:
                raise InputError(path, f"on {table.name_line(line)}, {error}") from error
    if not pairs:
        raise InputError(path, f"it lists 0 pairs, and may list 1 to {MAX_PAIRS:,}.")
    _check_images(path, pairs)
    names = ", ".join(dict.fromkeys(unused))
    notes = (f"{path.name}: these columns are not used: {names}.",) if unused else ()
    return PairTable(list(dict.fromkeys(pairs)), notes)


def parse_scan_mm(text: str) -> XY:
    """Read a scan's size, such as `6x6` or `5,7 × 4,3 mm`."""
    match = re.fullmatch(f"{_LENGTH}[x×*]{_LENGTH}", unicodedata.normalize("NFKC", text).lower())
    if match is None:
        raise RegistraError(f'"{text}" is not a scan size. Write it as WIDTHxHEIGHT, such as 6x6.')
    width, height = (float(length.replace(",", ".")) for length in match.groups())
    if not (min(width, height) > 0 and max(width, height) <= _MAX_SCAN_MM):
        raise RegistraError(f'"{text}" is not a scan size in mm: above 0, up to {_MAX_SCAN_MM}.')
    return width, height


def _find_tables(path: Path) -> tuple[list[Table], Headers]:
    """Find tables of pairs or of images, by the first header. A modality's cell may read `OCT`."""
    wanted = "oct and fundus, or with image, subject and eye"
    try:
        of_pairs = read_tables(path, *_COLUMNS["oct"])
    except InputError:
        return read_tables(path, _IMAGE, described=wanted), _IMAGE_COLUMNS
    with suppress(InputError):
        of_images = read_tables(path, _IMAGE, "|".join(_COLUMNS["subject"] + _COLUMNS["eye"]))
        if of_images[0].header_line < of_pairs[0].header_line:
            return of_images, _IMAGE_COLUMNS
    return of_pairs, _COLUMNS


def _check_images(path: Path, rows: list[Pair]) -> None:
    """Refuse two references for one eye."""
    references: dict[tuple[str, Side | None], Path] = {}
    for row in (row for row in rows if row.is_reference):
        first = references.setdefault((name_key(row.subject), row.side), row.oct)
        if first != row.oct:
            raise InputError(
                path,
                f"{first.name} and {row.oct.name} are both the reference of {row.subject}'s "
                f"{row.side} eye. Mark one.",
            )


def _pairs_only(table: Table, headers: Headers) -> Table:
    """Pass over a row of units below the header, and totals at the end that name no scan."""
    for line, row in islice(table.numbered_rows(), 1):
        if is_row_of_units(row):
            table = replace(table, header_line=line)
    scans = table.column(*headers["oct"])
    for line, row in reversed(table.summaries()):
        cell = row[scans].strip()
        if cell and (not summary_label([cell]) or _path(cell, table.path.parent).exists()):
            break
        table = table.before(line)
    return table


def _columns(table: Table, headers: Headers) -> dict[str, int | None]:
    """Return each field's column. An `eye` column that holds no sides numbers the eyes."""
    columns = {field: table.find(*patterns) for field, patterns in headers.items()}
    eye = columns["eye"]
    if headers is _IMAGE_COLUMNS and columns["subject"] is None:
        raise InputError(
            table.path, "a table of images needs the columns subject and eye. Pairs need oct."
        )
    is_needed = headers is _IMAGE_COLUMNS and columns["side"] is None
    if is_needed and eye is None:
        raise InputError(table.path, "it has no column eye, to say right or left for each image.")
    if eye is not None and not is_needed and not any(map(_side, table.texts(eye))):
        columns["eye"] = None
    return columns


def _unused(table: Table, columns: dict[str, int | None]) -> list[str]:
    """Name the filled columns that no field reads. Refuse one that may hold the photographs."""
    others = [at for at in range(len(table.columns)) if at not in columns.values()]
    names = []
    for at, cells in table.texts_by_column(others).items():
        name = f'"{table.columns[at].strip()}"' if table.columns[at].strip() else f"column {at + 1}"
        is_lacking = columns["fundus"] is None and "reference" not in columns
        if is_lacking and any(re.fullmatch(_PICTURE, c.lower()) for c in cells):
            advice = "Rename it, or add an empty fundus column to use the scans' own pictures."
            raise InputError(
                table.path, f"{name} lists pictures, but no column is fundus. {advice}"
            )
        names += [name] * any(cells)
    return names


def _check_group(pair: Pair, groups: dict[str, str]) -> None:
    """Record the group of a pair's subject, which may not differ from an earlier row's."""
    if pair.subject and pair.group:
        earlier = groups.setdefault(name_key(pair.subject), pair.group)
        if name_key(earlier) != name_key(pair.group):
            raise RegistraError(
                f'the group is "{pair.group}", but was "{earlier}" for this subject.'
            )


def _pair(folder: Path, cells: dict[str, str], day_first: bool | None) -> Pair:
    given = {field: "" if cell.lower() in MISSING else cell for field, cell in cells.items()}
    joins = "reference" in cells
    if not given["oct"]:
        raise RegistraError(f"the {'image' if joins else 'oct'} cell is empty.")
    series = given["series"]
    if series and not re.fullmatch(r"0*[1-9][0-9]{0,5}([.,]0*)?", series):
        raise RegistraError(f'"{series}" is not the number of a series, counted from 1.')
    sides = {cell: _side(cell) for cell in (given["side"], given["eye"]) if cell}
    for cell, side in sides.items():
        if side is None:
            raise RegistraError(f'"{cell}" is not a side. Write right, left, OD or OS.')
    if len(set(sides.values())) > 1:
        raise RegistraError('the side is "{}", but the eye is "{}".'.format(*sides))
    if joins and not (given["subject"] and sides):
        raise RegistraError(f"the {'eye' if given['subject'] else 'subject'} cell is empty.")
    return Pair(
        _path(given["oct"], folder),
        _path(given["fundus"], folder) if given["fundus"] else None,
        parse_scan_mm(given["scan_mm"]) if given["scan_mm"] else None,
        int(re.split("[.,]", series)[0]) if series else None,
        next(iter(sides.values()), None),
        subject=given["subject"],
        group=cells["group"],
        visit=given["visit"],
        date=parse_date(given["date"], day_first) if given["date"] else None,
        modality=given["modality"],
        joins=joins,
        is_reference=joins and _is_reference(given["reference"], given["oct"]),
    )


def _is_reference(cell: str, image: str) -> bool:
    """Read a mark such as `yes`, or the reference's own file name, which every row may repeat."""
    word = cell.strip().casefold()
    if word in ("", *_YES, *_NO):
        return word in _YES
    if not Path(word).suffix and word != image.casefold():
        raise RegistraError(f'the reference is "{cell}". Write yes, or leave it empty.')
    return word in (image.casefold(), Path(image.replace("\\", "/")).name.casefold())


def _side(cell: str) -> Side | None:
    return _SIDES.get(plain_name(cell).replace(".", ""))


def _path(cell: str, folder: Path) -> Path:
    """Find a file whose name was typed on any system: accents and spaces have several codes."""
    typed = [cell, cell.strip('"').replace("\\", "/")]
    spellings = [
        *typed,
        *(unicodedata.normalize(form, typed[1]) for form in ("NFC", "NFD", "NFKC")),
    ]
    paths = [absolute(each if each.startswith("~/") else folder / each) for each in spellings]
    return next(filter(os.path.exists, paths), paths[1])
