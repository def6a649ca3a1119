"""What the sets of points hold over a whole study."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ...core.project.item import Item


class PointTotals:
    """Adds up the sets once, for all the pages that show them.

    Attributes
    ----------
    counts, classes
        By each set's name, in the order in which the sets first occur.
    cell_sets
        The names of those that hold cells.
    """

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.counts: Counter[str] = Counter()
        self.classes: dict[str, set[str]] = defaultdict(set)
        cell_sets: dict[str, None] = {}
        for saved in [saved for item in items for saved in item.point_sets]:
            self.counts[saved.name] += len(saved)
            self.classes[saved.name].update(saved.classes)
            if saved.kind == "cells":
                cell_sets[saved.name] = None
        self.cell_sets = list(cell_sets)

    def following(self, items: Sequence[Item]) -> "PointTotals":
        """Return the totals of other items. Most edits change no set, and need no new sum."""
        if items is not self.items:
            pairs = zip(items, self.items, strict=False)
            differs = any(new is not old and new.point_sets != old.point_sets for new, old in pairs)
            if differs or len(items) != len(self.items):
                return PointTotals(items)
            self.items = items
        return self
