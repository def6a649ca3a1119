"""Heidelberg .e2e files, through eyepy's index. They give positions in degrees, and no lengths."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
from eyepy.core.utils import from_e2e_intensity
from eyepy.io.he.e2e_format import TypesEnum, type1073741824_format
from eyepy.io.he.e2e_reader import HeE2eReader

from ...base.progress import Progress
from ...base.types import Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.refusals import check_index
from ...data.registration import Side
from ...data.scan import Scan, describe_owners, describe_series, parse_side
from ...data.source import Source
from .heidelberg import CIRCLE_PATTERN, LAYER_NAMES, BScan, assemble_scan
from .heidelberg_alignment import Alignment
from .intensity import check_volume

_BSCAN, _LOCALIZER = 35652097, 33620481
_IMAGE_INFO, _ALIGNMENT = 5, 10012
_OF_LOCALIZER, _OF_BSCAN = 0, 1
"""Which of a slice's two images a record is about."""
_SIDE_OFFSETS = {TypesEnum.laterality: 14, 59: 14, 3: 4, _IMAGE_INFO: 2}
_FIELD_OFFSET = 24
_FIELDS_DEGREES = np.array([15, 20, 25, 30, 35, 55])
_USUAL_FIELD_DEGREES = 30
_CONTAINER_HEADER_SIZE = 60


def series_names(path: Path) -> list[str]:
    """Describe each series that holds B-scans."""
    with HeE2eReader(path) as reader:
        every = _series(reader)
        records = [_slices(series)[0].folders[TypesEnum.bscanmeta][0] for series in every]
        owners = describe_owners([(record.patient_id, record.study_id) for record in records])
        return [
            owner + describe_series(_side(series), len(_slices(series)))
            for owner, series in zip(owners, every, strict=True)
        ]


def read(source: Source, progress: Progress) -> Scan:
    """Read one series, aligned as HEYEX shows it, each B-scan with its own position and layers."""
    with HeE2eReader(source.path) as reader:
        every = _series(reader)
        series = every[check_index(source.scene, len(every), "series")]
        slices = _slices(series)
        first = slices[0].get_meta()
        check_volume(len(slices), first["size_y"], first["size_x"])
        localizer = _image(series, _LOCALIZER)
        if localizer is None:
            localizer = _image(slices[0], _LOCALIZER)
        field = _stated_field(series) or _field_by_pitch(first, localizer)
        degrees = (field or _USUAL_FIELD_DEGREES) / (1 if localizer is None else localizer.shape[1])
        centre = degrees * np.array((0, 0) if localizer is None else localizer.shape[::-1]) / 2
        bscans, unaligned = [], 0
        for index, each in enumerate(slices):
            progress(index / len(slices), "Reading B-scans")
            if (pixels := _image(each, _BSCAN)) is None:
                continue
            meta = each.get_meta()
            is_circle = meta["scan_pattern"] == CIRCLE_PATTERN
            end = (meta["center_x"], meta["center_y"]) if is_circle else meta["end_pos"]
            pixels, layers = from_e2e_intensity(pixels), _layers(each, pixels.shape[1])
            record = _record(each, _ALIGNMENT, _OF_BSCAN)
            if alignment := Alignment.of_record(record):
                pixels = alignment.align_pixels(pixels)
                layers = {name: alignment.align_layer(depths) for name, depths in layers.items()}
            elif any(record[4:]):
                unaligned += 1
            bscans.append(
                BScan(pixels, centre + meta["start_pos"], centre + end, layers, is_circle)
            )
        side = _side(series)
    if not bscans:
        raise Unreadable("the pixels of its B-scans are missing.")
    notes = ["The file gives the scan's size in degrees only. Type its size to get micrometres."]
    if len(bscans) < first["n_bscans"]:
        notes.append(f"It holds {len(bscans)} of the {first['n_bscans']} B-scans that were taken.")
    if unaligned:
        notes.append(
            f"The alignment of {unaligned} of its B-scans is damaged, and was not applied."
        )
    if localizer is not None and field is None:
        notes.append(f"The localizer's field is unknown, and taken as {_USUAL_FIELD_DEGREES}°.")
    return assemble_scan(
        source.path,
        bscans,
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


def _record(part: Any, kind: int, image: int) -> bytes:
    """Return the latest record of a kind, or no bytes. One about the image wanted comes first."""
    folders = part.folders.get(kind, ())
    folders = [folder for folder in folders if folder.ind == image] or folders
    return bytes(folders[-1].get_bytes()) if folders else b""


def _image(part: Any, kind: int) -> Array | None:
    """Return a B-scan or localizer. Whole files hold empty images too, which are passed over."""
    for folder in part.folders.get(TypesEnum.image, ()):
        content = folder.get_bytes()
        if len(content) > 20 and int.from_bytes(content[4:8], "little") == kind:
            return np.array(folder.parse_spec(type1073741824_format).data)
    return None


def _layers(part: Any, ascans: int) -> dict[str, Array]:
    """Return the latest version of each boundary. Its depths are the last bytes of its record."""
    records = [folder.get_bytes() for folder in part.folders.get(TypesEnum.layer_annotation, ())]
    layers = {}
    for record in sorted(records, key=lambda record: int.from_bytes(record[:4], "little")):
        if len(record) >= 16 + 4 * ascans:
            number, width = struct.unpack_from("<4xI4xI", record)
            if number in LAYER_NAMES and width == ascans:
                layers[LAYER_NAMES[number]] = np.frombuffer(record[-4 * ascans :], "<f4")
    return layers


def _side(series: Any) -> Side | None:
    """Return the series' own eye. The study's is that of its first series only."""
    for part in (series, _slices(series)[0]):
        for kind, offset in _SIDE_OFFSETS.items():
            for folder in part.folders.get(kind, ()):
                if side := parse_side(folder.get_bytes()[offset : offset + 1].decode("latin-1")):
                    return side
    return None


def _stated_field(series: Any) -> float | None:
    """Return the angle that the localizer spans, which is stored with the first B-scan."""
    for part in (*(each for _, each in sorted(series.slices.items())), series):
        record = _record(part, _IMAGE_INFO, _OF_LOCALIZER)
        degrees = int.from_bytes(record[_FIELD_OFFSET : _FIELD_OFFSET + 2], "little")
        if 0 < degrees < 180:
            return degrees
    return None


def _field_by_pitch(meta: Any, localizer: Array | None) -> float | None:
    """Find the localizer's field from the A-scans' pitch, which is usually that of its pixels."""
    if localizer is None or meta["scan_pattern"] == CIRCLE_PATTERN:
        return None
    pitch = np.linalg.norm(np.subtract(meta["end_pos"], meta["start_pos"])) / meta["size_x"]
    matches = _FIELDS_DEGREES[np.abs(pitch * localizer.shape[1] / _FIELDS_DEGREES - 1) < 0.03]
    return float(matches[0]) if matches.size else None
