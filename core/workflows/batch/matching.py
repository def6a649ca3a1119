"""Finding which of a project's items a command's files stand for."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from ...data.source import Source
from ...project import provenance
from ...project.eye import Eye
from ...project.item import Item
from ...project.roles import Role, fields_with
from ...project.sources import is_missing, sources_of, with_digests

_Item = TypeVar("_Item", bound=Item)


def match_items(requested: Sequence[_Item], earlier: Sequence[_Item]) -> list[_Item | None]:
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
            if candidate.id in free:
                by_key[key(candidate)].append(candidate.id)
        for index, item in enumerate(requested):
            if by_key and matches[index] is None and (found := by_key.get(key(read(item)))):
                matches[index] = free.pop(found.pop(0))

    match(earlier, lambda item: _inputs(item, "path"))
    # Files that have moved or been renamed are known by their content.
    lost = [item for item in free.values() if any(map(is_missing, _pictures(item).values()))]
    known = [item for item in lost if all(each.digest for each in _pictures(item).values())]
    match(known, lambda item: _inputs(item, "digest"), with_digests)
    # An alignment that was imported without its images knows only their names.
    unseen = [item for item in lost if item.manual and not item.source.digest]
    match(unseen, lambda item: item.source.path.stem.casefold())
    # Another crop of the same files is the same item.
    untouched = [item for item in free.values() if not provenance.has_manual_work(item)]
    match(untouched, lambda item: tuple((s.path, s.scene) for s in _pictures(item).values()))
    # Another photograph makes another pair, unless the first gave nothing, as after a typing error.
    failed = [item for item in untouched if item.base is None]
    match(failed, lambda item: (item.source.path, item.source.scene))
    return matches


def match_images(requested: Sequence[Eye], earlier: Sequence[Eye]) -> list[Eye | None]:
    """Return the earlier image that each row of a table of images stands for, if any.

    A file keeps its item, and so its outlines, when its subject, eye or visit is corrected.
    """
    matches: list[Eye | None] = [None] * len(requested)
    free = {image.id: image for image in earlier if image.joins}

    def match(
        candidates: Iterable[Eye],
        key: Callable[[Eye], Hashable],
        read: Callable[[Eye], Eye] = lambda image: image,
    ) -> None:
        by_key = defaultdict(list)
        for candidate in candidates:
            by_key[key(candidate)].append(candidate.id)
        for index, image in enumerate(requested):
            if by_key and matches[index] is None and (found := by_key.get(key(read(image)))):
                matches[index] = free.pop(found.pop(0))

    def file(image: Eye) -> Hashable:
        return image.source.path, image.source.scene

    def content(image: Eye) -> Hashable:
        return image.source.digest or image.source.path, image.source.scene

    def lost() -> list[Eye]:
        return [image for image in free.values() if is_missing(image.source)]

    match(free.values(), lambda each: (file(each), each.subject, each.side, each.visit))
    match(lost(), lambda each: (content(each), each.subject, each.side, each.visit), with_digests)
    match(free.values(), lambda each: (file(each), each.subject))
    # Another table's file gets an item of its own, unless the first is in doubt or holds work.
    is_same_table = any(matches)
    match([each for each in free.values() if is_same_table or each.base is None], file)
    match([each for each in free.values() if provenance.has_manual_work(each)], file)
    match(lost(), content, with_digests)
    return matches


def follow_files(earlier: _Item, requested: _Item) -> _Item:
    """Point an item at files that moved. The digests stay, so a changed file is still noticed."""
    old, new = _pictures(earlier), _pictures(requested)
    moved = {
        name: old[name].replace(path=new[name].path, channel_files=new[name].channel_files)
        for name in old.keys() & new.keys()
        if old[name].path != new[name].path
    }
    return earlier.replace(**moved) if moved else earlier


def _pictures(item: Item) -> dict[str, Source]:
    pictures = fields_with(type(item), Role.FILE)
    return {name: each for name, each in sources_of(item).items() if name in pictures}


def _inputs(item: Item, known_by: str) -> Hashable:
    return tuple((getattr(s, known_by), s.scene, s.crop) for s in _pictures(item).values())
