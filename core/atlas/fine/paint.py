"""Painting the atlas in a section's own stain, by regression on its grey values and structures.

Each structure of the tree may add a level of stain, and a slope against the atlas's grey values,
which shows the layers that have no label. The regression is on the contrasts between neighbouring
blurred spots. So it ignores uneven lighting, and still finds a thin layer that lies a little off.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from ...base.types import Array
from ..structures import StructureTree
from .sampler import Sampler

_SHORT_BORDER = 8.0
"""In units. A structure with a border this long gets half its contrast, and a smaller one less."""
_SPOT_SPACING = 1.5
"""In blurs."""


@dataclass(frozen=True)
class Palette:
    """The stain of each grey value, and each label's offset and slope, channel by channel."""

    by_grey: Array
    offsets: Array
    slopes: Array

    def paint(self, grey: Array, labels: Array) -> Array:
        """Return the (channels, ...) stain that these samples of the atlas would have."""
        labels = labels.astype(np.intp)
        stain: Array = self.slopes.take(labels, axis=1)
        stain *= grey
        stain += self.offsets.take(labels, axis=1)
        stain += self.by_grey.take(grey, axis=1)
        return stain


@dataclass(frozen=True)
class StainEquations:
    """The regression's normal equations. Those of several sections can be added.

    Their terms are each label's presence, each label's grey value, and the grey value's square.
    `moments` has a column for each channel.
    """

    gram: sparse.csr_array
    moments: Array


class Spots:
    """A lattice of blurred spots over an image's domain, and the pairs that are neighbours."""

    def __init__(self, domain: Array, blur: float, step: int) -> None:
        sigma, kernels = blur / step, []
        for count in domain.shape:
            centres = np.arange(0, count, max(round(_SPOT_SPACING * sigma), 1))
            distance = np.abs(np.arange(count) - centres[:, None])
            kernel = np.exp(-0.5 * (distance / sigma) ** 2) * (distance <= 2 * sigma + 0.3)
            kernels.append(sparse.csr_array(kernel / kernel.sum(axis=1, keepdims=True), dtype="f4"))
        means = sparse.kron(*kernels, format="csr")
        means.data *= domain.ravel()[means.indices]
        cover = means.sum(axis=1)
        means.data /= np.repeat(cover + 1e-6, np.diff(means.indptr))
        means.eliminate_zeros()
        spots = np.arange(len(cover)).reshape(kernels[0].shape[0], -1)
        pairs = np.hstack([(each[1:].ravel(), each[:-1].ravel()) for each in (spots, spots.T)])
        self._means, self._pairs = means, pairs[:, cover[pairs].min(axis=0) > 0.5]
        self._is_wide = sigma > 1.2
        # With this weight, a structure's squared contrasts add up to its border's length.
        self._weight = 2 * np.sqrt(np.pi) * blur

    def compare(
        self, sampler: Sampler, grey: Array, labels: Array, stain: Array, weights: Array
    ) -> StainEquations:
        """Set up the regression of a stain on the mean of (layers, rows, columns) samples."""
        count, pixels = len(sampler.atlas.structures) + 1, weights.size
        if self._is_wide:  # such a spot averages the layers even if each pixel reads only one
            layer = np.indices(weights.shape).sum(axis=0)[None] % len(grey)
            grey, labels = (np.take_along_axis(each, layer, 0) for each in (grey, labels))
        tones = sampler.tones.take(grey).reshape(len(grey), -1)
        columns = labels.reshape(len(grey), -1).astype(np.int32)
        values = np.vstack([np.ones_like(tones), tones, np.square(tones).sum(axis=0) / 2])
        columns = np.vstack([columns, columns + count, np.full(pixels, 2 * count, np.int32)])
        starts = np.arange(pixels + 1, dtype=np.int32) * len(values)
        terms = sparse.csr_array(
            (values.T.ravel() / len(grey), columns.T.ravel(), starts), (pixels, 2 * count + 1)
        )
        roots = np.sqrt((self._means @ weights.ravel())[self._pairs].min(axis=0) * self._weight)
        signed = np.column_stack([roots, -roots]).astype(np.float32).ravel()
        contrasts = sparse.csr_array(
            (signed, self._pairs.T.ravel(), 2 * np.arange(len(roots) + 1)),
            (len(roots), self._means.shape[0]),
        )
        design = contrasts @ (self._means @ terms)
        seen = contrasts @ (self._means @ stain.reshape(len(stain), -1).T)
        return StainEquations((design.T @ design).tocsr(), design.T @ seen)


