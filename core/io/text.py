"""Reading users' text files: plain, JSON and XML."""

import errno
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import chardet

from ..base.errors import Cancelled, InputError, RegistraError

MAX_TEXT_BYTES = 2**30

# Left to choose among all that it knows, chardet reads a Western table's lone "µm" as Chinese.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "koi8-r", "cp866", "cp932"),
)
_SHORTAGES = {errno.ENOMEM: "memory", errno.ENOSPC: "disk space"}
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a missing or damaged file into an error that names it."""
    try:
        if not path.stat().st_size and path.is_file():
            raise InputError(path, "the file is empty.")
        yield
    except (RegistraError, Cancelled):
        raise
    except FileNotFoundError as error:
        raise InputError(error.filename or path, "no such file or folder.") from error
    except IsADirectoryError as error:
        raise InputError(path, f"this is a folder, not {kind}.") from error
    except PermissionError as error:
        raise InputError(path, "permission to read it was denied.") from error
    except RecursionError as error:
        raise InputError(path, f"it is nested far more deeply than {kind} should be.") from error
    except Exception as error:
        code = errno.ENOMEM if isinstance(error, MemoryError) else getattr(error, "errno", None)
        if code in _SHORTAGES:
            raise InputError(path, f"there is not enough {_SHORTAGES[code]} to read it.") from error
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(path, f"it is damaged, cut off, or not {kind} ({detail}).") from error


def read_text(path: Path) -> str:
    """Return the text of a file in Unicode, or in a Latin, Cyrillic or Japanese code page."""
    with reading(path, "a text file"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(path, f"it is larger than the limit of {MAX_TEXT_BYTES >> 30} GB.")
        data = path.read_bytes()
        found = chardet.detect(data, max_bytes=MAX_TEXT_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None or "\0" in (text := data.decode(found["encoding"])):
            raise InputError(path, "it is not a text file. Save a table as CSV UTF-8.")
    return text


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Return the content of a JSON file. `object_hook` is that of `json.loads`."""
    with reading(path, "JSON"):
        return json.loads(read_text(path), object_hook=object_hook)


def read_xml(path: Path) -> ElementTree.Element:
    """Return the root of an XML file, allowing the bare `&` that QuickNII and ImageJ write."""
    with reading(path, "XML"):
        text = read_text(path)
        if "<!ENTITY" in text:
            raise InputError(path, "it declares XML entities, which are not read.")
        return ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", text).lstrip())
