"""An atlas's named structures, and their tree."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..base.errors import RegistraError
from ..base.types import Array, Mask


@dataclass(frozen=True)
class Structure:
    """A named part of an atlas. Its id is the atlas's own, and may exceed 2**24."""

    id: int
    name: str
    acronym: str = ""
    parent: int | None = None
    colour: tuple[int, int, int] = (200, 200, 200)


class StructureTree:
    """Structures in the order of an atlas's label indices.

    Label volumes hold small indices, not ids: 0 is the background and `i` is the i-th structure,
    counting from 1. Every array here has that layout, so it can be indexed by a label image.
    """

    def __init__(self, structures: Iterable[Structure] = ()) -> None:
        self._structures = tuple(structures)
        self._index = {structure.id: i for i, structure in enumerate(self._structures, 1)}
        self._children: dict[int | None, list[Structure]] = {}
        for structure in self._structures:
            parent = structure.parent if structure.parent in self._index else None
            self._children.setdefault(parent, []).append(structure)
        self.ids: Array = np.array([0, *self._index], np.int64)
        self.colours: Array = np.array([(0, 0, 0), *(s.colour for s in self)], np.uint8)

    def __len__(self) -> int:
        return len(self._structures)

    def __iter__(self) -> Iterator[Structure]:
        return iter(self._structures)

    def __contains__(self, structure_id: int) -> bool:
        return structure_id in self._index

    def at(self, index: int) -> Structure | None:
        """Return the structure with this label index, or None for the background."""
        return self._structures[index - 1] if index else None

    def index(self, structure_id: int) -> int:
        """Return the label index of a structure."""
        return self._index[structure_id]

    def by_id(self, structure_id: int) -> Structure:
        """Return the structure with this id."""
        return self._structures[self._index[structure_id] - 1]

    def children(self, structure_id: int | None) -> list[Structure]:
        """Return a structure's direct children, or the roots for None."""
        return list(self._children.get(structure_id, ()))

    def lineage(self, structure_id: int) -> list[Structure]:
        """Return the structures from the root down to this one."""
        line = [self.by_id(structure_id)]
        while (parent := line[-1].parent) in self._index and len(line) <= len(self):
            assert parent is not None
            line.append(self.by_id(parent))
        return line[::-1]

    def covered_by(self, structure_ids: Iterable[int]) -> Mask:
        """Return, for each label index, whether it is one of these structures or lies in one."""
        covered = np.zeros(len(self) + 1, bool)
        pending = [known for known in structure_ids if known in self._index]
        while pending:
            current = pending.pop()
            if not covered[self._index[current]]:
                covered[self._index[current]] = True
                pending += [child.id for child in self._children.get(current, ())]
        return covered

    def find(self, text: str) -> Structure:
        """Return the structure that a user means by an id, an acronym or a name."""
        text = " ".join(text.split())
        if text.isdecimal() and int(text) in self._index:
            return self.by_id(int(text))
        # Exact case goes first: Allen's acronyms CM and cm are different structures.
        for spelling in (str, str.casefold):
            matches = [s for s in self if spelling(text) in (spelling(s.acronym), spelling(s.name))]
            if text and len(matches) == 1:
                return matches[0]
            if text and matches:
                choices = ", ".join(f"{match.id} ({match.name})" for match in matches)
                raise RegistraError(f'"{text}" is ambiguous. Give one of these ids: {choices}.')
        close = difflib.get_close_matches(text, [structure.name for structure in self], n=3)
        hint = f" The nearest names are: {'; '.join(close)}." if close else ""
        raise RegistraError(f'The atlas has no structure "{text}".{hint}')
