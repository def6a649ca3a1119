"""Adding an atlas to the installed ones, whole or not at all."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ...base.destination import Destination
from ...base.errors import InputError, RegistraError
from ...base.paths import absolute
from ...base.progress import Progress, portion, silent
from ...base.types import Triple
from ...base.written_record import Record, digest_of
from ...data.pictures.refusals import reading
from .files import AtlasFiles
from .finding import find_atlas_files
from .installed import atlases_folder
from .layouts import MANIFEST, read_folder_layout
from .opening import OpenedAtlas, open_atlas, voxel_triple
from .volumes import detached_data

_STAGING = ".incoming-"
_ABANDONED_AFTER_S = 24 * 3600


def import_atlas(
    path: str | Path,
    name: str | None = None,
    voxel_um: float | Triple | None = None,
    labels_path: Path | None = None,
    table_path: Path | None = None,
    stage: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    replace_files: bool = False,
) -> OpenedAtlas:
    """Copy an atlas's files into Registra's own folder, so that it opens by name.

    `labels_path`, `table_path` (the structures' names), `voxel_um` and `stage` replace what is
    found beside the volume.
    """
    files = find_atlas_files(absolute(path), absolute(labels_path) if labels_path else None)
    files = files.replace(
        name=name or files.name,
        table=absolute(table_path) if table_path else files.table,
        voxel_um=voxel_triple(voxel_um) or files.voxel_um,
        stage=stage or files.stage,
    )
    with installing(files.name, overwrite, portion(progress, 0.2, 1), replace_files) as folder:
        copied = _copy_files(files, folder, portion(progress, 0, 0.2))
        (folder / MANIFEST).write_text(copied.model_dump_json(indent=1), "utf-8")
    return open_atlas(atlases_folder() / files.name)


@contextmanager
def installing(
    name: str, overwrite: bool, progress: Progress, replace_files: bool = False
) -> Iterator[Path]:
    """Yield a hidden folder to fill. It becomes the atlas `name` only once it has been opened."""
    if not re.fullmatch(r"\w([\w .+()-]{0,98}[\w)])?", name):
        raise RegistraError(
            f'"{name}" cannot name an atlas. Use letters, digits, ".", "-" and "_".'
        )
    target = atlases_folder() / name
    if target.exists() and not overwrite:
        raise RegistraError(f"An atlas named {name} is installed already. Choose another name.")
    try:
        _check_replaceable(target, replace_files)
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent)
        with tempfile.TemporaryDirectory(
            prefix=_STAGING, dir=target.parent, ignore_cleanup_errors=True
        ) as staging:
            folder = Path(staging, name)
            folder.mkdir()
            yield folder
            open_atlas(folder, progress=progress)
            Record(folder).add({file: digest_of(file) for file in _files_in(folder)})
            with FileLock(target.parent / ".lock"):
                if overwrite and target.exists():
                    target.rename(Path(staging, ".replaced"))
                folder.rename(target)
    except OSError as error:
        raise InputError(name, f"it could not be installed ({error.strerror or error}).") from error


def _check_replaceable(installed: Path, replace_files: bool) -> None:
    """Refuse to replace an atlas whose folder also holds a user's own files."""
    listed = {installed / MANIFEST, installed / "metadata.json"}
    with suppress(InputError):
        described = read_folder_layout(installed)
        # The first release kept no record, so the atlas's own list of files is used instead.
        for file in described.paths if described else ():
            listed |= {file, *detached_data(file)}
    destination = Destination(installed, tuple, replace_files, listed.__contains__)
    destination.check(_files_in(installed))


def _files_in(folder: Path) -> list[Path]:
    """List an atlas folder's files, less a file manager's own and the record of them."""
    return [file for file in folder.rglob("[!.]*") if file.is_file()]


def _remove_abandoned(folder: Path) -> None:
    """Remove what killed processes left. A recent folder may be another process's download."""
    for staging in folder.glob(f"{_STAGING}*"):
        if time.time() - staging.stat().st_mtime > _ABANDONED_AFTER_S:
            shutil.rmtree(staging, ignore_errors=True)


def _copy_files(files: AtlasFiles, folder: Path, progress: Progress) -> AtlasFiles:
    """Copy the files, and return them with paths relative to `folder`."""
    copies: dict[Path, Path] = {}
    for number, file in enumerate(files.paths):
        progress(number / len(files.paths), f"Copying {file.name}")
        # Domains in different folders may share a name, and a domain's name is its structure's.
        copies[file] = Path(f"{number}-more" if (folder / file.name).exists() else "", file.name)
        (folder / copies[file]).parent.mkdir(exist_ok=True)
        with reading(file, "part of an atlas"):
            parts = [file, *detached_data(file)]
        for part in parts:
            copy = shutil.copytree if part.is_dir() else shutil.copyfile
            copy(part, (folder / copies[file]).with_name(part.name))
    moved = {key: copies[value] for key, value in files if isinstance(value, Path)}
    return files.replace(**moved, domains=[copies[domain] for domain in files.domains])
