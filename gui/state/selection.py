"""Which of a tab's items is on show, and which are selected."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from ...core.geometry.transform import Transform
from ...core.project.item import Item

ItemT = TypeVar("ItemT", bound=Item)


class Selection(QObject, Generic[ItemT]):
    """Follows items by their ids, through edits, undo and any change of order.

    Attributes
    ----------
    by_id
        All the tab's items, with the preview of any drag.
    order
        The ids that the tree lists, from the top.
    item, transform
        The item on show, and its transform in force.
    mark
        The field and the index of that item's selected landmark or annotation.
    """

    changed = Signal()
    leaving = Signal()
    """Another item is about to be shown."""

    def __init__(self) -> None:
        super().__init__()
        self.by_id: dict[str, ItemT] = {}
        self.order: list[str] = []
        self.ids: frozenset[str] = frozenset()
        self.item: ItemT | None = None
        self.transform: Transform | None = None
        self.mark: tuple[str, int] | None = None

    @property
    def items(self) -> list[ItemT]:
        """The selected items, in the project's order."""
        return [item for item in self.by_id.values() if item.id in self.ids]

    @property
    def row(self) -> int:
        """The place in `order` of the item on show, or -1 if a search hides it."""
        return self.order.index(self.item.id) if self.item and self.item.id in self.order else -1

    @property
    def neighbours(self) -> list[ItemT]:
        """The items after and before the one on show."""
        row = self.row
        beside = self.order[row + 1 : row + 2] + self.order[max(row - 1, 0) : max(row, 0)]
        return [self.by_id[item_id] for item_id in beside if item_id in self.by_id]

    def choose(self, item_id: str, others: Iterable[str] = ()) -> None:
        """Show an item, and select it with these others."""
        if item_id not in self.by_id:
            return
        if self.item is None or self.item.id != item_id:
            self.leaving.emit()
        self.ids = frozenset((item_id, *others))
        self._show(self.by_id[item_id])
        self.changed.emit()

    def marked(self, field: str) -> int | None:
        """Return the index of the selected mark, if it is in this field of the item."""
        if self.mark and self.mark[0] == field and self.mark[1] < len(getattr(self.item, field)):
            return self.mark[1]
        return None

    def choose_mark(self, field: str, index: int | None) -> None:
        """Select the mark that the Delete key removes."""
        self.mark = None if index is None else (field, index)
        self.changed.emit()

    def follow(self, items: Iterable[ItemT], order: list[str]) -> None:
        """Take the items as they now are. If the one on show is gone, its neighbour is shown."""
        self.by_id = {item.id: item for item in items}
        item = self.by_id.get(self.item.id) if self.item else None
        if item is None and order:
            item = self.by_id[order[min(max(self.row, 0), len(order) - 1)]]
        if order is not self.order:
            self.order, self.ids = order, self.ids.intersection(order)
        self._show(item)
        self.ids |= {item.id} if item else set()

    def clear(self) -> None:
        """Forget the selection, since another project may use the same ids."""
        self.ids = frozenset()
        self._show(None)

    def _show(self, item: ItemT | None) -> None:
        if (item and item.id) != (self.item and self.item.id):
            self.mark = None
        if item is not self.item:
            self.item, self.transform = item, item.transform() if item else None
