"""The rows of a table by structure: the whole tree, one level of it, or the user's own regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from ...atlas.structures import Structure, StructureTree
from ...base.errors import RegistraError
from ...base.types import Array, Mask
from ...project.naming import OwnRegion

Level = int | Literal["all", "regions"]
"""A depth in the tree, where a root's is 0; or every structure; or the user's own regions."""
_OWN_COLOUR = (150, 150, 150)


@dataclass(frozen=True, eq=False)
class Regions:
    """What a table has a row for, in the order of the tree.

    Attributes
    ----------
    structures
        The user's own regions are among them, with the ids -1, -2 and so on.
    within
        (region, label index): 1 where the label lies in the region.
    row_of_label
        For each label index, the smallest region that holds it, or -1.
    """

    structures: list[Structure]
    depths: list[int]
    within: csr_array
    row_of_label: Array

    def row_of(self, structure_id: int) -> int | None:
        """Return the row of a structure, if it has one."""
        return next((i for i, each in enumerate(self.structures) if each.id == structure_id), None)

    def labels_in(self, row: int) -> Mask:
        """Return whether each label index lies in a region."""
        return np.asarray(self.within[[row]].toarray()[0] > 0)


def choose_regions(tree: StructureTree, level: Level, own: Sequence[OwnRegion] = ()) -> Regions:
    """List the regions of a level. A branch that ends above that level is listed by its tip."""
    if level == "regions" and not own:
        raise RegistraError("The project has no regions of its own. Make one first.")
    lines = _lineages(tree)
    listed = [
        line
        for line in sorted(lines)
        if level == "all" or (isinstance(level, int) and _is_at(tree, line, level))
    ]
    rows = {line[-1]: row for row, line in enumerate(listed)}
    structures = [tree.by_id(int(tree.ids[line[-1]])) for line in listed]
    pairs = [(rows[above], line[-1]) for line in lines for above in line if above in rows]
    row_of_label = np.full(len(tree) + 1, -1)
    for row, label in pairs:
        row_of_label[label] = row
    added = [] if isinstance(level, int) else own
    covers = [np.flatnonzero(tree.covered_by(region.members)) for region in added]
    for number, (region, labels) in enumerate(zip(added, covers, strict=True), 1):
        pairs += [(len(structures), label) for label in labels.tolist()]
        structures.append(Structure(-number, region.name, colour=_OWN_COLOUR))
    if level == "regions":
        for row in np.argsort([-len(labels) for labels in covers], kind="stable"):
            row_of_label[covers[row]] = row
    shape = (len(structures), len(tree) + 1)
    within = csr_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), shape)
    depths = [len(line) - 1 for line in listed] + [0] * len(added)
    return Regions(structures, depths, within, row_of_label)


def remainders(tree: StructureTree, level: Level) -> Regions:
    """List the tissue that lies in a larger structure, and in none of its listed parts."""
    lines = [] if level == "regions" else _lineages(tree)
    above = [line for line in lines if not isinstance(level, int) or len(line) <= level]
    above = [line for line in above if tree.children(int(tree.ids[line[-1]]))]
    labels, rows = np.array([line[-1] for line in above], int), np.arange(len(above))
    row_of_label = np.full(len(tree) + 1, -1)
    row_of_label[labels] = rows
    within = csr_array((np.ones(len(rows)), (rows, labels)), (len(rows), len(tree) + 1))
    structures = [tree.by_id(each) for each in tree.ids[labels].tolist()]
    return Regions(structures, [len(line) - 1 for line in above], within, row_of_label)


def deepest_level(tree: StructureTree) -> int:
    """Return the depth of the tree's deepest structure."""
    return max(map(len, _lineages(tree)), default=1) - 1


def merge_to_level(tree: StructureTree, level: int) -> Array:
    """Return, for each label index, that of the structure at this depth which holds it."""
    return np.array([0, *(line[: level + 1][-1] for line in _lineages(tree))], np.uint16)


@lru_cache(maxsize=2)
def _lineages(tree: StructureTree) -> list[list[int]]:
    """Return the label indices from the root down to each structure."""
    return [[tree.index(above.id) for above in tree.lineage(each.id)] for each in tree]


def _is_at(tree: StructureTree, line: list[int], level: int) -> bool:
    depth = len(line) - 1
    return depth == level or (depth < level and not tree.children(int(tree.ids[line[-1]])))
