"""A reader for Woolz images and domains, the format of EMAP's models.

Axes are x (column), y (line), z (plane), as in EMAP's NIfTI files.
"""

import gzip
import math
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...base.types import Array, Mask
from ...data.pictures.refusals import reading
from .volumes import MAX_VOXELS, Volume, check_shape, spacing_um

WoolzContent = Literal["image", "domain", "other"]

_IMAGE_2D, _IMAGE_3D, _COMPOUNDS, _NOTHING = 1, 2, (80, 81), (0, 127)
_INTERVALS, _RECTANGLE = 1, 2
_WOOLZ_FLOAT, _DOUBLE = 4, 5
_GREY_TYPES = {1: "<i4", 2: "<i2", 3: "u1", _WOOLZ_FLOAT: "<f4", _DOUBLE: "<f8"}
_OTHER_OBJECTS = {
    3: "a transformed object",
    10: "a polygon",
    11: "a boundary",
    12: "a convex hull",
    13: "a histogram",
    14: "a polygon",
    15: "a surface",
    **dict.fromkeys((16, 17, 18), "a mesh"),
    21: "a set of points",
    30: "a spline",
    63: "an affine transform",
}
_MAX_PLANE_PIXELS = 2**28
_MAX_UNZIPPED_BYTES = 2**31


@dataclass(frozen=True)
class Plane:
    """One plane's pixels, as runs along its lines.

    Attributes
    ----------
    runs
        Rows of line, first column and last column, counted from `corner`.
    values
        One for each pixel of the runs, or None for a pure domain.
    """

    corner: tuple[int, int]
    size: tuple[int, int]
    runs: Array
    values: Array | None = None

    @property
    def area(self) -> int:
        """The number of pixels in the runs."""
        return int((self.runs[:, 2] - self.runs[:, 1] + 1).sum())

    def mask(self) -> Mask:
        """Return the runs as a (lines, columns) image."""
        edges = np.zeros((self.size[1], self.size[0] + 1), np.int8)
        np.add.at(edges, (self.runs[:, 0], self.runs[:, 1]), 1)
        np.add.at(edges, (self.runs[:, 0], self.runs[:, 2] + 1), -1)
        return edges.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0


@dataclass(frozen=True)
class WoolzObject:
    """A grey image or a domain, in its model's coordinates. `planes` are keyed by z."""

    origin: tuple[int, ...]
    shape: tuple[int, ...]
    planes: dict[int, Plane]
    voxel_size: tuple[float, ...] = (1, 1, 1)
    background: float = 0
    name: str = ""

    @property
    def has_values(self) -> bool:
        """Whether this is a grey image, not only a domain."""
        return any(plane.values is not None for plane in self.planes.values())

    @property
    def voxel_count(self) -> int:
        """The number of voxels in the domain."""
        return sum(plane.area for plane in self.planes.values())

    def paint(self, canvas: Array, origin: tuple[int, ...], label: int | None = None) -> None:
        """Write the values, or one label, into a (z, y, x) canvas that holds the object's box."""
        for z, plane in self.planes.items():
            left, top = np.subtract(plane.corner, origin[:2])
            window = canvas[z - origin[2], top : top + plane.size[1], left : left + plane.size[0]]
            if label is not None or plane.values is not None:
                window[plane.mask()] = plane.values if label is None else label

    def array(self) -> Array:
        """Return the grey values as (x, y, z), with the background outside the domain."""
        types = {plane.values.dtype for plane in self.planes.values() if plane.values is not None}
        canvas = scratch_array(self.shape[::-1], np.result_type(np.uint8, *types))
        if self.background:
            canvas[...] = np.array(self.background).astype(canvas.dtype)
        self.paint(canvas, self.origin)
        return canvas.T


def read_woolz(path: Path, progress: Progress = silent) -> list[WoolzObject | None]:
    """Return a file's one object, or a compound's members, with None for the empty ones."""
    with reading(path, "a Woolz image"):
        return list(_Parser(path, progress).objects())


