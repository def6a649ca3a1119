"""A command's output folder: the project, `summary.csv` and the overlays."""

import csv
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.destination import Consent, Destination, Input
from ...base.errors import InputError
from ...base.paths import absolute
from ...exports.tables.summary import write_summary
from ...project.item import Item
from ...project.project import Project
from ...project.storage import PROJECT_NAME, ProjectFile, load_project
from ..inputs import picture_folders, project_inputs, searched_for_pictures
from . import first_release

SUMMARY_NAME = "summary.csv"

_SHARE_OF_TIME_SAVING = 0.05  # saving after every item would make a large batch quadratic


class OutputFolder:
    """Holds a project as a command changes it, and saves results as they come.

    `inputs` are the command's files that the project does not name, such as a table of pairs.
    """

    def __init__(
        self, path: str | Path, inputs: Sequence[Path] = (), replace_files: Consent = False
    ) -> None:
        self.path = absolute(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(self.path, "it is a file, and the output needs a folder.")
        self._file = ProjectFile(self.path / PROJECT_NAME)
        self._project = self._file.load() if self._file.path.exists() else Project()
        self._unsaved: list[Item] = []
        self._save_due = 0.0
        self._other_inputs, self._found, self._planned = inputs, self._project, Project()
        self._destination = Destination(
            self.path, self._inputs, replace_files, self._is_first_release
        )
        self.check_outputs_of(())

    @property
    def project(self) -> Project:
        """The project, with every result so far."""
        return self._project.with_items(self._unsaved)

    @contextmanager
    def working_on(self, project: Project, atlas: Atlas | None) -> Iterator[None]:
        """Start from `project`. However the work ends, what was finished is saved and listed."""
        outdated = {*map(self.overlay_path, self._project.items)} - {
            self.overlay_path(item) for item in project.items if item.base
        }
        self._planned = project
        self.check_outputs_of(project.items, outdated)
        (self.path / "overlays").mkdir(parents=True, exist_ok=True)
        self._project = project
        self._save()
        for path in outdated:
            self._destination.remove(path)
        try:
            yield
        finally:
            self._save()
            with self._destination.staging() as staging:
                write_summary(self._project, atlas, staging / SUMMARY_NAME, identified=True)
                self._destination.publish(staging)

    def check_outputs_of(self, items: Iterable[Item], outdated: Iterable[Path] = ()) -> None:
        """Raise unless the summary and these items' overlays may be written, and others removed."""
        overlays = map(self.overlay_path, items)
        self._destination.check([self.path / SUMMARY_NAME, *overlays, *outdated])

    def store(self, items: Iterable[Item]) -> None:
        """Take finished items into the project."""
        self._unsaved += items
        if time.monotonic() >= self._save_due:
            self._save()

    def store_overlay(self, item: Item, png: bytes | None) -> None:
        """Replace an item's overlay, or remove it."""
        path = self.overlay_path(item)
        if png is None:
            self._destination.remove(path)
        else:
            self._destination.claim(path, png)
            write_atomically(path, png)

    def overlay_path(self, item: Item) -> Path:
        """Return where an overlay goes. An eye's has no file name in it: it may be a patient's."""
        name = item.id if item.is_clinical else f"{item.id}_{item.source.path.stem}"
        return self.path / "overlays" / (re.sub(r"[^\w.-]+", "_", name)[:60] + ".png")

    def _inputs(self) -> Iterator[Input]:
        yield from self._other_inputs
        yield from project_inputs(self._planned)
        yield from searched_for_pictures(picture_folders(self._planned), "the images")

    def _is_first_release(self, path: Path) -> bool:
        if path.name == SUMMARY_NAME:
            return first_release.is_summary_of(path, self._found)
        return bool(self._found.items) and first_release.is_overlay(path)

    def _save(self) -> None:
        start = time.monotonic()
        self._project, self._unsaved = self.project, []
        self._file.save(self._project)
        self._save_due = start + (time.monotonic() - start) / _SHARE_OF_TIME_SAVING


def check_key_survives(target: Path, named: Sequence[Item]) -> None:
    """Refuse an export onto a project's `summary.csv`, unless it names all of the same files."""
    real = target.resolve()
    if real.name.casefold() != SUMMARY_NAME or not real.is_file():
        return
    try:
        listed = load_project(real.with_name(PROJECT_NAME)).items
    except InputError:
        return
    kept = {(item.id, item.source.path.name) for item in named}
    lost = {(item.id, item.source.path.name) for item in listed} - kept
    if lost and not _leaves_out_names(real):
        raise InputError(
            target,
            "it is the key from its project's items to their files, so choose another name. Only "
            "a summary of all those items that keeps their file names (--identified) replaces it.",
        )


def _leaves_out_names(summary: Path) -> bool:
    """Whether a summary was exported without eyes' names, so never was a key."""
    with suppress(csv.Error), summary.open(encoding="utf-8", errors="replace", newline="") as text:
        return any(row.get("item") and row.get("file") == "" for row in csv.DictReader(text))
    return False