def fit_palette(
    sampler: Sampler,
    equations: StainEquations,
    grey: Array,
    labels: Array,
    domain: Array,
    most: int,
) -> Palette:
    """Solve the regression for the structures that (layers, ...) samples show in a domain.

    Up to `most` terms are taken from all levels of the tree, each time the one that explains most
    of what is left. A few large structures cannot paint over a misfit, as many small ones would.
    """
    used = np.flatnonzero(domain)[::3]
    grey, labels = (each.reshape(len(each), -1)[:, used].ravel() for each in (grey, labels))
    ancestry, all_terms = _terms(sampler.atlas.structures)
    count, nodes = ancestry.shape
    areas = ancestry.T @ np.bincount(labels, minlength=count)
    seen = np.flatnonzero(areas)
    means = (ancestry.T @ np.bincount(labels, sampler.tones.take(grey), count))[seen] / areas[seen]
    # A slope turns about its structure's own mean, so that it is of use without the offset.
    centring = sparse.diags_array(
        [1, np.r_[-means, 0]], offsets=[0, len(seen) or 1], shape=(2 * len(seen) + 1,) * 2
    )
    terms = all_terms[:, np.r_[seen, seen + nodes, 2 * nodes]] @ centring.tocsc()
    effects = terms @ _stepwise(terms, equations, most)
    tones = sampler.tones
    offsets = effects[:count] + effects[count:-1] * tones[0]
    slopes = effects[count:-1] * (tones[1] - tones[0])
    by_grey = np.outer(tones**2 / 2, effects[-1])
    return Palette(*(each.T.astype(np.float32, order="C") for each in (by_grey, offsets, slopes)))


def _stepwise(terms: sparse.csc_array, equations: StainEquations, most: int) -> Array:
    """Return the coefficients of a forward stepwise regression, by a growing Cholesky factor."""
    rows = terms.T
    products = rows @ equations.gram
    left = rows @ equations.moments
    spread = products.multiply(rows).sum(axis=1) + _SHORT_BORDER
    factor = np.zeros((min(most, len(left)), len(left)))
    explained = np.zeros((len(factor), left.shape[1]))
    chosen: list[int] = []
    for row in range(len(factor)):
        gains = np.square(left).sum(axis=1) / np.maximum(spread, _SHORT_BORDER)
        gains[chosen] = -1
        best = int(gains.argmax())
        pivot = np.sqrt(max(spread[best], _SHORT_BORDER))
        own = slice(*products.indptr[best : best + 2])
        overlaps = rows @ np.bincount(products.indices[own], products.data[own], terms.shape[0])
        factor[row] = (overlaps - factor[:, best] @ factor) / pivot
        factor[row, best], explained[row] = pivot, left[best] / pivot
        left -= np.outer(factor[row], explained[row])
        spread -= factor[row] ** 2
        chosen.append(best)
    coefficients = np.zeros(left.shape)
    coefficients[chosen] = np.linalg.solve(np.triu(factor[:, chosen]), explained)
    return coefficients


@lru_cache(maxsize=2)
def _terms(tree: StructureTree) -> tuple[sparse.csc_array, sparse.csc_array]:
    """Return which labels each structure holds, and the same for the equations' terms.

    A last structure holds everything, the background too.
    """
    count = len(tree) + 1
    pairs = [(0, 0), *((index, count) for index in range(count))] + [
        (tree.index(structure.id), tree.index(ancestor.id))
        for structure in tree
        for ancestor in tree.lineage(structure.id)
    ]
    ancestry = sparse.csc_array((np.ones(len(pairs)), np.transpose(pairs)), (count, count + 1))
    return ancestry, sparse.block_diag([ancestry, ancestry, np.ones((1, 1))], format="csc")
