"""An atlas's labels as images that a stain can be compared with."""

from functools import lru_cache

import numpy as np

from ...base.types import Array
from ..structures import StructureTree
from ..volume import Atlas

_SHADINGS = 6


@lru_cache(2)
def label_shades(tree: StructureTree) -> Array:
    """Return (shadings, labels) random grey values, which are alike in related structures.

    Their gradients mark every border, and most strongly those between distant relatives.
    """
    own = np.random.default_rng(0).standard_normal((_SHADINGS, len(tree) + 1), np.float32)
    shades = np.zeros_like(own)
    for index, structure in enumerate(tree, 1):
        lineage = [tree.index(above.id) for above in tree.lineage(structure.id)]
        shades[:, index] = own[:, lineage].sum(axis=1)
    return shades


def labels_on_grid(atlas: Atlas, origin_um: Array, cell_um: float, shape: tuple[int, ...]) -> Array:
    """Return the label nearest to each cell of a cubic grid, and 0 beyond the atlas."""
    labels = np.zeros(shape, np.uint16)
    if atlas.labels is not None:
        axes = [
            (origin_um[a] + np.arange(shape[a]) * cell_um) / atlas.voxel_um[a] for a in range(3)
        ]
        inside = [
            (at > -0.5) & (at < n - 0.5) for at, n in zip(axes, atlas.grey.shape, strict=True)
        ]
        nearest = np.ix_(*(at[ok].round().astype(int) for at, ok in zip(axes, inside, strict=True)))
        labels[np.ix_(*inside)] = atlas.labels[nearest]
    return labels
