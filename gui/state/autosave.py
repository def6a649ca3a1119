"""A copy of unsaved work, kept in the user's data folder in case the program dies."""

import contextlib
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from ...core.base.app_folders import data_folder
from ...core.base.errors import RegistraError
from ...core.base.progress import Progress
from ...core.project.project import Project
from ...core.project.storage import save_project
from .document import Document
from .worker import Worker

_DELAY_MS, _LONGEST_DELAY_MS = 3000, 20_000
_REST = 10
"""The wait is this many times the last write, so that a large study does not keep the disk busy."""


@dataclass(frozen=True)
class RecoveryFile:
    """One window's autosave."""

    path: Path

    @property
    def origin(self) -> Path | None:
        """The project's own file, if it had one."""
        note = self.path.with_suffix(".origin")
        return Path(note.read_text("utf-8", "surrogateescape")) if note.exists() else None

    @property
    def time(self) -> float:
        """When it was written."""
        return self.path.stat().st_mtime

    def lock(self) -> QLockFile:
        """Return the lock that its window holds. The lock lapses when that process ends."""
        lock = QLockFile(str(self.path.with_suffix(".lock")))
        lock.setStaleLockTime(0)
        return lock

    def write(self, project: Project, origin: Path | None) -> None:
        """Store a project."""
        note = self.path.with_suffix(".origin")
        if origin:
            note.write_text(str(origin), "utf-8", "surrogateescape")
        else:
            note.unlink(missing_ok=True)
        save_project(project, self.path)

    def discard(self) -> None:
        """Delete it."""
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(".origin").unlink(missing_ok=True)


def find_abandoned() -> list[RecoveryFile]:
    """Return the autosaves whose windows are gone, newest first."""
    found = map(RecoveryFile, (data_folder() / "autosave").glob("*.registra"))
    return sorted((r for r in found if r.lock().tryLock(0)), key=lambda r: r.time, reverse=True)


class Autosave(QObject):
    """Writes the document a few seconds after each change, for as long as it is unsaved."""

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__()
        self._document, self._worker = document, worker
        self._recovery = RecoveryFile(data_folder() / "autosave" / f"{uuid.uuid4().hex}.registra")
        self._lock = self._recovery.lock()
        self._timer = QTimer(self, singleShot=True)
        self._delay_ms = _DELAY_MS
        self._timer.timeout.connect(self.write)
        document.changed.connect(self._schedule)

    def write(self, then: Callable[[], None] = lambda: None) -> None:
        """Bring the copy up to date in the background, and call `then` if that worked."""
        job = self._job()

        def timed(progress: Progress) -> float:
            began = time.monotonic()
            job()
            return time.monotonic() - began

        def done(seconds: float) -> None:
            self._delay_ms = min(max(round(1000 * _REST * seconds), _DELAY_MS), _LONGEST_DELAY_MS)
            then()

        self._worker.latest(self, timed, done, self._failed, lane="autosave")

    def close(self) -> None:
        """Bring the copy up to date now, and let go of it. Close the worker first."""
        self._timer.stop()
        with contextlib.suppress(OSError, RegistraError):  # no window is left to say so in
            self._job()()
        self._lock.unlock()

    def _job(self) -> Callable[[], None]:
        if not self._document.history.modified:
            return self._recovery.discard
        project, origin = self._document.committed, self._document.path

        def store() -> None:
            self._recovery.path.parent.mkdir(parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            self._recovery.write(project, origin)

        return store

    def _schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start(self._delay_ms)

    def _failed(self, error: Exception) -> None:
        self._document.notify(f"Autosave failed, so save your work yourself. {error}")
