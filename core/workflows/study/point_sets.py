"""Saving named sets of points in a project, and taking them out again for an export."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...base.errors import RegistraError
from ...io.points import PointSet
from ...project.item import Item
from ...project.locating.locate import Located, NamedSet
from ...project.point_edits import PointEdit
from ...project.points import Kind, SavedPoints, image_key
from ...project.project import Project
from ...project.specimen import known_spelling, name_key

_MOST_CLASSES = 2**16
_Item = TypeVar("_Item", bound=Item)


def point_set_names(items: Iterable[Item], kind: Kind | None = None) -> list[str]:
    """List the names of the point sets on these items."""
    saved = (each for item in items for each in item.point_sets)
    return list(dict.fromkeys(each.name for each in saved if kind in (None, each.kind)))


def usable_name(project: Project, name: str, kind: Kind) -> str:
    """Return a name as the project spells it. Raise if it is empty, or another kind of set's."""
    if not name.strip():
        raise RegistraError("The name of the points is empty.")
    name = known_spelling(name, point_set_names(project.items))
    if name in point_set_names(project.items) and name not in point_set_names(project.items, kind):
        other = "a track" if kind == "cells" else "cells"
        raise RegistraError(f'The project has {other} called "{name}". Choose another name.')
    return name


def saved_on(item: Item, name: str) -> SavedPoints | None:
    """Return an item's points of this name, unless they were saved on another image."""
    found = (each for each in item.point_sets if each.name == name and each.is_of(item.source))
    return next(found, None)


def with_saved(item: _Item, saved: SavedPoints) -> _Item:
    """Return the item with these points in place of those of their name."""
    by_name = {each.name: each for each in (*item.point_sets, saved)}
    return item.replace(point_sets=list(by_name.values()))


def with_new_points(item: _Item, saved: SavedPoints) -> _Item:
    """Do as `with_saved`, and carry a person's edits over to the new points."""
    earlier = saved_on(item, saved.name)
    if earlier is None or not earlier.edits:
        return with_saved(item, saved)
    marked = {(edit.action, edit.place): edit.marked for edit in saved.edits}
    edits = (e.replace(marked=marked.get((e.action, e.place), "")) for e in earlier.edits)
    return with_saved(item, saved.with_edits(edits))


def with_point_edit(item: _Item, name: str, edit: PointEdit) -> _Item:
    """Return the item with one more edit to its cells of this name, which need not exist yet."""
    saved = saved_on(item, name)
    if saved is None:
        saved = SavedPoints.of(name, [], image=image_key(item.source))
    return with_saved(item, saved.with_edits([*saved.edits, edit]))


def with_point_set(project: Project, located: Located, name: str, kind: Kind) -> Project:
    """Save points under a name. They replace that set's on the items that their files name."""
    name = usable_name(project, name, kind)
    classes, codes = located.classes()
    is_placed = np.asarray(np.isfinite(located.xy).all(axis=1))
    members = {item.id: indices[is_placed[indices]] for item, indices in located.by_item()}
    changed = []
    for item in project.items:
        has_set = any(each.name == name for each in item.point_sets)
        if has_set and item.id in located.implied and item.id not in members:
            continue
        if item.id in members or item.id in located.covered:
            mine = members.get(item.id, np.empty(0, np.intp))
            used, class_index = np.unique(codes[mine], return_inverse=True)
            if len(used) > _MOST_CLASSES:
                raise RegistraError(f"An image's points have over {_MOST_CLASSES:,} classes.")
            saved = SavedPoints.of(
                name,
                located.xy[mine],
                class_index,
                located.off_tissue[mine],
                kind=kind,
                image=image_key(item.source),
                classes=[classes[code] for code in used],
            )
            changed.append(with_new_points(item, saved))
    if not changed:
        raise RegistraError(" ".join(["No point is on the project's images.", *located.warnings]))
    return project.with_items(changed)


def without_point_set(project: Project, name: str) -> Project:
    """Return the project without the point set of this name."""
    name = existing_name(project.items, name)
    return project.with_items(
        item.replace(point_sets=[each for each in item.point_sets if each.name != name])
        for item in project.items
        if item.point_sets
    )


def locate_saved_points(
    items: Sequence[Item], names: Sequence[str] = (), kind: Kind | None = None
) -> Located | None:
    """Return the items' saved points as if read from files, or None if they have none.

    `names` chooses among the sets, and else all those of this `kind` are taken.
    """
    names = [existing_name(items, name) for name in names] or point_set_names(items, kind)
    parts = [
        (index, saved)
        for index, item in enumerate(items)
        for saved in item.point_sets
        if saved.name in names
    ]
    if not parts:
        return None
    outdated = [
        f'The points "{saved.name}" on {items[index].id} are left out, since its image was '
        "replaced after they were saved. Add them again."
        for index, saved in parts
        if not saved.is_of(items[index].source)
    ]
    parts = [(index, saved) for index, saved in parts if saved.is_of(items[index].source)]
    if not parts:
        raise RegistraError(outdated[0])
    xy = np.concatenate([saved.xy for _, saved in parts])
    classes: list[str] = []
    for _, saved in parts:
        labels = np.array(saved.classes, object)
        classes += labels[saved.values["class_index"]].tolist()
    points = PointSet(
        Path("the saved points"),
        xy,
        ("point_set", "x", "y", "class"),
        partial(_rows, [saved for _, saved in parts]),
        classes=classes,
        off_tissue=np.concatenate([s.values["off_tissue"] for _, s in parts]).astype(bool),
    )
    sizes = [len(saved) for _, saved in parts]
    owners = np.repeat([index for index, _ in parts], sizes)
    covered = frozenset(items[index].id for index, _ in parts)
    named_sets = [
        NamedSet(
            name,
            frozenset(items[index].id for index, saved in parts if saved.name == name),
            np.repeat([saved.name == name for _, saved in parts], sizes),
        )
        for name in dict.fromkeys(names)
    ]
    several = named_sets if len(named_sets) > 1 else ()
    return Located([points], items, xy, owners, covered, tuple(outdated), named_sets=several)


def existing_name(items: Sequence[Item], name: str) -> str:
    """Return a saved set's name as the project spells it, or raise."""
    known = point_set_names(items)
    if name_key(name) not in map(name_key, known):
        listed = ", ".join(known) or "none"
        raise RegistraError(f'There are no saved points called "{name}". There are: {listed}.')
    return known_spelling(name, known)


def _rows(sets: Sequence[SavedPoints]) -> Iterator[Sequence[Any]]:
    for saved in sets:
        indices = saved.values["class_index"].tolist()
        for (x, y), index in zip(saved.xy.tolist(), indices, strict=True):
            yield saved.name, x, y, saved.classes[index]