def woolz_content(path: Path) -> WoolzContent:
    """Say whether a file holds a 3D image, anatomy domains, or something that is no atlas."""
    try:
        with reading(path, "a Woolz image"):
            parser = _Parser(path, silent)
            kind = parser.byte()
            if kind == _IMAGE_3D:
                return "image" if parser.stack().has_values else "domain"
    except InputError:
        return "image"  # A damaged file is kept in the list, so that opening it reports the fault.
    return "domain" if kind in _COMPOUNDS else "other"


def woolz_volume(path: Path) -> Volume:
    """Open a 3D Woolz image that has grey values or label indices."""
    objects = read_woolz(path)
    if len(objects) != 1 or (image := objects[0]) is None or not image.has_values:
        raise InputError(path, "it holds anatomy domains but no grey values.")
    shape = check_shape(path, image.shape)
    voxel_um = spacing_um(image.voxel_size, "", shape)
    return Volume(path, shape, lambda progress: image.array(), voxel_um, woolz_origin=image.origin)


def _check_box(corner: tuple[int, int], size: tuple[int, int], planes: list[Plane]) -> None:
    """Refuse a bounding box far larger than its content, since it sets the memory needed."""
    low = np.min([plane.corner for plane in planes] or [corner], axis=0)
    high = np.max([np.add(plane.corner, plane.size) for plane in planes] or [corner], axis=0)
    if (low < corner).any() or (high > np.add(corner, size)).any():
        raise ValueError("a plane lies outside the object's box")
    if planes and (size > 4 * (high - low) + 64).any():
        raise ValueError("its box is far larger than its planes")


