"""The project file. docs/project-format.md describes it."""

import datetime
import hashlib
import json
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import ValidationError

from ..base.atomic import write_atomically
from ..base.errors import InputError
from ..base.paths import absolute, relative
from ..base.types import Frozen
from ..base.version import program_version
from ..data.source import Source
from .migrations import FORMAT_VERSION, upgrade
from .project import Project

PROJECT_NAME = "project.registra"
FORMAT = "registra-project"
MAX_BYTES = 256 * 2**20

_CURRENT_HEADER = f'{{"format":"{FORMAT}","version":{FORMAT_VERSION},'.encode()
_Model = TypeVar("_Model", bound=Frozen)


class ChangedOnDisk(InputError):
    """Saving would overwrite something that was written since the file was opened."""


class ProjectFile:
    """A project's file, which remembers what it last held so as not to overwrite others' work."""

    def __init__(self, path: str | Path) -> None:
        self.path = absolute(path)
        self._known: set[bytes] = set()

    def load(self) -> Project:
        """Read the project. No image is opened."""
        content = _read(self.path)
        project = _decode(content, self.path)
        self._known = {hashlib.sha256(content).digest()}
        return project

    def changed_on_disk(self) -> bool:
        """Whether the file holds anything but what this object last read or wrote."""
        try:
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").digest() not in self._known
        except OSError:
            return False  # nothing there to lose, or else the save itself will say why it fails

    def save(self, project: Project, overwrite: bool = False) -> None:
        """Write the project whole or not at all. Raises `ChangedOnDisk` unless `overwrite`."""
        content = _encode(project, self.path)
        if not overwrite and self.changed_on_disk():
            raise ChangedOnDisk(self.path, "another program has changed it since it was opened.")
        _keep_older_version(self.path)
        digest = hashlib.sha256(content).digest()
        self._known.add(digest)  # after Ctrl-C during the write, the file may hold either
        write_atomically(self.path, content)
        self._known = {digest}


def save_project(project: Project, path: str | Path) -> None:
    """Write a project whole or not at all, in place of whatever is at `path`."""
    ProjectFile(path).save(project, overwrite=True)


def load_project(path: str | Path) -> Project:
    """Read a project from its file, or from the output folder that holds it."""
    return ProjectFile(project_path(path)).load()


def project_path(path: str | Path) -> Path:
    """Return the project file that a user means by a file or an output folder."""
    return Path(path, PROJECT_NAME) if Path(path).is_dir() else Path(path)


def _keep_older_version(path: Path) -> None:
    """Copy a file of an earlier format before it is replaced, since its release reads no later."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as stream:
            if stream.read(len(_CURRENT_HEADER)) == _CURRENT_HEADER:
                return
        content = _read(path)
        version = _document(content, path)["version"]
    except (OSError, InputError):
        return  # There is no project there to keep.
    if version == FORMAT_VERSION:
        return
    for attempt in count(1):
        name = f"{path.stem}.version-{version}" + (f"-{attempt}" if attempt > 1 else "")
        copy = path.with_name(name + path.suffix)
        if not copy.exists():
            write_atomically(copy, content)
        if copy.is_file() and copy.read_bytes() == content:
            return


def _encode(project: Project, path: Path) -> bytes:
    portable = _with_paths(project, lambda target: relative(target, path.parent))
    document = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "program": program_version(),
        "saved_in": path.parent,
        "project": portable.model_dump(),
    }
    content = json.dumps(document, default=_as_text, separators=(",", ":")).encode()
    if len(content) > MAX_BYTES:
        raise InputError(path, f"the project would exceed {MAX_BYTES >> 20} MB. Split it in two.")
    return content


def _as_text(value: PurePath | datetime.date) -> str:
    return value.as_posix() if isinstance(value, PurePath) else value.isoformat()


def _read(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(path, "it is not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(path, f"it is larger than a project may be ({MAX_BYTES >> 20} MB).")
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(path, f"there is no such project in {path.parent}.") from None
    except OSError as error:
        raise InputError(path, f"it cannot be read ({error.strerror}).") from error


def _decode(content: bytes, path: Path) -> Project:
    document = _document(content, path)
    try:
        stored = upgrade(document["project"], document["version"])
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(path, "the project is damaged: a part of it is missing.") from error
    try:
        project = Project.model_validate(stored)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, ("project", *first["loc"])))
        raise InputError(path, f"the project is damaged at {place}: {first['msg']}.") from error
    saved_in = Path(str(document.get("saved_in", path.parent)))
    return _with_paths(project, lambda stored: _located(stored, path.parent, saved_in))


def _document(content: bytes, path: Path) -> dict[str, Any]:
    """Parse the file, and check that it is a project in a version that we know."""
    try:
        document = json.loads(content)
    except RecursionError:
        raise InputError(path, "it is nested far more deeply than a project is.") from None
    except ValueError as error:
        if not content.strip():
            raise InputError(path, "the file is empty.") from error
        if content.lstrip().startswith(b"{"):
            raise InputError(path, "the project is cut off or damaged.") from error
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(path, "it is not a Registra project.")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            path,
            f"a newer Registra saved it, in format version {version}, and this one reads "
            f"up to version {FORMAT_VERSION}. Update Registra to open it.",
        )
    if type(version) is not int or version < 1:
        raise InputError(path, "the project is damaged: it has no valid format version.")
    return document


def _with_paths(project: Project, convert: Callable[[Path], Path]) -> Project:
    """Return the project with every path in it converted."""

    def converted(model: _Model) -> _Model:
        changes: dict[str, Any] = {}
        for name, value in model:
            if isinstance(value, Path):
                changes[name] = convert(value)
            elif isinstance(value, Source):
                changes[name] = converted(value)
            elif isinstance(value, tuple) and value and isinstance(value[0], Path):
                changes[name] = tuple(map(convert, value))
        return model.model_copy(update=changes)

    return project.model_copy(
        update={
            "atlas": project.atlas and converted(project.atlas),
            "sections": tuple(map(converted, project.sections)),
            "eyes": tuple(map(converted, project.eyes)),
        }
    )


def _located(stored: Path, folder: Path, saved_in: Path) -> Path:
    """Find a file that moved with the project, or else stayed where it was."""
    moved_along = absolute(folder / stored)
    if folder == saved_in:
        return moved_along
    # If it is in neither place, keep the likelier, so that it is found when its drive is back.
    return min(moved_along, absolute(saved_in / stored), key=_missing_levels)


def _missing_levels(path: Path) -> int:
    # os.path.exists, unlike Path.exists, also answers for a name that is too long or forbidden.
    return sum(not os.path.exists(level) for level in (path, *path.parents))  # noqa: PTH110
