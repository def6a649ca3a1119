"""Points in tables: plain ones, and those of ImageJ, QuPath, Imaris, Visium and their like."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ...base.types import Array, Mask
from ...data.pictures.refusals import reading
from ..tables.reading import MISSING, Table, is_row_of_units, plain_name, read_tables, summary_label
from ..tables.workbooks import is_workbook
from ..text import read_json, read_text
from ..units import micrometres_in
from .image_columns import NAMING_COLUMNS, with_images
from .point_set import PointSet

# Names have been through NFKC, which turns the micro sign into the Greek letter.
_PIXELS = "px|pix|pixels?|voxels?"
_MICROMETRES = "[μu]m|microns?|micromet(?:er|re)s?"
_OTHER_LENGTHS = "[nmc]m|(?:nano|milli|centi)met(?:er|re)s?"
_UNIT = f"{_PIXELS}|{_MICROMETRES}|{_OTHER_LENGTHS}"
_VISIUM_COLUMNS = (
    *("barcode", "in_tissue", "array_row", "array_col"),
    *("pxl_row_in_fullres", "pxl_col_in_fullres"),
)
_CLASS_COLUMNS = ("class", "classification", "cell ?type|type|category|counter|marker type")
_MOST_EXTRA_HEADERS = 4
_STATISTICS: dict[str, Callable[[Array], float]] = {
    **dict.fromkeys(("total", "totals", "sum"), np.sum),
    **dict.fromkeys(("mean", "average"), np.mean),
    "min": np.min,
    "max": np.max,
    "sd": lambda values: float(np.std(values, ddof=int(len(values) > 1))),
}


def table_points(path: Path) -> list[PointSet]:
    """Read a table of points, or each sheet of a workbook that is one."""
    return [_point_set(table) for table in _tables(path)]


def is_mapped_header(header: str) -> bool:
    """Whether a header has the columns that Registra adds to mapped points."""
    names = set(re.findall(r"\w+", header))
    return "status" in names and bool(names & {"atlas_0_um", "fundus_x"})


def _point_set(table: Table) -> PointSet:
    axes = _axes(table)
    table, units = _without_extra_headers(table, axes)
    classes = table.find(*_CLASS_COLUMNS)
    table = _without_summaries(table, axes, classes)
    xy = table.numbers(*axes)
    x_name = plain_name(table.columns[axes[0]])
    is_mapped = is_mapped_header(",".join(table.columns))
    unit = table.find("unit", *["units"] * (not is_mapped))
    in_tissue, width, height = map(table.find, ("in tissue", "image width", "image height"))
    texts = table.texts_by_column([at for at in (classes, unit, in_tissue) if at is not None])
    is_visium, is_qupath = x_name.startswith("pxl"), bool(re.match("centroid[ .]x[ .]", x_name))
    is_imaris = x_name == "position x" and unit is not None
    points = PointSet(
        path=table.path,
        sheet=table.sheet,
        xy=xy,
        columns=table.columns,
        rows=lambda: _rows(table, axes, xy),
        name_row=table.name_row,
        classes=None if classes is None else texts[classes],
        image_sizes=None if width is None or height is None else table.numbers(width, height),
        is_mapped=is_mapped,
        unit_um=_unit_um(table, axes, units, [] if unit is None else texts[unit]),
        from_corner=is_qupath or is_imaris,
        in_whole_file=is_qupath or is_visium,
        scales=_visium_scales(table.path.with_name("scalefactors_json.json")) if is_visium else {},
        off_tissue=None if in_tissue is None else _off_tissue(texts[in_tissue]),
    )
    return with_images(points, table, axes)


def _names_of(axis: str) -> tuple[str, ...]:
    """Return the names of a coordinate's column, the likeliest first."""
    words = "centroid|cent(er|re)|position|pos|coord(inate)?|location|pixel"
    described = f"({words})[ .]?{axis}|{axis}[ .]?({words})|{axis}m"
    return (
        f"{axis}({_with_unit(_PIXELS)})?",
        f"({described})({_with_unit(_PIXELS)})?",
        rf"(\w+ )?location cent(er|re) {axis}",
        rf"(\w+ )?area ?shape cent(er|re) {axis}",
        f"pxl {'col' if axis == 'x' else 'row'} in fullres",
        f"({axis}|{described}){_with_unit(_MICROMETRES)}",
        f"({axis}|{described}){_with_unit(_OTHER_LENGTHS)}",
    )


def _with_unit(unit: str) -> str:
    """Match a unit as it ends `x (mm)`, `x[mm]`, `x_mm`, `x/mm`, `x in mm` or R's `x..mm.`."""
    return rf"[ .,/(\[]+(?:in )?({unit})[ .)\]]*"


def _tables(path: Path) -> list[Table]:
    names = [
        "|".join([*_names_of(axis), f"(axis|centroid) {n}"]) for axis, n in (("x", 1), ("y", 0))
    ]
    try:
        return read_tables(path, *names, described="x and y")
    except InputError:
        # Space Ranger 1 wrote its positions with no header.
        text = "" if is_workbook(path) or path.suffix == ".parquet" else read_text(path)
        if not re.match(r'"?[ACGT]{8,}-\d+"?[,;\t][01][,;\t]', text):
            raise
    delimiter = max(",;\t", key=text[:200].count)
    return [Table(path, _VISIUM_COLUMNS, text.encode(), delimiter)]


