"""Turns whatever goes wrong in a reader into one sentence that names the file."""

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
def reading_privately(path: Path) -> Iterator[None]:
    """Raise any failure as an `InputError`, without the library's message or its traceback.

    Both may hold text from the header, which must reach no project, report or log.
    """
    try:
        yield
        return
    except (RegistraError, Cancelled):
        raise
    except Unreadable as refusal:
        reason = str(refusal)
    except FileNotFoundError:
        reason = "a file that it refers to is missing." if path.exists() else "it does not exist."
    except PermissionError:
        reason = "you do not have permission to read it."
    except MemoryError:
        reason = "there is not enough memory to read it."
    except Exception:
        reason = "it is cut off or damaged."
    raise InputError(path, reason) from None


class BoundedFile(io.BufferedReader):
    """For parsers that trust a stored length: no read sets aside more than the file holds."""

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


def chosen(index: int, count: int, kind: str) -> int:
    """Return the index of a scene or series, if the file has that many."""
    if index >= count:
        raise Unreadable(f"it has no {kind} {index + 1}, only {count}.")
    return index
