"""The numeric arrays of a MATLAB file.

SciPy's `loadmat` is not used, because one damaged byte in an array's header can make it crash the
process (1 of 64 such files with SciPy 1.17). It also cannot read version 7.3, which is HDF5.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...base.types import Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.refusals import BoundedFile, first_bytes

Variable = tuple[tuple[int, ...], Callable[[], Array]]
"""An array's shape, and the function that reads it."""

_HEADER_SIZE, _DESCRIPTION_SIZE = 128, 4096
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES = range(6, 16)
_COMPLEX_OR_LOGICAL = 0xA00
_TYPES = {
    1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8",
}  # fmt: skip
_MOST_VARIABLES = 10_000


def matlab_variables(path: Path) -> list[Variable]:
    """List the real arrays at the top level of a file of any version from 5 on."""
    return _hdf5(path) if first_bytes(path).startswith(b"MATLAB 7.3") else list(_level_5(path))


def _level_5(path: Path) -> Iterator[Variable]:
    if first_bytes(path)[126:128] != b"IM":
        raise Unreadable("it is damaged, or was saved on a big-endian computer.")
    start, end = _HEADER_SIZE, path.stat().st_size
    for _ in range(_MOST_VARIABLES):
        if start + 8 > end:
            return
        head, following = _element(path, start, _DESCRIPTION_SIZE)
        if following > end:
            raise Unreadable("it is cut off.")
        if struct.unpack_from("<I", head)[0] == _MATRIX:
            flags, dimensions = struct.unpack_from("<I8xI", head, 16)
            if flags & 0xFF in _NUMERIC_CLASSES and not flags & _COMPLEX_OR_LOGICAL:
                shape = struct.unpack_from(f"<{min(dimensions // 4, 32)}i", head, 32)
                yield shape, partial(_array, path, start, shape)
        start = following


def _element(path: Path, start: int, most: int) -> tuple[bytes, int]:
    """Return up to `most` bytes of a variable, unpacked, and where the next one starts."""
    with BoundedFile(path) as file:
        file.seek(start)
        kind, size = struct.unpack("<2I", tag := file.read(8))
        content = file.read(min(size, most))
    unpacked = (
        zlib.decompressobj().decompress(content, most) if kind == _COMPRESSED else tag + content
    )
    return unpacked, start + 8 + size


def _array(path: Path, start: int, shape: tuple[int, ...]) -> Array:
    content, _ = _element(path, start, _DESCRIPTION_SIZE + 9 * math.prod(shape))
    offset = 8
    for _part in ("flags", "dimensions", "name"):
        kind, size = struct.unpack_from("<2I", content, offset)
        # Up to four bytes are packed into the tag itself, with their count in its upper half.
        offset += 8 if kind >> 16 else 8 + size + -size % 8
    dtype = "<" + _TYPES[struct.unpack_from("<I", content, offset)[0]]
    return np.frombuffer(content, dtype, math.prod(shape), offset + 8).reshape(shape, order="F")


def _hdf5(path: Path) -> list[Variable]:
    import h5py

    def load(name: str) -> Array:
        with h5py.File(path, "r") as file:
            return np.asarray(file[name]).T

    with h5py.File(path, "r") as file:
        return [
            (entry.shape[::-1], partial(load, name))
            for name, entry in file.items()
            if isinstance(entry, h5py.Dataset) and entry.dtype.kind in "uif"
        ]
