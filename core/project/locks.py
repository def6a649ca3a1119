"""What a lock keeps a person from changing."""

from collections.abc import Iterable, Mapping
from typing import Any

from .history import with_changes
from .item import Item
from .project import Project
from .roles import Role, fields_with

Edits = Mapping[str, Mapping[str, Any]]
"""The new values of fields, by the id of their item."""


def may_change(item: Item, fields: Iterable[str]) -> bool:
    """Whether these fields may change. A locked item takes only those that move no point."""
    return not item.locked or set(fields) <= fields_with(type(item), Role.UNLOCKED)


def edit_items(
    project: Project, edits: Edits, despite_locks: bool = False
) -> tuple[Project, list[Item]]:
    """Return the project with a person's edits, and the locked items that refused theirs."""
    changed, refused = [], []
    for item in project.items:
        if item.id not in edits:
            continue
        if despite_locks or may_change(item, edits[item.id]):
            changed.append(with_changes(item, edits[item.id]))
        else:
            refused.append(item)
    return project.with_items(changed), refused
