"""Random stains. Each is mixed from the template and the structure tree, as log intensities."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array
from .block import Block, log_grey
from .fields import distance_from, smooth_noise

Range = tuple[float, float]


@dataclass(frozen=True)
class _StainFamily:
    """A family of stains, as the ranges from which one is drawn.

    Attributes
    ----------
    template, detail
        How far the stain follows the template between structures, and within each.
    variety
        How much related structures differ at random.
    fibres, packed, sparse, cerebrum
        What these kinds of brain tissue add.
    domain
        The chance of a strong expression domain.
    """

    share: float
    template: Range
    detail: Range
    variety: Range
    fibres: Range
    packed: Range
    sparse: Range
    cerebrum: Range
    domain: float


_FAMILIES = {
    "autofluorescence": _StainFamily(
        0.2, (0, 1), (0, 1), (0, 0.2), (-0.4, 0.5), (-0.3, 0.6), (-0.1, 0.1), (-0.3, 0.2), 0.3
    ),
    "neuropil antibody": _StainFamily(
        0.17, (0, 1), (0, 1.2), (0.05, 0.4), (-1.4, 0), (-0.8, 0.1), (-0.1, 0.3), (-0.4, 0.4), 0.15
    ),
    "Nissl or DAPI": _StainFamily(
        0.32,
        (-0.1, 0.5),
        (-0.4, 0.4),
        (0.04, 0.25),
        (-1.3, -0.1),
        (0.4, 1.7),
        (-0.8, 0),
        (0, 0.7),
        0.1,
    ),
    "myelin": _StainFamily(
        0.08, (-0.8, 0), (-1, 0), (0.05, 0.3), (0.2, 1.2), (-0.3, 0.4), (-0.3, 0.1), (-0.6, 0), 0.05
    ),
    "in situ": _StainFamily(
        0.08, (-0.1, 0.5), (-0.3, 0.5), (0, 0.3), (-0.6, 0.1), (0, 1), (-0.4, 0), (-0.2, 0.3), 1
    ),
    "anything": _StainFamily(
        0.15, (-0.8, 1), (-1, 1), (0.15, 0.7), (-1, 1), (-0.8, 1.2), (-0.5, 0.5), (-0.5, 0.5), 0.2
    ),
}
_SHARES = np.cumsum([family.share for family in _FAMILIES.values()])


def restain(block: Block, cut: Array, rng: np.random.Generator) -> Array:
    """Return a positive float32 intensity for each of a square cut's voxel records."""
    family = list(_FAMILIES.values())[int(np.searchsorted(_SHARES, rng.random() * _SHARES[-1]))]
    side, kinds = len(cut), block.kinds
    labels = cut["label"].astype(np.intp)
    template, detail = rng.uniform(*family.template), rng.uniform(*family.detail)
    if not block.atlas.is_brain:
        # With no kinds of tissue to go by, the template is all the anatomy there is.
        template = detail = rng.uniform(0.5, 1.6) * (1 if rng.random() < 0.8 else -0.7)

    level = template * block.typical + rng.uniform(*family.variety) * _inherited(block, rng)
    packed = rng.uniform(*family.packed)
    level += packed * kinds["packed"] + rng.uniform(*family.fibres) * kinds["fibres"]
    level += rng.uniform(*family.sparse) * (kinds["sparse"] | kinds["horn"] | kinds["folia"])
    level += rng.uniform(*family.cerebrum) * kinds["cerebrum"]
    level[kinds["ventricles"]] = rng.uniform(-0.7, 0.2)
    gain = detail + rng.uniform(0, 0.5) * _inherited(block, rng)

    within = (log_grey(cut["grey"]) - block.typical.take(labels)).clip(-0.9, 0.9)
    stain = level.astype(np.float32).take(labels) + gain.astype(np.float32).take(labels) * within
    strength = packed * (1.2 + 0.3 * _inherited(block, rng)) / 255
    stain += strength.astype(np.float32).take(labels) * cut["packed"]
    if not block.atlas.is_brain:
        # Stains rank tissues differently from the scan, so bend the grey scale too.
        curve = np.interp(np.arange(256), np.linspace(0, 255, 6), rng.normal(size=6))
        stain += (curve * rng.uniform(0, 0.3)).astype(np.float32).take(cut["grey"])
    if rng.random() < family.domain:
        stain += rng.uniform(0.4, 1.2 + family.domain) * _domain(block, labels, rng)
    stain += rng.uniform(0, 0.17) * smooth_noise(rng, side, 4)
    stain += 0.08 * rng.random() ** 2 * smooth_noise(rng, side, 14)
    return np.asarray(np.exp(np.tanh(stain / 2) * rng.uniform(1.4, 2.6)))


def _inherited(block: Block, rng: np.random.Generator) -> Array:
    """Return a standard normal value for each label, alike in related structures."""
    weights = rng.random(len(block.ancestors)) ** 2
    draws = rng.standard_normal(block.typical.shape, np.float32)
    weights /= np.sqrt(weights @ weights)
    return np.asarray(weights.astype(np.float32) @ draws.take(block.ancestors))


def _domain(block: Block, labels: Array, rng: np.random.Generator) -> Array:
    """Return where a gene is expressed or a tracer has spread, from 0 to 1."""
    side = len(labels)
    label = labels[tuple(rng.integers(side // 4, 3 * side // 4, 2))]
    if label and rng.random() < 0.6:
        families = block.ancestors[rng.integers(2, len(block.ancestors))]
        graded = np.clip(0.8 + 0.3 * smooth_noise(rng, side, 6), 0, 1)
        return np.asarray((families == families[label]).take(labels) * graded)
    distance = distance_from(rng.uniform(-0.5, 0.5, 2), side) / rng.uniform(0.08, 0.35)
    return np.asarray(np.clip(1.6 - 1.3 * distance + 0.3 * smooth_noise(rng, side, 14), 0, 1))
