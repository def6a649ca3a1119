"""Reading the JSON, XML and CSV files of QuickNII, DeepSlice and VisuAlign."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from ...base.errors import InputError
from ...base.types import MAX_SIDE
from ...data.pictures.refusals import reading
from ...data.source import Source
from ..tables.reading import read_table
from ..text import read_json, read_xml

ALIGNMENT_SUFFIXES = (".json", ".waln", ".wwrp", ".xml", ".csv", ".tsv", ".txt")
ANCHORING_KEYS = ("ox", "oy", "oz", "ux", "uy", "uz", "vx", "vy", "vz")
MAX_SLICES = 20_000
MAX_MARKERS = 10_000

_Number = Annotated[float, Field(ge=-1e9, le=1e9)]
_Side = Annotated[float, Field(ge=-1e9, le=MAX_SIDE)]
_COMPANIONS = {".flat": "a label map", ".label": "a table of labels"}
_FILE_COLUMN = "file ?names?|file"


class Slice(BaseModel):
    """One section of an alignment. A size of 0 or less means that the file gives none.

    Attributes
    ----------
    registra_source
        In Registra's own exports, the picture of which `filename` is a reduced copy.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    filename: str = Field(min_length=1)
    nr: _Number | None = Field(default=None, validation_alias=AliasChoices("nr", "snr"))
    width: _Side = 0
    height: _Side = 0
    anchoring: list[_Number] = Field(default=[], validation_alias=AliasChoices("anchoring", "ouv"))
    markers: list[tuple[_Number, _Number, _Number, _Number]] = Field([], max_length=MAX_MARKERS)
    registra_source: Source | None = None

    @field_validator("anchoring")
    @classmethod
    def _nine_numbers(cls, anchoring: list[float]) -> list[float]:
        if len(anchoring) not in (0, 9):
            raise ValueError("it needs nine numbers")
        return anchoring


class Series(BaseModel):
    """An alignment file. `shape` is that of the target volume, which QuickNII calls resolution."""

    target: str = Field(default="", validation_alias=AliasChoices("target", "atlas"))
    shape: tuple[Annotated[_Number, Field(ge=1)], ...] = Field(
        default=(), validation_alias="target-resolution"
    )
    slices: list[Slice] = Field(min_length=1, max_length=MAX_SLICES)


def read_series(path: Path) -> Series:
    """Read an alignment in any of its formats."""
    if other := _COMPANIONS.get(path.suffix.lower()):
        raise InputError(
            path, f"it is {other}, not an alignment. Import the JSON that goes with it."
        )
    readers = {".xml": _xml, **dict.fromkeys((".csv", ".tsv", ".txt"), _csv)}
    with reading(path, "a QuickNII, DeepSlice or VisuAlign file"):
        content = readers.get(path.suffix.lower(), _json)(path)
        content["slices"] = [_without_empty(record) for record in content["slices"]]
        try:
            return Series.model_validate(_without_empty(content))
        except ValidationError as error:
            problem = error.errors()[0]
            parts = (str(part + 1) if isinstance(part, int) else part for part in problem["loc"])
            bounds = problem.get("ctx", {})
            limit = bounds.get("max_length") or bounds.get("le")
            reason = f"it is past the limit of {limit:,.0f}" if limit else problem["msg"]
            raise InputError(path, f"{' '.join(parts)}: {reason}.") from error


def _without_empty(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value not in (None, "")}


def _json(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict) or not content.keys() & {"slices", "sections"}:
        raise InputError(path, 'it has no "slices", so it is no QuickNII or VisuAlign file.')
    slices = content.get("slices") or content.get("sections") or []
    for record in slices:
        record["filename"] = record.get("filename") or (record.get("filenames") or [None])[0]
    return content | {"slices": slices}


def _xml(path: Path) -> dict[str, Any]:
    root = read_xml(path)
    slices: list[dict[str, Any]] = []
    for element in root.iterfind(".//{*}slice"):
        numbers = dict(
            parse_qsl(re.sub(r"\s", "", element.get("anchoring", "")).replace("+", "%2B"))
        )
        anchoring = [numbers[key] for key in ANCHORING_KEYS] if numbers else []
        slices.append(element.attrib | {"anchoring": anchoring})
    if not slices:
        raise InputError(path, "it has no <slice>, so it is no QuickNII or DeepSlice file.")
    shape = root.get("target-resolution", "").split()
    return {"target": root.get("target"), "target-resolution": shape, "slices": slices}


def _csv(path: Path) -> dict[str, Any]:
    table = read_table(path, _FILE_COLUMN, *ANCHORING_KEYS, described="Filenames and ox to vz")
    found = {key: table.find(key) for key in (*ANCHORING_KEYS, "width", "height", "nr")}
    columns = {key: column for key, column in found.items() if column is not None}
    names = table.texts(table.column(_FILE_COLUMN))
    slices = []
    for name, row in zip(names, table.numbers(*columns.values()), strict=True):
        given = {key: value for key, value in zip(columns, row, strict=True) if np.isfinite(value)}
        anchoring = [given[key] for key in ANCHORING_KEYS if key in given]
        slices.append(given | {"filename": name, "anchoring": anchoring})
    return {"slices": slices[: len(slices) - table.summary_rows()]}
