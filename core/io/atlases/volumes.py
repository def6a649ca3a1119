"""3D volumes in TIFF, NIfTI and NRRD files: the header at once, the voxels on request."""

import gzip
import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...base.types import Array, Triple
from ...data.pictures.refusals import reading
from ..units import micrometres_in

MAX_VOXELS = 2**32

_SLAB_VOXELS = 2**22
_BEST_DEFLATE_RATIO = 1032
_START_OF_AXIS_TOWARDS = dict(zip("RLAPSI", "lrpais", strict=True))


@dataclass(frozen=True)
class Volume:
    """A volume's header, and the way to its voxels.

    Attributes
    ----------
    axes
        Where each axis starts, in BrainGlobe's letters, if the header can be believed.
    woolz_origin
        For one of EMAP's volumes, the Woolz coordinates of the first voxel.
    """

    path: Path
    shape: tuple[int, ...]
    load: Callable[[Progress], Array]
    voxel_um: Triple | None = None
    axes: str | None = None
    woolz_origin: tuple[int, ...] | None = None

    def voxels(self, progress: Progress = silent) -> Array:
        """Read the voxels. A large volume comes back memory-mapped."""
        progress(0, f"Reading {self.path.name}")
        with reading(self.path, "a 3D volume"):
            voxels = np.asarray(self.load(progress)).reshape(self.shape)
        if voxels.dtype.kind not in "buif":
            raise InputError(self.path, "its voxels are not single grey values or labels.")
        return voxels.view(np.uint8) if voxels.dtype == bool else voxels


