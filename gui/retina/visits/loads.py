"""What the page has read and computed, and what it wants next, within a limit of memory."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

from ....core.base.errors import RegistraError
from ...state.worker import Work, Worker

T = TypeVar("T")
MOST_BYTES = 600 * 2**20


class Loads:
    """While the page is drawn, it asks for what it needs. What is missing loads in that order.

    A value tells its size by `nbytes`, or by `parts` that do. What is on show is always kept.
    """

    def __init__(
        self, worker: Worker, loaded: Callable[[], None], most_bytes: int = MOST_BYTES
    ) -> None:
        self._worker, self._loaded, self.most_bytes = worker, loaded, most_bytes
        self._kept: dict[Hashable, Any] = {}
        self._problems: dict[Hashable, str] = {}
        self._missing: dict[Hashable, Work[Any]] = {}
        self._used: set[Hashable] = set()
        self._running: Hashable = None
        self._urgent: set[Hashable] = set()
        self._is_ahead = False

    @property
    def nbytes(self) -> int:
        """The memory that all kept values take."""
        return _weigh(self._kept.values())

    @property
    def is_waiting(self) -> bool:
        """Whether anything that is on show has yet to load."""
        return bool(self._urgent)

    def get(self, key: Hashable, work: Work[T]) -> T | None:
        """Return a value, or None until it has loaded. Raises `RegistraError` if it cannot."""
        if key in self._problems:
            raise RegistraError(self._problems[key])
        if key in self._kept:
            if not self._is_ahead or self._has_room():
                self._used.add(key)
            self._kept[key] = self._kept.pop(key)  # The longest unused come first.
            return cast(T, self._kept[key])
        if not self._is_ahead or self._has_room():
            self._missing.setdefault(key, work)
        if not self._is_ahead:
            self._urgent.add(key)
        return None

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Forget the earlier requests, take new ones, and then start on the first."""
        self._missing, self._used, self._urgent = {}, set(), set()
        yield
        for key in [key for key in self._kept if key not in self._used]:
            if self.nbytes <= self.most_bytes:
                break
            del self._kept[key]
        # A load for later may take seconds, so it gives way to what is on show.
        if self._running not in (self._urgent or self._missing):
            self.stop()
            if self._missing:
                self._running, work = next(iter(self._missing.items()))
                keep, fail = (partial(each, self._running) for each in (self._keep, self._fail))
                self._worker.latest(self, work, keep, fail)

    @contextmanager
    def ahead(self) -> Iterator[None]:
        """Ask for what may be shown next. It loads only while half of the memory is free."""
        self._is_ahead = True
        try:
            with suppress(RegistraError):  # It is reported when it is shown.
                yield
        finally:
            self._is_ahead = False

    def stop(self) -> None:
        """Cancel the load in progress."""
        self._running = None
        self._worker.forget(self)

    def try_again(self) -> None:
        """Forget the failures, since a file may be back."""
        self._problems.clear()

    def clear(self) -> None:
        """Drop everything."""
        self.stop()
        self._kept, self._problems, self._missing = {}, {}, {}

    def _has_room(self) -> bool:
        return _weigh(self._kept[key] for key in self._used) <= self.most_bytes / 2

    def _keep(self, key: Hashable, value: object) -> None:
        self._kept[key], self._running = value, None
        self._loaded()

    def _fail(self, key: Hashable, error: Exception) -> None:
        self._problems[key], self._running = self._worker.reason(error), None
        self._loaded()


def _weigh(values: Iterable[Any]) -> int:
    parts = {id(part): part for value in values for part in getattr(value, "parts", [value])}
    return sum(part.nbytes for part in parts.values())
