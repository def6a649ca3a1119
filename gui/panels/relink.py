"""Linking an item to its file again, once that is missing or has changed."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from ...core.project.item import Item
from ...core.project.project import Project
from ...core.project.sources import (
    is_missing,
    relink_from_folder,
    relink_source,
    source_problem,
    sources_of,
    with_digests,
)
from ..state.tab_state import TabState
from ..widgets import dialogs
from ..widgets.actions import action


class Relinker(QObject):
    """The commands that are offered while the item on show has a problem with a file."""

    rerun_requested = Signal(Item)

    def __init__(self, state: TabState[Any], parent: QWidget) -> None:
        super().__init__(parent)
        self._state, self._parent = state, parent
        self.relink = action(self, "Relink…", self._choose, icon="open", tip="Choose the file")
        self.keep = action(self, "Use it", self._keep, tip="Go on with the file as it is now")
        self.actions = [self.relink, self.keep]
        self.refresh()

    def refresh(self) -> None:
        """Offer what can be done about the item on show."""
        item = self._state.item
        sources = sources_of(item) if item and self._state.statuses.file_problem(item) else {}
        self.relink.setVisible(bool(sources) and not self._state.grader.is_blind)
        self.keep.setVisible(bool(sources) and not any(map(is_missing, sources.values())))

    def _choose(self) -> None:
        item = self._state.item
        if item is None:
            return
        for field, source in sources_of(item).items():
            alone = item.model_copy(update=dict.fromkeys(sources_of(item), source))
            if source_problem(alone):
                is_folder = source.path.suffix.lower() in ("", ".zarr")
                ask = dialogs.choose_folder if is_folder else dialogs.choose_file
                if path := ask(self._parent, f"Where is {source.path.name}?"):
                    self._link(item, field, path)
                return

    def _link(self, item: Item, field: str, path: Path) -> None:
        document = self._state.document
        moved = getattr(relink_source(item, field, path), field)
        document.edit_many("Relink", {item.id: {field: moved}}, merge=True, despite_locks=True)
        # Files move together, so the other missing ones are likely to be beside this one.
        relink_from(self._state, path.parent)

    def _keep(self) -> None:
        if item := self._state.editable_item():
            # The old result was found for another picture, so it goes. A person's edits stay.
            fields = sources_of(with_digests(item)) | {"automatic": None, "accepted": False}
            self._state.document.edit("Use the changed file", item.id, False, **fields)
            self.rerun_requested.emit(item)


def relink_from(state: TabState[Any], folder: Path) -> None:
    """Look in a folder, by content, for all the project's missing and changed files."""
    document, before = state.document, state.document.committed

    def done(after: Project) -> None:
        edits = {
            new.id: sources_of(new)
            for old, new in zip(before.items, after.items, strict=True)
            if sources_of(new) != sources_of(old)
        }
        document.edit_many("Relink", edits, despite_locks=True)
        lost = sum(bool(source_problem(item, read=False)) for item in document.committed.items)
        document.notify(f"Files found: {len(edits)}. Still missing: {lost}.")

    state.worker.run(
        "Relinking", lambda progress: relink_from_folder(before, folder, progress), done
    )
