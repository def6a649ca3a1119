"""Painting the atlas in a section's own stain, by regression on its grey values and structures."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from ...base.types import Array, Mask
from ..display.cut import background_level
from ..structures import StructureTree
from ..volume import Atlas

_MOST_STRUCTURES = 30
_SMALL_AREA = 60.0
"""In square units. A structure of this area gets half of its contrast, and a smaller one less."""
_LEAST_CONTRAST = 16
"""Grey values this far from the background are tissue, as in `Cut.tissue`."""


class Sampler:
    """Looks up the voxels nearest to (3, ...) fractional indices."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self._grey = np.asarray(atlas.grey).ravel()
        self._labels = None if atlas.labels is None else np.asarray(atlas.labels).ravel()
        self._background = background_level(atlas)

    def __call__(self, voxels: Array) -> tuple[Array, Array]:
        """Return the grey values and the label indices. Beyond the volume is background."""
        offsets = np.zeros(voxels.shape[1:], np.intp)
        outside = np.zeros(offsets.shape, bool)
        for along, count in zip(voxels, self.atlas.grey.shape, strict=True):
            index = np.rint(along).astype(np.int32)
            outside |= index.view(np.uint32) >= count
            offsets *= count
            offsets += index
        grey = self._grey.take(offsets, mode="clip")
        grey[outside] = self._background
        if self._labels is None:
            return grey, np.zeros(grey.shape, np.uint16)
        labels = self._labels.take(offsets, mode="clip")
        labels[outside] = 0
        return grey, labels

    def is_tissue(self, grey: Array, labels: Array) -> Mask:
        """Return which samples are not background."""
        if self._labels is not None and (self.atlas.is_brain or self.atlas.synthetic_grey):
            return np.asarray(labels > 0)
        contrast = np.abs(grey.astype(np.int16) - self._background)
        return np.asarray((contrast > _LEAST_CONTRAST) | (labels > 0))


@dataclass(frozen=True)
class Palette:
    """What each grey value and each label adds to each channel of the stain."""

    by_grey: Array
    by_label: Array

    def paint(self, grey: Array, labels: Array) -> Array:
        """Return the (channels, ...) stain that these samples of the atlas would have."""
        return np.asarray(self.by_grey.take(grey, axis=1) + self.by_label.take(labels, axis=1))


def fit_palette(atlas: Atlas, grey: Array, labels: Array, stain: Array, areas: Array) -> Palette:
    """Regress a (channels, n) stain on n samples of the atlas, each of which stands for an area.

    Structures are taken one by one from all levels of the tree, each time the one that explains
    most of what is left. A few large ones cannot paint over a misfit, as many small ones would.
    """
    levels = np.linspace(0, 1, 256)
    curves = np.array([np.ones(256), levels, levels**2])[: 1 if atlas.synthetic_grey else 3]
    tones = curves.take(grey, axis=1)
    weighted = tones * areas
    count = len(atlas.structures) + 1
    sums = np.array([np.bincount(labels, each, count) for each in (*weighted, *(stain * areas))])
    present = np.flatnonzero(sums[0])
    ancestry = _ancestry(atlas.structures)
    within = ancestry[present]
    nodes = np.unique(within.indices)
    members = within[:, nodes].toarray()
    by_node = sums[:, present] @ members
    fixed = len(curves)

    # Take the grey values out of the structures and of the stain, and then each chosen structure.
    tone_gram = weighted @ tones.T + 1e-4 * (areas.sum() + 1) * np.diag([1e-3, 1, 1][:fixed])
    root = np.linalg.inv(np.linalg.cholesky(tone_gram))
    tone_parts, stain_parts = root @ by_node[:fixed], root @ (weighted @ stain.T)
    left = by_node[fixed:] - stain_parts.T @ tone_parts
    spread = by_node[0] + _SMALL_AREA - np.square(tone_parts).sum(axis=0)
    parts = np.zeros((fixed + _MOST_STRUCTURES, len(nodes)))
    parts[:fixed] = tone_parts
    chosen: list[int] = []
    for row in range(fixed, fixed + min(_MOST_STRUCTURES, len(nodes))):
        gains = np.square(left).sum(axis=0) / spread
        gains[chosen] = -1
        best = int(gains.argmax())
        overlap = (members[:, best] * sums[0, present]) @ members
        parts[row] = (overlap - parts[:, best] @ parts) / np.sqrt(spread[best])
        left = left - np.outer(left[:, best] / np.sqrt(spread[best]), parts[row])
        spread = spread - parts[row] ** 2
        chosen.append(best)

    picked, crossed = members[:, chosen], by_node[:fixed, chosen]
    node_gram = (picked.T * sums[0, present]) @ picked + _SMALL_AREA * np.eye(len(chosen))
    gram = np.block([[tone_gram, crossed], [crossed.T, node_gram]])
    effects = np.linalg.solve(gram, np.vstack([weighted @ stain.T, by_node[fixed:, chosen].T]))
    by_label = ancestry[:, nodes[chosen]] @ effects[fixed:]
    return Palette(
        (effects[:fixed].T @ curves).astype(np.float32), by_label.T.astype(np.float32, order="C")
    )


@lru_cache(maxsize=2)
def _ancestry(tree: StructureTree) -> sparse.csr_array:
    """Return a matrix with a 1 where the row's label lies in the column's, or is it."""
    pairs = [(0, 0)] + [
        (tree.index(structure.id), tree.index(ancestor.id))
        for structure in tree
        for ancestor in tree.lineage(structure.id)
    ]
    return sparse.csr_array((np.ones(len(pairs)), np.transpose(pairs)), (len(tree) + 1,) * 2)
