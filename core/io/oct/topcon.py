"""Topcon .fda and .fds files: a header of 12 or 15 bytes, then named chunks."""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ...base.progress import Progress
from ...base.types import Array
from ...data.pictures.limits import MAX_DECODED_SAMPLES, Unreadable, check_size
from ...data.pictures.raster import pixel_size
from ...data.registration import Side
from ...data.scan import Pattern, Scan
from ...data.source import Source
from ..images import Picture
from .intensity import as_bytes, check_volume
from .layers import inner_to_outer
from .tracks import line_tracks, plausible_mm

_MOST_CHUNKS = 10_000
_CHUNK_START = re.compile(rb"[\x04-\x28]@[A-Z][A-Z0-9_]{2}")
_LINE, _RASTER, _STAR, _CROSS, _VERTICAL_RASTER = 0, 2, 3, 4, 6
_PATTERNS: dict[int, Pattern] = {
    _RASTER: "raster",
    _VERTICAL_RASTER: "raster",
    _STAR: "radial",
    _CROSS: "radial",
}
_SIDES: dict[bytes, Side] = {b"\0": "right", b"\1": "left"}
_LAYERS = {
    b"RETINA_1": "ILM", b"RETINA_2": "IZ/RPE", b"RETINA_3": "MZ/EZ", b"RETINA_4": "BM",
    b"NFL_1": "ILM", b"NFL_2": "RNFL", b"NFL_3": "IZ/RPE",
    b"MULTILAYERS_1": "ILM", b"MULTILAYERS_2": "RNFL", b"MULTILAYERS_3": "GCL",
    b"MULTILAYERS_4": "IPL", b"MULTILAYERS_5": "MZ/EZ", b"MULTILAYERS_6": "IZ/RPE",
    b"MULTILAYERS_7": "BM", b"MULTILAYERS_8": "INL", b"MULTILAYERS_9": "ELM",
    b"MULTILAYERS_10": "CSI",
}  # fmt: skip


