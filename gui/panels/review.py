"""Reviewing a series or a study: accepting, locking, excluding and ordering."""

from functools import partial
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from ...core.project.item import accept_as
from ...core.project.study_edits import move_beside
from ..state.tab_state import TabState
from ..widgets.actions import action


class Review(QObject):
    """The commands that work through a tab's list, each on one key."""

    def __init__(self, state: TabState[Any]) -> None:
        super().__init__(state)
        self._state = state
        self.accept = action(
            self,
            "Accept",
            lambda: self._mark("accepted", "Accept", "Withdraw acceptance"),
            shortcut="A",
            icon="accept",
            tip="Vouch for this result, and go to the next doubtful one",
            checkable=True,
        )
        self.lock = action(
            self,
            "Lock",
            lambda: self._mark("locked", "Lock", "Unlock"),
            shortcut="K",
            icon="lock",
            tip="Keep this result from any change, and go to the next doubtful one",
            checkable=True,
        )
        self.next_doubtful = action(
            self, "Next doubtful", self._go_to_doubtful, shortcut="D", icon="next"
        )
        self.exclude = action(
            self,
            "Exclude",
            self._exclude,
            shortcut="X",
            icon="exclude",
            tip="Keep it in the project, but leave it out of fits and exports",
            checkable=True,
        )
        self.remove = action(
            self, "Remove from project", self._remove, shortcut="Ctrl+Del", icon="delete"
        )
        self.actions: list[QAction | None] = [
            self.accept,
            self.lock,
            self.exclude,
            None,
            self.next_doubtful,
            action(self, "Next", lambda: self._step(1), shortcut="PgDown"),
            action(self, "Previous", lambda: self._step(-1), shortcut="PgUp"),
            None,
            action(self, "Move up", lambda: self._move(-1), shortcut="Ctrl+PgUp"),
            action(self, "Move down", lambda: self._move(1), shortcut="Ctrl+PgDown"),
            self.remove,
        ]

    def refresh(self) -> None:
        """Show the current item's state on the actions."""
        item = self._state.item
        for command in filter(None, self.actions):
            command.setEnabled(item is not None)
        self.accept.setEnabled(self._state.transform is not None)
        self.accept.setChecked(item is not None and item.accepted)
        self.lock.setChecked(item is not None and item.locked)
        self.exclude.setChecked(item is not None and item.excluded)

    def _mark(self, field: str, step: str, opposite: str) -> None:
        with self._state.drawn_once():
            self._mark_and_go_on(field, step, opposite)

    def _mark_and_go_on(self, field: str, step: str, opposite: str) -> None:
        state = self._state
        if state.item is None:
            return
        on = not getattr(state.item, field)
        chosen = [i for i in state.selection.items if field == "locked" or not on or i.transform()]
        following = self._next_doubtful_id({item.id for item in chosen})
        fields: dict[str, Any] = {field: on}
        if on and field == "accepted":
            if state.item.is_clinical:
                state.grader.introduce()
            fields = accept_as(state.grader.name)
        state.document.edit_many(step if on else opposite, {i.id: fields for i in chosen})
        marked = state.document.committed.find(state.item.id)
        if on and marked and field == "accepted" and self._state.statuses.status(marked)[0] != "ok":
            state.document.notify(
                state.statuses.file_problem(marked)
                or self._state.statuses.status(marked)[1].message
            )
        elif on:
            self._go_to(following)

    def _exclude(self) -> None:
        if self._state.item:
            on = not self._state.item.excluded
            edits = {item.id: {"excluded": on} for item in self._state.selection.items}
            self._state.document.edit_many("Exclude" if on else "Include", edits)

    def _remove(self) -> None:
        document = self._state.document
        document.commit("Remove", document.committed.without(self._state.selection.ids))

    def _go_to_doubtful(self) -> None:
        self._go_to(self._next_doubtful_id(set()))

    def _go_to(self, item_id: str | None) -> None:
        if item_id is None:
            self._state.document.notify(f"No other {self._state.noun} is doubtful.")
        else:
            self._state.selection.choose(item_id)
        self._state.spot_requested.emit()

    def _next_doubtful_id(self, passed: set[str]) -> str | None:
        selection, row = self._state.selection, self._state.selection.row
        for item_id in selection.order[row + 1 :] + selection.order[: max(row, 0)]:
            item = selection.by_id[item_id]
            settled = item.excluded or item.locked or item.id in passed
            if not settled and self._state.statuses.status(item)[0] in ("check", "failed"):
                return item_id
        return None

    def _step(self, by: int) -> None:
        ids, row = self._state.selection.order, self._state.selection.row + by
        if 0 <= row < len(ids):
            self._state.selection.choose(ids[row])

    def _move(self, by: int) -> None:
        item, branches = self._state.item, self._state.branches
        if item is None:
            return
        siblings = [key for key, branch in branches.items() if branch == branches[item.id]]
        if 0 <= (place := siblings.index(item.id) + by) < len(siblings):
            move = partial(move_beside, ids=[item.id], neighbour=siblings[place], after=by > 0)
            self._state.document.try_commit("Reorder", move)