def slabs(shape: tuple[int, ...], progress: Progress = silent, step: str = "") -> Iterator[slice]:
    """Cut the first axis into slabs that are small enough to work on in memory."""
    thickness = max(_SLAB_VOXELS // math.prod(shape[1:]), 1)
    for start in range(0, shape[0], thickness):
        progress(start / shape[0], step)
        yield slice(start, min(start + thickness, shape[0]))


def subsample(voxels: Array, side: int = 96) -> Array:
    """Return every n-th voxel, for statistics."""
    return np.array(voxels[tuple(slice(None, None, -(-n // side)) for n in voxels.shape)])


def check_shape(path: Path, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a header's shape without its axes of length 1, if it is a volume within the limit."""
    sides = tuple(int(side) for side in shape if side != 1)
    described = " × ".join(map(str, shape))
    if len(sides) != 3 or min(sides) < 1:
        raise InputError(path, f"an atlas is a 3D volume with one channel; this is {described}.")
    if math.prod(sides) > MAX_VOXELS:
        raise InputError(path, f"{described} voxels is past the limit of {MAX_VOXELS:,}.")
    return sides


def spacing_um(spacing: Any, unit: str, shape: tuple[int, ...]) -> Triple | None:
    """Return a header's voxel size in µm, or None if it states none."""
    sizes = np.abs(np.asarray(spacing, float))
    if sizes.shape != (3,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        return None
    factor = micrometres_in(unit)
    if not factor:
        if (sizes == 1).all():
            return None
        # No atlas has voxels under 1 µm, and a bare number of 1 or more is Woolz's or Allen's µm.
        factor = 1.0 if sizes.max() >= 1 else 1e3
    elif factor == 1e3 and (sizes * shape).max() > 1e3:
        factor = 1.0  # ITK writes "mm" whatever it was given, and no specimen is a metre long.
    x, y, z = (float(f"{size * factor:.6g}") for size in sizes)
    return x, y, z


def tiff_volume(path: Path) -> Volume:
    """Open a multi-page TIFF, as page, row, column."""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        # A stack written page by page is read as many series of one page each.
        pagewise = len(tiff.series) > 1 and series.ndim == 2
        stored = (len(tiff.pages), *series.shape) if pagewise else series.shape
        if series.axes[-1] == "S" and len(stored) == 3:
            raise InputError(path, "an atlas is a 3D volume; this is one colour picture.")
        shape = check_shape(path, stored)
        if (tiff.imagej_metadata or {}).get("images", 0) > shape[0]:
            raise ValueError("pages are missing")
        dtype, voxel_um = series.dtype, _tiff_spacing(tiff, shape)

    def load(progress: Progress) -> Array:
        with tifffile.TiffFile(path) as tiff:
            pages = tiff.pages if pagewise else tiff.series[0].pages
            voxels = scratch_array(shape, dtype)
            if len(pages) != shape[0]:
                return tiff.series[0].asarray(out=voxels)
            for number, page in enumerate(pages):
                progress(number / shape[0], f"Reading {path.name}")
                if page is None:
                    raise ValueError("pages are missing")
                voxels[number] = page.asarray()
            return voxels

    return Volume(path, shape, load, voxel_um)


def _tiff_spacing(tiff: tifffile.TiffFile, shape: tuple[int, ...]) -> Triple | None:
    if tiff.is_ome and tiff.ome_metadata:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
        sizes = [
            pixels.get(f"PhysicalSize{axis}", np.nan)
            * micrometres_in(pixels.get(f"PhysicalSize{axis}Unit", "um"))
            for axis in "ZYX"
        ]
        return spacing_um(sizes, "um", shape)
    imagej = tiff.imagej_metadata or {}
    if not micrometres_in(str(imagej.get("unit"))):
        return None
    per_x, per_y = tiff.pages.first.resolution
    return spacing_um((imagej.get("spacing", 1), 1 / per_y, 1 / per_x), imagej["unit"], shape)


def nifti_volume(path: Path) -> Volume:
    """Open a NIfTI file, with its axes as stored."""
    import nibabel  # It imports pydicom and more, which a cached atlas does not need.

    image: Any = nibabel.load(path)
    header, shape = image.header, check_shape(path, image.shape)
    compressed = path.suffix.lower() == ".gz"
    _check_size(path, shape, header.get_data_dtype().itemsize, compressed)
    unit = header.get_xyzt_units()[0]

    def load(progress: Progress) -> Array:
        image: Any = nibabel.load(path, keep_file_open=True)
        stored = image.dataobj.reshape(shape)
        # The last axis is the slowest on disk, so this reads the file once, from its start.
        voxels = scratch_array(shape[::-1], stored[..., :1].dtype)
        for slab in slabs(voxels.shape, progress, f"Reading {path.name}"):
            voxels[slab] = stored[..., slab].T
        return voxels.T

    volume = Volume(path, shape, load, spacing_um(header["pixdim"][1:4], unit, shape))
    if unit == "unknown" and np.array_equal(image.affine[:3, :3], np.eye(3)):
        # Woolz's writer: an affine of unit scale that holds minus the corner of the box.
        return replace(volume, woolz_origin=tuple(-round(shift) for shift in image.affine[:3, 3]))
    if unit != "unknown" and (header["sform_code"] or header["qform_code"]):
        towards = nibabel.aff2axcodes(image.affine)
        if None not in towards:
            return replace(volume, axes="".join(_START_OF_AXIS_TOWARDS[end] for end in towards))
    return volume


def nrrd_volume(path: Path) -> Volume:
    """Open a NRRD file, with its axes as stored. Its `space` is too often wrong to be believed."""
    import nrrd

    header = nrrd.read_header(str(path))
    shape = check_shape(path, tuple(header["sizes"]))
    if "space directions" in header:
        spacing = np.linalg.norm(np.asarray(header["space directions"], float), axis=1)
    else:
        spacing = np.asarray(header.get("spacings", ()), float)
    unit = (header.get("space units") or header.get("units") or [""])[0]
    voxel_um = spacing_um(spacing[np.isfinite(spacing)], unit, shape)
    compressed = header["encoding"] in ("gzip", "gz")
    special = {"data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip"}
    if not (compressed or header["encoding"] == "raw") or special & header.keys():
        return Volume(path, shape, lambda progress: nrrd.read(str(path))[0], voxel_um)
    # pynrrd holds a whole volume twice over while it unzips, so it is only asked for the type.
    empty = header | {"dimension": 1, "sizes": np.array([0]), "encoding": "gzip"}
    dtype = nrrd.read_data(empty, io.BytesIO(gzip.compress(b""))).dtype
    _check_size(path, shape, dtype.itemsize, compressed)

    def load(progress: Progress) -> Array:
        voxels = scratch_array(shape[::-1], dtype.newbyteorder("="))
        with path.open("rb") as file:
            nrrd.read_header(file)
            stream = gzip.GzipFile(fileobj=file) if compressed else file
            for slab in slabs(voxels.shape, progress, f"Reading {path.name}"):
                stored = np.frombuffer(stream.read(voxels[slab].nbytes), dtype)
                voxels[slab] = stored.reshape(voxels[slab].shape)
            stream.read(1)  # gzip checks its checksum on reaching the end
        return voxels.T

    return Volume(path, shape, load, voxel_um)


def _check_size(path: Path, shape: tuple[int, ...], voxel_bytes: int, compressed: bool) -> None:
    most = path.stat().st_size * (_BEST_DEFLATE_RATIO if compressed else 1)
    if math.prod(shape) * voxel_bytes > most:
        raise InputError(path, "it is cut off: its header promises more voxels than it holds.")


def detached_data(path: Path) -> list[Path]:
    """Return the file that holds the voxels of a NRRD header, if it has one."""
    if path.suffix.lower() != ".nhdr":
        return []
    import nrrd

    header = nrrd.read_header(str(path))
    return [path.parent / header[key] for key in ("data file", "datafile") if key in header]
