"""What a figure of a section shows besides its picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...analysis.groups.regions import Level, choose_regions, deepest_level, merge_to_level
from ...atlas.display.cut import Cut
from ...atlas.structures import StructureTree
from ...base.types import Array
from ...project.naming import OwnRegion

Labels = Literal["none", "few", "all"]
_MOST_OUTLINED = 400


@dataclass(frozen=True)
class SectionStyle:
    """The choices for a section's figure. The defaults leave the signal in plain view.

    Attributes
    ----------
    level
        Whose borders to draw. None is the deepest level of the tree that is not crowded.
    labels
        `few` names the largest structures in the margins, and `all` also writes on the tissue.
    cells
        The names of the sets of points to draw.
    for_review
        Whether to add the status, the ticked structures and the tissue that did not fit.
    """

    level: Level | None = None
    labels: Labels = "few"
    cells: Sequence[str] = ()
    own_regions: Sequence[OwnRegion] = ()
    for_review: bool = False

    def merge_labels(self, cut: Cut) -> tuple[Array, StructureTree]:
        """Return a cut's image of what is outlined, and the structures that it indexes."""
        tree = cut.atlas.structures
        if self.level == "all" or cut.atlas.labels is None:
            return cut.labels, tree
        if self.level == "regions":
            regions = choose_regions(tree, "regions", self.own_regions)
            return regions.row_of_label[cut.labels] + 1, StructureTree(regions.structures)
        level = _uncrowded_level(tree) if self.level is None else self.level
        return merge_to_level(tree, level)[cut.labels], tree


CLEAN = SectionStyle()
REVIEW = SectionStyle(level="all", labels="all", for_review=True)


def _uncrowded_level(tree: StructureTree) -> int:
    sizes = [len(np.unique(merge_to_level(tree, n))) for n in range(1, deepest_level(tree) + 1)]
    return max(sum(size <= _MOST_OUTLINED for size in sizes), 1)
