"""Nikon ND2, through the nd2 library. Each stage position is a scene."""

from functools import cache
from pathlib import Path

import numpy as np
from nd2 import ND2File

from ...base.types import Array
from ...data.pictures.limits import MAX_DECODED_SAMPLES, check_size
from ...data.pictures.raster import Raster, array_level, mean_of, pixel_size
from ...data.pictures.refusals import check_index


def scene_names(path: Path) -> list[str]:
    """Return an empty name for each scene."""
    with ND2File(path) as file:
        return [""] * file.sizes.get("P", 1)


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    with ND2File(path) as file:
        check_index(scene, file.sizes.get("P", 1), "scene")
        groups, height, width, samples = (file.sizes.get(axis, 1) for axis in "CYXS")
        check_size((width, height, groups * samples), MAX_DECODED_SAMPLES)
        frames = [
            number
            for number, loops in enumerate(file.loop_indices)
            if loops.get("P", 0) == scene and loops.get("T", 0) == 0
        ]
        channels = (None if file.is_legacy else file.metadata.channels) or []
        calibrated = channels and channels[0].volume.axesCalibrated[0]
        pixel_um = pixel_size(*file.voxel_size()[:2]) if calibrated else None

    @cache
    def pixels() -> Array:
        with ND2File(path) as file:
            # A frame is a view of the mapped file, which must be copied before that closes.
            planes = mean_of(np.array(file.read_frame(number)) for number in frames or [0])
        # Colour is stored as BGR.
        planes = planes.reshape(groups, height, width, samples)[..., ::-1]
        return planes.transpose(1, 2, 0, 3).reshape(height, width, -1)

    names = [channel.channel.name for channel in channels]
    return Raster(
        [array_level((width, height), pixels)],
        names if len(names) == groups * samples else [""] * (groups * samples),
        is_rgb=(groups, samples) == (1, 3),
        pixel_um=pixel_um,
    )