class _Chunks:
    """Finds a file's chunks, and reads only those asked for: never the patient's."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: list[tuple[bytes, int, int]] = []
        if not (first := _CHUNK_START.search(file.read(64))):
            raise Unreadable("it is damaged, or a kind of Topcon file that Registra does not know.")
        end = file.seek(0, io.SEEK_END)
        file.seek(first.start())
        while (length := file.read(1)) not in (b"", b"\0"):
            name, size = file.read(length[0]), int.from_bytes(file.read(4), "little")
            self._places.append((name, file.tell(), size))
            if file.seek(size, io.SEEK_CUR) > end or len(name) < length[0]:
                raise Unreadable("it is cut off.")
            if len(self._places) > _MOST_CHUNKS:
                raise Unreadable("it is damaged: its list of contents does not end.")
        self.is_closed = length == b"\0"

    def every(self, wanted: str) -> Iterator[bytes]:
        for name, start, size in self._places:
            if name == wanted.encode():
                self._file.seek(start)
                yield self._file.read(size)

    def first(self, wanted: str) -> bytes:
        return next(self.every(wanted), b"")


def series_names(path: Path) -> list[str]:
    """Return the one series that a Topcon file holds."""
    return [""]


def read(source: Source, progress: Progress) -> Scan:
    """Read the scan with its photograph, spacing, eye, position and layers."""
    with source.path.open("rb") as file:
        chunks = _Chunks(file)
        mode, volume = _volume(chunks, progress)
        colour, grey = _colour_photograph(chunks), _grey_photograph(chunks)
        width_mm, height_mm, depth_um = _dimensions(chunks)
        capture = chunks.first("@CAPTURE_INFO_02") or chunks.first("@CAPTURE_INFO")
        boxes = chunks.first("@REGIST_INFO")
        layers = _layers(chunks, volume.shape)
    pattern = _PATTERNS.get(mode, "line") if len(volume) > 1 else "line"
    if mode == _VERTICAL_RASTER:
        width_mm, height_mm = height_mm, width_mm
    return Scan(
        volume=volume,
        pattern=pattern,
        scan_mm=plausible_mm(width_mm, height_mm) if pattern == "raster" else None,
        depth_um=pixel_size(depth_um, None),
        side=_SIDES.get(capture[:1]),
        fundus=None if colour is None else Picture.of_array(colour, path=source.path),
        localizer=None if grey is None else Picture.of_array(grey, path=source.path),
        on_fundus=None if colour is None else _tracks(boxes[9:25], mode, volume.shape),
        on_localizer=None if grey is None else _tracks(boxes[57:73], mode, volume.shape),
        layers=layers,
    )


def _volume(chunks: _Chunks, progress: Progress) -> tuple[int, Array]:
    """Return the scan mode and the B-scans. @IMG_MOT_COMP is no fallback: it is a few slices."""
    if data := chunks.first("@IMG_JPEG"):
        mode, ascans, depth, count = struct.unpack_from("<B8x3I", data)
        check_volume(count, depth, ascans)
        bscans, offset = [], 25
        for index in range(count):
            progress(index / count, "Reading B-scans")
            bscan, offset = _decode_picture(data, offset)
            if bscan.shape[:2] != (depth, ascans):
                raise Unreadable("its B-scans are not of the size that its header gives.")
            bscans.append(np.atleast_3d(bscan)[..., 0])
        return mode, as_bytes(np.stack(bscans))
    for name, header_size in (("@IMG_SCAN_03", 22), ("@IMG_SCAN_02", 30)):
        if data := chunks.first(name):
            mode, ascans, depth, bits, count = struct.unpack_from("<B4I", data)
            check_volume(count, depth, ascans)
            voxels = np.frombuffer(
                data, "u1" if bits == 8 else "<u2", count * depth * ascans, header_size
            )
            return mode, as_bytes(voxels.reshape(count, depth, ascans))
    if not chunks.is_closed:
        raise Unreadable("it ends before any OCT scan: it is incomplete, or only a photograph.")
    raise Unreadable("it holds no OCT scan that Registra can read. It may be only a photograph.")


def _decode_picture(data: bytes, offset: int) -> tuple[Array, int]:
    """Decode the picture that follows its own length, and return where it ends."""
    end = offset + 4 + struct.unpack_from("<I", data, offset)[0]
    with Image.open(io.BytesIO(data[offset + 4 : end]), formats=("JPEG2000", "JPEG")) as image:
        check_size(image.size, MAX_DECODED_SAMPLES // 12, "pixels in one picture")
        return np.asarray(image), end


def _colour_photograph(chunks: _Chunks) -> Array | None:
    """Return the photograph as RGB. It is stored as BGR."""
    if data := chunks.first("@IMG_FUNDUS"):
        pixels = np.atleast_3d(_decode_picture(data, 20)[0])
    elif data := chunks.first("@IMG_OBS"):
        width, height, bits = struct.unpack_from("<3I", data)
        pixels = np.frombuffer(data, np.uint8, width * height * (bits // 8), 21)
        pixels = pixels.reshape(height, width, -1)
    else:
        return None
    return pixels[..., 2::-1]


def _grey_photograph(chunks: _Chunks) -> Array | None:
    if not (data := chunks.first("@IMG_TRC_02")):
        return None
    width, height, bits = struct.unpack_from("<3I", data)
    if data[21:23] in (b"\xff\x4f", b"\xff\xd8") or data[25:27] == b"jP":
        return np.atleast_3d(_decode_picture(data, 17)[0])[..., 0]
    pixels = np.frombuffer(data, np.uint8, width * height * (bits // 8), 21)
    return pixels.reshape(height, width, -1)[..., 0]


def _dimensions(chunks: _Chunks) -> tuple[float, ...]:
    for name, offset in (("@PARAM_SCAN_04", 12), ("@PARAM_SCAN_02", 21)):
        if data := chunks.first(name):
            return struct.unpack_from("<3d", data, offset)
    return (0, 0, 0)


def _tracks(box: bytes, mode: int, shape: tuple[int, ...]) -> Array | None:
    """Spread a raster or one line over its box. A star's angles are not in the file."""
    count, _, ascans = shape
    if len(box) < 16:
        return None
    left, top, right, bottom = struct.unpack("<4I", box)
    if right <= left or bottom < top:
        return None
    corners = np.array([[(left, top), (right, top)], [(left, bottom), (right, bottom)]], float)
    if mode == _VERTICAL_RASTER:
        corners = corners.swapaxes(0, 1)
    elif mode != _RASTER and (mode, count, top) != (_LINE, 1, bottom):
        return None
    starts, ends = line_tracks(corners[0], corners[1], count)
    return line_tracks(starts, ends, ascans) - 0.5


def _layers(chunks: _Chunks, shape: tuple[int, ...]) -> dict[str, Array]:
    """Return the boundaries, which are stored last B-scan first, as heights above the bottom."""
    count, depth, ascans = shape
    layers = {}
    for data in chunks.every("@CONTOUR_INFO"):
        label, kind, width, height = struct.unpack_from("<20sH2I", data)
        name = _LAYERS.get(label.partition(b"\0")[0].strip())
        if name and (width, height) == (ascans, count):
            heights = np.frombuffer(data, "<f8" if kind > 255 else "<u2", width * height, 34)
            layers[name] = depth - heights.reshape(count, ascans)[::-1].astype(float)
    return inner_to_outer(layers, depth)