class _Parser:
    def __init__(self, path: Path, progress: Progress) -> None:
        self.path, self.progress, self.offset = path, progress, 0
        self.data: bytes | mmap.mmap
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as zipped:
                blocks = iter(lambda: zipped.read(2**24), b"")
                kept = zip(range(_MAX_UNZIPPED_BYTES >> 24), blocks, strict=False)
                self.data = b"".join(block for _, block in kept)
        else:
            with path.open("rb") as file:
                self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def objects(self) -> Iterator[WoolzObject | None]:
        kind = self.byte()
        if kind not in _COMPOUNDS:
            yield self.image(kind)
            return
        self.byte()
        for _ in range(self.count()):
            member = self.image(self.byte())
            name = self.name_in_properties() if member else ""
            yield replace(member, name=name) if member and member.planes else None

    def image(self, kind: int) -> WoolzObject | None:
        if kind in _NOTHING:
            return None
        if kind == _IMAGE_3D:
            return self.stack()
        if kind != _IMAGE_2D:
            what = f"is {_OTHER_OBJECTS[kind]}," if kind in _OTHER_OBJECTS else f"has type {kind},"
            raise InputError(self.path, f"this Woolz object {what} not an image or a domain.")
        plane, background = self.with_values(self.domain())
        if plane is None:
            return WoolzObject((0, 0, 0), (0, 0, 1), {})
        return WoolzObject((*plane.corner, 0), (*plane.size, 1), {0: plane}, background=background)

    def stack(self) -> WoolzObject:
        kind = self.byte()
        if kind == 0:
            self.byte()
            return WoolzObject((0, 0, 0), (0, 0, 0), {})
        if kind > 2:
            raise InputError(
                self.path, "this Woolz object holds polygons or transforms, not voxels."
            )
        z0, z1, y0, y1, x0, x1 = self.unpack("<6i")
        origin, shape = (x0, y0, z0), (x1 - x0 + 1, y1 - y0 + 1, z1 - z0 + 1)
        if min(shape) < 1 or math.prod(shape) > MAX_VOXELS:
            raise ValueError(f"its box is {' × '.join(map(str, shape))} voxels")
        voxel_size = tuple(self.floats(3).tolist())
        self.floats(shape[2])
        planes = [self.domain() for _ in range(shape[2])]
        _check_box(origin[:2], shape[:2], [plane for plane in planes if plane])
        background, tables = 0.0, self.byte()
        if tables > 1:
            raise InputError(self.path, "its grey values are tiled. Use the model's NIfTI file.")
        if tables:
            self.unpack("<i")
            filled = [self.with_values(plane) for plane in planes]
            planes = [plane for plane, _ in filled]
            background = next((value for plane, value in filled if plane), 0)
        by_z = {z: plane for z, plane in enumerate(planes, z0) if plane}
        return WoolzObject(origin, shape, by_z, voxel_size, background)

    def domain(self) -> Plane | None:
        self.progress(self.offset / len(self.data), f"Reading {self.path.name}")
        kind = self.byte()
        if kind == 0:
            return None
        y0, y1, x0, x1 = self.unpack("<4i")
        width, height = x1 - x0 + 1, y1 - y0 + 1
        if min(width, height) < 1 or width * height > _MAX_PLANE_PIXELS or height > 2**16:
            raise ValueError(f"a plane is {width} × {height} pixels")
        if kind == _RECTANGLE:
            ends = np.tile([0, width - 1], (height, 1))
            return Plane((x0, y0), (width, height), np.column_stack([np.arange(height), ends]))
        if kind != _INTERVALS:
            raise ValueError(f"a domain has the unknown type {kind}")
        counts = self.array("<i4", height)
        if (counts < 0).any():
            raise ValueError("a line has a negative number of intervals")
        ends = self.array("<i4", 2 * int(counts.sum(dtype=np.int64))).reshape(-1, 2)
        if not len(ends):
            return None
        if ends.min() < 0 or ends.max() >= width or (ends[:, 0] > ends[:, 1]).any():
            raise ValueError("an interval lies outside its plane")
        lines = np.repeat(np.arange(height, dtype=np.int32), counts)
        return Plane((x0, y0), (width, height), np.column_stack([lines, ends]))

    def with_values(self, plane: Plane | None) -> tuple[Plane | None, float]:
        """Read a value table. Return the plane with its values, and the background."""
        grey = self.byte()
        if grey == 0:
            return plane, 0
        if grey not in _GREY_TYPES:
            raise InputError(self.path, "its values are colours or of an unknown type, not grey.")
        packing, count = self.byte(), plane.area if plane else 0
        if grey == _WOOLZ_FLOAT:
            background, values = float(self.floats(1)[0]), self.floats(count)
        else:
            (background,) = self.unpack("<d" if grey == _DOUBLE else "<i")
            values = self.array(_GREY_TYPES[packing if grey <= 2 else grey], count)
        return plane and replace(plane, values=values), background

    def name_in_properties(self) -> str:
        kind, name = self.byte(), ""
        if kind == 1:
            self.array("u1", self.count() - 4)
        for _ in range(self.count() if kind == 2 else 0):
            item = self.byte()
            if item in (180, 182, 183, 184):
                text = self.text()
                name = text if item == 182 else name
            if item == 183:
                self.array(_GREY_TYPES.get(self.byte(), "<u4"), 1)
            elif item == 184:
                self.text()
            elif item == 181:
                self.array("u1", 1 + 4 * 16 + 3 * 32 + 16 + 4 + 2 * 64 + 4 + 64)
                self.text()
                self.text()
        return name

    def array(self, dtype: str, count: int) -> Array:
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self.data) - self.offset:
            raise ValueError("it ends early")
        self.offset += size
        return np.frombuffer(self.data, dtype, count, self.offset - size)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.array("u1", struct.calcsize(layout)).tobytes())

    def byte(self) -> int:
        return int(self.unpack("B")[0])

    def count(self) -> int:
        (count,) = self.unpack("<i")
        if not 0 <= count <= min(len(self.data) - self.offset + 4, 2**20):
            raise ValueError(f"a count of {count} cannot be right")
        return int(count)

    def text(self) -> str:
        return self.array("u1", self.count()).tobytes().decode(errors="replace").rstrip("\0")

    def floats(self, count: int) -> Array:
        """Read Woolz's floats, which keep the VAX's word order and exponent."""
        ieee = np.ascontiguousarray(self.array("u1", 4 * count).reshape(-1, 4)[:, [2, 3, 0, 1]])
        ieee[:, 3] -= 1
        return ieee.view("<f4")[:, 0]
