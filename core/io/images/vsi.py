"""Olympus and Evident VSI, through slideio. The pixels lie in the folder `_NAME_` beside it."""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slideio

from ...base.types import MAX_SIDE, Array
from ...data.pictures.limits import MAX_CHANNELS, MAX_STREAMED_SAMPLES, Unreadable, check_size
from ...data.pictures.raster import NOT_SCENES, Box, Level, Raster, pixel_size
from ...data.pictures.refusals import BFCONVERT, check_index

# The library's log quotes the file's header.
slideio.set_log_level("FATAL")

_READ_BLOCK = [sys.executable, "-P", str(Path(__file__).with_name("vsi_block.py"))]
_DAMAGED = f"it is damaged, or of a kind that Registra cannot read. {BFCONVERT}"

# The tags in a VSI's tree of metadata.
_IMAGES, _IMAGE, _FRAME, _TILES, _PROPERTIES = 2000, 2001, 2002, 2018, 2005
_HAS_FILE, _TILE_ORIGIN, _NAME, _KIND = 20005, 2410, 2030, 2074
_SPECIMEN, _OVERVIEW = "0", "1"

# A stack's header: its tiles' number of coordinates, and the start and length of their table.
_STACK_HEADER = struct.Struct("<12xI16xQI")


def scene_names(path: Path) -> list[str]:
    """Return the name of each scene."""
    with _open_slide(path) as slide:
        return [scene.name for scene in _scenes(path, slide).values()]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    with _open_slide(path) as slide:
        scenes = list(_scenes(path, slide).items())
        index, image = scenes[check_index(scene, len(scenes), "scene")]
        channels, depths = image.num_channels, image.num_z_slices
        check_size((channels,), MAX_CHANNELS, "channels")
        check_size(image.size, MAX_SIDE**2, "pixels")
        stored = (image.get_zoom_level_info(level).size for level in range(image.num_zoom_levels))
        sizes = [(size.width, size.height) for size in stored]
        check_size((*sizes[-1], channels, depths), MAX_STREAMED_SAMPLES)
        names = [image.get_channel_name(channel) for channel in range(channels)]
        is_rgb = channels == 3 and image.get_channel_data_type(0) == np.uint8 and not all(names)
        pixel_um = pixel_size(*(metres * 1e6 for metres in image.resolution))
        origin = _tile_origin(slide, image.name)

    def read(level: int, box: Box) -> Array:
        # The picture may start inside its first tile. slideio ignores that, which would shift it
        # against points from other programs. It cannot reach the last strip, which is left unknown.
        corner = np.subtract(box[:2], np.round(origin / 2**level)).astype(int)
        wanted = np.subtract(box[2:], box[:2])
        width, height = np.clip(sizes[level] - corner, 0, wanted).tolist()
        pixels = np.full((wanted[1], wanted[0], channels), np.nan, np.float32)
        if width and height:
            numbers = map(str, (index, level, *corner, width, height))
            child = subprocess.run([*_READ_BLOCK, path, *numbers], capture_output=True)
            if child.returncode:
                raise Unreadable(_DAMAGED)
            block = np.frombuffer(child.stdout, np.float32)
            pixels[:height, :width] = block.reshape(height, width, channels)
        return pixels

    levels = [Level(size, partial(read, level)) for level, size in enumerate(sizes)]
    return Raster(levels, names, is_rgb, pixel_um=pixel_um)


@contextmanager
def _open_slide(path: Path) -> Iterator[Any]:
    try:
        with slideio.open_slide(str(path), "VSI") as slide:
            yield slide
    except RuntimeError:
        raise Unreadable(_DAMAGED) from None


def _scenes(path: Path, slide: Any) -> dict[int, Any]:
    """Return the scenes that show a specimen, by their index in the library."""
    # slideio passes over a missing or cut stack, and then gives scenes each other's pixels.
    folder = path.with_name(f"_{path.stem}_")
    needed = [
        image
        for image in _find(slide.metadata, _IMAGES, _IMAGE)
        if _text(image, _FRAME, _TILES, _HAS_FILE) == "1"
        and _text(image, _PROPERTIES, _KIND) in ("", _SPECIMEN, _OVERVIEW)
    ]
    stacks = list(folder.glob("stack*/[!.]*.ets"))
    if len(stacks) < len(needed) or not all(map(_is_whole, stacks)):
        raise Unreadable(f"its pixels are missing or cut off. Copy all of {folder.name} beside it.")
    scenes = {index: slide.get_scene(index) for index in range(slide.num_scenes)}
    if not scenes:
        raise Unreadable(f"it holds no image that can be read. {BFCONVERT}")
    return {
        i: scene for i, scene in scenes.items() if scene.name.lower() not in NOT_SCENES
    } or scenes


def _is_whole(stack: Path) -> bool:
    with stack.open("rb") as file:
        header = file.read(_STACK_HEADER.size)
    if len(header) < _STACK_HEADER.size:
        return False
    coordinates, table, tiles = _STACK_HEADER.unpack(header)
    return bool(table + tiles * (20 + 4 * coordinates) <= stack.stat().st_size)


def _tile_origin(slide: Any, name: str) -> Array:
    """Return where a scene's first tile starts, in the scene's pixels: zero or less."""
    for image in _find(slide.metadata, _IMAGES, _IMAGE):
        origin = re.findall(r"-?\d+", _text(image, _FRAME, _TILES, _TILE_ORIGIN))
        if origin and _text(image, _PROPERTIES, _NAME) == name:
            return np.array([min(int(number), 0) for number in origin[:2]])
    return np.zeros(2, int)


def _find(node: dict[str, Any], *tags: int) -> list[dict[str, Any]]:
    """Return the nodes at the end of a path of tags."""
    nodes = [node]
    for tag in tags:
        branches = [each["value"] for each in nodes if isinstance(each.get("value"), list)]
        nodes = [child for branch in branches for child in branch if child["tag"] == tag]
    return nodes


def _text(node: dict[str, Any], *tags: int) -> str:
    return next((str(found.get("value", "")) for found in _find(node, *tags)), "")
