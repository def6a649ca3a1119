"""Each item's status, which also answers for its files."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from ...core.base.progress import Progress
from ...core.data.source import Source
from ...core.data.verdict import Verdict
from ...core.project.item import Item
from ...core.project.sources import source_problem, sources_of
from .worker import Worker

_BATCH_SECONDS = 0.05
_URGENCY = {"failed": 0, "check": 1, "ok": 2, "waiting": 3}
_COUNTED_AS = {"ok": "ok", "check": "to check", "failed": "failed", "waiting": "not run"}
_Files = tuple[Source, ...]


class _Entry(NamedTuple):
    item: Item
    verdict: Verdict
    files: _Files
    status: str
    """Whatever the files are."""


class Statuses(QObject):
    """Remembers verdicts, which are slow to find, and checks every file in the background."""

    changed = Signal()
    """A file was found to be missing or changed, or to be so no longer."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self.clear()

    def clear(self) -> None:
        """Forget all that is known, for another project."""
        self._entries: dict[str, _Entry] = {}
        self._unchecked: dict[_Files, Item] = {}
        self._problems: dict[_Files, str] = {}
        self._items: Sequence[Item] = ()
        self._on_show: _Files = ()
        self._is_checking = False
        self._summary: tuple[object, str] = None, ""

    def status(self, item: Item) -> tuple[str, Verdict]:
        """Return an item's status, or `waiting` if nothing has run, and its verdict."""
        _, verdict, files, status = self._entry(item)
        if self._problems and status == "ok" and files in self._problems:
            return "check", verdict.replace(status="check", confidence=0)
        return status, verdict

    def file_problem(self, item: Item) -> str:
        """Say which of an item's files is known to be missing or changed, or return ""."""
        return self._problems.get(self._entry(item).files, "") if self._problems else ""

    def urgency(self, item: Item) -> tuple[bool, int, float]:
        """Return a key that sorts the least trustworthy first, and the excluded last."""
        status, verdict = self.status(item)
        return item.excluded, _URGENCY[status], verdict.confidence

    def summary(self, items: Sequence[Item]) -> str:
        """Return how many items have each status."""
        if self._summary[0] is not items:
            self._summary = items, self._count(items)
        return self._summary[1]

    def _count(self, items: Iterable[Item]) -> str:
        words = _COUNTED_AS | {"excluded": "excluded"}
        counts = Counter("excluded" if item.excluded else self.status(item)[0] for item in items)
        return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key])

    def check_files(self, items: Sequence[Item], on_show: Item | None) -> None:
        """Check the files that are new to the project, and first those of a newly shown item."""
        for item, last in zip_longest(items, self._items):
            if item is not last and item is not None:
                self._entry(item)
        self._items = items or self._items
        if on_show and (files := self._entry(on_show).files) != self._on_show:
            self._on_show = files
            self._unchecked = {files: on_show} | self._unchecked
        self._check_next()

    def _entry(self, item: Item) -> _Entry:
        known = self._entries.get(item.id)
        if known is None or known.item is not item:
            files = tuple(sources_of(item).values())
            if known is None or known.files != files:
                self._unchecked[files] = item
            verdict = item.verdict()
            status = "waiting" if item.automatic is None and item.base is None else verdict.status
            known = self._entries[item.id] = _Entry(item, verdict, files, status)
        return known

    def _check_next(self) -> None:
        if self._unchecked and not self._is_checking:
            self._is_checking = True
            batch = list(islice(self._unchecked.items(), 500))
            self._worker.latest(self, partial(_find_problems, batch), self._keep)

    def _keep(self, found: dict[_Files, str]) -> None:
        self._is_checking, before = False, dict(self._problems)
        for files, problem in found.items():
            self._unchecked.pop(files, None)
            self._problems.pop(files, None)
            self._problems |= {files: problem} if problem else {}
        self._check_next()
        if self._problems != before:
            self._summary = None, ""
            self.changed.emit()


def _find_problems(batch: list[tuple[_Files, Item]], progress: Progress) -> dict[_Files, str]:
    """Check files for a moment only, since the image on show is read on the same thread."""
    found, deadline = {}, time.monotonic() + _BATCH_SECONDS
    for files, item in batch:
        found[files] = source_problem(item)
        if time.monotonic() > deadline:
            break
    return found
