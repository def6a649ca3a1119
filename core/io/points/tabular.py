"""Points in tables: plain ones, ImageJ's and QuPath's measurements, and Visium's positions."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...types import Array, Mask
from ..tables import Table, plain_name, read_table
from ..text import read_json, read_text, reading
from .point_set import PointSet

# Names have been through NFKC, which turns the micro sign into the Greek letter.
_MICROMETRES = r"[(\[]?(μm|um|microns?)[)\]]?"
_PIXELS = r"[(\[]?(px|pixels?)[)\]]?"
_VISIUM_COLUMNS = (
    *("barcode", "in_tissue", "array_row", "array_col"),
    *("pxl_row_in_fullres", "pxl_col_in_fullres"),
)
_FILE_COLUMNS = ("file ?(name)?", "image ?(name|file)?", "(file ?name|image|file) ?path|path")
_CLASS_COLUMNS = ("class", "classification", "cell ?type|type|category|counter|marker type")


def table_points(path: Path) -> PointSet:
    """Read a table of points."""
    table = _table(path)
    x, y = (table.column(*_names_of(axis)) for axis in "xy")
    xy = table.numbers(x, y)
    xy[len(xy) - table.summary_rows() :] = np.nan
    x_name, y_name = plain_name(table.columns[x]), plain_name(table.columns[y])
    in_micrometres = bool(re.search(f" {_MICROMETRES}$", x_name))
    if in_micrometres != bool(re.search(f" {_MICROMETRES}$", y_name)):
        raise InputError(path, "its x and y are in different units.")
    is_visium, is_qupath = x_name.startswith("pxl"), x_name.startswith("centroid x ")
    number, width, height = map(table.find, ("section ?(number|nr)", "image width", "image height"))
    return PointSet(
        path=path,
        xy=xy,
        columns=table.columns,
        rows=lambda: _rows(table, (x, y), xy),
        item_ids=_texts(table, "item"),
        files=_texts(table, *_FILE_COLUMNS) or _imagej_titles(table),
        numbers=None if number is None else table.numbers(number)[:, 0],
        classes=_texts(table, *_CLASS_COLUMNS),
        image_sizes=None if width is None or height is None else table.numbers(width, height),
        in_micrometres=in_micrometres,
        from_corner=is_qupath,
        in_whole_file=is_qupath or is_visium,
        scales=_visium_scales(path.with_name("scalefactors_json.json")) if is_visium else {},
        off_tissue=_off_tissue(table),
    )


def _names_of(axis: str) -> tuple[str, ...]:
    """Return the names of a coordinate's column, the likeliest first."""
    words = "centroid|cent(er|re)|position|pos|coord(inate)?|location cent(er|re)|pixel"
    described = f"({words}) ?{axis}|{axis} ?({words})|{axis}m"
    return (
        f"{axis}( {_PIXELS})?",
        f"({described})( {_PIXELS})?",
        f"pxl {'col' if axis == 'x' else 'row'} in fullres",
        f"({axis}|{described}) {_MICROMETRES}",
    )


def _table(path: Path) -> Table:
    try:
        return read_table(path, *("|".join(_names_of(axis)) for axis in "xy"), described="x and y")
    except InputError:
        # Space Ranger 1 wrote its positions with no header.
        if not re.match(r'"?[ACGT]{8,}-\d+"?[,;\t][01][,;\t]', text := read_text(path)):
            raise
    delimiter = max(",;\t", key=text[:200].count)
    return Table(path, _VISIUM_COLUMNS, text.encode(), delimiter)


def _rows(table: Table, coordinates: tuple[int, int], xy: Array) -> Iterator[list[str]]:
    """Yield the rows as they are, but for coordinates that only this table's locale can read."""
    for index, row in enumerate(table.rows()):
        for axis, column in enumerate(coordinates):
            cell = row[column]
            is_local = table.delimiter == ";" or "," in cell or not cell.isascii()
            if is_local and math.isfinite(value := xy[index, axis]):
                row[column] = f"{value:.15g}"
        yield row


def _texts(table: Table, *patterns: str) -> list[str] | None:
    column = table.find(*patterns)
    return None if column is None else table.texts(column)


def _off_tissue(table: Table) -> Mask | None:
    """Read Visium's `in_tissue`, which R and pandas may have turned into FALSE or 0.0."""
    cells = _texts(table, "in tissue")
    if cells is None:
        return None
    off = {cell for cell in set(cells) if re.fullmatch(r"0([.,]0*)?|false|no", cell.lower())}
    return np.fromiter(map(off.__contains__, cells), bool, len(cells))


def _imagej_titles(table: Table) -> list[str] | None:
    """Return ImageJ's `Label` column, if it holds images' titles and not some other label."""
    labels = _texts(table, "label")
    is_title = labels and re.match(r".+\.[a-z][a-z0-9]{1,5}(:|$| - )", labels[0], re.IGNORECASE)
    return labels if is_title else None


def _visium_scales(path: Path) -> dict[str, float]:
    if not path.is_file():
        return {}
    with reading(path, "Visium's scale factors"):
        factors = read_json(path)
        kinds = [kind for kind in ("lowres", "hires") if f"tissue_{kind}_scalef" in factors]
        return {f"{kind}_image": float(factors[f"tissue_{kind}_scalef"]) for kind in kinds}
