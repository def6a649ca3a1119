"""Scans saved as ordinary pictures: a folder of B-scans, a multi-page TIFF or an en face image."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from ...base.errors import InputError
from ...base.progress import Progress
from ...base.types import Array
from ...data.pictures.limits import MAX_BSCANS, Unreadable
from ...data.pictures.refusals import first_bytes
from ...data.scan import Scan
from ...data.source import Source
from ..images import list_images, open_image, tiff
from .cropping import bscan_region
from .intensity import as_bytes, check_volume, en_face_of, to_grey
from .tracks import raster_layout

MOST_STRAYS = 5
_MOST_CHANNELS = 4


def series_names(path: Path) -> list[str]:
    """Return the one series that pictures hold."""
    return [""]


def read(source: Source, progress: Progress) -> Scan:
    """Read the frames, cropped as the source says or else as they seem to need."""
    scan = read_whole_frames(source.path, progress)
    if scan is None:
        picture = open_image(source)
        return Scan(en_face=en_face_of(picture), picture=picture)
    assert scan.volume is not None
    if not (crop := source.crop or bscan_region(scan.volume)):
        return scan
    left, top, width, height = crop
    volume = scan.volume[:, top : top + height, left : left + width].copy()
    if min(left, top, width - 1, height - 1) < 0 or volume.shape[1:] != (height, width):
        raise Unreadable("the crop does not lie within its frames.")
    note = f"The B-scans were cut from the frames: {width} × {height} pixels at {left}, {top}."
    return replace(scan, volume=volume, notes=scan.notes + (() if source.crop else (note,)))


def read_whole_frames(path: Path, progress: Progress) -> Scan | None:
    """Return the whole frames, or None for a single picture."""
    if path.is_dir():
        return _folder(path, progress)
    if first_bytes(path).startswith(tiff.SIGNATURES) and (stack := _stack(path)) is not None:
        return Scan(volume=stack)
    return None


def _stack(path: Path) -> Array | None:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        tiff.check_whole(file, series)
        page = series.keyframe
        # A stack that was written a page at a time has a series for each page.
        same = [each for each in file.series if each.shape == series.shape]
        height, width = page.imagelength, page.imagewidth
        count = len(same) * series.size // (height * width * page.samplesperpixel)
        if count == 1 or (series.axes == "CYX" and count <= _MOST_CHANNELS):
            return None
        check_volume(count, height, width)
        pages = np.stack([each.asarray() for each in same]) if len(same) > 1 else series.asarray()
        pages = np.moveaxis(pages.reshape(-1, *page.shaped), 1, -1).reshape(
            count, height, width, -1
        )
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:
            pages = to_grey(np.asarray(page.colormap).T)[pages]
        volume = as_bytes(to_grey(pages))
        return 255 - volume if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else volume


def _folder(folder: Path, progress: Progress) -> Scan:
    files = list_images([folder])
    check_volume(len(files), 1, 1)
    pictures = {}
    for index, file in enumerate(files):
        progress(0.2 * index / len(files), "Listing B-scans")
        pictures[file] = open_image(file)
    (width, height), _ = Counter(each.size for each in pictures.values()).most_common(1)[0]
    bscans = [file for file in files if pictures[file].size == (width, height)]
    strays = [file for file in files if pictures[file].size != (width, height)]
    patterns = {re.sub(r"\d+", "#", file.stem) for file in bscans}
    for file in strays:
        if (
            len(strays) > min(MOST_STRAYS, len(bscans) - 1)
            or re.sub(r"\d+", "#", file.stem) in patterns
        ):
            raise InputError(file, f"it is not {width} × {height} pixels like the other B-scans.")
    if len(bscans) == 1:
        raise Unreadable(
            "the folder holds one picture, not a set of B-scans. Open that file itself."
        )
    check_volume(len(bscans), height, width)
    frames = []
    for index, file in enumerate(bscans):
        progress(0.2 + 0.8 * index / len(bscans), "Reading B-scans")
        frames.append(to_grey(pictures.pop(file).stored()))
    note = f"Pictures of another size than the B-scans were passed over: {len(strays)}."
    if len({frame.dtype for frame in frames}) > 1:
        frames = [as_bytes(frame[None])[0] for frame in frames]
    volume = as_bytes(np.stack(frames))
    return Scan(volume=volume, positions=_positions(bscans), notes=(note,) if strays else ())


def _positions(files: list[Path]) -> Array | None:
    """Return where the B-scans lie, if their names count evenly but for those that are missing."""
    fields = [re.split(r"(\d+)", file.stem.lower()) for file in files]
    if len({len(each) for each in fields}) > 1:
        return None
    varying = [column for column in zip(*fields, strict=True) if len(set(column)) > 1]
    if len(varying) != 1 or not varying[0][0].isdecimal():
        return None
    numbers = np.array([float(number) for number in varying[0]])
    gaps = np.diff(numbers)
    if gaps.min() <= 0 or (gaps % gaps.min()).any() or np.mean(gaps == gaps.min()) < 0.25:
        return None
    return raster_layout(numbers).positions if gaps.sum() / gaps.min() < MAX_BSCANS else None
