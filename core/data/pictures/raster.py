"""What every image reader returns: levels of pixels that are read on demand."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...base.types import Array, Size
from ...geometry.resampling import resize_image
from .limits import MAX_CHANNELS, Unreadable

Box = tuple[int, int, int, int]
"""Left, top, right and bottom. The last two are one past the end."""

NOT_SCENES = ("label", "macro", "thumbnail", "overview", "map", "label image", "macro image")
"""What slide scanners call the pictures that show no specimen."""

_BAND_SAMPLES = 8_000_000


@dataclass(frozen=True)
class Level:
    """One resolution. `read` gives (rows, columns, channels), with NaN where nothing is known."""

    size: Size
    read: Callable[[Box], Array]


@dataclass(frozen=True)
class Raster:
    """A scene's levels, finest first.

    Attributes
    ----------
    channel_names
        One for each channel, empty where the file gives none.
    is_rgb
        Whether the channels are red, green and blue, rather than stains or fluorophores.
    has_alpha
        Whether `read` gives an opacity from 0 to 1, after the named channels.
    side
        The eye that a photograph shows, if its file says.
    globe_um
        For a stereographic picture of an eye, the eye's diameter. `pixel_um` is then the middle
        pixel's, and those around it cover ever less of the retina.
    """

    levels: Sequence[Level]
    channel_names: Sequence[str]
    is_rgb: bool = False
    has_alpha: bool = False
    pixel_um: float | None = None
    side: Literal["right", "left"] | None = None
    globe_um: float | None = None

    def __post_init__(self) -> None:
        if len(self.channel_names) > MAX_CHANNELS:
            count = len(self.channel_names)
            raise Unreadable(f"it has {count:,} channels, and the limit is {MAX_CHANNELS}.")


def array_level(size: Size, pixels: Callable[[], Array]) -> Level:
    """Return the level of a picture that is decoded whole."""
    return Level(size, lambda box: np.atleast_3d(pixels()[box[1] : box[3], box[0] : box[2]]))


def pixel_size(width_um: float | None, height_um: float | None) -> float | None:
    """Return the side of the square with a pixel's area, if both of its sides make sense."""
    height_um = height_um or width_um
    if width_um and height_um and 1e-4 < width_um < 1e4 and 1e-4 < height_um < 1e4:
        return math.sqrt(width_um * height_um)
    return None


def mean_of(planes: Iterator[Array]) -> Array:
    """Project a stack, a plane at a time. Unlike the maximum, the mean suits either background."""
    total, count = next(planes), 1
    for plane in planes:
        total, count = np.add(total, plane, dtype=np.float32), count + 1
    return total if count == 1 else total / count


def orient_level(level: Level, orientation: int) -> Level:
    """Return a level as viewers show it, given its EXIF or TIFF orientation from 1 to 8."""
    if orientation not in range(2, 9):
        return level
    transposed = orientation > 4
    flip_x, flip_y = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    width, height = level.size[::-1] if transposed else level.size

    def read(box: Box) -> Array:
        left, right = (width - box[2], width - box[0]) if flip_x else (box[0], box[2])
        top, bottom = (height - box[3], height - box[1]) if flip_y else (box[1], box[3])
        if transposed:
            pixels = level.read((top, left, bottom, right)).swapaxes(0, 1)
        else:
            pixels = level.read((left, top, right, bottom))
        return pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1]

    return Level((width, height), read)


def resample_level(
    level: Level,
    box: Sequence[float],
    size: Size,
    channels: int,
    cleaned: Callable[[Array], Array],
) -> Array:
    """Return a box of a level as float32 at `size`, reading a band of rows at a time."""
    left, top, right, bottom = box
    step_x, step_y = (right - left) / size[0], (bottom - top) / size[1]
    as_stored = step_x == step_y == 1 and left == int(left) and top == int(top)
    # The filter reaches one output pixel beyond each band, so that bands leave no seams.
    reach_x, reach_y = (0, 0) if as_stored else (max(step_x, 1), max(step_y, 1))
    x0, x1 = max(int(left - reach_x), 0), min(math.ceil(right + reach_x), level.size[0])
    rows = max(int(_BAND_SAMPLES / ((x1 - x0) * channels * max(step_y, 1))), 4)
    bands = []
    for start in range(0, size[1], rows):
        count = min(rows, size[1] - start)
        upper, lower = top + start * step_y, min(top + (start + count) * step_y, level.size[1])
        y0, y1 = max(int(upper - reach_y), 0), min(math.ceil(lower + reach_y), level.size[1])
        band = cleaned(level.read((x0, y0, x1, y1)))
        if not as_stored:
            within = (left - x0, upper - y0, min(right, x1) - x0, lower - y0)
            planes = [resize_image(p, (size[0], count), within) for p in band.transpose(2, 0, 1)]
            band = np.stack(planes, axis=-1)
        bands.append(band)
    return np.concatenate(bands, dtype=np.float32)
