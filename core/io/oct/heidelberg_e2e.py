"""Heidelberg .e2e files, through eyepy's index. They give positions in degrees, and no lengths."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from eyepy.core.utils import from_e2e_intensity
from eyepy.io.he.e2e_format import TypesEnum, type1073741824_format
from eyepy.io.he.e2e_reader import HeE2eReader

from ...progress import Progress
from ...project.eye import Side
from ...project.item import Source
from ...types import Array
from ..images.limits import Unreadable
from ..images.refusals import chosen
from .heidelberg import CIRCLE_PATTERN, LAYER_NAMES, BScan, assembled
from .intensity import check_volume
from .scan import Scan, described, side_named

_BSCAN, _LOCALIZER = 35652097, 33620481
_FIELDS_DEGREES = np.array([15, 20, 25, 30, 35, 55])
_USUAL_FIELD_DEGREES = 30
_CONTAINER_HEADER_SIZE = 60


def series_names(path: Path) -> list[str]:
    """Describe each series that holds B-scans."""
    with HeE2eReader(path) as reader:
        return [described(_side(series), len(_slices(series))) for series in _series(reader)]


def read(source: Source, progress: Progress) -> Scan:
    """Read one series, keeping each B-scan with its own position and layers."""
    with HeE2eReader(source.path) as reader:
        every = _series(reader)
        series = every[chosen(source.scene, len(every), "series")]
        slices = _slices(series)
        first = slices[0].get_meta()
        check_volume(len(slices), first["size_y"], first["size_x"])
        is_circle = first["scan_pattern"] == CIRCLE_PATTERN
        localizer = _image(series, _LOCALIZER)
        if localizer is None:
            localizer = _image(slices[0], _LOCALIZER)
        field = _field_degrees(first, localizer)
        degrees = (field or _USUAL_FIELD_DEGREES) / (1 if localizer is None else localizer.shape[1])
        centre = degrees * np.array((0, 0) if localizer is None else localizer.shape[::-1]) / 2
        bscans = []
        for index, each in enumerate(slices):
            progress(index / len(slices), "Reading B-scans")
            if (pixels := _image(each, _BSCAN)) is None:
                continue
            meta = each.get_meta()
            end = (meta["center_x"], meta["center_y"]) if is_circle else meta["end_pos"]
            stored = each.get_layers() if TypesEnum.layer_annotation in each.folders else {}
            layers = {LAYER_NAMES[key]: stored[key] for key in stored if key in LAYER_NAMES}
            pixels = from_e2e_intensity(pixels)
            bscans.append(BScan(pixels, centre + meta["start_pos"], centre + end, layers))
        side = _side(series)
    if not bscans:
        raise Unreadable("the pixels of its B-scans are missing.")
    notes = ["The file gives the scan's size in degrees only. Type its size to get micrometres."]
    if len(bscans) < first["n_bscans"]:
        notes.append(f"It holds {len(bscans)} of the {first['n_bscans']} B-scans that were taken.")
    if localizer is not None and field is None:
        notes.append(f"The localizer's field is unknown, and taken as {_USUAL_FIELD_DEGREES}°.")
    return assembled(
        source.path,
        bscans,
        is_circle=is_circle,
        side=side,
        localizer=localizer,
        localizer_scale=(degrees, degrees),
        ascan_mm=None,
        depth_mm=first["scale_y"],
        notes=tuple(notes),
    )


def _series(reader: Any) -> list[Any]:
    size = reader.path.stat().st_size
    reader.file_object.seek(76)
    last_directory = max(struct.unpack("<2I", reader.file_object.read(8)))
    parts = [part for series in reader.series for part in (series, *series.slices.values())]
    ends = [f.start + f.size for part in parts for same in part.folders.values() for f in same]
    if max([last_directory, *ends]) + _CONTAINER_HEADER_SIZE > size:
        raise Unreadable("it is cut off.")
    found = [series for series in reader.series if _slices(series)]
    if not found:
        raise Unreadable("it holds no OCT scan.")
    return found


def _slices(series: Any) -> list[Any]:
    """Return the slices that describe a B-scan, in the order in which they are numbered."""
    return [s for _, s in sorted(series.slices.items()) if TypesEnum.bscanmeta in s.folders]


def _image(part: Any, kind: int) -> Array | None:
    for folder in part.folders.get(TypesEnum.image, ()):
        image = folder.parse_spec(type1073741824_format)
        if image.type == kind:
            return np.array(image.data)
    return None


def _side(series: Any) -> Side | None:
    """Return the series' own eye. The study's is that of its first series only."""
    for kind, offset in ((TypesEnum.laterality, 14), (3, 4)):
        for folder in series.folders.get(kind, ()):
            if side := side_named(folder.get_bytes()[offset : offset + 1].decode("latin-1")):
                return side
    return None


def _field_degrees(meta: Any, localizer: Array | None) -> float | None:
    """Find the localizer's field from the A-scans' pitch, which is usually that of its pixels."""
    if localizer is None or meta["scan_pattern"] == CIRCLE_PATTERN:
        return None
    pitch = np.linalg.norm(np.subtract(meta["end_pos"], meta["start_pos"])) / meta["size_x"]
    matches = _FIELDS_DEGREES[np.abs(pitch * localizer.shape[1] / _FIELDS_DEGREES - 1) < 0.03]
    return float(matches[0]) if matches.size else None
