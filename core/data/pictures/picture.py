"""A picture whose pixels are read when needed, at the resolution needed."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from ...base.errors import InputError
from ...base.types import XY, Array, Region, Size
from .limits import MAX_DECODED_SAMPLES, Unreadable, check_size
from .looks import PRIMARIES, TINTS, WHITE, ChannelLook, mixing_matrix
from .raster import Level, Raster, array_level, resample_level
from .refusals import reading
from .tones import Tones

_OVERVIEW_SIDE = 1024
_WHOLE_OVERVIEW_SAMPLES = 50_000_000
_SAMPLED_BANDS = 32


class Picture:
    """One scene of an image file, cropped if its source says so.

    Attributes
    ----------
    size
        Width and height at full resolution.
    pixel_um
        The side of a pixel, if the file is calibrated. Where it varies, that of the middle one.
    side
        The eye that a photograph shows, if its file says.
    """

    def __init__(self, path: Path, raster: Raster, crop: Region | None = None) -> None:
        self.path = path
        self.pixel_um = raster.pixel_um
        self.side = raster.side
        self._raster = raster
        width, height = raster.levels[0].size
        left, top, crop_width, crop_height = crop or (0, 0, width, height)
        if not (0 <= left < left + crop_width <= width and 0 <= top < top + crop_height <= height):
            raise InputError(path, f"the crop does not lie within its {width} × {height} pixels.")
        self._corner = (left, top)
        self.size: Size = (crop_width, crop_height)
        if self.pixel_um and raster.globe_um:
            away = np.hypot(left + (crop_width - width) / 2, top + (crop_height - height) / 2)
            self.pixel_um /= 1 + float(away * self.pixel_um / raster.globe_um) ** 2

    @classmethod
    def of_array(cls, pixels: Array, pixel_um: float | None = None, path: Path = Path()) -> Self:
        """Wrap a grey (rows, columns) or RGB (rows, columns, 3) array."""
        height, width, channels = np.atleast_3d(pixels).shape
        level = array_level((width, height), lambda: pixels)
        return cls(path, Raster([level], [""] * channels, channels == 3, pixel_um=pixel_um))

    @property
    def coarsest_pixels(self) -> int:
        """How many pixels the scene has at its lowest resolution, which is the least to decode."""
        width, height = self._raster.levels[-1].size
        return width * height

    @property
    def is_colour(self) -> bool:
        """Whether the channels are red, green and blue, and differ."""
        return self._raster.is_rgb and not self._tones.is_grey

    @property
    def channel_names(self) -> tuple[str, ...]:
        """One name for each channel that `read` returns."""
        if self.is_colour:
            return ("Red", "Green", "Blue")
        names = [""] if self._raster.is_rgb else list(self._raster.channel_names)
        if names == [""]:
            return ("Grey",)
        return tuple(name or f"Channel {number}" for number, name in enumerate(names, 1))

    @property
    def value_range(self) -> tuple[float, float]:
        """The file's own values that `read` gives as 0 and 1."""
        return self._tones.low, self._tones.high

    def read(self, max_side: int | None = None, region: Region | None = None) -> Array:
        """Return float32 (rows, columns, channels), from 0 to 1, the top of the scene's range.

        Stray bright pixels are clipped. Burnt-in overlays and fill values far beyond the range
        become background.

        Parameters
        ----------
        max_side
            The longer side is reduced to this, never enlarged.
        region
            The part to read, cut down to what lies within the picture.
        """
        return self._shades(max_side, region, keep_marks=False)

    def values(self, max_side: int | None = None, region: Region | None = None) -> Array:
        """Return the file's own values, shaped as `read`'s and unclipped, to measure intensity."""
        return self._resample(max_side, region, Tones.clean)

    def _shades(self, max_side: int | None, region: Region | None, keep_marks: bool) -> Array:
        pixels = self._resample(max_side, region, partial(Tones.clip, keep_marks=keep_marks))
        pixels -= self._tones.low
        pixels /= self._tones.high - self._tones.low
        return np.clip(pixels, 0, 1, out=pixels)

    def _resample(
        self, max_side: int | None, region: Region | None, clean: Callable[[Tones, Array], Array]
    ) -> Array:
        left, top, width, height = region or (0, 0, *self.size)
        right, bottom = min(left + width, self.size[0]), min(top + height, self.size[1])
        left, top = max(left, 0), max(top, 0)
        width, height = right - left, bottom - top
        if min(width, height) < 1:
            raise ValueError("the region lies outside the picture")
        scale = min((max_side or math.inf) / max(width, height), 1)
        size = (max(round(width * scale), 1), max(round(height * scale), 1))
        level = self._level(scale)
        shrink = np.tile(np.divide(level.size, self._raster.levels[0].size), 2)
        box = (np.array([left, top, right, bottom]) + np.tile(self._corner, 2)) * shrink
        channels = len(self.channel_names)
        with reading(self.path):
            check_size((*size, channels), MAX_DECODED_SAMPLES)
            return resample_level(level, box.tolist(), size, channels, partial(clean, self._tones))

    def stored(self) -> Array:
        """Return every pixel in the file's own number type, which is quick for many small files."""
        left, top = self._corner
        with reading(self.path):
            check_size((*self.size, len(self._raster.channel_names)), MAX_DECODED_SAMPLES)
            pixels = self._raster.levels[0].read(
                (left, top, left + self.size[0], top + self.size[1])
            )
        return pixels[..., : len(self._raster.channel_names)]

    def rgb(
        self,
        max_side: int | None = None,
        region: Region | None = None,
        channel: int | None = None,
        contrast: XY | None = None,
        looks: Sequence[ChannelLook] = (),
    ) -> Array:
        """Return uint8 (rows, columns, 3) to look at. Any region gets the whole picture's contrast.

        Colour keeps its balance. Other channels are each stretched, and tinted if several.
        `channel` shows one alone, in grey, unless `looks` say how to show each.
        """
        looks = self.looks_in_force(looks, channel)
        pixels = self._shades(max_side, region, keep_marks=True)
        pixels = _stretch(pixels, *self.levels(contrast, looks).T)
        shown = [index for index, look in enumerate(looks) if look.shown]
        if [looks[index].colour for index in shown] == [WHITE]:
            pixels = pixels[..., shown[0], None].repeat(3, axis=2)
        elif tuple(look.shown and look.colour for look in looks) != PRIMARIES:
            gain = 1.0 if contrast or len(shown) < 2 else self._automatic_contrast[2]
            pixels = np.minimum(pixels @ (gain * mixing_matrix(looks)), 1)
        pixels *= 255
        pixels += 0.5
        return pixels.astype(np.uint8)

    def looks_in_force(
        self, looks: Sequence[ChannelLook] = (), channel: int | None = None
    ) -> list[ChannelLook]:
        """Return a look for each channel: the one given, or else the usual one, as for `rgb`."""
        count = len(self.channel_names)
        alone = 0 if count == 1 else channel if channel is not None and channel < count else None
        colours = PRIMARIES if self.is_colour else TINTS
        usual = [
            ChannelLook()
            if index == alone
            else ChannelLook(colour=colours[index % len(colours)], shown=alone is None)
            for index in range(count)
        ]
        return [*looks[:count], *usual[len(looks) :]]

    def levels(self, contrast: XY | None, looks: Sequence[ChannelLook]) -> Array:
        """Return (channels, 2): the fractions of the range that `rgb` shows as black and white."""
        levels = np.empty((len(self.channel_names), 2))
        # Found even if it is not used, so that a call after `rgb` never has to read the file.
        automatic = self._automatic_contrast[:2]
        levels[:, 0], levels[:, 1] = contrast or automatic
        for pair, look in zip(levels, looks, strict=False):
            pair[:] = look.contrast or pair
        return levels

    @cached_property
    def _automatic_contrast(self) -> tuple[Array, Array, float]:
        """Return each channel's black and white, and a gain that keeps their sum below white."""
        pixels = self.read(512)
        axis = None if self.is_colour else (0, 1)
        darkest, high = np.percentile(pixels, [0.5, 99.8], axis=axis)
        high = np.where(high > 0, high, 1)
        if self.is_colour:
            return np.zeros_like(high), high, 1.0
        darkest = np.where(darkest < 0.999 * high, darkest, 0)
        if pixels.shape[2] == 1:
            # A lone channel keeps its zero, unless that would leave over half of the greys unused.
            return np.maximum(2 * darkest - high, 0), high, 1.0
        summed = _stretch(pixels, darkest, high) @ mixing_matrix(self.looks_in_force())
        return darkest, high, 1 / max(float(np.percentile(summed, 99)), 1)

    @cached_property
    def _tones(self) -> Tones:
        raster = self._raster
        with reading(self.path):
            level = self._level(_OVERVIEW_SIDE / max(raster.levels[0].size))
            width, height = level.size
            if width * height * len(raster.channel_names) <= _WHOLE_OVERVIEW_SAMPLES:
                overview = level.read((0, 0, width, height))
            else:
                tops = np.linspace(0, max(height - 8, 0), _SAMPLED_BANDS).astype(int).tolist()
                bands = [level.read((0, top, width, min(top + 8, height))).copy() for top in tops]
                overview = np.concatenate(bands)
            if overview.dtype.kind not in "buif":
                raise Unreadable("its pixels are not real numbers.")
            return Tones.of(overview, raster.has_alpha, raster.is_rgb)

    def _level(self, scale: float) -> Level:
        """Return the coarsest level with at least `scale` of the full resolution."""
        finest, *coarser = self._raster.levels
        enough = [level for level in coarser if level.size[0] + 1 >= finest.size[0] * scale]
        return min(enough, key=lambda level: level.size[0], default=finest) if scale < 1 else finest


def _stretch(pixels: Array, low: Array | float, high: Array | float) -> Array:
    """Map `low` to 0 and `high` to 1, in place."""
    pixels -= np.asarray(low, np.float32)
    pixels /= np.maximum(np.subtract(high, low), 1e-6).astype(np.float32)
    return np.clip(pixels, 0, 1, out=pixels)
