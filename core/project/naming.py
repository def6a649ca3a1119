"""The user's own names and parents for an atlas's structures, and regions made of several."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Self

from pydantic import Field

from ..atlas.structures import Structure, StructureTree
from ..atlas.volume import Atlas
from ..base.errors import RegistraError
from ..base.types import Frozen
from .specimen import name_key


class Relabelling(Frozen):
    """What the user changed of one structure. What is empty stays as the atlas has it."""

    id: int
    name: str = ""
    acronym: str = ""
    parent: int | None = None


class OwnRegion(Frozen):
    """Structures that are counted together, with all that lies in them. Regions may overlap."""

    name: str = Field(min_length=1)
    members: tuple[int, ...] = Field(min_length=1)


class Naming(Frozen):
    """All that the user has said about the structures of one atlas.

    Attributes
    ----------
    atlas
        That atlas's identity. In another, the same ids mean other structures.
    """

    atlas: str = ""
    structures: tuple[Relabelling, ...] = ()
    regions: tuple[OwnRegion, ...] = ()

    def of(self, atlas: Atlas) -> Self:
        """Return what applies to this atlas, which is all or nothing."""
        return self if self.atlas == atlas.identity else type(self)(atlas=atlas.identity)

    def apply(self, atlas: Atlas) -> Atlas:
        """Return the atlas with the user's names and parents. Its ids and labels stay."""
        changes = self.of(atlas).structures
        return _relabel_atlas(atlas, changes) if changes else atlas

    def relabel(self, atlas: Atlas, changes: Iterable[Relabelling]) -> Self:
        """Return the naming with these in place of earlier changes to the same structures."""
        naming = self.of(atlas)
        merged = {each.id: each for each in (*naming.structures, *changes)}
        kept = [each for each in merged.values() if each != Relabelling(id=each.id)]
        _relabel_tree(atlas.structures, kept)
        return naming.replace(structures=kept)

    def with_region(self, atlas: Atlas, name: str, members: Iterable[int]) -> Self:
        """Return the naming with a region set to these structures, or removed if there are none."""
        if not name.strip():
            raise RegistraError("The region's name is empty.")
        naming, ids = self.of(atlas), tuple(dict.fromkeys(members))
        regions: dict[str, OwnRegion | None] = {name_key(r.name): r for r in naming.regions}
        regions[name_key(name)] = OwnRegion(name=name.strip(), members=ids) if ids else None
        return naming.replace(regions=[each for each in regions.values() if each])


@lru_cache(maxsize=1)
def _relabel_atlas(atlas: Atlas, changes: tuple[Relabelling, ...]) -> Atlas:
    return replace(atlas, structures=_relabel_tree(atlas.structures, changes))


def _relabel_tree(tree: StructureTree, changes: Iterable[Relabelling]) -> StructureTree:
    by_id = {each.id: each for each in changes if each.id in tree}

    def relabel(old: Structure) -> Structure:
        if (new := by_id.get(old.id)) is None:
            return old
        parent = old.parent if new.parent is None else new.parent
        # A label with no name of its own has its made-up name for an acronym too.
        acronym = new.acronym or ("" if new.name and old.acronym == old.name else old.acronym)
        return replace(old, name=new.name or old.name, acronym=acronym, parent=parent)

    changed = StructureTree(map(relabel, tree))
    for each in by_id.values():
        if each.id in (above.id for above in changed.lineage(each.id)[:-1]):
            name = changed.by_id(each.id).name
            raise RegistraError(f"{name} cannot be a part of itself, or of one of its own parts.")
    return changed
