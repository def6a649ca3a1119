"""Listing all that a command reads, so that no output replaces it or is mistaken for it."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..base.destination import Input, SearchedFolder
from ..base.errors import InputError
from ..project.project import Project
from ..project.sources import sources_of

_ZARR_HEADERS = ("zarr.json", ".zgroup", ".zattrs")
_ABOUT_AN_ATLAS = r"(metadata|manifest|registra-atlas|structures|readme|model_info)\.\w+|meshes"


def project_inputs(project: Project) -> Iterator[Input]:
    """Yield every file of a project's items and atlas, and the folders searched for them."""
    sources = [source for item in project.items for source in sources_of(item).values()]
    for path in {path for source in sources for path in (source.path, *source.channel_files)}:
        # Of the folders that stand for an image, only Zarr's is one. Others were named by mistake.
        is_zarr = any(os.path.exists(path / name) for name in _ZARR_HEADERS)  # noqa: PTH110
        yield from _files_under(path) if is_zarr else [path]
    yield from scan_inputs({eye.source.path for eye in project.eyes})
    if project.atlas:
        yield from atlas_inputs(project.atlas.path, project.atlas.labels_path)


def scan_inputs(scans: Collection[Path]) -> Iterator[Input]:
    """Yield every file of these OCT scans, and the folders in which their B-scans lie."""
    yield from scans
    folders = {scan for scan in scans if os.path.isdir(scan)}  # noqa: PTH112
    discs = {scan.parent for scan in scans if scan.stem.upper().startswith("DICOMDIR")}
    documented = {scan.parent for scan in scans if scan.suffix.lower() == ".xml"}
    for folder in folders | documented:
        yield from (file for file in folder.glob("*") if is_picture(file) or file.match("*.xml"))
        yield from searched_for_pictures([folder], "the B-scans")
    for folder in folders | discs:
        yield from filter(_may_be_dicom, _files_under(folder))


def atlas_inputs(path: Path, labels: Path | None = None) -> Iterator[Input]:
    """Yield every file of the atlas at a path, and the folder in which they are looked for."""
    from ..io.atlases.finding import find_atlas_files, may_join_atlas
    from ..io.atlases.layouts import read_folder_layout
    from ..io.atlases.volumes import detached_data

    folder = path if path.is_dir() else path.parent
    files = [file for file in (path, labels) if file and not file.is_dir()]
    with suppress(InputError, OSError):  # An atlas that is out of reach is in no danger.
        if read_folder_layout(folder):
            files += [f for f in folder.iterdir() if re.fullmatch(_ABOUT_AN_ATLAS, f.name.lower())]
        else:
            files.append(folder / "model_info.txt")
            yield SearchedFolder(folder, "the atlas's files", may_join_atlas)
        for file in find_atlas_files(path, labels).paths:
            files += [file, *detached_data(file)]
    for file in files:
        yield from _files_under(file)


def picture_folders(project: Project) -> set[Path]:
    """Return the folders that hold a project's sections and photographs."""
    return {source.path.parent for item in project.items for source in sources_of(item).values()}


def searched_for_pictures(folders: Iterable[Path], holds: str) -> list[SearchedFolder]:
    """Say that any picture in these folders would be read."""
    return [SearchedFolder(folder, holds, is_picture) for folder in folders]


def is_picture(path: Path) -> bool:
    """Whether listing a folder's images would take this file."""
    from ..io.images import SUFFIXES

    return path.suffix.lower() in SUFFIXES


def _files_under(path: Path) -> Iterator[Path]:
    """Yield a file, or the files of a folder and its subfolders."""
    yield path
    with suppress(OSError):
        yield from path.rglob("*")


def _may_be_dicom(file: Path) -> bool:
    """Whether a file in a scan's folder is named as a disc's are. Results may lie there too."""
    suffix = file.suffix.lower()
    return suffix == ".dcm" or not (suffix[1:].isalpha() or file.name.startswith("."))
