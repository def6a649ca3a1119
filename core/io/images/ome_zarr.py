"""OME-Zarr folders, up to NGFF 0.5. Each of bioformats2raw's series is a scene."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ...base.types import MAX_SIDE, Array
from ...data.pictures.limits import (
    MAX_CHANNELS,
    MAX_DECODED_SAMPLES,
    MAX_STREAMED_SAMPLES,
    Unreadable,
    check_size,
)
from ...data.pictures.raster import NOT_SCENES, Box, Level, Raster, mean_of, pixel_size
from ...data.pictures.refusals import check_index
from ..units import micrometres_in

_RGB = (("FF0000", "red"), ("00FF00", "green"), ("0000FF", "blue"))


def scene_names(path: Path) -> list[str]:
    """Return the name of each scene."""
    return [_name(group) for group in _scenes(path)]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of one scene."""
    scenes = _scenes(path)
    group = scenes[check_index(scene, len(scenes), "scene")]
    multiscale = _metadata(group)["multiscales"][0]
    # Before NGFF 0.4, axes were bare names, or were not listed at all.
    axes = [a if isinstance(a, dict) else {"name": a} for a in multiscale.get("axes", "tczyx")]
    letters = "".join(map(_letter, axes))
    if not {"x", "y"} <= set(letters):
        raise Unreadable("it has no axes named x and y.")
    if any(dataset["path"] not in group for dataset in multiscale["datasets"]):
        raise Unreadable("a level of its pyramid is missing. Copy the whole folder again.")
    arrays = [group[dataset["path"]] for dataset in multiscale["datasets"]]
    channels = dict(zip(letters, arrays[0].shape, strict=True)).get("c", 1)
    check_size((channels,), MAX_CHANNELS, "channels")
    levels = [_level(array, letters) for array in arrays]
    try:
        planes = [n for letter, n in zip(letters, arrays[-1].shape, strict=True) if letter != "t"]
        check_size(planes, MAX_STREAMED_SAMPLES)
    except Unreadable as refusal:
        raise Unreadable(f"{refusal} Save it as a pyramid.") from None
    described = _metadata(group).get("omero", {}).get("channels", [])
    described = described if len(described) == channels else [{}] * channels
    return Raster(
        levels,
        [str(channel.get("label") or "") for channel in described],
        is_rgb=arrays[0].dtype == np.uint8 and _is_rgb(described),
        pixel_um=pixel_size(*(_step_um(multiscale, axes, letters.index(a)) for a in "xy")),
    )


def _scenes(path: Path) -> list[Any]:
    """Return the groups that show a specimen: not a slide's label, nor its overview."""
    if not any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")):
        raise Unreadable("it has no zarr.json or .zgroup. Copy it again, with its hidden files.")
    root: Any = zarr.open(path, mode="r")
    metadata = _metadata(root)
    if "multiscales" in metadata:
        return [root]
    if "plate" in metadata:
        wells = [root[well["path"]] for well in metadata["plate"]["wells"]]
        return [well[i["path"]] for well in wells for i in _metadata(well)["well"]["images"]]
    if "bioformats2raw.layout" not in metadata:
        raise Unreadable("it is a Zarr folder, but has none of OME-Zarr's image metadata.")
    listed = _metadata(root["OME"]).get("series") if "OME" in root else None
    numbered = itertools.takewhile(root.__contains__, map(str, itertools.count()))
    groups = [root[name] for name in listed or numbered]
    if not groups:
        raise Unreadable("it holds no image.")
    return [group for group in groups if _name(group).lower() not in NOT_SCENES] or groups[:1]


def _metadata(group: Any) -> dict[str, Any]:
    """Return a group's OME metadata, which NGFF 0.5 keeps under a key of its own."""
    return dict(group.attrs.get("ome", group.attrs))


def _name(group: Any) -> str:
    return str(_metadata(group)["multiscales"][0].get("name") or "").strip("/")


def _letter(axis: dict[str, Any]) -> str:
    """Return c, z, y or x, or else t for an axis of which only the first entry is read."""
    name = str(axis["name"]).lower()
    if axis.get("type") == "channel":
        return "c"
    return name if name in ("c", "z", "y", "x") else "t"


def _step_um(multiscale: dict[str, Any], axes: list[dict[str, Any]], index: int) -> float:
    """Return the finest level's step along an axis, or 0 if the axis has no unit."""
    scales = [
        transform["scale"][index]
        for owner in (multiscale["datasets"][0], multiscale)
        for transform in owner.get("coordinateTransformations") or ()
        if "scale" in transform
    ]
    return math.prod(scales or [0]) * micrometres_in(axes[index].get("unit") or "")


def _is_rgb(channels: list[dict[str, Any]]) -> bool:
    """Whether three channels are a colour picture's. OME-Zarr has no flag that says so."""
    if len(channels) != 3:
        return False
    for channel, (code, colour) in zip(channels, _RGB, strict=True):
        label = str(channel.get("label") or "").lower().rstrip("0123456789: ")
        is_stain = label not in ("", "channel", "ch", "c", colour, colour[0])
        # Bio-Formats gives all three samples of a colour channel that channel's name.
        shared = channels[0].get("label") == channels[1].get("label") == channels[2].get("label")
        if (is_stain and not shared) or str(channel.get("color", code)).upper() != code:
            return False
    return True


def _level(array: Any, letters: str) -> Level:
    sizes = dict(zip(letters, array.shape, strict=True))
    check_size((sizes["x"], sizes["y"]), MAX_SIDE**2, "pixels")
    check_size(array.chunks, MAX_DECODED_SAMPLES)
    kept = [letter for letter in letters if letter != "t"]
    order = [kept.index(letter) for letter in "zyxc" if letter in kept]
    chunk_depth = dict(zip(letters, array.chunks, strict=True)).get("z", 1)

    def planes(box: Box, first: int) -> Array:
        """Return (depth, rows, columns, channels) for one chunk's depth, to decode each once."""
        left, top, right, bottom = box
        parts = {"y": slice(top, bottom), "x": slice(left, right), "c": slice(None)}
        parts["z"] = slice(first, first + chunk_depth)
        pixels = array[tuple(parts.get(letter, 0) for letter in letters)].transpose(order)
        native = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
        shape = (-1, bottom - top, right - left, sizes.get("c", 1))
        return np.asarray(pixels, native).reshape(shape)

    def read(box: Box) -> Array:
        firsts = range(0, sizes.get("z", 1), chunk_depth)
        return mean_of(plane for first in firsts for plane in planes(box, first))

    return Level((sizes["x"], sizes["y"]), read)
