"""Arrays that are slow to build, kept on disk and shared by processes through memory maps."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from .app_folders import cache_folder
from .progress import Progress, silent
from .types import Array

if TYPE_CHECKING:  # It imports asyncio, which the window starts without.
    from filelock import BaseFileLock

MAX_CACHE_BYTES = 8 * 2**30
"""Past this, the entries that have gone unused the longest are deleted."""

_MAX_SCRATCH_IN_MEMORY = 2**28
_CHECKSUMS = "checksums.json"


def cached_arrays(
    key: str, build: Callable[[], dict[str, Array]], progress: Progress = silent
) -> dict[str, Array]:
    """Return the arrays stored under `key`, read-only, building them if absent or damaged.

    The key must name everything that the arrays depend on. While one process builds an entry,
    others wait for it, calling `progress`. If the cache cannot be written, the arrays that were
    built are returned from memory.
    """
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:20]
    entry = entries_folder() / f"{re.sub(r'[^a-z0-9]+', '-', key.lower())[:24]}-{digest}"
    if (arrays := _load(entry)) is not None:
        return arrays
    with _build_lock(entry, progress):
        if (arrays := _load(entry)) is not None:
            return arrays
        built = build()
        with suppress(OSError):
            _store(entry, built)
            _trim(keep=entry)
        return _load(entry) or built


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros for a `build` to fill. A large array lives in a file that deletes itself."""
    if np.prod(shape, dtype=float) * np.dtype(dtype).itemsize <= _MAX_SCRATCH_IN_MEMORY:
        return np.zeros(shape, dtype)
    # Not the system's temporary folder, which is often held in memory.
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def cache_size() -> int:
    """Return the number of bytes that the cached arrays take."""
    return sum(size for _, size, _ in _entries())


def clear_caches() -> int:
    """Delete every entry that is not being built, and return the number of bytes freed."""
    return sum(size for _, size, entry in _entries() if _delete(entry))


def entries_folder() -> Path:
    """Return the folder that holds a folder for each entry."""
    return cache_folder() / "arrays"


def _lock(entry: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(entry.with_suffix(".lock"))


@contextmanager
def _build_lock(entry: Path, progress: Progress) -> Iterator[None]:
    lock = _lock(entry)
    while True:
        try:
            lock.acquire(timeout=0.2)
        except TimeoutError:
            progress(0, "Waiting for another process to build a cache")
            continue
        except OSError:
            pass  # If the lock cannot be written, neither can the entry.
        break
    try:
        yield
    finally:
        lock.release()


def _load(entry: Path) -> dict[str, Array] | None:
    arrays = {}
    try:
        listing = (entry / _CHECKSUMS).read_bytes()
        for number, (name, expected) in enumerate(json.loads(listing)):
            file = entry / f"{number}.npy"
            if _checksum(file, name) != expected:
                return None
            arrays[name] = np.asarray(np.load(file, mmap_mode="r"))
    except (OSError, ValueError, TypeError):
        return None
    with suppress(OSError):
        os.utime(entry)
    return arrays or None


def _store(entry: Path, arrays: dict[str, Array]) -> None:
    """Write the arrays, then their checksums: an entry that lacks those counts as absent."""
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir(parents=True, exist_ok=True)
    checksums = []
    try:
        for number, (name, array) in enumerate(arrays.items()):
            np.save(entry / f"{number}.npy", array, allow_pickle=False)
            checksums.append((name, _checksum(entry / f"{number}.npy", name)))
        (entry / _CHECKSUMS).write_text(json.dumps(checksums))
    except BaseException:
        shutil.rmtree(entry, ignore_errors=True)
        raise


def _checksum(file: Path, name: str) -> int:
    status = file.stat()
    return _read_checksum(file, name, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1024)
def _read_checksum(file: Path, name: str, state: tuple[int, ...]) -> int:
    """Read a whole file, once in a process for as long as its `state` stays the same."""
    checksum = zlib.crc32(str(name).encode())
    with file.open("rb") as stream:
        while block := stream.read(2**18):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _entries() -> list[tuple[float, int, Path]]:
    """Return each entry's last use, size and folder, least recently used first."""
    found = []
    for entry in entries_folder().glob("*"):
        with suppress(OSError):  # It is a lock file, or another process has just deleted it.
            size = sum(file.stat().st_size for file in entry.iterdir())
            found.append((entry.stat().st_mtime, size, entry))
    return sorted(found)


def _delete(entry: Path) -> bool:
    with suppress(OSError), _lock(entry).acquire(blocking=False):
        shutil.rmtree(entry)
    return not entry.exists()


def _trim(keep: Path) -> None:
    entries = _entries()
    excess = sum(size for _, size, _ in entries) - MAX_CACHE_BYTES
    for _, size, entry in entries:
        if excess > 0 and entry != keep and _delete(entry):
            excess -= size
