"""Finding the scans and the pictures among dropped files and folders."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from natsort import natsorted

from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.base.types import Array
from ....core.base.written_record import without_outputs
from ....core.data.pictures.refusals import first_bytes, reading
from ....core.data.registration import Side
from ....core.io.images import SUFFIXES, open_image
from ....core.io.images.dicom import PICTURES
from ....core.io.images.folders import visible_files
from ....core.io.oct import OCT_SUFFIXES, dicom_disc, is_volume, list_series

MOST_IMAGES = 500
THUMBNAIL_SIDE = 96
_DEEPEST = 6
_FEWEST_BSCANS = 5
_MOST_PHOTOGRAPHS = 40  # of one size in one folder, all grey and numbered
_LAYERED = 2.5
_TOO_MANY = (
    f"There are more than {MOST_IMAGES} images here. Add fewer at a time, or list them in a table."
)


@dataclass(frozen=True, eq=False)
class Found:
    """One scan or picture. Nothing here is taken from a name.

    Attributes
    ----------
    scene
        Which of the file's series it is.
    series
        What tells it from the file's other series, or "".
    modality
        A guess from its pixels, or "".
    problem
        Why it cannot be read, or "".
    """

    path: Path
    is_scan: bool
    scene: int = 0
    series: str = ""
    side: Side | None = None
    modality: str = ""
    thumbnail: Array | None = None
    problem: str = ""


def find_images(paths: Sequence[Path], progress: Progress) -> list[Found]:
    """Look through files and folders. A folder of B-scans is one scan."""
    listed = list(islice(_list_all(paths, progress), MOST_IMAGES + 1))
    if len(listed) > MOST_IMAGES:
        raise RegistraError(_TOO_MANY)
    if not listed:
        raise RegistraError(f"{paths[0].name} holds no scan and no picture.")
    found = []
    for index, path in enumerate(dict.fromkeys(listed)):
        progress(index / len(listed), "")
        try:
            found += _describe(path)
        except RegistraError as error:
            found.append(Found(path, False, problem=str(error)))
    return found


def holds_several(folder: Path, progress: Progress) -> bool:
    """Whether a folder holds images that are not one scan, nor one DICOM disc."""
    with suppress(RegistraError):
        listed = list(islice(_list_folder(folder, progress), 2))
        return bool(listed) and folder not in listed[:1] and not dicom_disc.holds_dicom(folder)
    return False


def are_bscans(files: Sequence[Path]) -> bool:
    """Whether pictures are the B-scans of one volume: numbered, alike, and showing layers."""
    numbered = _most_numbered(files)
    if len(numbered) < _FEWEST_BSCANS:
        return False
    with suppress(RegistraError):
        pictures = [open_image(numbered[len(numbered) * part // 4]) for part in (1, 2, 3)]
        if len({picture.size for picture in pictures}) == 1:
            grey = pictures[1].read(THUMBNAIL_SIDE).mean(axis=2)
            is_layered = grey.mean(axis=1).std() > _LAYERED * grey.mean(axis=0).std()
            return is_layered or (len(numbered) > _MOST_PHOTOGRAPHS and not pictures[1].is_colour)
    return False


def _most_numbered(files: Sequence[Path]) -> list[Path]:
    """Return the most files whose names differ only in their numbers."""
    patterns = [re.sub(r"\d+", "#", file.name) for file in files]
    usual = next(iter(Counter(patterns).most_common(1)), ("",))[0]
    return [file for file, pattern in zip(files, patterns, strict=True) if pattern == usual]


def _list_all(paths: Sequence[Path], progress: Progress) -> Iterator[Path]:
    files = [path for path in paths if not path.is_dir()]
    if len({file.parent for file in files}) == 1 and are_bscans(files):
        paths = [files[0].parent, *(path for path in paths if path.is_dir())]
    for path in natsorted(paths):
        yield from _list_folder(path, progress) if path.is_dir() else [path]


def _list_folder(folder: Path, progress: Progress, depth: int = 0) -> Iterator[Path]:
    progress(0, "")
    files = without_outputs(folder, visible_files(folder))
    if any(map(_is_heidelberg_document, files)):
        yield folder
        return
    instances = {file: each for file in files if (each := dicom_disc.instance_of(file))}
    if any(each.content == "directory" for each in instances.values()):
        yield from _list_dicom(folder, dicom_disc.instances_in(folder))
        return
    yield from _list_dicom(folder, list(instances.values()))
    others = [file for file in files if file not in instances and file.suffix.lower() != ".xml"]
    pictures = [file for file in others if file.suffix.lower() in SUFFIXES]
    if are_bscans(pictures):
        yield folder
        size = open_image(_most_numbered(pictures)[0]).size
        strays = set(pictures) - set(_most_numbered(pictures))
        pictures = [file for file in pictures if file in strays and _size_of(file) != size]
    yield from (file for file in others if file in pictures or file.suffix.lower() in OCT_SUFFIXES)
    with reading(folder):
        inner = [each for each in folder.iterdir() if each.is_dir() and not each.is_symlink()]
    for subfolder in natsorted(inner) if depth < _DEEPEST else ():
        if not subfolder.name.startswith((".", "$", "__MACOSX")):
            yield from _list_folder(subfolder, progress, depth + 1)


def _list_dicom(folder: Path, instances: list[dicom_disc.Instance]) -> Iterator[Path]:
    scans = dicom_disc.scans_among(instances)
    if any(len(files) > 1 for files in scans):
        yield folder
    else:
        yield from (files[0].path for files in scans)
    yield from (each.path for each in instances if each.content in PICTURES and each.frames == 1)


def _is_heidelberg_document(file: Path) -> bool:
    with reading(file):
        return file.suffix.lower() == ".xml" and b"<HEDX" in first_bytes(file)


def _size_of(file: Path) -> tuple[int, int] | None:
    with suppress(RegistraError):
        return open_image(file).size
    return None


def _describe(path: Path) -> list[Found]:
    if not is_volume(path):
        picture = open_image(path)
        modality = "Colour" if picture.is_colour else ""
        thumbnail = picture.rgb(THUMBNAIL_SIDE)
        return [Found(path, False, side=picture.side, modality=modality, thumbnail=thumbnail)]
    names = list_series(path)
    return [
        Found(path, True, scene, name if names[1:] else "", _side_in(name), "OCT")
        for scene, name in enumerate(names)
    ]


def _side_in(series: str) -> Side | None:
    return "right" if "right eye" in series else "left" if "left eye" in series else None
