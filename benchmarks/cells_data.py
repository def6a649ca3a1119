"""The labelled fields in ../shared/data/cells, and their split for testing."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from registra.core.base.types import Array

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "cells"
SETS = ("cfos", "parvalbumin", "nuclei")
OTHER_LAB = "inns1"
_DIAMETER_UM = {"cfos": 10, "parvalbumin": 15}
_TOLERANCE_UM = {"cfos": 6, "parvalbumin": 10}


@dataclass(frozen=True, eq=False)
class Labelled:
    """A field, its consensus if it has one, and each expert's (n, 2) centres."""

    name: str
    pixels: Array
    dark: bool
    diameter_px: float
    tolerance_px: float
    consensus: Array | None
    experts: dict[str, Array]
    is_left_out: bool


@cache
def read_fields(kind: str) -> list[Labelled]:
    """Read a set. Every third field is left out by name, and so is the whole of one lab.

    The c-Fos and parvalbumin sets show the same fields under the same names, so both leave out
    the same ones.
    """
    files = sorted((DATA / kind / "images").glob("*.png"))
    left_out = [file for file in files if not file.name.startswith(OTHER_LAB)][1::3]
    pixel_um = {row["file"]: float(row["um_per_px"]) for row in _rows(DATA / "cfos/images.csv")}
    marks: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for row in _rows(DATA / kind / "cells.csv") + _rows(DATA / kind / "raters.csv"):
        marks[row["file"]][row.get("rater", "")].append([float(row[k]) for k in ("x", "y", "area")])
    fields = []
    for file in files:
        pixels = np.asarray(Image.open(file))
        experts = {rater: np.array(rows)[:, :2] for rater, rows in marks[file.name].items()}
        if kind == "nuclei":
            diameter = 2 * np.sqrt(np.median(np.array(marks[file.name][""])[:, 2]) / np.pi)
            tolerance = diameter / 2
        else:
            diameter = _DIAMETER_UM[kind] / pixel_um[file.name]
            tolerance = _TOLERANCE_UM[kind] / pixel_um[file.name]
        is_left_out = file in left_out or file.name.startswith(OTHER_LAB)
        dark = bool(np.median(pixels) > 128)
        consensus = experts.pop("", None)
        fields.append(
            Labelled(file.name, pixels, dark, diameter, tolerance, consensus, experts, is_left_out)
        )
    return fields


def brightened(field: Labelled) -> Array:
    """Return a field as one float32 plane with bright cells."""
    grey = np.atleast_3d(field.pixels).mean(axis=2, dtype=np.float32)
    return np.asarray(255 - grey if field.dark else grey)


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []
