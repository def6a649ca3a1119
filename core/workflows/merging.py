"""Joining a command's items to the project that is already in its output folder."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from ..errors import RegistraError
from ..project.item import Item, Source
from ..project.project import AtlasLink, Project
from ..project.section import Section
from ..project.sources import is_missing, sources_of, with_digests
from . import provenance

_Item = TypeVar("_Item", bound=Item)


@dataclass(frozen=True)
class Merge(Generic[_Item]):
    """A project that holds a command's items, those items, and what the user should know."""

    project: Project
    items: list[_Item]
    notes: list[str]


def with_settings(earlier: _Item, requested: _Item) -> _Item | None:
    """Give an item a command's files and settings, or return None if a person has settled it."""
    if provenance.is_settled(earlier):
        return None
    personal = provenance.set_by_a_person(earlier)
    given = {"source", "fundus", *provenance.SETTINGS} - personal
    changed = earlier.replace(**{name: value for name, value in requested if name in given})
    return provenance.scripted(changed, but=personal)


def merged(
    project: Project,
    requested: Sequence[_Item],
    overwrite: bool,
    atlas: AtlasLink | None = None,
    update: Callable[[_Item, _Item], _Item | None] = with_settings,
) -> Merge[_Item]:
    """Put items of one kind into a project, under the ids that it knows them by or new ones.

    `update` joins an earlier item to the requested one, or returns None to leave it as it is.
    """
    if not requested:
        raise RegistraError("There is nothing to work on: no image was given.")
    kind = type(requested[0])
    earlier = [item for item in project.items if isinstance(item, kind)]
    new_atlas = atlas is not None and _changes_atlas(project, atlas, overwrite)
    ids = iter(project.new_ids("section" if kind is Section else "eye", len(requested)))
    items, kept, overruled = [], [], []
    for old, new in zip(_matched(requested, earlier), requested, strict=True):
        if old is None:
            item = provenance.scripted(new.replace(id=next(ids)))
        elif overwrite or new_atlas:
            # Annotations stay, since no result bears on them.
            item = provenance.scripted(new.replace(id=old.id, annotations=old.annotations))
        elif joined := update(old, new):
            item = joined
            overruled += [item] if provenance.contested(old, new) else []
        else:
            item = _pointed_at(old, new)
            kept.append(item)
        items.append(item)
    named = {item.id for item in items}
    folders = {item.source.path.parent for item in items}
    others = [item for item in earlier if item.id not in named]
    dropped = {item.id for item in others if new_atlas or _is_left_over(item, folders)}
    project = project.without(dropped).with_items(items).replace(atlas=atlas or project.atlas)
    notes = [
        *_note("Kept the manual work on {}. --overwrite discards it.", kept),
        *_note("Kept the settings that a person gave {}. --overwrite discards them.", overruled),
        *_note("The project also holds {}.", [item for item in others if item.id not in dropped]),
    ]
    return Merge(project, items, notes)


def _changes_atlas(project: Project, atlas: AtlasLink, overwrite: bool) -> bool:
    old = project.atlas
    if old is None or (old.identity, old.voxel_um) == (atlas.identity, atlas.voxel_um):
        return False
    if not overwrite and any(map(provenance.has_manual_work, project.sections)):
        raise RegistraError(
            f"The project in the output folder holds manual work in {old.name}, which would not "
            "fit another atlas or voxel size. Choose another folder, or --overwrite to discard it."
        )
    return True


def _is_left_over(item: Item, folders: set[Path]) -> bool:
    """Whether an unnamed item's file was mistyped or deleted, and not just on an absent drive."""
    gone = is_missing(item.source) and (item.base is None or item.source.path.parent in folders)
    return gone and not provenance.has_manual_work(item)


def _matched(requested: Sequence[_Item], earlier: Sequence[_Item]) -> list[_Item | None]:
    """Return, for each requested item, the earlier item that it stands for, if any."""
    matches: list[_Item | None] = [None] * len(requested)
    free = {item.id: item for item in earlier}

    def match(
        candidates: Iterable[_Item],
        key: Callable[[_Item], Hashable],
        read: Callable[[_Item], _Item] = lambda item: item,
    ) -> None:
        by_key = defaultdict(list)
        for candidate in candidates:
            by_key[key(candidate)].append(candidate.id)
        for index, item in enumerate(requested):
            if by_key and matches[index] is None and (found := by_key.get(key(read(item)))):
                matches[index] = free.pop(found.pop(0))

    match(free.values(), lambda item: _inputs(item, "path"))
    # Files that have moved or been renamed are known by their content.
    lost = [item for item in free.values() if any(map(is_missing, _pictures(item).values()))]
    known = [item for item in lost if all(each.digest for each in _pictures(item).values())]
    match(known, lambda item: _inputs(item, "digest"), with_digests)
    # An alignment that was imported without its images knows only their names.
    unseen = [item for item in lost if item.manual and not item.source.digest and item.id in free]
    match(unseen, lambda item: item.source.path.stem.casefold())
    # A file that now comes with another photograph or crop replaces its earlier item.
    replaceable = [item for item in free.values() if not provenance.has_manual_work(item)]
    match(replaceable, lambda item: (item.source.path, item.source.scene))
    return matches


def _pointed_at(earlier: _Item, requested: _Item) -> _Item:
    """Follow files that moved. The digests stay, so that a changed file is still noticed."""
    old, new = _pictures(earlier), _pictures(requested)
    moved = {name: new[name].replace(digest=old[name].digest) for name in old.keys() & new.keys()}
    return earlier.replace(**moved)


def _pictures(item: Item) -> dict[str, Source]:
    return {name: each for name, each in sources_of(item).items() if name in ("source", "fundus")}


def _inputs(item: Item, known_by: str) -> Hashable:
    return tuple((getattr(s, known_by), s.scene, s.crop) for s in _pictures(item).values())


def _note(sentence: str, items: Sequence[Item]) -> list[str]:
    names = ", ".join(item.source.path.name for item in items[:3])
    more = f" and {len(items) - 3} more" if len(items) > 3 else ""
    return [sentence.format(names + more)] if items else []
