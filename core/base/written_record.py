"""The hidden record, in each output folder, of the files that Registra wrote there.

A line holds a hash of a file's name and a hash of its content, so the record names nobody, and a
file that has been edited since no longer matches. Lines are only ever appended, so runs that share
a folder need no lock, and a run that is killed leaves the earlier lines true.
"""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

RECORD_NAME = ".registra-written"

_ASIDE = "aside"


def digest_of(content: Path | bytes) -> str:
    """Hash the whole of a file, or of what is about to become one."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()[:32]
    with content.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


class Record:
    """The files that Registra wrote in a folder and its subfolders. It is read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._aside: dict[str, set[str]] = defaultdict(set)
        with suppress(OSError):
            for line in (folder / RECORD_NAME).read_text("ascii", "replace").splitlines():
                self._take(line)

    def has_name(self, path: Path) -> bool:
        """Whether Registra ever wrote a file under this name."""
        return self._key(path) in self._digests

    def has_file(self, path: Path) -> bool:
        """Whether a file is as Registra wrote it."""
        return _matches(path, self._digests.get(self._key(path), ()))

    def is_aside(self, path: Path) -> bool:
        """Whether a file is an output that was put among inputs, and must not be taken for one."""
        return bool(self._aside) and _matches(path, self._aside.get(self._key(path), ()))

    def add(self, digests: Mapping[Path, str], aside: Collection[Path] = ()) -> None:
        """Record files, by their digests, before they are put in place."""
        lines = []
        for path, digest in digests.items():
            key, is_aside = self._key(path), path in aside
            if digest not in (self._aside if is_aside else self._digests).get(key, ()):
                lines.append(f"{key} {digest} {_ASIDE}" if is_aside else f"{key} {digest}")
        if not lines:
            return
        # In a shared folder the record may be another user's. These files then go unrecorded.
        with suppress(PermissionError), (self._folder / RECORD_NAME).open("ab") as stream:
            # The first line end closes any line that a full disk cut short.
            stream.write("".join(f"\n{line}" for line in lines).encode())
        for line in lines:
            self._take(line)

    def _take(self, line: str) -> None:
        match line.split():
            case [name, digest, *marks]:
                self._digests[name].add(digest)
                if _ASIDE in marks:
                    self._aside[name].add(digest)

    def _key(self, path: Path) -> str:
        # A folder may travel to a system that spells case and accents differently.
        name = unicodedata.normalize("NFC", path.relative_to(self._folder).as_posix()).casefold()
        return digest_of(name.encode(errors="backslashreplace"))[:16]


def without_outputs(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Return a folder's files, without the outputs that Registra put among them."""
    record = Record(folder)
    return [file for file in files if not record.is_aside(file)]


def _matches(path: Path, digests: Collection[str]) -> bool:
    try:
        return bool(digests) and path.is_file() and digest_of(path) in digests
    except OSError:
        return False
