"""The project: everything that a save keeps, as one immutable value."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import model_validator

from ..types import Frozen, Triple
from .eye import Eye
from .item import Item
from .section import Orientation, Section


class AtlasLink(Frozen):
    """Which atlas the sections lie in: found by path, and failing that by identity."""

    name: str
    path: Path
    identity: str
    version: str = ""
    labels_path: Path | None = None
    """A label volume that the user chose, where the atlas's own path does not lead to it."""
    voxel_um: Triple | None = None
    """A voxel size that the user gave. It overrides the file's."""


class Project(Frozen):
    """Sections, in their order, and eyes.

    Attributes
    ----------
    orientation
        The planes to search. None is coronal in a brain atlas with known axes, and else any.
    series
        Whether the sections are one specimen, cut at one angle.
    """

    atlas: AtlasLink | None = None
    orientation: Orientation | None = None
    series: bool = False
    sections: tuple[Section, ...] = ()
    eyes: tuple[Eye, ...] = ()

    @model_validator(mode="after")
    def _ids_are_unique(self) -> Self:
        if len({item.id for item in self.items}) != len(self.items):
            raise ValueError("two items have the same id")
        return self

    @property
    def items(self) -> tuple[Item, ...]:
        """Every section, then every eye."""
        return (*self.sections, *self.eyes)

    def find(self, item_id: str) -> Item | None:
        """Return the item with this id, if the project has it."""
        return next((item for item in self.items if item.id == item_id), None)

    def with_items(self, items: Iterable[Item]) -> Self:
        """Return the project with these items in place of those with their ids, or at the end."""
        merged = {item.id: item for item in (*self.items, *items)}.values()
        return self.replace(
            sections=[item for item in merged if isinstance(item, Section)],
            eyes=[item for item in merged if isinstance(item, Eye)],
        )

    def without(self, item_ids: Iterable[str]) -> Self:
        """Return the project without these items."""
        dropped = set(item_ids)
        return self.replace(
            sections=[item for item in self.sections if item.id not in dropped],
            eyes=[item for item in self.eyes if item.id not in dropped],
        )

    def new_ids(self, prefix: str, count: int) -> list[str]:
        """Return unused ids such as `eye-003`. They hold nothing of a file's or patient's name."""
        numbers = (item.id.removeprefix(f"{prefix}-") for item in self.items)
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        return [f"{prefix}-{last + 1 + offset:03d}" for offset in range(count)]
