"""The columns by which a table of points says which image each row is from."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...base.errors import InputError
from ...base.types import Array
from ..tables.reading import MISSING, Table, plain_name, read_table
from .point_set import Planes, PointSet

_FILE = (
    "file ?(name)?",
    "(image|img)[ .]?(name|file|file ?name|title)?",
    "(file ?name|image|file) ?path|path",
)
_CELLPROFILER_FILE = "(image )?file ?name .+"
_FOLDER = "folder|directory|(image )?path ?name( .+)?"
_NUMBER = "section[ .]?(number|nr|no)\\.?"
_SPECIMEN = "(specimen|animal|mouse|brain)( ?(name|id))?"
_LABEL = ("label", "(section|slice|slide)( (name|id))?", "sample|source")
_IMAGE_INDEX = "image ?(number|nr|no|id|index)|(section|slide)( (id|index))?|scene|series"
_STACK_INDEX = "(z )?(slice|plane|frame|page)( (number|nr|no|id|index))?|z( index)?|marker ?z"
NAMING_COLUMNS = "|".join(["item", *_FILE, _CELLPROFILER_FILE])

_IMAGEJ_ROI_NAME = re.compile(r":\d{4,6}(-\d{4,6}){1,2}(-\d+)?(?=:|$)")
_CELLPROFILER_IMAGES, _CELLPROFILER_SETTINGS = "Image.csv", "Experiment.csv"


def with_images(points: PointSet, table: Table, axes: tuple[int, int]) -> PointSet:
    """Return the points with all that their table says about their images."""
    file = table.find(*_FILE)
    files = table.find_all(_CELLPROFILER_FILE) if file is None else [file]
    item, number, scene = table.find("item"), table.find(_NUMBER), table.find("scene")
    folders = table.find_all(_FOLDER)[:1] if files else []
    labels = [at for pattern in _LABEL for at in table.find_all(pattern)]
    indices = table.find_all(_IMAGE_INDEX)
    stacks = [at for at in table.find_all(rf"{_STACK_INDEX}|(axis|centroid) \d") if at not in axes]
    series = table.find("(image )?metadata series")
    specimen = table.find(_SPECIMEN)
    wanted = [item, specimen, scene, series, *files, *folders, *labels, *indices, *stacks]
    texts = table.texts_by_column(list({at for at in wanted if at is not None}))

    names = [_present(texts[at]) for at in files] or _from_image_table(table, texts)
    if folders:
        names = [_join_columns(texts[folders[0]], "/", column) for column in names]
    if scene is not None and names:
        if "0" in texts[scene]:
            where = table.name_row(texts[scene].index("0"))
            raise InputError(table.path, f"on {where}, the scene is 0. Scenes count from 1.")
        names = [_join_columns(column, " - Scene #", texts[scene]) for column in names]
    elif series is not None and len(set(texts[series])) > 1:  # CellProfiler counts from 0.
        names = [_join_columns(column, " - ScanRegion", texts[series]) for column in names]
    points = replace(
        points,
        item_ids=None if item is None else _present(texts[item]),
        specimens=None if specimen is None else _present(texts[specimen]),
        files=names[0] if names else None,
        other_files=names[1:],
        numbers=None if number is None else table.numbers(number)[:, 0],
        planes=_planes(table, texts, indices, stacks),
    )
    for at in labels:
        if any(re.search(r"[^\W\d]", cell) for cell in set(texts[at])):
            titles = _without_roi_names(texts[at])
            if not names and _are_titles(table, at, titles):
                return replace(points, files=titles)
            points = replace(points, labels=[*points.labels, titles])
    return points


def is_cellprofiler_companion(path: Path) -> bool:
    """Whether a file is CellProfiler's table of images or of settings, which hold no points."""
    if path.name.endswith((_CELLPROFILER_IMAGES, _CELLPROFILER_SETTINGS)):
        with suppress(InputError):
            table = read_table(path, f"{_CELLPROFILER_FILE}|key")
            return not table.find_all("[xy]|.* center [xy]") or bool(table.find_all("count .+"))
    return False


def _present(cells: list[str]) -> list[str]:
    absent = {cell for cell in set(cells) if cell.lower() in MISSING}
    return [("" if cell in absent else cell) for cell in cells] if absent - {""} else cells


def _join_columns(starts: list[str], between: str, ends: list[str]) -> list[str]:
    pairs = list(zip(starts, ends, strict=True))
    joined = {pair: between.join(filter(None, pair)) for pair in set(pairs)}
    return [joined[pair] for pair in pairs]


def _from_image_table(table: Table, texts: dict[int, list[str]]) -> list[list[str]]:
    """Look up CellProfiler's `ImageNumber` in the table of images that it writes alongside."""
    number = table.find("imagenumber")
    if number is None:
        return []
    tables = table.path.parent.glob(f"*{_CELLPROFILER_IMAGES}")
    own = [p for p in tables if table.path.name.startswith(p.name[: -len(_CELLPROFILER_IMAGES)])]
    if not own:
        return []
    images = read_table(max(own, key=lambda path: len(path.name)), "imagenumber")
    numbers, names = images.texts(images.column("imagenumber")), []
    for cells in images.texts_by_column(images.find_all(_CELLPROFILER_FILE)).values():
        by_number = dict(zip(numbers, cells, strict=True))
        names.append([by_number.get(cell) or f"ImageNumber {cell}" for cell in texts[number]])
    return names


def _without_roi_names(labels: list[str]) -> list[str]:
    titles = {label: _IMAGEJ_ROI_NAME.sub("", label) for label in set(labels)}
    return [titles[label] for label in labels]


def _are_titles(table: Table, column: int, labels: list[str]) -> bool:
    """Whether labels must be images' names: they have extensions, or ImageJ wrote several."""
    first = next(filter(None, labels), "")
    if re.match(r".+\.[a-z][a-z0-9]{1,5}(:|$| - | \()", first, re.IGNORECASE):
        return True
    name = plain_name(table.columns[column])
    is_imagej = column == 1 and [each.strip() for each in table.columns[:2]] == ["", "Label"]
    images = {label.partition(":")[0] for label in set(labels)} - {""}
    return (is_imagej or name.startswith(("section", "slice"))) and len(images) > 1


def _planes(
    table: Table, texts: dict[int, list[str]], indices: list[int], stacks: list[int]
) -> Planes | None:
    """Return the first column of whole numbers that differ. Fractions are depths, not planes."""
    for at in (*indices, *stacks):
        values = _whole_numbers(texts[at])
        if values is not None and (planes := Planes.of(table.columns[at].strip(), values)):
            return replace(planes, kind="images") if at in indices else planes
    return None


def _whole_numbers(cells: list[str]) -> Array | None:
    numbers = {}
    for cell in set(cells):
        if whole := re.fullmatch(r"([0-9]{1,9})([.,]0*)?", cell):
            numbers[cell] = float(whole[1])
        elif cell.lower() in MISSING:
            numbers[cell] = math.nan
        else:
            return None
    return np.fromiter(map(numbers.__getitem__, cells), float, len(cells))
