"""The open project, as the window's widgets see and change it."""

import time
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from ...core.base.errors import RegistraError
from ...core.project.history import History, loses_result, pixels_of, with_result
from ...core.project.item import Item
from ...core.project.locks import Edits, edit_items, may_change
from ...core.project.project import Project
from .grader import Grader

_REPEAT_SECONDS = 1.5


class Document(QObject):
    """A project with its undo history. Every change goes through it, on the GUI thread.

    Attributes
    ----------
    project
        What to show: the committed project, plus the preview of a drag in progress.
    path
        The project's file, once it has one.
    """

    changed = Signal()
    replaced = Signal()
    """Another project took this one's place. `changed` follows."""
    interrupted = Signal()
    """A person's step is about to change the project, so a gesture in progress must end."""
    notified = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.history = History(Project())
        self.project = self.history.project
        self.path: Path | None = None
        self.is_example = False
        self.grader = Grader(lambda: self.committed)
        self.grader.changed.connect(self._interrupt)
        self.grader.changed.connect(self._publish)
        self._preview: tuple[str, dict[str, Any]] | None = None
        self._facts: dict[tuple[str, Hashable], dict[str, Any]] = {}
        self._last_edit = 0.0
        self._burst = 0

    @property
    def committed(self) -> Project:
        """The project without any preview. It is immutable, so a job may be given it."""
        return self.history.project

    @property
    def previewing(self) -> bool:
        """Whether a drag is in progress, so that slow displays may wait for its end."""
        return self._preview is not None

    @property
    def name(self) -> str:
        """What to call the project in the title and in questions."""
        if self.grader.is_blind:
            return "Blind grading"
        if self.path:
            return str(Path(self.path.parent.name, self.path.name))
        return "Synthetic examples" if self.is_example else "Untitled"

    def reset(
        self, project: Project, path: Path | None = None, saved: bool = True, example: bool = False
    ) -> None:
        """Start on another project, with no history."""
        self._interrupt()
        self.history = History(project, saved)
        self.project = project
        self.path, self.is_example = path, example
        self._facts.clear()
        self.replaced.emit()
        self._publish()

    def leave_example(self) -> None:
        """Clear the built-in examples away before the user's own files are added.

        If the user has worked on them, clearing them is a step that can be undone.
        """
        if self.is_example and self.history.modified:
            self.is_example = False
            self.commit("Remove the examples", Project())
        elif self.is_example:
            self.reset(Project())

    def amend(self, project: Project) -> None:
        """Change the project in a way that is no one's work: not a step, nor unsaved."""
        self.history.amend(project)
        self._publish()

    def mark_saved(self, path: Path) -> None:
        """Note that the project is now in this file."""
        self.path, self.is_example = path, False
        self.history.mark_saved()
        self._publish()

    def notify(self, text: str) -> None:
        """Tell the user something that needs no answer."""
        if self.grader.is_blind and self.path:
            text = text.replace(str(self.path), "the project")
        self.notified.emit(self.grader.masked(text))

    def is_unlocked(self, item: Item) -> bool:
        """Whether an item may be changed. If not, the user is told why."""
        if item.locked:
            self.notify(f"{item.source.path.name} is locked. Press K to unlock it.")
        return not item.locked

    def commit(self, step: str, project: Project, merge_key: Hashable = None) -> None:
        """Make `project` the current one, as one undo step, unless nothing changes.

        Consecutive steps with one `merge_key` undo together.
        """
        self._interrupt()
        if project != self.committed:
            self.history.push(step, project, merge_key)
        self._publish()

    def try_commit(self, step: str, change: Callable[[Project], Project]) -> None:
        """Make a change one undo step, or tell the user why it is refused."""
        try:
            project = change(self.committed)
        except RegistraError as error:
            self.notify(str(error))
        else:
            self.commit(step, project)

    def edit(self, step: str, item_id: str, merge: bool = False, **fields: Any) -> None:
        """Change an item's fields. With `merge`, quick repeats of the step undo together."""
        self.edit_many(step, {item_id: fields}, merge)

    def edit_many(
        self,
        step: str,
        edits: Edits,
        merge: bool = False,
        despite_locks: bool = False,
    ) -> None:
        """Change several items, by id, in one step. Locked ones stay as they are."""
        project, refused = edit_items(self.committed, edits, despite_locks)
        for item in refused[:1]:
            self.is_unlocked(item)
        now = time.monotonic()
        self._burst += now - self._last_edit > _REPEAT_SECONDS
        self._last_edit = now
        merge_key = (step, *edits, self._burst) if merge else None
        self.commit(step, project, merge_key)

    def preview(self, item_id: str, **fields: Any) -> None:
        """Show an item with these fields, until `edit` makes it a step or `end_preview` ends it."""
        item = self.committed.find(item_id)
        if item is not None and (may_change(item, fields) or self.is_unlocked(item)):
            self._preview = item_id, fields
            self._publish()

    def end_preview(self) -> None:
        """Drop the preview, if there is one."""
        if self._preview is not None:
            self._preview = None
            self._publish()

    def apply_results(
        self, step: str, results: Iterable[tuple[Item, Item]], merge_key: Hashable = None
    ) -> None:
        """Take in what a job made of each item, given as (before, after).

        Edits made meanwhile stay, and so does a drag in progress. See `with_result`.
        """
        current, results = {item.id: item for item in self.committed.items}, list(results)
        for before, after in results:
            if after.automatic and loses_result(before, after):
                self.notify(f"{after.automatic.verdict.message} The earlier result is kept.")
        project = self.committed.with_items(
            with_result(current[before.id], before, after)
            for before, after in results
            if before.id in current
        )
        if project != self.committed:
            self.history.push(step, project, merge_key)
            self._publish()

    def fill_in(self, item_id: str, **facts: Any) -> None:
        """Fill in empty fields with what an item's file says. That is not a step, nor unsaved."""
        item = self.committed.find(item_id)
        if item is not None:
            self._facts.setdefault((item_id, pixels_of(item)), {}).update(facts)
            if self._apply_file_facts():
                self._publish()

    def undo(self) -> None:
        """Take back the last step."""
        self._interrupt()
        self.history.undo()
        self._apply_file_facts()
        self._publish()

    def redo(self) -> None:
        """Repeat the step that was last taken back."""
        self._interrupt()
        self.history.redo()
        self._apply_file_facts()
        self._publish()

    def _apply_file_facts(self) -> bool:
        known = {item_id for item_id, _ in self._facts}
        filled = []
        for item in (item for item in self.committed.items if item.id in known):
            facts = self._facts.get((item.id, pixels_of(item)), {})
            news = {k: v for k, v in facts.items() if v is not None and getattr(item, k) is None}
            if news:
                filled.append(item.replace(**news))
        if filled:
            self.history.amend(self.committed.with_items(filled))
        return bool(filled)

    def _interrupt(self) -> None:
        self._preview = None
        self.interrupted.emit()

    def _publish(self) -> None:
        self.project = self.committed
        if self._preview is not None and (item := self.project.find(self._preview[0])):
            self.project = self.project.with_items([item.replace(**self._preview[1])])
        self.changed.emit()
