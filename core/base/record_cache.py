"""Thousands of small results that are slow to compute, kept on disk in one file."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .caches import entries_folder


class RecordCache:
    """Bytes by key. A cache that is damaged, or cannot be written, is merely empty.

    It is one of the entries of `caches`, so it is counted, trimmed and cleared with them.
    """

    def __init__(self, database: sqlite3.Connection | None) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        """Return the record of this key, if it is there and whole."""
        if self._database is None:
            return None
        with suppress(sqlite3.Error, zlib.error, TypeError):
            query = "SELECT content FROM records WHERE key = ?"
            return zlib.decompress(self._database.execute(query, [key]).fetchone()[0])
        return None

    def put(self, key: str, content: bytes) -> None:
        """Keep a record. zlib's checksum is what shows later that it is whole."""
        if self._database is not None:
            with suppress(sqlite3.Error):
                row = key, zlib.compress(content, 1)
                self._database.execute("REPLACE INTO records VALUES (?, ?)", row)


@contextmanager
def open_records(name: str) -> Iterator[RecordCache]:
    """Open the cache of this name, for use on the calling thread."""
    file, database = entries_folder() / name / "records.sqlite", None
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        os.utime(file.parent)
        database = sqlite3.connect(file, timeout=2, isolation_level=None)
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA journal_mode = TRUNCATE")  # Deleting it each time is slow.
        database.execute("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, content BLOB)")
    except (OSError, sqlite3.OperationalError):
        pass  # It is read-only or busy, and may still be read.
    except sqlite3.DatabaseError:
        with suppress(OSError):
            file.write_bytes(b"")  # It is damaged, so the next job starts a new one.
    try:
        yield RecordCache(database)
    finally:
        if database is not None:
            database.close()
