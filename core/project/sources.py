"""Noticing that an item's files are missing or changed, and linking to them again."""

import contextlib
import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from ..base.errors import InputError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..data.source import Source
from ..data.verdict import Verdict
from .item import Item
from .project import Project
from .section import Section

_Item = TypeVar("_Item", bound=Item)

_HASHED_BYTES = 32 * 2**20  # A file or folder larger than this is sampled.
_SAMPLE_BYTES = 2**14
_AT_REST_S = 3


def sources_of(item: Item) -> dict[str, Source]:
    """Return an item's sources by field name: `source`, and an eye's `fundus`."""
    return {name: value for name, value in vars(item).items() if type(value) is Source}


def content_digest(source: Source) -> str:
    """Hash a source's content. Its name and dates play no part."""
    digest = hashlib.sha256()
    for path in (source.path, *source.channel_files):
        try:
            files = _files_in(path) if path.is_dir() or "DICOMDIR" in path.name.upper() else [path]
            for file in files:
                digest.update(_file_digest(file, _HASHED_BYTES // len(files)))
        except FileNotFoundError:
            raise InputError(path, f"there is no such file in {path.parent}.") from None
        except OSError as error:
            raise InputError(path, f"it cannot be read ({error.strerror}).") from error
    return digest.hexdigest()[:32]


def with_digests(item: _Item) -> _Item:
    """Return the item with the present digest of each of its files that can be read."""
    for name, source in sources_of(item).items():
        with contextlib.suppress(InputError):
            item = item.replace(**{name: source.replace(digest=content_digest(source))})
    return item


def is_missing(source: Source) -> bool:
    """Whether any of a source's files is gone. This reads none of them."""
    return not all(map(os.path.exists, (source.path, *source.channel_files)))


def has_changed(source: Source) -> bool:
    """Whether a source's files are there, and hold something else than when they were read."""
    is_known = bool(source.digest) and not is_missing(source)
    return is_known and _digest_if_readable(source) != source.digest


def file_stamp(source: Source) -> str:
    """Return what changes whenever a source or one of its files does. This reads none of them."""
    stamp = repr(source)
    for path in (source.path, *source.channel_files):
        with contextlib.suppress(OSError):
            status = path.stat()
            stamp += f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return stamp


def source_problem(item: Item, read: bool = True) -> str:
    """Say which of an item's files is missing or changed, or return "" if none is.

    Without `read`, no file is opened, so only missing ones are noticed.
    """
    for source in sources_of(item).values():
        if is_missing(source):
            return f"{source.path.name} is missing. Relink it."
    return _change_in_files(item) if read else ""


def reported_verdict(item: Item) -> Verdict:
    """Return an item's verdict, which is doubtful if a picture has changed since it was found.

    A file that is merely out of reach casts no doubt on a result.
    """
    verdict = item.verdict()
    change = "" if verdict.status == "failed" else _change_in_files(item)
    return Verdict(status="check", message=change) if change else verdict


def relink_source(item: _Item, field: str, path: str | Path) -> _Item:
    """Point one of an item's sources at a file that the user chose.

    The digest stays, so that `source_problem` still tells if it is another picture.
    `with_digests` accepts it as it is.
    """
    return item.replace(**{field: _move_source(sources_of(item)[field], absolute(path))})


def relink_from_folder(
    project: Project, folder: str | Path, progress: Progress = silent
) -> Project:
    """Find the project's missing and changed files in a folder and its subfolders.

    A file is taken only if its content is the same, under its old name or a new one. One that
    was never read, so has no digest, is taken if it is the only one with its name.
    """
    by_suffix: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(absolute(folder).rglob("*")):
        progress(0, "Listing files")
        by_suffix[path.suffix.casefold()].append(path)
    digests: dict[Source, str] = {}

    def search(source: Source, done: float) -> Path | None:
        alike = by_suffix[source.path.suffix.casefold()]
        named = [path for path in alike if path.name.casefold() == source.path.name.casefold()]
        if not source.digest:
            return named[0] if len(named) == 1 else None
        for path in (*named, *alike):
            progress(done, f"Looking for {source.path.name}")
            candidate = _move_source(source, path)
            key = Source(path=path, channel_files=candidate.channel_files)
            if key not in digests:
                digests[key] = _digest_if_readable(key)
            if digests[key] == source.digest:
                return path
        return None

    items = []
    for index, item in enumerate(project.items):
        progress(index / len(project.items), "Checking files")
        for field, source in sources_of(item).items():
            lost = is_missing(source) or source.digest not in ("", _digest_if_readable(source))
            if lost and (found := search(source, index / len(project.items))):
                item = relink_source(item, field, found)
        items.append(item)
    return project.with_items(items)


def _change_in_files(item: Item) -> str:
    for source in sources_of(item).values():
        if has_changed(source):
            return f"{source.path.name} has changed since it was registered."
    return _size_problem(item) if item.manual and not item.source.digest else ""


def _size_problem(item: Item) -> str:
    """Check an image that turned up after its alignment was imported, so has no digest."""
    from ..io.images import open_image  # The window starts faster without the readers.

    with contextlib.suppress(InputError):
        if isinstance(item, Section) and open_image(item.source).size != item.size:
            return f"{item.source.path.name} is not the size that it was aligned at. Import again."
    return ""


def _move_source(source: Source, path: Path) -> Source:
    """Move a source to `path`. Its channel files keep their places relative to it."""
    channels: Iterable[Path] = (
        absolute(path.parent / os.path.relpath(file, source.path.parent))
        for file in source.channel_files
    )
    return source.replace(path=path, channel_files=tuple(channels))


def _digest_if_readable(source: Source) -> str:
    try:
        return content_digest(source)
    except InputError:
        return ""


def _files_in(folder: Path) -> list[Path]:
    """List the files of a Zarr image, a folder of B-scans, or a DICOM disc."""
    from ..io.images.folders import is_zarr, zarr_files
    from ..io.oct import scan_files

    return zarr_files(folder) if is_zarr(folder) else scan_files(folder)


def _file_digest(path: Path, budget: int) -> bytes:
    stat = path.stat()
    if not path.is_file():
        raise InputError(path, "it is not an ordinary file.")
    # A file's times are coarse, so one that was just written could change again unnoticed.
    is_at_rest = time.time() - max(stat.st_mtime, stat.st_ctime) > _AT_REST_S
    read = _cached_digest if is_at_rest else _cached_digest.__wrapped__
    return read(path, budget, stat.st_size, (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=2**16)
def _cached_digest(path: Path, budget: int, size: int, revision: tuple[int, ...]) -> bytes:
    with path.open("rb") as stream:
        if size <= max(budget, 2 * _SAMPLE_BYTES):
            return hashlib.file_digest(stream, "sha256").digest()
        digest = hashlib.sha256(str(size).encode())
        samples = min(max(budget // _SAMPLE_BYTES, 2), 128)
        for sample in range(samples):
            stream.seek((size - _SAMPLE_BYTES) * sample // (samples - 1))
            digest.update(stream.read(_SAMPLE_BYTES))
        return digest.digest()
