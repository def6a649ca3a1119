"""TIFF in all its dialects: OME, ImageJ and pyramidal slides. Only the tiles needed are decoded."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ...base.types import MAX_SIDE, Array
from ...data.pictures.limits import (
    MAX_DECODED_SAMPLES,
    MAX_STREAMED_SAMPLES,
    Unreadable,
    check_size,
)
from ...data.pictures.raster import NOT_SCENES, Box, Level, Raster, mean_of, orient_level
from ...data.pictures.refusals import check_index
from . import tiff_metadata

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_MOST_UNNAMED_CHANNELS = 4
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def scene_names(path: Path) -> list[str]:
    """Return the name of each scene."""
    with tifffile.TiffFile(path) as file:
        return [file.series[index].name if file.is_ome else "" for index in _scenes(file)]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    with tifffile.TiffFile(path) as file:
        scenes = _scenes(file)
        index = scenes[check_index(scene, len(scenes), "scene")]
        series = file.series[index]
        check_whole(file, series)
        check_size(series.shape, MAX_SIDE**3)
        levels = _levels(file, index)
        try:
            check_size(levels[-1][2].shape, MAX_STREAMED_SAMPLES)
        except Unreadable as refusal:
            raise Unreadable(f"{refusal} Save it as a pyramid.") from None
        readers = [_LevelReader(path, *level) for level in levels]
        finest = readers[0]
        orientation = series.keyframe.tags.valueof("Orientation", 1)
        names = tiff_metadata.channel_names(file, index)
        return Raster(
            [orient_level(Level(reader.size, reader.read), orientation) for reader in readers],
            names if len(names) == finest.channels else [""] * finest.channels,
            is_rgb=finest.is_rgb,
            has_alpha=finest.has_alpha,
            pixel_um=tiff_metadata.pixel_um(file, index),
        )


def check_whole(file: tifffile.TiffFile, series: Any) -> None:
    """Refuse a stack that has lost planes, which tifffile would pass over in silence."""
    promised = (file.imagej_metadata or {}).get("images", 1)
    if file.is_imagej and promised > series.size // series.keyframe.size:
        raise Unreadable("it is cut off: some of its planes are missing.")
    if not file.is_ndpi:
        handle, layout = file.filehandle, file.tiff
        handle.seek(file.pages.next_page_offset or 0)
        following = int.from_bytes(
            handle.read(layout.offsetsize), "little" if layout.byteorder == "<" else "big"
        )
        if following >= handle.size:
            raise Unreadable("it is cut off: some of its planes are missing.")


def _scenes(file: tifffile.TiffFile) -> list[int]:
    """Return the series that show a specimen: not a slide's label, nor a preview."""
    scenes = [
        index
        for index, series in enumerate(file.series)
        if series.name.lower() not in NOT_SCENES and not (index and series.keyframe.is_reduced)
    ]
    if not file.series:
        raise Unreadable("it is cut off or damaged.")
    return scenes or [0]


def _levels(file: tifffile.TiffFile, index: int) -> list[tuple[int, int, Any]]:
    """Return a scene's levels, with those at factors too uneven for tifffile to recognise."""
    finest = file.series[index]
    aspect = finest.keyframe.imagewidth / finest.keyframe.imagelength
    members = [index]
    for series in file.series[index + 1 :]:
        page = series.keyframe
        if not page.is_reduced or series.name.lower() in NOT_SCENES:
            break
        alike = (series.axes, series.dtype) == (finest.axes, finest.dtype)
        if not alike or abs(page.imagewidth / aspect - page.imagelength) > 2:
            break
        members.append(members[-1] + 1)
    return [(i, j, level) for i in members for j, level in enumerate(file.series[i].levels)]


