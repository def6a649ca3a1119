"""Judging a transform again, against its images, after a person has corrected it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from ..atlas.volume import Atlas
from ..base.errors import RegistraError
from ..base.progress import Progress, silent
from ..project.eye import Eye
from ..project.item import Item
from ..project.section import Section
from ..project.sources import source_problem
from .eyes import judge_eye

_Item = TypeVar("_Item", bound=Item)


def judge(item: _Item, atlas: Atlas | None) -> _Item:
    """Return the item with a judgement of its corrected transform, if its images are at hand."""
    if not item.needs_judging or source_problem(item):
        return item
    judgement = None
    with suppress(RegistraError):
        if isinstance(item, Eye):
            judgement = judge_eye(item)
        elif isinstance(item, Section) and atlas:
            from .sections import judge_section

            judgement = judge_section(item, atlas)
    if judgement is None:
        return item
    transform = item.transform()
    is_unfolded = bool(transform and item.size and not len(transform.folded_points(item.size)))
    judgement = judgement.replace(is_unfolded=is_unfolded, mapping_hash=item.mapping_hash)
    return item.replace(judgement=judgement)


def judge_all(
    items: Iterable[_Item], atlas: Atlas | None, progress: Progress = silent
) -> list[_Item]:
    """Judge those of the items that need it, and return them."""
    waiting = [item for item in items if item.needs_judging]
    judged = []
    for index, item in enumerate(waiting):
        progress(index / len(waiting), "Checking corrections")
        judged.append(judge(item, atlas))
    return judged
