"""An atlas's labels as images that a stain can be compared with."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ...base.types import Array
from ..structures import StructureTree
from ..volume import Atlas

_SHADINGS = 6
_CHANCE_GAIN = 4
"""Neighbouring points are alike, so any structure explains about this many points' variance."""
_SMALL_STRUCTURE = 4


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


def explained_by_labels(labels: Tensor, cells: Tensor, stain: Tensor) -> Tensor:
    """Return the share of a stain's variance that each candidate's structures explain.

    `labels` is a volume, `cells` is (candidates, 3, points), and `stain` is (points,) with mean 0
    and variance 1. Each structure takes the mean stain under it, so any stain will do.
    """
    last = cells.new_tensor(labels.shape)[:, None] - 1
    index = torch.minimum(cells.round().clamp_(min=0), last).long()
    under = labels[index[:, 0], index[:, 1], index[:, 2]].long()
    empty = cells.new_zeros(len(cells), int(under.max()) + 1)
    counts = empty.scatter_add(1, under, torch.ones_like(stain).expand_as(under))
    sums = empty.scatter_add(1, under, stain.expand_as(under))
    gains = (sums.square() - _CHANCE_GAIN * counts) / (counts + _SMALL_STRUCTURE)
    return gains[:, 1:].sum(dim=1) / len(stain)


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
