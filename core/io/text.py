"""Reading users' text files: plain, JSON and XML."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..base.errors import InputError
from ..data.pictures.refusals import reading

MAX_TEXT_BYTES = 2**30

# Left to choose among all that it knows, chardet reads a Western table's lone "µm" as Chinese.
# None of its other options (eras, supersets, more encodings) read more short tables correctly.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "koi8-r", "cp866", "cp932"),
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def read_text(path: Path) -> str:
    """Return the text of a file in Unicode, or in a Latin, Cyrillic or Japanese code page."""
    with reading(path, "a text file"):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(path, f"it is larger than the limit of {MAX_TEXT_BYTES >> 30} GB.")
        data = path.read_bytes()
        if data.isascii() and b"\0" not in data:
            return data.decode()  # Most files are, and chardet takes a tenth of a second to start.
        import chardet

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