class _LevelReader:
    """Reads boxes of one level. The file is open only during a read, so threads can share it."""

    def __init__(self, path: Path, series_index: int, level_index: int, series: Any) -> None:
        self._path, self._series_index, self._level_index = path, series_index, level_index
        page = series.keyframe
        self.size = (int(page.imagewidth), int(page.imagelength))
        if series.dataoffset is None:
            check_size(page.chunks, MAX_DECODED_SAMPLES)
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise Unreadable(
                f"its compression (TIFF code {int(page.compression)}) is not supported."
            )
        self._channel_of_page = _channels_of_pages(series)
        groups = int(self._channel_of_page.max()) + 1
        colours = _colour_samples(page)
        alphas = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        extra = page.extrasamples
        is_colour = page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        # For ImageJ and Bio-Formats, a palette is only a way to look at measured values.
        self._uses_palette = page.photometric == PHOTOMETRIC.PALETTE and not (
            (series.parent.is_imagej or series.parent.is_ome) and _is_ramp(page.colormap)
        )
        is_colour &= self._uses_palette or page.photometric != PHOTOMETRIC.PALETTE
        self.has_alpha = groups == 1 and len(extra) == 1 and extra[0] in alphas
        self._samples = colours if self.has_alpha or is_colour else page.samplesperpixel
        self.is_rgb = is_colour and groups == 1
        self.channels = groups * (3 if is_colour else self._samples)
        self._unfinished: dict[tuple[int, int], Any] = {}

    def read(self, box: Box) -> Array:
        """Return (rows, columns, channels): the first time point, and the mean through depth."""
        with tifffile.TiffFile(self._path) as file:
            series = file.series[self._series_index].levels[self._level_index]
            groups = []
            for channel in range(self._channel_of_page.max() + 1):
                numbers = np.flatnonzero(self._channel_of_page == channel).tolist()
                planes = (
                    self._interpret_samples(plane, series.keyframe)
                    for number in numbers
                    for plane in self._planes(series, number, box)
                )
                groups.append(mean_of(planes))
        return groups[0] if len(groups) == 1 else np.concatenate(groups, axis=2)

    def _planes(self, series: Any, number: int, box: Box) -> Array:
        """Return a box of one page as (depth, rows, columns, samples)."""
        left, top, right, bottom = box
        key = series.keyframe
        if series.dataoffset is not None:
            dtype = np.dtype(series.parent.byteorder + key.dtype.char)
            offset = series.dataoffset + number * key.nbytes
            stored = np.memmap(self._path, dtype, "r", offset, key.shaped)
            pixels = np.array(stored[:, :, top:bottom, left:right], key.dtype)
        else:
            separate, depth, _, _, contiguous = key.shaped
            shape = (separate, depth, bottom - top, right - left, contiguous)
            pixels = np.zeros(shape, key.dtype)
            for segment, (sample, z, y, x, _) in self._segments(series, number, box):
                part = segment[
                    : depth - z, max(top - y, 0) : bottom - y, max(left - x, 0) : right - x
                ]
                y, x = max(y - top, 0), max(x - left, 0)
                pixels[sample, z : z + len(part), y : y + part.shape[1], x : x + part.shape[2]] = (
                    part
                )
        return np.moveaxis(pixels, 0, -1).reshape(*pixels.shape[1:4], -1)

    def _segments(self, series: Any, number: int, box: Box) -> Iterator[tuple[Array, Any]]:
        """Yield the decoded tiles or strips that touch a box, with their positions."""
        page, key = series[number], series.keyframe
        if page is None:
            raise Unreadable("a file that holds some of its planes is missing.")
        width = key.tilewidth or key.imagewidth
        height = key.tilelength or key.rowsperstrip
        across, down = -(-key.imagewidth // width), -(-key.imagelength // height)
        layers = key.shaped[0] * -(-key.imagedepth // key.tiledepth)
        with Path(page.parent.filehandle.path).open("rb") as handle:
            for layer in range(layers):
                for row in range(box[1] // height, -(-box[3] // height)):
                    for column in range(box[0] // width, -(-box[2] // width)):
                        index = (layer * down + row) * across + column
                        if not (count := page.databytecounts[index]):
                            continue
                        if page.dataoffsets[index] + count > page.parent.filehandle.size:
                            raise Unreadable("it is cut off.")
                        decoded = self._unfinished.pop((number, index), None)
                        if decoded is None:
                            handle.seek(page.dataoffsets[index])
                            tables = {"jpegtables": page.jpegtables, "jpegheader": key.jpegheader}
                            decoded = key.decode(handle.read(count), index, **tables)[:2]
                        # A picture saved as one tall strip would be decoded again for every band.
                        if height > 2048 and box[3] < min((row + 1) * height, key.imagelength):
                            self._unfinished[number, index] = decoded
                        yield decoded

    def _interpret_samples(self, stored: Array, page: Any) -> Array:
        """Turn stored samples into intensities or RGB, followed by any opacity."""
        stored = stored.view(np.uint8) if stored.dtype == bool else stored
        full = 1.0 if stored.dtype.kind == "f" else 2**page.bitspersample - 1
        pixels = stored[..., : self._samples]
        if self._uses_palette:
            colours = page.colormap.T
            pixels = (colours >> 8 if colours.max() > 255 else colours)[pixels[..., 0]]
        elif page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = (_white(page) if stored.dtype.kind == "f" else full) - pixels.astype(
                np.float32
            )
        elif page.photometric == PHOTOMETRIC.SEPARATED:
            paper = 1 - pixels.astype(np.float32) / full
            pixels = paper[..., :3] * paper[..., 3:4] * full
        elif page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
            from PIL import Image

            pixels = np.asarray(
                Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB")
            )
        if not self.has_alpha:
            return pixels
        alpha = np.clip(stored[..., -1:].astype(np.float32) / full, 0, 1)
        if page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:
            pixels = pixels / np.maximum(alpha, 1e-6)
        return np.concatenate([pixels, alpha], axis=2, dtype=np.float32)


def _white(page: Any) -> float:
    """Return the value that stands for black in a min-is-white picture of floats."""
    return float(np.max(page.tags.valueof("SMaxSampleValue", 1.0)))


def _colour_samples(page: Any) -> int:
    counts = {
        PHOTOMETRIC.MINISWHITE: 1,
        PHOTOMETRIC.MINISBLACK: 1,
        PHOTOMETRIC.PALETTE: 1,
        PHOTOMETRIC.RGB: 3,
        PHOTOMETRIC.YCBCR: 3,
        PHOTOMETRIC.SEPARATED: 4,
    }
    if counts.get(page.photometric, math.inf) > page.samplesperpixel:
        raise Unreadable("its colour space is not supported. Save it as RGB or grey.")
    return counts[page.photometric]


def _is_ramp(colormap: Array) -> bool:
    """Whether a palette only tints its values, as ImageJ's Green or Fire does."""
    brightness = colormap.astype(float).sum(axis=0)
    return bool(
        np.ptp(brightness) and np.corrcoef(brightness, np.arange(len(brightness)))[0, 1] > 0.9
    )


def _channels_of_pages(series: Any) -> Array:
    """Return the channel that each page adds to, or -1 for a later time point."""
    count = series.size // series.keyframe.size
    check_size((count,), MAX_SIDE, "planes")
    sizes: list[int] = []
    while math.prod(sizes) < count:
        sizes.append(series.shape[len(sizes)])
    if math.prod(sizes) != count:
        raise Unreadable("its pages do not match the shape in its header.")
    axes = series.axes[: len(sizes)]
    unnamed = [i for i, axis in enumerate(axes) if axis in "IQS" and sizes[i] > 1]
    if "C" not in axes and unnamed and series.keyframe.samplesperpixel == 1:
        last = unnamed[-1]
        if sizes[last] <= _MOST_UNNAMED_CHANNELS:
            axes = f"{axes[:last]}C{axes[last + 1 :]}"
    position = dict(zip(axes, np.indices(sizes).reshape(len(sizes), count), strict=True))
    first = np.zeros(count, int)
    return np.where(position.get("T", first) == 0, position.get("C", first), -1)
