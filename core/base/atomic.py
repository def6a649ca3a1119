"""Replacing a file so that it is always whole: the old content or the new."""

import contextlib
import errno
import os
import shutil
import time
import uuid
from functools import lru_cache
from pathlib import Path

from .errors import InputError

_DRAFTS = ".registra-draft-"
_ABANDONED_AFTER_S = 600


def write_atomically(path: Path, *parts: bytes) -> None:
    """Write a file. A crash, a full disk or a read-only folder leaves the old one as it was."""
    target = path.resolve()  # Write through a link, not over it.
    draft = target.with_name(_DRAFTS + uuid.uuid4().hex)
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(b"".join(parts))  # A pipe or device is written to, never replaced.
            return
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "the file is read-only")
        with draft.open("xb") as stream:
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
        with contextlib.suppress(OSError):  # The file is new, or the file system has no modes.
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        reason = f"it could not be saved in {path.parent} ({error.strerror})."
        reason += " That file is as it was." * os.path.exists(target)  # noqa: PTH110
        raise InputError(path, reason) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink(missing_ok=True)
    _remove_abandoned_drafts(target.parent)


@lru_cache  # Each folder is searched once, since it may hold thousands of files.
def _remove_abandoned_drafts(folder: Path) -> None:
    """Remove what killed processes left. A recent draft may be another process's save."""
    with contextlib.suppress(OSError):
        for draft in folder.glob(f"{_DRAFTS}*"):
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                draft.unlink()
