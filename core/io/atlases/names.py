"""Tables that name an atlas's labels: ITK-SNAP's, Allen's, BrainGlobe's, and plain CSV."""

import colorsys
import graphlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ...atlas.structures import Structure
from ...base.errors import InputError
from ...data.pictures.refusals import reading
from ..tables.reading import read_table
from ..text import read_json, read_text

TABLE_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".label", ".labels")

_ITK_SNAP_ROW = re.compile(r"\s*(\d+)\s+(\d+)\s+(\d+)\s+(\d+)\s+[\d.,]+\s+\d\s+\d\s+(.*?)\s*")
_ACCESSION = re.compile(r"(EMAPA?:\d+)\s+(.*)")
_ID_COLUMN = "(structure |label |region )?(id|idx|index|identifier)"
_NAME_COLUMN = "(structure |label |region )?name"


def read_structures(path: Path) -> list[Structure]:
    """Return a table's structures in its order, without the background."""
    with reading(path, "a table of structures"):
        if path.suffix.lower() == ".json":
            rows = _json_rows(path)
        elif path.suffix.lower() in (".csv", ".tsv"):
            rows = _csv_rows(path)
        else:
            rows = _itk_snap_rows(path)
        # Accents are composed as a keyboard types them, so that a search finds the name.
        structures = [replace(s, name=normalize("NFC", s.name)) for s in rows if s.id != 0]
    if not structures:
        raise InputError(path, "it names no structures.")
    repeated, times = Counter(structure.id for structure in structures).most_common(1)[0]
    if times > 1:
        raise InputError(path, f"it names the label {repeated} more than once.")
    if not all(0 < structure.id < 2**63 for structure in structures):
        raise InputError(path, "it has an id that is negative or too large.")
    parents: dict[Any, Any] = {structure.id: [structure.parent] for structure in structures}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        raise InputError(path, f"the structure {error.args[1][0]} lies within itself.") from None
    return structures


def default_colour(structure_id: int) -> tuple[int, int, int]:
    """Return a colour that differs clearly between neighbouring ids."""
    hue = structure_id % 10_007 * 0.618034 % 1
    return _colour(255 * part for part in colorsys.hsv_to_rgb(hue, 0.6, 0.9))


def _itk_snap_rows(path: Path) -> Iterator[Structure]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        row = _ITK_SNAP_ROW.fullmatch(line[:1000])
        if row is None or row[5].count('"') == 1:
            layout = 'id R G B alpha visible mesh "name"'
            raise InputError(path, f"line {number} is not an ITK-SNAP label: {layout}.")
        name = row[5].strip('"')
        acronym, name = accession.groups() if (accession := _ACCESSION.match(name)) else ("", name)
        yield Structure(int(row[1]), name, acronym, colour=_colour(row.group(2, 3, 4)))


def _json_rows(path: Path) -> Iterator[Structure]:
    """Read Allen's nested structure graph, or a flat list as BrainGlobe and the AllenSDK save."""
    content = read_json(path)
    roots = content.get("msg", [content]) if isinstance(content, dict) else content
    pending = [(record, None) for record in reversed(roots)]
    while pending:
        record, parent = pending.pop()
        yield _structure(record, parent)
        pending += [(child, record["id"]) for child in reversed(record.get("children") or ())]


def _csv_rows(path: Path) -> Iterator[Structure]:
    table = read_table(path, _ID_COLUMN, _NAME_COLUMN, described="id and name")
    patterns = {
        "id": ("id", _ID_COLUMN),
        "name": ("name", _NAME_COLUMN),
        "acronym": ("acronym", "abbreviation|abbr"),
        "parent_structure_id": ("parent( structure)?( id| identifier)?",),
        "structure_id_path": ("structure id path",),
        "color_hex_triplet": ("colou?r( hex( triplet)?)?",),
        "rgb_triplet": ("rgb( triplet)?",),
        **{part[0]: (f"{part[0]}|{part}",) for part in ("red", "green", "blue")},
    }
    columns = {key: table.find(*aliases) for key, aliases in patterns.items()}
    for row in table.rows():
        record = {key: row[at].strip() for key, at in columns.items() if at is not None}
        if all(record.get(part) for part in "rgb"):
            record["rgb_triplet"] = " ".join(record[part] for part in "rgb")
        yield _structure(record, None)


def _structure(record: dict[str, Any], parent: Any) -> Structure:
    structure_id = _parse_id(record["id"])
    lineage = _integers(record.get("structure_id_path"))
    parent = record.get("parent_structure_id") or (lineage[-2] if len(lineage) > 1 else parent)
    hexadecimal = str(record.get("color_hex_triplet") or "").lstrip("#")
    if rgb := _integers(record.get("rgb_triplet")):
        colour = _colour(rgb)
    elif re.fullmatch("[0-9a-fA-F]{1,6}", hexadecimal):
        colour = _colour(bytes.fromhex(hexadecimal.zfill(6)))
    else:
        colour = default_colour(structure_id)
    parent = _parse_id(parent) if parent else None
    name, acronym = str(record["name"]), str(record.get("acronym") or "")
    return Structure(
        structure_id, name, acronym, None if parent == structure_id else parent, colour
    )


def _parse_id(value: Any) -> int:
    """Read an id, which a column with empty cells may have turned into `997.0`."""
    return int(re.sub(r"[.,]0+$", "", str(value)))


def _integers(value: Any) -> list[int]:
    """Read a list, or its text in any style: `[997, 8]`, `/997/8/`."""
    return [int(float(number)) for number in re.findall(r"\d+(?:\.\d+)?", str(value or ""))]


def _colour(parts: Iterable[Any]) -> tuple[int, int, int]:
    red, green, blue = (min(int(part), 255) for part in parts)
    return red, green, blue
