"""Joining a command's items to the project that is already in its output folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ...base.errors import InputError, RegistraError
from ...data.atlas_link import AtlasLink
from ...project import provenance
from ...project.item import Item
from ...project.project import Project
from ...project.roles import Role, fields_with
from ...project.sources import is_missing, sources_of
from .matching import follow_files

_Item = TypeVar("_Item", bound=Item)
Update = Callable[[_Item, _Item], _Item | None]
"""Joins an earlier item to the requested one, or returns None to leave it as it is."""


@dataclass(frozen=True)
class Merge(Generic[_Item]):
    """A command's items, joined to a project.

    Attributes
    ----------
    project
        It holds every item. One that had a result is still as it was, settings included.
    items
        The named items as the command wants them. Each goes into the project with its result.
    notes
        What the user should know.
    """

    project: Project
    items: list[_Item]
    notes: list[str]


def apply_settings(earlier: _Item, requested: _Item) -> _Item | None:
    """Give an item a command's files and settings, or return None if a person has settled it."""
    if provenance.is_settled(earlier):
        return None
    given = fields_with(type(earlier), Role.FILE | Role.OPTION)
    return provenance.apply_fields(earlier, requested, given)


def merge(
    project: Project,
    requested: Sequence[_Item],
    matches: Sequence[_Item | None],
    overwrite: bool,
    update: Update[_Item] = apply_settings,
) -> Merge[_Item]:
    """Put items of one kind into a project, under the ids of their `matches` or new ones."""
    if not requested:
        raise RegistraError("There is nothing to work on: no image was given.")
    kind = requested[0].kind
    earlier = [item for item in project.items if item.kind == kind]
    _refuse_absent_folders(
        [new for new, old in zip(requested, matches, strict=True) if old is None], earlier
    )
    ids = iter(project.new_ids(kind, len(requested)))
    items, standing, kept, overruled = [], [], [], []
    for old, new in zip(matches, requested, strict=True):
        if old is None:
            item = provenance.mark_as_scripted(new.replace(id=next(ids)))
        elif overwrite:
            item = provenance.start_afresh(old, new)
        elif joined := update(old, new):
            item = joined
            overruled += [item] if provenance.contested(old, new) else []
        else:
            item = follow_files(old, new)
            kept.append(item)
        if old is not None:
            item = provenance.apply_labels(item, new)
        items.append(item)
        has_result = old is not None and old.base is not None
        earlier_result = old and has_result and provenance.apply_labels(follow_files(old, new), new)
        standing.append(earlier_result or item)
    named = {item.id for item in items}
    others = [item for item in earlier if item.id not in named and not _was_mistyped(item)]
    dropped = {item.id for item in earlier} - named - {item.id for item in others}
    lost = [item for item in others if any(map(is_missing, sources_of(item).values()))]
    notes = [
        *note("Kept the manual work on {}. --overwrite discards it.", kept),
        *note("Kept the settings that a person gave {}. --overwrite discards them.", overruled),
        *note("The project also holds {}.", others),
        *note(
            "The files of {} are missing, and their results are kept. "
            "`registra relink` finds files that moved, and `registra remove` takes items out.",
            lost,
        ),
    ]
    return Merge(project.with_items(standing).without(dropped), items, notes)


def changes_atlas(project: Project, atlas: AtlasLink) -> bool:
    """Whether the project's results would not hold in this atlas."""
    old = project.atlas
    return old is not None and (old.identity, old.voxel_um) != (atlas.identity, atlas.voxel_um)


def check_change_of_atlas(
    project: Project, matches: Sequence[Item | None], overwrite: bool
) -> None:
    """Raise unless the command names, and may replace, every section that holds any work."""
    assert project.atlas
    named = {item.id for item in matches if item}
    worked_on = [each for each in project.sections if provenance.has_manual_work(each)]
    left_out = [s for s in project.sections if s.id not in named and s.base]
    if left_out := left_out or [each for each in worked_on if each.id not in named]:
        raise RegistraError(
            f"The project in the output folder holds {list_names(left_out)} in "
            f"{project.atlas.name}, which another atlas or voxel size would leave with no result. "
            "Choose another folder, or name every section."
        )
    if worked_on and not overwrite:
        raise RegistraError(
            f"The project in the output folder holds manual work in {project.atlas.name}, which "
            "would not fit another atlas or voxel size. Choose another folder, or --overwrite to "
            "discard it."
        )


def note(sentence: str, items: Sequence[Item]) -> list[str]:
    """Return the sentence with the items' files filled in, or nothing if there are no items."""
    return [sentence.format(list_names(items))] if items else []


def list_names(items: Sequence[Item]) -> str:
    """Name the first few items' files, and count the rest."""
    names = ", ".join(item.source.path.name for item in items[:3])
    return names + (f" and {len(items) - 3} more" if len(items) > 3 else "")


def _refuse_absent_folders(unknown: Sequence[Item], earlier: Sequence[Item]) -> None:
    """A folder on an unplugged drive would otherwise be taken for one more, missing, image."""
    folders = {item.source.path.parent for item in earlier if item.base}
    for item in unknown:
        if item.source.path in folders and is_missing(item.source):
            raise InputError(
                item.source.path, "there is no such folder. Its results stay in the project."
            )


def _was_mistyped(item: Item) -> bool:
    """Whether an item holds no result and no work, and its path leads to no image."""
    if item.base is not None or provenance.has_manual_work(item):
        return False
    return is_missing(item.source) or (item.size is None and item.source.path.is_dir())
