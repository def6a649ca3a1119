"""Reading the images on either side of the one on show, so that stepping to them is at once."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Generic, TypeVar

from .worker import Work, Worker

R = TypeVar("R")


class ReadAhead(Generic[R]):
    """Runs a few jobs before they are asked for, one at a time, on a thread of their own.

    A job's key must name all that its result depends on. A job that fails leaves nothing.
    """

    def __init__(self, worker: Worker, arrived: Callable[[Hashable], None]) -> None:
        self._worker, self._arrived = worker, arrived
        self.clear()

    def clear(self) -> None:
        """Drop everything."""
        self._worker.forget(id(self))
        self._wanted: Mapping[Hashable, Work[R]] = {}
        self._results: dict[Hashable, R | None] = {}
        self.running: Hashable = None

    def want(self, jobs: Mapping[Hashable, Work[R]]) -> None:
        """Have these jobs' results ready, the first one first, and keep no others."""
        self._wanted = jobs
        self._results = {key: self._results[key] for key in jobs if key in self._results}
        if self.running not in jobs:
            self._run_next()

    def get(self, key: Hashable) -> R | None:
        """Return a job's result, if it is ready."""
        return self._results.get(key)

    def put(self, key: Hashable, result: R) -> None:
        """Keep a result that was found elsewhere, until it is no longer wanted."""
        self._results[key] = result

    def _run_next(self) -> None:
        self._worker.forget(id(self))
        self.running = next((key for key in self._wanted if key not in self._results), None)
        if self.running is not None:
            keep = partial(self._keep, self.running)
            job = self._wanted[self.running]
            self._worker.latest(id(self), job, keep, lambda _: keep(None), lane="ahead")

    def _keep(self, key: Hashable, result: R | None) -> None:
        self._results[key] = result
        self._run_next()
        self._arrived(key)
