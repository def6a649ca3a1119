"""Telling dropped atlases, sections, alignments and points apart."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....core.base.errors import InputError, RegistraError
from ....core.base.paths import absolute
from ....core.base.progress import Progress

_FLATTEST_ATLAS = 1 / 6  # a TIFF that is flatter than this is a section's z-stack
_FEWEST_ATLAS_PAGES = 24


@dataclass
class Dropped:
    """Files and folders, by what they hold."""

    atlases: list[Path] = field(default_factory=list)
    sections: list[Path] = field(default_factory=list)
    alignments: list[Path] = field(default_factory=list)
    points: list[Path] = field(default_factory=list)


def classify_paths(paths: list[Path], progress: Progress) -> Dropped:
    """Look into each file as far as is needed. What is nothing else counts as a section."""
    from ....core.io.alignments.files import ALIGNMENT_SUFFIXES, read_series
    from ....core.io.images.folders import image_of, is_zarr
    from ....core.io.points import POINT_SUFFIXES
    from ....core.io.points.masks import is_named_as_mask

    found = Dropped()
    for index, path in enumerate(image_of(absolute(path)) for path in paths):
        progress(index / len(paths), path.name)
        kind = found.points if path.suffix.lower() in POINT_SUFFIXES else found.sections
        if is_zarr(path):
            kind = found.sections
        elif is_named_as_mask(path):
            kind = found.points
        elif _is_atlas(path):
            kind = found.atlases
        elif path.suffix.lower() in ALIGNMENT_SUFFIXES:
            try:
                read_series(path)
                kind = found.alignments
            except InputError:
                kind = kind if kind is found.points else found.alignments
        kind.append(path)
    return found


def specimen_folders(path: Path, depth: int = 2) -> list[Path]:
    """Return the folders of images inside a folder that holds none itself, or else the path."""
    return _folders_of_images(path, depth) or [path]


def _folders_of_images(path: Path, depth: int) -> list[Path]:
    from natsort import natsorted

    from ....core.io.images import list_images

    with suppress(InputError):
        return [path] if list_images([path]) else []
    with suppress(OSError):
        inner = (each for each in path.iterdir() if each.is_dir() and each.name[0] != ".")
        return [
            found
            for each in (natsorted(inner, str) if depth else ())
            for found in _folders_of_images(each, depth - 1)
            if not _is_atlas(found)
        ]
    return []


def _is_atlas(path: Path) -> bool:
    from ....core.io.atlases.finding import find_atlas_files
    from ....core.io.atlases.formats import VOLUME_SUFFIXES, open_volume

    if not (path.is_dir() or path.name.lower().endswith(VOLUME_SUFFIXES)):
        return False
    if not path.is_dir() and path.suffix.lower() not in (".tif", ".tiff"):
        return True
    with suppress(RegistraError):
        files = find_atlas_files(path)
        volume = files.grey or files.labels or files.domains[0]
        if files.axes or volume.suffix.lower() not in (".tif", ".tiff"):
            return True
        shape = open_volume(volume).shape
        return min(shape) >= max(_FEWEST_ATLAS_PAGES, _FLATTEST_ATLAS * max(shape))
    return False
