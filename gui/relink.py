"""Noticing that the item on show has lost its file, and linking it again."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject

from ..core.data.source import Source
from ..core.project.item import Item
from ..core.project.project import Project
from ..core.project.sources import (
    is_missing,
    relink_from_folder,
    relink_source,
    source_problem,
    sources_of,
    with_digests,
)
from . import dialogs
from .actions import action

if TYPE_CHECKING:
    from .tab import Tab


class SourceWatch(QObject):
    """Checks the files of the item on show, in the background.

    Attributes
    ----------
    problem
        Which of them is missing or changed, or "".
    """

    def __init__(self, tab: "Tab[Any]") -> None:
        super().__init__(tab)
        self._tab = tab
        self._sources: dict[str, Source] = {}
        self._problems: dict[tuple[Source, ...], str] = {}
        self.problem = ""
        self.relink = action(self, "Relink…", self._choose, icon="open", tip="Choose the file")
        self.keep = action(self, "Use it", self._keep, tip="Go on with the file as it is now")
        self.actions = [self.relink, self.keep]
        self._offer()
        tab.document.replaced.connect(self._forget)

    def follow(self, item: Item | None) -> None:
        """Check an item's files, unless they are the ones last checked."""
        sources = sources_of(item) if item else {}
        if sources != self._sources:
            self._sources, self.problem = sources, ""
            self._offer()
            self._tab.worker.latest(
                self, lambda _: source_problem(item) if item else "", self._report
            )

    def known_problem(self, item: Item) -> str:
        """Return what was wrong with an item's files when it was last on show."""
        return self._problems.get(tuple(sources_of(item).values()), "") if self._problems else ""

    def _report(self, problem: str) -> None:
        key = tuple(self._sources.values())
        if problem or self._problems.pop(key, ""):
            self.problem = self._problems[key] = problem
            self._offer()
            self._tab.redraw()

    def _offer(self) -> None:
        self.relink.setVisible(bool(self.problem))
        self.keep.setVisible(
            bool(self.problem) and not any(map(is_missing, self._sources.values()))
        )

    def _forget(self) -> None:
        self._sources, self._problems, self.problem = {}, {}, ""
        self._offer()

    def _choose(self) -> None:
        item = self._tab.item
        if item is None:
            return
        for field, source in sources_of(item).items():
            alone = item.model_copy(update=dict.fromkeys(self._sources, source))
            if source_problem(alone):
                is_folder = source.path.suffix.lower() in ("", ".zarr")
                ask = dialogs.choose_folder if is_folder else dialogs.choose_file
                if path := ask(self._tab, f"Where is {source.path.name}?"):
                    self._link(item, field, path)
                return

    def _link(self, item: Item, field: str, path: Path) -> None:
        document = self._tab.document
        moved = getattr(relink_source(item, field, path), field)
        document.edit_many("Relink", {item.id: {field: moved}}, merge=True, despite_locks=True)
        # Files move together, so the other missing ones are likely to be beside this one.
        relink_from(self._tab, path.parent)

    def _keep(self) -> None:
        if item := self._tab.editable_item():
            # The old result was found for another picture, so it goes. A person's edits stay.
            fields = sources_of(with_digests(item)) | {"automatic": None, "accepted": False}
            self._tab.document.edit("Use the changed file", item.id, False, **fields)
            self._tab.run_automatic([item])


def relink_from(tab: "Tab[Any]", folder: Path) -> None:
    """Look in a folder, by content, for all the project's missing and changed files."""
    document, before = tab.document, tab.document.committed

    def done(after: Project) -> None:
        edits = {
            new.id: sources_of(new)
            for old, new in zip(before.items, after.items, strict=True)
            if sources_of(new) != sources_of(old)
        }
        document.edit_many("Relink", edits, despite_locks=True)
        lost = sum(bool(source_problem(item, read=False)) for item in document.committed.items)
        document.notify(f"Files found: {len(edits)}. Still missing: {lost}.")

    tab.worker.run("Relinking", lambda progress: relink_from_folder(before, folder, progress), done)
