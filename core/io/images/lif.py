"""Leica LIF, through liffile. Each image is a scene, as is each tile of an unmerged mosaic."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile

from ...base.types import MAX_SIDE, Array
from ...data.pictures.limits import (
    MAX_DECODED_SAMPLES,
    MAX_STREAMED_SAMPLES,
    Unreadable,
    check_size,
)
from ...data.pictures.raster import Raster, array_level, mean_of, pixel_size
from ...data.pictures.refusals import check_index


def scene_names(path: Path) -> list[str]:
    """Return the name of each scene."""
    with LifFile(path) as file:
        return [
            file.images[index].name + ("" if tile is None else f", tile {tile + 1}")
            for index, tile in _scenes(file)
        ]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    with LifFile(path) as file:
        scenes = _scenes(file)
        index, tile = scenes[check_index(scene, len(scenes), "scene")]
        image = file.images[index]
        sizes = dict(image.sizes)
        groups, depths, height, width, samples = (sizes.get(axis, 1) for axis in "CZYXS")
        check_size((width, height, groups * samples), MAX_DECODED_SAMPLES)
        check_size((width, height, groups * samples, depths), MAX_STREAMED_SAMPLES)
        if image.memory_block.offset + image.nbytes > path.stat().st_size:
            raise Unreadable("it is cut off.")
        steps = [np.diff(image.coords.get(axis, [0, 0])[:2])[0] for axis in "XY"]

    @cache
    def pixels() -> Array:
        with LifFile(path) as file:
            stack: Any = file.images[index]

            def frame(channel: int, depth: int) -> Array:
                wanted = {"C": channel, "Z": depth, "M": tile}
                indices = {axis: at for axis, at in wanted.items() if axis in sizes}
                return np.atleast_3d(stack.frame(**indices))

            layers = [mean_of(frame(c, z) for z in range(depths)) for c in range(groups)]
        return np.concatenate(layers, axis=2)

    return Raster(
        [array_level((width, height), pixels)],
        [""] * (groups * samples),
        is_rgb=(groups, samples) == (1, 3),
        pixel_um=pixel_size(*(abs(float(metres)) * 1e6 for metres in steps)),
    )


def _scenes(file: Any) -> list[tuple[int, int | None]]:
    scenes: list[tuple[int, int | None]] = []
    for index, image in enumerate(file.images):
        if not image.is_flim and [axis for axis in image.dims if axis != "S"][-2:] == ["Y", "X"]:
            tiles = image.sizes.get("M")
            check_size((len(scenes) + (tiles or 1),), MAX_SIDE, "scenes")
            scenes += [(index, tile) for tile in (range(tiles) if tiles else [None])]
    if not scenes:
        raise Unreadable("it holds no image of a plane.")
    return scenes
