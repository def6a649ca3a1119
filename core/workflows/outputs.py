"""A command's output folder: the project, `summary.csv` and the overlays."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..atlas.volume import Atlas
from ..errors import InputError
from ..io.exports.summary import write_summary
from ..paths import absolute
from ..project.atomic import write_atomically
from ..project.item import Item
from ..project.project import Project
from ..project.section import Section
from ..project.storage import PROJECT_NAME, ProjectFile

SUMMARY_NAME = "summary.csv"

_SHARE_OF_TIME_SAVING = 0.05  # saving after every item would make a large batch quadratic


class OutputFolder:
    """Holds a project as a command changes it, and saves results as they come."""

    def __init__(self, path: str | Path) -> None:
        self.path = absolute(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(self.path, "it is a file, and the output needs a folder.")
        self._file = ProjectFile(self.path / PROJECT_NAME)
        self._project = self._file.load() if self._file.path.exists() else Project()
        self._unsaved: list[Item] = []
        self._save_due = 0.0

    @property
    def project(self) -> Project:
        """The project, with every result so far."""
        return self._project.with_items(self._unsaved)

    @contextmanager
    def working_on(self, project: Project, atlas: Atlas | None) -> Iterator[None]:
        """Start from `project`. However the work ends, what was finished is saved and listed."""
        (self.path / "overlays").mkdir(parents=True, exist_ok=True)
        outdated = {*map(self.overlay_path, self._project.items)} - {
            self.overlay_path(item) for item in project.items if item.base
        }
        self._project = project
        self._save()
        for path in outdated:
            path.unlink(missing_ok=True)
        try:
            yield
        finally:
            self._save()
            write_summary(self._project, atlas, self.path / SUMMARY_NAME)

    def store(self, items: Iterable[Item]) -> None:
        """Take finished items into the project."""
        self._unsaved += items
        if time.monotonic() >= self._save_due:
            self._save()

    def store_overlay(self, item: Item, png: bytes | None) -> None:
        """Replace an item's overlay, or remove it."""
        if png is None:
            self.overlay_path(item).unlink(missing_ok=True)
        else:
            write_atomically(self.overlay_path(item), png)

    def overlay_path(self, item: Item) -> Path:
        """Return where an overlay goes. An eye's has no file name in it: it may be a patient's."""
        name = f"{item.id}_{item.source.path.stem}" if isinstance(item, Section) else item.id
        return self.path / "overlays" / (re.sub(r"[^\w.-]+", "_", name)[:60] + ".png")

    def _save(self) -> None:
        start = time.monotonic()
        self._project, self._unsaved = self.project, []
        self._file.save(self._project)
        self._save_due = start + (time.monotonic() - start) / _SHARE_OF_TIME_SAVING
