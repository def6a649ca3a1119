"""Turns whatever goes wrong in a reader into one sentence that names the file."""

import errno
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...base.errors import Cancelled, InputError, RegistraError
from .limits import Unreadable

# Without -noflat, every level of a pyramid would become a scene of its own.
BFCONVERT = "Bio-Formats can convert it: bfconvert -noflat -bigtiff FILE OUT.ome.tif"

# These libraries quote header fields, a patient's name among them, in their logs and warnings.
for _library in ("eyepy", "liffile", "nd2", "PIL", "pydicom", "tifffile"):
    logging.getLogger(_library).propagate = False
    logging.getLogger(_library).addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", module=rf"{_library}(\.|$)")


@contextmanager
def reading(path: Path, kind: str = "") -> Iterator[None]:
    """Raise whatever goes wrong in a reader as an `InputError` that names the file.

    The library's own message and traceback are dropped, because they may quote a patient's details
    from a header. A reader of files that hold no such details gives their `kind`, such as "JSON",
    and its errors then include the library's message.
    """
    try:
        if kind and not path.stat().st_size and path.is_file():
            raise Unreadable("the file is empty.")
        yield
    except (RegistraError, Cancelled):
        raise
    except Exception as error:
        if kind and isinstance(error, FileNotFoundError):
            path = Path(error.filename or path)
        raise InputError(path, _reason(error, path, kind)) from (error if kind else None)


def _reason(error: Exception, path: Path, kind: str) -> str:
    match error:
        case Unreadable():
            return str(error)
        case FileNotFoundError():
            return "a file that it refers to is missing." if path.exists() else "it does not exist."
        case PermissionError():
            return "you do not have permission to read it."
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return "there is not enough memory to read it."
        case OSError(errno=errno.ENOSPC):
            return "there is not enough disk space to read it."
        case _ if not kind:
            return "it is cut off or damaged."
        case IsADirectoryError():
            return f"this is a folder, not {kind}."
        case RecursionError():
            return f"it is nested far more deeply than {kind} should be."
    detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
    return f"it is damaged, cut off, or not {kind} ({detail})."


class BoundedFile(io.BufferedReader):
    """A file for parsers that trust a stored length. No read allocates more than the file holds."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self._size))


def first_bytes(path: Path) -> bytes:
    """Return the start of a file, by which its format is known whatever its extension."""
    if path.is_dir():
        raise Unreadable("it is a folder, not an image.")
    with path.open("rb") as file:
        start = file.read(512)
    if not start:
        raise Unreadable("it is empty.")
    return start


def check_index(index: int, count: int, kind: str) -> int:
    """Return the index of a scene or series, if the file has that many."""
    if index >= count:
        raise Unreadable(f"it has no {kind} {index + 1}, only {count}.")
    return index
