"""Heidelberg .vol files. eyepy decodes the B-scans; its volumes refuse circles and stars."""

import struct
from pathlib import Path

import numpy as np
from eyepy.core.utils import from_vol_intensity
from eyepy.io.he.vol_reader import bscan_format

from ...base.progress import Progress
from ...data.pictures.limits import MAX_DECODED_SAMPLES, Unreadable, check_size
from ...data.scan import Scan, parse_side
from ...data.source import Source
from .heidelberg import CIRCLE_PATTERN, LAYER_NAMES, BScan, assemble_scan
from .intensity import check_volume

# These are the geometry, eye and pattern. The dates and the patient's ids are never unpacked.
_HEADER = struct.Struct("<12x3Id8xd2I2d12x4s8xi")
_HEADER_SIZE = 2048
_UNKNOWN = 1e38


def series_names(path: Path) -> list[str]:
    """Return the one series that a .vol file holds."""
    return [""]


def read(source: Source, progress: Progress) -> Scan:
    """Read the file, a B-scan at a time."""
    with source.path.open("rb") as file:
        header = _HEADER.unpack_from(file.read(_HEADER_SIZE))
        ascans, count, depth, ascan_mm, depth_mm, width, height = header[:7]
        *localizer_mm, eye, pattern = header[7:]
        check_volume(count, depth, ascans)
        check_size((width, height), MAX_DECODED_SAMPLES, "localizer pixels")
        cut_off = Unreadable(f"it is cut off: its header promises {count} B-scans.")
        file_size, pixel_bytes = source.path.stat().st_size, 4 * depth * ascans
        if file_size < _HEADER_SIZE + width * height + count * pixel_bytes:
            raise cut_off
        localizer = np.frombuffer(file.read(width * height), np.uint8).reshape(height, width)
        bscans = []
        for index in range(count):
            progress(index / count, "Reading B-scans")
            start = file.read(16)
            rest = int.from_bytes(start[12:], "little") + pixel_bytes - len(start)
            if file.tell() + rest > file_size:
                raise cut_off
            record = bscan_format.parse(start + file.read(rest), size_x=ascans, size_y=depth)
            layers = enumerate(record.layer_segmentations[: len(LAYER_NAMES)])
            bscans.append(
                BScan(
                    from_vol_intensity(np.where(record.data < _UNKNOWN, record.data, 0).clip(0, 1)),
                    (record.start_x, record.start_y),
                    (record.end_x, record.end_y),
                    {LAYER_NAMES[number]: depths for number, depths in layers},
                    pattern == CIRCLE_PATTERN,
                )
            )
    return assemble_scan(
        source.path,
        bscans,
        side=parse_side(eye[:2].decode("latin-1")),
        localizer=localizer,
        localizer_scale=(localizer_mm[0], localizer_mm[1]),
        ascan_mm=ascan_mm,
        depth_mm=depth_mm,
    )
