"""Finds the images in folders, and the files that are channels of one image."""

import re
from collections.abc import Iterable
from pathlib import Path

from natsort import natsorted, ns

from ...errors import InputError
from ...project.item import Source
from ...written import without_outputs
from .refusals import reading_privately

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".jp2", ".pgm", ".ppm",
    ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".ndpi", ".scn", ".qptiff", ".bif", ".lsm",
    ".czi", ".nd2", ".lif", ".dcm",
    # Not read, but listed so that each is refused by name instead of being passed over.
    ".vsi", ".mrxs", ".heic", ".avif", ".psd", ".oir", ".oib", ".zvi", ".ims",
)  # fmt: skip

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
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        images = [file for file in visible_files(path) if file.suffix.lower() in SUFFIXES]
        images = without_outputs(path, images)
        if not images:
            raise InputError(path, "the folder holds no images.")
        found += images
    return list(dict.fromkeys(found))


def visible_files(folder: Path) -> list[Path]:
    """Return a folder's files in natural order, 2 before 10, without the system's own."""
    with reading_privately(folder):
        files = [
            file
            for file in folder.iterdir()
            if not file.name.startswith((".", "~$"))
            and file.name.lower() not in ("thumbs.db", "desktop.ini")
            and not file.is_dir()
        ]
    return natsorted(sorted(files), key=lambda file: file.stem, alg=ns.IGNORECASE)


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
