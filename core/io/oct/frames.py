"""Scans saved as ordinary pictures: a folder of B-scans, a multi-page TIFF or an en face image."""

from collections import Counter
from pathlib import Path

import numpy as np
import tifffile

from ...errors import InputError
from ...progress import Progress
from ...types import Array
from ..images import list_images, open_image, tiff
from ..images.limits import Unreadable
from ..images.refusals import first_bytes
from .intensity import as_bytes, check_volume
from .scan import Scan

_LARGEST_EN_FACE = 16_384


def series_names(path: Path) -> list[str]:
    """Return the one series that pictures hold."""
    return [""]


def read(path: Path, series: int, progress: Progress) -> Scan:
    """Read a folder or one picture file."""
    if path.is_dir():
        return _folder(path, progress)
    if first_bytes(path).startswith(tiff.SIGNATURES) and (stack := _stack(path)) is not None:
        return Scan(volume=stack)
    picture = open_image(path)
    if max(picture.size) > _LARGEST_EN_FACE:
        raise Unreadable(f"an en face image may be at most {_LARGEST_EN_FACE:,} pixels long.")
    return Scan(en_face=picture.read().mean(axis=2))


def grey(pixels: Array) -> Array:
    """Drop a frame's colour axis. The least channel leaves out lines drawn in colour."""
    if pixels.shape[-1] == 1:
        return pixels[..., 0]
    return np.asarray(
        np.minimum(
            np.minimum(pixels[..., 0], pixels[..., 1]), pixels[..., min(2, pixels.shape[-1] - 1)]
        )
    )


def _stack(path: Path) -> Array | None:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        tiff.check_whole(file, series)
        page = series.keyframe
        same = [each for each in file.series if each.shape == series.shape]
        count = (
            len(same) * series.size // (page.imagelength * page.imagewidth * page.samplesperpixel)
        )
        if count == 1:
            return None
        check_volume(count, page.imagelength, page.imagewidth)
        pages = np.stack([each.asarray() for each in same]) if len(same) > 1 else series.asarray()
        pages = np.moveaxis(pages.reshape(-1, *page.shaped), 1, -1)
        volume = as_bytes(grey(pages.reshape(count, page.imagelength, page.imagewidth, -1)))
        return 255 - volume if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else volume


def _folder(folder: Path, progress: Progress) -> Scan:
    files = list_images([folder])
    check_volume(len(files), 1, 1)
    sizes = [open_image(file).size for file in files]
    (width, height), _ = Counter(sizes).most_common(1)[0]
    check_volume(len(files), height, width)
    for file, size in zip(files, sizes, strict=True):
        if size != (width, height):
            raise InputError(file, f"it is not {width} × {height} pixels like the other B-scans.")
    frames = []
    for index, file in enumerate(files):
        progress(index / len(files), "Reading B-scans")
        frame = grey(open_image(file).values())
        small = frame.astype(np.uint8)
        frames.append(small if np.array_equal(small, frame) else frame)
    return Scan(volume=as_bytes(np.stack(frames)))
