"""The background worker. Jobs run off the GUI thread, and their results come back on it."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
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
Work = Callable[[Progress], R]
"""A frozen request: a function that holds all its inputs, and reads nothing of the window."""
Failed = Callable[[Exception], None]
_REPORT_SECONDS = 0.05
_SHARED_PACKAGES = ("scipy.spatial", "scipy.ndimage", "...core.io.oct", "...core.io.atlases")
_importing = threading.Lock()


@dataclass(eq=False)
class Job:
    """A job in the worker's queue.

    Attributes
    ----------
    parts
        Yields each part's work when its turn comes. It runs on the window's thread.
    key
        What a display load is for. A person's job has none.
    """

    title: str
    parts: Iterator[Work[Any]]
    done: Callable[[Any], None]
    failed: Failed | None = None
    key: Hashable = None
    is_single: bool = True
    cancelled: bool = False
    reported: float = 0.0


class Worker(QObject):
    """Runs a person's jobs in order, with progress and cancel.

    Loads for the display have threads of their own, so that images still open during a long job.
    A job ends in exactly one call of `done` or `failed`, unless it is cancelled.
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
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._pending: list[Job] = []
        self._closed = self._is_running = False
        self._arrived.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        """Whether anything is running or waiting, display loads included."""
        return bool(self._pending)

    @property
    def working(self) -> bool:
        """Whether a person's job is running or waiting."""
        return any(job.key is None for job in self._pending)

    def is_pending(self, job: Job) -> bool:
        """Whether a job is running or waiting, and is still wanted."""
        return job in self._pending and not job.cancelled

    def run(
        self,
        title: str,
        job: Work[R],
        done: Callable[[R], None],
        failed: Failed | None = None,
    ) -> None:
        """Queue a job."""
        self._submit(Job(title, iter([job]), done, failed))

    def run_each(
        self,
        title: str,
        inputs: Sequence[T],
        prepare: Callable[[T], Work[R] | None],
        done: Callable[[R], None],
    ) -> Job:
        """Queue a job whose results come back one by one, so that cancelling keeps them.

        When an input's turn comes, `prepare` builds its request on the window's thread, from the
        project as it is then. It returns None to skip the input.
        """

        def run_part(work: Work[R], index: int, progress: Progress) -> R:
            part = portion(progress, index / len(inputs), (index + 1) / len(inputs))
            part(0, "")
            return work(part)

        def parts() -> Iterator[Work[R]]:
            for index, value in enumerate(inputs):
                if len(inputs) > 1:
                    job.title = f"{title} {index + 1} of {len(inputs)}"
                if work := prepare(value):
                    yield partial(run_part, work, index)

        job = Job(title, parts(), done, is_single=False)
        self._submit(job)
        return job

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
        job: Work[R],
        done: Callable[[R], None],
        failed: Failed | None = None,
        lane: str = "display",
    ) -> None:
        """Load something for the display. Earlier loads with this key are cancelled.

        Each lane is a thread. Work that nobody waits for takes another, so as to hold up no image.
        """
        self.forget(key)
        if not self._closed:
            if lane not in self._lanes:
                self._lanes[lane] = ThreadPoolExecutor(1, f"registra-{lane}")
            self._pending.append(load := Job("", iter([]), done, failed, key))
            self._lanes[lane].submit(self._execute, load, job)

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
            job.cancelled = True

    def close(self) -> None:
        """Stop everything, and wait for the threads to end."""
        self._closed = True
        self.drop_all()
        for thread in (self._jobs_thread, *self._lanes.values()):
            thread.shutdown()
        self._pending.clear()

    def _submit(self, job: Job) -> None:
        if self._closed:
            return
        is_first = not self.working
        self._pending.append(job)
        if is_first:
            self.progressed.emit(job.title, 0.0, "")
            self._arrived.emit(self.started.emit)
            self._start_next()

    def _start_next(self) -> None:
        while self.working and not self._is_running:
            job = next(job for job in self._pending if job.key is None)
            if work := None if job.cancelled else next(job.parts, None):
                self._is_running = True
                self._jobs_thread.submit(self._execute, job, work)
            else:
                self._retire(job)

    def _retire(self, job: Job) -> None:
        self._pending.remove(job)
        if job.key is None and not self.working:
            self.finished.emit()

    def _execute(self, job: Job, work: Work[Any]) -> None:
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
            ending = partial(job.done, work(progress))
        except Exception as error:
            job.is_single = True  # Its other parts are not tried.
            ending = partial(job.failed or self.failed.emit, error)
        self._arrived.emit(partial(self._end, job, ending))

    def _end(self, job: Job, ending: Callable[[], None]) -> None:
        self._is_running &= job.key is not None
        if job.is_single:
            self._retire(job)
        try:
            if not job.cancelled:
                ending()
        finally:
            if job.key is None:
                self._start_next()

    def _call(self, function: Callable[[], None]) -> None:
        if not self._closed:
            function()


def _import_shared_packages() -> None:
    """Two threads that enter one package by different modules can each find it half imported."""
    with _importing:
        for name in _SHARED_PACKAGES:
            import_module(name, __package__)
