"""Zeiss CZI, through pylibCZIrw, which stitches mosaics and reads their pyramids."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import open_czi

from ...base.types import MAX_SIDE, Array
from ...data.pictures.limits import MAX_CHANNELS, check_size
from ...data.pictures.raster import Box, Level, Raster, pixel_size
from ...data.pictures.refusals import check_index

_COARSEST_SIDE = 512
_MOST_PLANES = 10_000


def scene_names(path: Path) -> list[str]:
    """Name each scene by its number in the file."""
    with open_czi(str(path)) as file:
        return [f"Scene {(number or 0) + 1}" for number, _ in _scenes(file)]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    with open_czi(str(path)) as file:
        scenes = _scenes(file)
        number, rectangle = scenes[check_index(scene, len(scenes), "scene")]
        channels, depths = (range(*file.total_bounding_box.get(axis, (0, 1))) for axis in "CZ")
        check_size((len(channels),), MAX_CHANNELS, "channels")
        check_size((len(depths),), _MOST_PLANES, "planes")
        samples = [3 if file.pixel_types[c].startswith("Bgr") else 1 for c in channels]
        metadata = ElementTree.fromstring(file.raw_metadata or "<None/>")
    check_size((rectangle.w, rectangle.h), MAX_SIDE**2, "pixels")

    def read(factor: int, box: Box) -> Array:
        left, top, right, bottom = box
        region = (
            rectangle.x + left * factor,
            rectangle.y + top * factor,
            (right - left) * factor,
            (bottom - top) * factor,
        )
        layers = []
        with open_czi(str(path)) as file:
            for channel, count in zip(channels, samples, strict=True):
                total = np.zeros((bottom - top, right - left, count), np.float32)
                for z in depths:
                    total += file.read(region, {"C": channel, "Z": z}, number, 1 / factor)[
                        ..., ::-1
                    ]
                layers.append(total / len(depths))
        pixels = np.concatenate(layers, axis=2)
        if samples == [3]:
            # A brightfield mosaic is black where nothing was scanned. That is not tissue.
            pixels[~pixels.any(axis=2)] = np.nan
        return pixels

    factors = [1] + [
        2**power
        for power in range(1, 12)
        if max(rectangle.w, rectangle.h) >> power >= _COARSEST_SIDE
        and min(rectangle.w, rectangle.h) >> power
    ]
    levels = [Level((rectangle.w // f, rectangle.h // f), partial(read, f)) for f in factors]
    names = [c.get("Name", "") for c in metadata.iterfind(".//Image/Dimensions/Channels/Channel")]
    scales = (metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
    return Raster(
        levels,
        names if len(names) == sum(samples) else [""] * sum(samples),
        is_rgb=samples == [3],
        pixel_um=pixel_size(*(float(metres or 0) * 1e6 for metres in scales)),
    )


def _scenes(file: Any) -> list[tuple[int | None, Any]]:
    """Return each scene's number in the file, from 0, and its rectangle."""
    # The library's public list refuses a file whose scene numbers have a gap, as when a scene was
    # skipped in scanning or deleted later.
    boxes = sorted(file._stats.sceneBoundingBoxes.items())
    scenes = [(number, box.boundingBoxLayer0) for number, box in boxes]
    return scenes or [(None, file.total_bounding_rectangle_no_pyramid)]
