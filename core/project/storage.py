"""The project file. docs/project-format.md describes it."""

import datetime
import gc
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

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
_ITEM_LISTS = ("sections", "eyes")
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
        with _without_collection():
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
        parts, hashed = [], hashlib.sha256()
        for part in _encode(project, self.path):
            parts.append(part)
            hashed.update(part)  # This also lets other threads run, such as the window's.
        if sum(map(len, parts)) > MAX_BYTES:
            problem = f"the project would exceed {MAX_BYTES >> 20} MB. Split it in two."
            raise InputError(self.path, problem)
        if not overwrite and self.changed_on_disk():
            raise ChangedOnDisk(self.path, "another program has changed it since it was opened.")
        _keep_older_version(self.path)
        digest = hashed.digest()
        self._known.add(digest)  # after Ctrl-C during the write, the file may hold either
        write_atomically(self.path, *parts)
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


def _encode(project: Project, path: Path) -> Iterator[bytes]:
    """Yield the file item by item, since no other thread can run while a value is encoded."""
    portable = partial(_with_own_paths, convert=partial(relative, folder=path.parent))
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "program": program_version(),
        "saved_in": path.parent,
    }
    common = project.model_copy(update={"atlas": project.atlas and portable(project.atlas)})
    document = header | {"project": common.model_dump(exclude=set(_ITEM_LISTS))}
    yield _as_json(document).removesuffix(b"}}")
    for name in _ITEM_LISTS:
        yield f',"{name}":['.encode()
        for index, item in enumerate(getattr(project, name)):
            yield b"," * bool(index) + _as_json(portable(item).model_dump())
        yield b"]"
    yield b"}}"


def _as_json(value: object) -> bytes:
    return json.dumps(value, default=_as_text, separators=(",", ":"), check_circular=False).encode()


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


@contextmanager
def _without_collection() -> Iterator[None]:
    """Spare the collector from searching a million new objects again and again for no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
        document = _parse(content)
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


def _parse(content: bytes) -> Any:
    try:
        return from_json(content)
    except ValueError:
        # The slower parser also reads a byte order mark, and a file name that is not Unicode.
        return json.loads(content)


def _with_paths(project: Project, convert: Callable[[Path], Path]) -> Project:
    """Return the project with every path in it converted."""
    converted = partial(_with_own_paths, convert=convert)
    return project.model_copy(
        update={
            "atlas": project.atlas and converted(project.atlas),
            "sections": tuple(map(converted, project.sections)),
            "eyes": tuple(map(converted, project.eyes)),
        }
    )


def _with_own_paths(model: _Model, convert: Callable[[Path], Path]) -> _Model:
    changes: dict[str, Any] = {}
    for name, value in vars(model).items():
        if isinstance(value, Path):
            changes[name] = convert(value)
        elif type(value) is Source:  # `isinstance` is slow for models.
            changes[name] = _with_own_paths(value, convert)
        elif isinstance(value, tuple) and value and isinstance(value[0], Path):
            changes[name] = tuple(map(convert, value))
    return model.model_copy(update=changes)


def _located(stored: Path, folder: Path, saved_in: Path) -> Path:
    """Find a file that moved with the project, or else stayed where it was."""
    moved_along = absolute(folder / stored)
    if folder == saved_in or os.path.exists(moved_along):  # noqa: PTH110
        return moved_along
    # If it is in neither place, keep the likelier, so that it is found when its drive is back.
    return min(moved_along, absolute(saved_in / stored), key=_missing_levels)


def _missing_levels(path: Path) -> int:
    # os.path.exists, unlike Path.exists, also answers for a name that is too long or forbidden.
    return sum(not os.path.exists(level) for level in (path, *path.parents))  # noqa: PTH110
