"""The background worker. Jobs run off the GUI thread, and their results come back on it."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from ...core.base.errors import Cancelled, RegistraError
from ...core.base.progress import Progress, portion

T = TypeVar("T")
R = TypeVar("R")
Failed = Callable[[Exception], None]
_REPORT_SECONDS = 0.05
_SHARED_PACKAGES = ("scipy.spatial", "scipy.ndimage", "..core.io.oct", "..core.io.atlases")
_importing = threading.Lock()


@dataclass(eq=False)
class _Job:
    title: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], None]
    failed: Failed | None
    key: Hashable = None
    """What a display load is for. A person's job has none."""
    cancelled: bool = False
    dropped: bool = False
    """Whether even finished parts of the job are unwanted."""
    reported: float = 0.0


class Worker(QObject):
    """Runs a person's jobs in order, with progress and cancel.

    Loads for the display have a second thread, so that images still open during a long job.
    A job gets a snapshot and must not touch a widget. Unless it is cancelled, it ends in exactly
    one call of `done` or `failed`.
    """

    progressed = Signal(str, float, str)
    """The job's title, the fraction done and the current step."""
    started = Signal()
    """A person's job was queued when there was none."""
    finished = Signal()
    """No job of a person's is left."""
    failed = Signal(Exception)
    """A job without a `failed` of its own raised this."""
    _arrived = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._jobs_thread = ThreadPoolExecutor(1, "registra-jobs")
        self._display_thread = ThreadPoolExecutor(1, "registra-display")
        self._pending: list[_Job] = []
        self._closed = False
        self._arrived.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether anything is running or waiting, display loads included."""
        return bool(self._pending)

    @property
    def working(self) -> bool:
        """Whether a person's job is running or waiting."""
        return any(job.key is None for job in self._pending)

    def run(
        self,
        title: str,
        job: Callable[[Progress], R],
        done: Callable[[R], None],
        failed: Failed | None = None,
    ) -> None:
        """Queue a job."""
        self._submit(_Job(title, job, done, failed))

    def run_each(
        self,
        title: str,
        inputs: Sequence[T],
        job: Callable[[T, Progress], R],
        done: Callable[[R], None],
    ) -> None:
        """Queue a job whose results come back one by one, so that cancelling keeps them."""

        def work(progress: Progress) -> None:
            for index, value in enumerate(inputs):
                if len(inputs) > 1:
                    record.title = f"{title} {index + 1} of {len(inputs)}"
                part = portion(progress, index / len(inputs), (index + 1) / len(inputs))
                part(0, "")
                self._arrived.emit(partial(deliver, job(value, part)))

        def deliver(result: R) -> None:
            if not record.dropped:
                done(result)

        record = _Job(title, work, lambda _: None, None)
        self._submit(record)

    def after_jobs(self, title: str, then: Callable[[], None]) -> None:
        """Call `then` once the results of the jobs queued so far are in the project."""
        self.run(title, lambda _: None, lambda _: then())

    def reason(self, error: Exception) -> str:
        """Return why a load failed, to show in its place. A fault of ours is also reported."""
        if not isinstance(error, RegistraError):
            self.failed.emit(error)
        return str(error)

    def latest(
        self,
        key: Hashable,
        job: Callable[[Progress], R],
        done: Callable[[R], None],
        failed: Failed | None = None,
    ) -> None:
        """Load something for the display. Earlier loads with this key are cancelled."""
        self.forget(key)
        self._submit(_Job("", job, done, failed, key))

    def forget(self, key: Hashable) -> None:
        """Cancel the display loads with this key."""
        for job in self._pending:
            job.cancelled |= job.key == key

    def cancel(self) -> None:
        """Stop the person's jobs, both running and waiting."""
        self.forget(None)

    def drop_all(self) -> None:
        """Stop everything and deliver nothing more, because the project is gone."""
        for job in self._pending:
            job.cancelled = job.dropped = True

    def close(self) -> None:
        """Stop everything, and wait for the threads to end."""
        self._closed = True
        self.drop_all()
        self._jobs_thread.shutdown()
        self._display_thread.shutdown()
        self._pending.clear()

    def _submit(self, job: _Job) -> None:
        if self._closed:
            return
        is_first = job.key is None and not self.working
        self._pending.append(job)
        if is_first:
            self.progressed.emit(job.title, 0.0, "")
            self._arrived.emit(self.started.emit)
        thread = self._jobs_thread if job.key is None else self._display_thread
        thread.submit(self._execute, job)

    def _execute(self, job: _Job) -> None:
        def progress(fraction: float, step: str) -> None:
            if job.cancelled:
                raise Cancelled
            if job.key is None and time.monotonic() - job.reported > _REPORT_SECONDS:
                job.reported = time.monotonic()
                self._arrived.emit(partial(self.progressed.emit, job.title, fraction, step))

        ending: Callable[[], None]
        try:
            progress(0, "")
            _import_shared_packages()
            ending = partial(job.done, job.work(progress))
        except Exception as error:
            ending = partial(job.failed or self.failed.emit, error)
        self._arrived.emit(partial(self._end, job, ending))

    def _end(self, job: _Job, ending: Callable[[], None]) -> None:
        self._pending.remove(job)
        if job.key is None and not self.working:
            self.finished.emit()
        if not job.cancelled:
            ending()

    def _call(self, function: Callable[[], None]) -> None:
        if not self._closed:
            function()


def _import_shared_packages() -> None:
    """Two threads that enter one package by different modules can each find it half imported."""
    with _importing:
        for name in _SHARED_PACKAGES:
            import_module(name, __package__)
