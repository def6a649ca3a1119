"""Volumes and en face images saved by NumPy (.npy, .npz) and MATLAB (.mat)."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ...base.progress import Progress
from ...base.types import Array
from ...data.pictures.limits import MAX_VOXELS, Unreadable, check_size
from ...data.pictures.refusals import BoundedFile, check_index, first_bytes
from ...data.scan import Scan
from ...data.source import Source
from ..images import Picture
from .intensity import as_bytes, axis_variation, check_en_face, check_volume, en_face_of
from .matlab import Variable, matlab_variables

_SHORTEST_SIDE = 5
"""A shorter axis holds colours or layers, not B-scans."""
_CLEARLY = 5


def series_names(path: Path) -> list[str]:
    """Describe each volume in the file, or else each 2D array, largest first."""
    return [" × ".join(map(str, shape)) + " array" for shape, _ in _variables(path)]


def read(source: Source, progress: Progress) -> Scan:
    """Read one array. The depth axis is the one along which the retina's layers lie."""
    variables = _variables(source.path)
    shape, load = variables[check_index(source.scene, len(variables), "series")]
    check_size(shape, MAX_VOXELS, "voxels")
    if shape[2:] in ((), (3,)):
        check_en_face(shape)
        return Scan(en_face=en_face_of(Picture.of_array(np.squeeze(load()), path=source.path)))
    array = np.squeeze(load())
    usual = (2, 0, 1) if first_bytes(source.path).startswith(b"MATLAB") else (0, 1, 2)
    order = _axis_order(array, usual)
    volume = array.transpose(order)
    check_volume(*volume.shape)
    names = ", ".join(("B-scan", "depth", "A-scan")[order.index(axis)] for axis in range(3))
    notes = () if order == usual else (f"The array's axes were taken as {names}.",)
    return Scan(volume=as_bytes(volume), notes=notes)


def _axis_order(array: Array, usual: tuple[int, int, int]) -> tuple[int, int, int]:
    """Return the axes of the B-scans, the depth and the A-scans."""
    strengths = [axis_variation(array, axis) for axis in range(3)]
    depth = int(np.argmax(strengths))
    if strengths[depth] <= _CLEARLY * strengths[usual[1]]:
        depth = usual[1]
    bscans, ascans = (axis for axis in range(3) if axis != depth)
    if depth == 0:
        bscans, ascans = ascans, bscans
    if array.shape[bscans] > 1.9 * array.shape[ascans]:
        bscans, ascans = ascans, bscans
    return (bscans, depth, ascans)


def _variables(path: Path) -> list[Variable]:
    start = first_bytes(path)
    if start.startswith(b"MATLAB"):
        found = matlab_variables(path)
    elif start.startswith(b"PK"):
        found = _npz_variables(path)
    else:
        with BoundedFile(path) as file:
            found = [(_npy_shape(file), partial(np.load, path, mmap_mode="r"))]
    found = [(tuple(side for side in shape if side != 1), load) for shape, load in found]
    found.sort(key=lambda variable: -math.prod(variable[0]))
    large = [each for each in found if min(each[0][:2], default=0) >= _SHORTEST_SIDE]
    volumes = [each for each in large if len(each[0]) == 3 and each[0][2] >= _SHORTEST_SIDE]
    if usable := volumes or [each for each in large if each[0][2:] in ((), (3,)) and each[0][1:]]:
        return usable
    raise Unreadable("it holds no 3D array of B-scans, nor a 2D en face image.")


def _npy_shape(file: IO[bytes]) -> tuple[int, ...]:
    major, _ = np.lib.format.read_magic(file)
    headers = np.lib.format
    shape, _, dtype = (
        headers.read_array_header_1_0 if major == 1 else headers.read_array_header_2_0
    )(file)
    return shape if dtype.kind in "buif" else ()


def _npz_variables(path: Path) -> list[Variable]:
    def load(name: str) -> Array:
        with np.load(path) as arrays:
            return np.asarray(arrays[name])

    found: list[Variable] = []
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    found.append((_npy_shape(file), partial(load, name)))
    return found
