"""Comparing file names as other programs and other computers write them."""

import re
import unicodedata
from collections.abc import Sequence

_SUFFIX = re.compile(r"(\.ome)?\.[a-z][a-z0-9]{1,6}$")


def name_parts(path: object) -> tuple[str, ...]:
    """Return a Windows or Unix path's folders and name, with one case and one form of accent."""
    text = unicodedata.normalize("NFC", str(path).strip()).casefold()
    return tuple(part for part in re.split(r"[\\/]", text) if part not in ("", ".", "..")) or ("",)


def stem_of(name: str) -> str:
    """Return a lower-case name without its extension. In `bregma-1.5`, `.5` is none."""
    return _SUFFIX.sub("", name)


def distinct_stems(stems: Sequence[str]) -> list[str]:
    """Return the stems for outputs, numbering those that would overwrite another."""
    given = {stem.casefold() for stem in stems}
    used: dict[str, str] = {}
    for stem in stems:
        name, number = stem, 1
        while name.casefold() in used or (number > 1 and name.casefold() in given):
            number += 1
            name = f"{stem}-{number}"
        used[name.casefold()] = name
    return list(used.values())


def serial_number(name: str) -> int | None:
    """Return the number in a name such as `brain_s012.png`."""
    numbers = re.findall(r"_s(\d{1,9})(?!\d|[a-z]{2})", name, re.IGNORECASE)
    return int(numbers[-1]) if numbers else None