def _axes(table: Table) -> tuple[int, int]:
    """Return the columns of x and y. napari's and scikit-image's last axes are row and column."""
    if table.find(*_names_of("x")) is not None:
        return table.column(*_names_of("x")), table.column(*_names_of("y"))
    if table.find("vertex index") is not None:
        raise InputError(
            table.path, "it holds the corners of napari's shapes. Save a points layer."
        )
    numbered = table.find_all(r"(axis|centroid) \d")
    if len(numbered) < 2:
        raise InputError(table.path, "it has no column x.")
    *_, y, x = sorted(numbered, key=lambda at: plain_name(table.columns[at]))
    return x, y


def _without_extra_headers(table: Table, axes: tuple[int, int]) -> tuple[Table, list[str]]:
    """Pass over a row of units and TrackMate's further names. Return the units of x and y too."""
    units = ["", ""]
    for line, row in islice(table.numbered_rows(), _MOST_EXTRA_HEADERS):
        cells = [plain_name(row[at]) for at in axes]
        given = [cell.strip("()[] ") for cell in cells]
        if all(re.fullmatch(_UNIT, cell) for cell in given):
            units = given
        elif cells != ["x", "y"] and not (MISSING.issuperset(given) and is_row_of_units(row)):
            break
        table = replace(table, header_line=line)
    return table, units


def _without_summaries(table: Table, axes: tuple[int, int], classes: int | None) -> Table:
    """Drop the totals and means at the end, but no point whose class or name is such a word."""
    summaries = table.summaries()
    for start, (line, _) in enumerate(summaries):
        above = table.before(line)
        doubtful = [row for _, row in summaries[start:] if _may_be_point(above, row, axes, classes)]
        xy = above.numbers(*axes) if doubtful else np.empty((0, 2))
        if all(_summarises(row, xy, axes) for row in doubtful):
            return above
    return table


def _may_be_point(above: Table, row: list[str], axes: tuple[int, int], classes: int | None) -> bool:
    """Whether a row has coordinates, and its word stands where a class or a name could."""
    column, _ = summary_label(row) or (0, "")
    if not all(re.fullmatch(r"[-+]?\d*[.,]?\d+", row[at].strip()) for at in axes):
        return False
    is_imagej = not above.columns[0].strip() and above.columns[column].strip() in ("", "Label")
    is_serial = next(above.rows())[column].strip().isdecimal()
    is_image = column in above.find_all(NAMING_COLUMNS)
    return column == classes or not (is_imagej or is_serial or is_image)


def _summarises(row: list[str], xy: Array, axes: tuple[int, int]) -> bool:
    """Whether a row's coordinates are the statistic that it is labelled with."""
    _, word = summary_label(row) or (0, "")
    for values, at in zip(xy[np.isfinite(xy).all(axis=1)].T, axes, strict=True):
        cell = row[at].strip().replace(",", ".")
        rounding = max(0.51 * 10 ** -len(cell.partition(".")[2]), 0.002)
        if not len(values) or abs(_STATISTICS[word](values) - float(cell)) > rounding:
            return False
    return True


def _unit_um(table: Table, axes: tuple[int, int], below: list[str], cells: list[str]) -> float:
    """Return the unit's length, or 0 for pixels: from the header, the row below it or a column."""
    named = [re.search(f"{_with_unit(_UNIT)}$", plain_name(table.columns[at])) for at in axes]
    units = [match[1] if match else other for match, other in zip(named, below, strict=True)]
    if micrometres_in(units[0]) != micrometres_in(units[1]):
        raise InputError(table.path, "its x and y are in different units.")
    if any(units):
        return micrometres_in(units[0])
    lengths = {cell: micrometres_in(plain_name(cell)) for cell in dict.fromkeys(cells) if cell}
    first = next(iter(lengths.values()), 0)
    for cell, length in lengths.items():
        if length != first:
            where = table.name_row(cells.index(cell))
            raise InputError(table.path, f'on {where}, the unit changes to "{cell}". Use one unit.')
    return first


def _rows(table: Table, coordinates: tuple[int, int], xy: Array) -> Iterator[list[str]]:
    """Yield the rows as they are, but for coordinates that only this table's locale can read."""
    for index, row in enumerate(table.rows()):
        for axis, column in enumerate(coordinates):
            cell = row[column]
            is_local = table.delimiter == ";" or "," in cell or not cell.isascii()
            if is_local and math.isfinite(value := xy[index, axis]):
                row[column] = f"{value:.15g}"
        yield row


def _off_tissue(cells: list[str]) -> Mask:
    """Read Visium's `in_tissue`, which R and pandas may have turned into FALSE or 0.0."""
    off = {cell for cell in set(cells) if re.fullmatch(r"0([.,]0*)?|false|no", cell.lower())}
    return np.fromiter(map(off.__contains__, cells), bool, len(cells))


def _visium_scales(path: Path) -> dict[str, float]:
    if not path.is_file():
        return {}
    with reading(path, "Visium's scale factors"):
        factors = read_json(path)
        kinds = [kind for kind in ("lowres", "hires") if f"tissue_{kind}_scalef" in factors]
        return {f"{kind}_image": float(factors[f"tissue_{kind}_scalef"]) for kind in kinds}
