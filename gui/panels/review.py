"""Reviewing a series or a study: statuses, and accepting, locking, excluding and ordering."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from ...core.data.verdict import Verdict
from ...core.project.item import Item
from ..widgets.actions import action

if TYPE_CHECKING:
    from .tab import Tab

_URGENCY = {"failed": 0, "check": 1, "ok": 2, "waiting": 3}


class Review(QObject):
    """The commands that work through a tab's list, each on one key."""

    def __init__(self, tab: "Tab[Any]") -> None:
        super().__init__(tab)
        self._tab = tab
        self._verdicts: dict[str, tuple[Item, Verdict]] = {}
        tab.document.replaced.connect(self._forget)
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

    def status(self, item: Item) -> tuple[str, Verdict]:
        """Return an item's verdict, and its status or else `waiting` if nothing has run."""
        # A verdict looks for folds, which is too slow to repeat for each repaint of the list.
        known = self._verdicts.get(item.id)
        if known is None or known[0] is not item:
            known = self._verdicts[item.id] = item, item.verdict()
        if known[1].status == "ok" and self._tab.watch.known_problem(item):
            return "check", known[1].replace(status="check", confidence=0)
        untried = item.automatic is None and item.base is None
        return "waiting" if untried else known[1].status, known[1]

    def by_confidence(self, items: Sequence[Item]) -> list[Item]:
        """Return the items with the least trustworthy first, and the excluded ones last."""

        def rank(item: Item) -> tuple[bool, int, float]:
            status, verdict = self.status(item)
            return item.excluded, _URGENCY[status], verdict.confidence

        return sorted(items, key=rank)

    def summary(self, items: Sequence[Item]) -> str:
        """Return how many items have each status."""
        counts = Counter("excluded" if item.excluded else self.status(item)[0] for item in items)
        words = {"ok": "ok", "check": "to check", "failed": "failed", "waiting": "not run"}
        words["excluded"] = "excluded"
        return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key])

    def refresh(self) -> None:
        """Show the current item's state on the actions."""
        item = self._tab.item
        for command in filter(None, self.actions):
            command.setEnabled(item is not None)
        self.accept.setEnabled(self._tab.transform is not None)
        self.accept.setChecked(item is not None and item.accepted)
        self.lock.setChecked(item is not None and item.locked)
        self.exclude.setChecked(item is not None and item.excluded)

    def reorder(self, ids: Sequence[str]) -> None:
        """Put the tab's items in this order."""
        project = self._tab.document.committed
        place = {item_id: index for index, item_id in enumerate(ids)}
        ordered = self._tab.reordered(sorted(self._tab.items(), key=lambda item: place[item.id]))
        self._tab.document.commit(
            "Reorder",
            project.with_only([*(i for i in project.items if i.id not in place), *ordered]),
        )

    def _mark(self, field: str, step: str, opposite: str) -> None:
        tab = self._tab
        if tab.item is None:
            return
        on = not getattr(tab.item, field)
        chosen = [i for i in tab.selected if field == "locked" or not on or i.transform()]
        following = self._next_doubtful_id({item.id for item in chosen})
        tab.document.edit_many(step if on else opposite, {i.id: {field: on} for i in chosen})
        marked = tab.document.committed.find(tab.item.id)
        if on and marked and field == "accepted" and self.status(marked)[0] != "ok":
            tab.document.notify(tab.watch.problem or self.status(marked)[1].message)
        elif on:
            self._go_to(following)

    def _exclude(self) -> None:
        if self._tab.item:
            on = not self._tab.item.excluded
            edits = {item.id: {"excluded": on} for item in self._tab.selected}
            self._tab.document.edit_many("Exclude" if on else "Include", edits)

    def _remove(self) -> None:
        document = self._tab.document
        document.commit("Remove", document.committed.without(self._tab.list.selected_ids))

    def _go_to_doubtful(self) -> None:
        self._go_to(self._next_doubtful_id(set()))

    def _go_to(self, item_id: str | None) -> None:
        if item_id is None:
            self._tab.document.notify(f"No other {self._tab.noun} is doubtful.")
        else:
            self._tab.list.choose(item_id)

    def _next_doubtful_id(self, passed: set[str]) -> str | None:
        items, row = list(self._tab.list.by_id.values()), self._tab.list.currentRow()
        for item in items[row + 1 :] + items[:row]:
            settled = item.excluded or item.locked or item.id in passed
            if not settled and self.status(item)[0] in ("check", "failed"):
                return item.id
        return None

    def _step(self, by: int) -> None:
        ids, row = self._tab.list.ids, self._tab.list.currentRow() + by
        if 0 <= row < len(ids):
            self._tab.list.choose(ids[row])

    def _move(self, by: int) -> None:
        ids, current = [item.id for item in self._tab.items()], self._tab.list.current_id
        if current is not None and 0 <= (place := ids.index(current) + by) < len(ids):
            ids.remove(current)
            ids.insert(place, current)
            self.reorder(ids)

    def _forget(self) -> None:
        self._verdicts.clear()
