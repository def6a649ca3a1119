"""Finds the images in folders, and the files that are channels of one image."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

from ...base.errors import InputError
from ...base.written_record import without_outputs
from ...data.pictures.refusals import reading
from ...data.source import Source

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".jp2", ".pgm", ".ppm",
    ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".bif", ".lsm",
    ".czi", ".nd2", ".lif", ".vsi", ".dcm", ".zarr",
    # These are not read. They are listed so that each gets an error instead of being skipped.
    ".mrxs", ".heic", ".avif", ".psd", ".oir", ".oib", ".zvi", ".ims",
)  # fmt: skip

_ZARR_HEADERS = ("zarr.json", ".zgroup", ".zattrs")
_MOST_ZARR_FILES = 1024

_STAINS = re.compile(
    r"(?<![a-z])(?:dapi|hoechst|e?gfp|[rcy]fp|fitc|tritc|cy[2357]|txred|mcherry|tdtomato"
    r"|(?:af|alexa)\d{3}|red|green|blue)(?![a-z])",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?<![a-z])(?:channel|ch|c|w)[ _=]?\d{1,2}(?!\d)", re.IGNORECASE)


def list_images(paths: Iterable[Path]) -> list[Path]:
    """Expand folders into their images, in natural order, each file once.

    A file that is named outright is always kept, even a missing one, so that it gets its own error.
    """
    found: list[Path] = []
    for path in map(image_of, map(Path, paths)):
        if not path.is_dir() or is_zarr(path):
            found.append(path)
            continue
        images = [
            entry
            for entry in _visible_entries(path)
            if (is_zarr(entry) if entry.is_dir() else entry.suffix.lower() in SUFFIXES)
        ]
        images = without_outputs(path, images)
        if not images:
            raise InputError(path, "the folder holds no images.")
        found += images
    return list(dict.fromkeys(found))


def visible_files(folder: Path) -> list[Path]:
    """Return a folder's files in natural order, 2 before 10, without the system's own."""
    return [entry for entry in _visible_entries(folder) if not entry.is_dir()]


def is_zarr(path: Path) -> bool:
    """Whether a path is a Zarr folder, which is one image and not a folder of them."""
    has_header = (os.path.isfile(path / name) for name in _ZARR_HEADERS)  # noqa: PTH113
    return path.is_dir() and (path.suffix.lower() == ".zarr" or any(has_header))


def image_of(path: Path) -> Path:
    """Return the Zarr folder for its header, which is all that a file dialog can choose."""
    return path.parent if path.name in _ZARR_HEADERS else path


def zarr_files(folder: Path) -> list[Path]:
    """Return the files that tell one Zarr image from another: all, or an even sample of many.

    The labels and tables that other programs add later are no part of the image.
    """
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"labels", "tables"})
        files += [(parent, n) for n in sorted(names) if n.startswith(".z") or _is_visible(n)]
    return [Path(*file) for file in files[:: len(files) // _MOST_ZARR_FILES + 1]]


def _visible_entries(folder: Path) -> list[Path]:
    with reading(folder):
        entries = [entry for entry in folder.iterdir() if _is_visible(entry.name)]
    return natsorted(sorted(entries), key=lambda entry: entry.stem, alg=ns.IGNORECASE)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in ("thumbs.db", "desktop.ini")


def group_channel_files(paths: Iterable[Path]) -> list[Source]:
    """Make one source of files whose names differ only in a channel: `_ch01`, `C2-`, `_DAPI`."""
    groups: dict[Path, list[Path]] = {}
    for path in paths:
        groups.setdefault(_without_channel(path), []).append(path)
    return [Source(path=first, channel_files=tuple(rest)) for first, *rest in groups.values()]


def _without_channel(path: Path) -> Path:
    """Blank the channel in a name. Any other numbered token names a cage or a well."""
    stem = _STAINS.sub("*", path.stem)
    if numbered := list(_NUMBERED.finditer(stem)):
        is_fiji_prefix = re.match(r"C\d-", stem) and not numbered[-1][0].lower().startswith("ch")
        token = numbered[0 if is_fiji_prefix else -1]
        stem = f"{stem[: token.start()]}*{stem[token.end() :]}"
    return path.with_name(stem + path.suffix)
