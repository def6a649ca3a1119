"""Opens an image by its content, whatever its extension says."""

import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from ...base.errors import InputError
from ...base.types import Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.picture import Picture
from ...data.pictures.raster import Box, Level, Raster
from ...data.pictures.refusals import BFCONVERT, first_bytes, reading
from ...data.source import Source
from .folders import is_zarr
from .tiff import SIGNATURES

_NEWEST_PYTHON = {"czi": (3, 13), "vsi": (3, 14)}
"""The newest Python on which pyproject.toml installs a reader's library."""


class Reader(Protocol):
    """A module that reads one format. To add one, give its signature in `_format`."""

    def scene_names(self, path: Path) -> list[str]: ...

    def open_raster(self, path: Path, scene: int) -> Raster: ...


def open_image(source: Source | Path) -> Picture:
    """Read an image's header, and return the picture that reads its pixels on demand."""
    if not isinstance(source, Source):
        source = Source(path=source)
    paths = (source.path, *source.channel_files)
    rasters = []
    for path in paths:
        with reading(path):
            rasters.append(_reader(path).open_raster(path, source.scene))
    with reading(source.path):
        raster = _as_channels(paths, rasters) if source.channel_files else rasters[0]
    return Picture(source.path, raster, source.crop)


def scenes(path: Path) -> list[str]:
    """Return a name for each scene, for a list of choices. Its index is a source's `scene`."""
    with reading(path):
        names = _reader(path).scene_names(path)
    return [name or f"Scene {number}" for number, name in enumerate(names, 1)]


def _reader(path: Path) -> Reader:
    name = _format(path)
    try:
        return cast(Reader, import_module(f".{name}", __package__))
    except ImportError:
        reason = 'reading it needs an extra: pip install "registra[microscopy]".'
        reason += f" {BFCONVERT}"
    if sys.version_info[:2] > (newest := _NEWEST_PYTHON.get(name, sys.version_info[:2])):
        reason = (
            f"the library that reads it has no build for Python 3.{sys.version_info[1]}."
            f" Install Registra with Python 3.{newest[1]} to read it. {BFCONVERT}"
        )
    raise Unreadable(reason)


def _format(path: Path) -> str:
    """Return the name of the module that reads a file."""
    if is_zarr(path):
        return "ome_zarr"
    start, suffix = first_bytes(path), path.suffix.lower()
    if suffix in (".oir", ".oib", ".zvi", ".ims"):
        raise Unreadable(f"Registra cannot read this format. {BFCONVERT}")
    if suffix == ".vsi":
        return "vsi"
    if suffix == ".mrxs":
        raise Unreadable("Registra cannot read this scanner's format. Export it as OME-TIFF.")
    if start.startswith(SIGNATURES):
        return "tiff"
    if start[128:132] == b"DICM":
        return "dicom"
    if start.startswith(b"ZISRAWFILE"):
        return "czi"
    if start.startswith(b"\xda\xce\xbe\x0a") or suffix == ".nd2":
        return "nikon"
    if start[:4] == b"\x70\0\0\0" and start[8:9] == b"\x2a":
        return "lif"
    return "plain"


def _as_channels(paths: tuple[Path, ...], rasters: list[Raster]) -> Raster:
    """Join files of one channel each. One that was exported in a false colour counts as one too."""
    sizes = [level.size for level in rasters[0].levels]
    for path, raster in zip(paths, rasters, strict=True):
        if raster.levels[0].size != sizes[0]:
            raise InputError(path, f"its size differs from that of {paths[0].name}.")
        sizes = [size for size in sizes if size in [level.size for level in raster.levels]]

    def level(size: tuple[int, int]) -> Level:
        def read(box: Box) -> Array:
            layers = []
            for path, raster in zip(paths, rasters, strict=True):
                with reading(path):
                    pixels = next(each for each in raster.levels if each.size == size).read(box)
                pixels = pixels[..., : len(raster.channel_names)]
                layers.append(pixels.max(axis=2, keepdims=True) if raster.is_rgb else pixels)
            return np.concatenate(layers, axis=2)

        return Level(size, read)

    names = [
        name for raster in rasters for name in ([""] if raster.is_rgb else raster.channel_names)
    ]
    levels = [level(size) for size in sizes]
    return replace(rasters[0], levels=levels, channel_names=names, is_rgb=False, has_alpha=False)
