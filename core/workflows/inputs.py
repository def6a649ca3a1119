"""Listing all that a command reads, so that no output replaces it or is mistaken for it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..destination import Input, SearchedFolder
from ..errors import InputError
from ..project.eye import Eye
from ..project.project import Project
from ..project.sources import sources_of

_ABOUT_AN_ATLAS = r"(metadata|manifest|registra-atlas|structures|readme|model_info)\.\w+|meshes"


def project_inputs(project: Project) -> Iterator[Input]:
    """Yield every file of a project's items and atlas, and the folders searched for them."""
    seen = set()
    for item in project.items:
        for source in sources_of(item).values():
            for path in {source.path, *source.channel_files} - seen:
                seen.add(path)
                yield from _scan_inputs(path) if isinstance(item, Eye) else files_under(path)
    if project.atlas:
        yield from atlas_inputs(project.atlas.path, project.atlas.labels_path)


def atlas_inputs(path: Path, labels: Path | None = None) -> Iterator[Input]:
    """Yield every file of the atlas at a path, and the folder in which they are looked for."""
    from ..io.atlases.finding import find_atlas_files, may_join_atlas
    from ..io.atlases.layouts import described_folder
    from ..io.atlases.volumes import detached_data

    folder = path if path.is_dir() else path.parent
    files = [file for file in (path, labels) if file and not file.is_dir()]
    with suppress(InputError, OSError):  # An atlas that is out of reach is in no danger.
        if described_folder(folder):
            files += [f for f in folder.iterdir() if re.fullmatch(_ABOUT_AN_ATLAS, f.name.lower())]
        else:
            files.append(folder / "model_info.txt")
            yield SearchedFolder(folder, "the atlas's files", may_join_atlas)
        for file in find_atlas_files(path, labels).paths:
            files += [file, *detached_data(file)]
    for file in files:
        yield from files_under(file)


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


def files_under(path: Path, chosen: Callable[[Path], bool] = lambda file: True) -> Iterator[Path]:
    """Yield a file, or the files of a folder and its subfolders."""
    yield path
    with suppress(OSError):
        yield from filter(chosen, path.rglob("*"))


def _scan_inputs(path: Path) -> Iterator[Input]:
    """Yield a scan's files. An output folder may lie among them, and is no part of the scan."""
    is_document = path.suffix.lower() == ".xml"  # Heidelberg's B-scans lie beside theirs.
    if not (is_document or path.is_dir()):
        yield path
        return
    folder = path.parent if is_document else path

    def is_read(file: Path) -> bool:
        suffix = file.suffix.lower()
        if file.parent == folder and (is_picture(file) or suffix == ".xml"):
            return True
        # A disc's DICOM files lie in subfolders, and often have no extension.
        is_unnamed = not suffix[1:].isalpha() and not file.name.startswith(".")
        return suffix == ".dcm" or is_unnamed

    yield from files_under(folder, is_read)
    yield from searched_for_pictures([folder], "the B-scans")
