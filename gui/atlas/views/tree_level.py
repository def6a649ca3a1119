"""The level of the atlas's tree whose structures the images outline, colour and name."""

from functools import lru_cache

import numpy as np

from ....core.atlas.structures import StructureTree
from ....core.base.types import Array
from ...state.atlas_state import AtlasState


class TreeLevel:
    """It changes the images only, and no result.

    Attributes
    ----------
    depth
        The chosen depth, where a root's is 0. None shows every structure.
    """

    def __init__(self, state: AtlasState) -> None:
        self._state = state
        self.depth: int | None = None
        state.document.replaced.connect(self._forget)

    @property
    def tree(self) -> StructureTree | None:
        """The atlas's structures, with the user's own names and parents."""
        atlas = self._state.atlas
        return self._state.document.project.naming.apply(atlas).structures if atlas else None

    @property
    def merging(self) -> Array | None:
        """For each label index, that of the structure which stands for it. None merges nothing."""
        tree = None if self.depth is None else self.tree
        return None if tree is None or self.depth is None else _levels(tree).get(self.depth)

    def choices(self) -> dict[int | None, str]:
        """Return the depths that can be chosen, coarsest first, with their texts."""
        levels = _levels(tree) if (tree := self.tree) else {}
        texts: dict[int | None, str] = {
            depth: f"Level {depth} of {len(levels) + 1}" for depth in levels
        }
        return texts | {None: "All structures"}

    def choose(self, depth: int | None) -> None:
        """Show a depth, or every structure."""
        self.depth = depth
        self._state.update()

    def step(self, finer: int) -> None:
        """Go some levels down the tree, or up it, and say which is reached."""
        choices = self.choices()
        depths = list(choices)
        now = depths.index(self.depth if self.depth in choices else None)
        self.choose(depths[int(np.clip(now + finer, 0, len(depths) - 1))])
        self._state.document.notify(f"Outlines: {choices[self.depth].lower()}.")

    def _forget(self) -> None:
        self.depth = None


@lru_cache(maxsize=1)
def _levels(tree: StructureTree) -> dict[int, Array]:
    from ....core.analysis.groups.regions import deepest_level, merge_to_level

    return {depth: merge_to_level(tree, depth) for depth in range(1, deepest_level(tree))}
