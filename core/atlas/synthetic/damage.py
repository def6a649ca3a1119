"""What cutting, mounting and scanning do to a section.

Each function takes a square float32 image of the stain that is 0 where there is no tissue.
`wear` scales the chance of each small fault.
"""

import numpy as np

from ...base.types import Array, Mask
from .block import Block
from .fields import blur_image, distance_from, ramp, smooth_noise, unit_axis


def with_ventricles(stain: Array, block: Block, cut: Array, rng: np.random.Generator) -> Array:
    """Leave a brain's ventricles as the atlas has them, dilate them, or let them collapse."""
    hollow = block.kinds["ventricles"] & ~(block.kinds["plexus"] & (rng.random() < 0.6))
    nearness = cut["cavity"] * (1 + 0.2 * smooth_noise(rng, len(cut), 6))
    choice = rng.random()
    if choice < 0.35:
        empty = hollow.take(cut["label"])
    elif choice < 0.7:
        empty = hollow.take(cut["label"]) | (nearness > rng.uniform(25, 130))
    else:
        empty = hollow.take(cut["label"]) & (nearness > rng.uniform(150, 320))
    if rng.random() < 0.3:  # averaging many brains has left their clefts dim, not empty
        empty |= cut["grey"] < rng.uniform(10, 35)
    return np.asarray(stain * ~empty)


def come_apart(stain: Array, parts: Array, left: Mask, rng: np.random.Generator) -> Array:
    """Let the hemispheres, the cerebellum and the bulbs drift from the rest, or get lost."""
    side = len(stain)
    pieces = (2 * parts + (left & (parts != 2))) * (parts > 0)
    areas = np.bincount(pieces[stain > 0], minlength=1)
    mounted = stain * (pieces == 0)
    lost_parts = rng.random(4) < (0, 0.1, 0.15, 0.2)
    remaining = areas.sum()
    drift = rng.uniform(0, 0.045) * side
    for piece in np.flatnonzero(areas[1:]) + 1:
        lost = lost_parts[piece // 2] or rng.random() < 0.06
        if lost and remaining - areas[piece] > 0.5 * areas.sum():
            remaining -= areas[piece]
            continue
        tissue = stain * (pieces == piece)
        outward = np.array([tissue.sum(axis=axis) @ unit_axis(side) for axis in (1, 0)])
        outward = outward / (np.hypot(*outward) + 1e-9) + rng.normal(0, 0.5, 2)
        # A whole hemisphere is held by the commissures. Only its loose ends float far.
        looseness = 1 if areas[piece] < 0.3 * areas.sum() or piece > 3 else 0.3
        shift = np.rint(outward * drift * looseness).astype(int)
        mounted = np.maximum(mounted, np.roll(tissue, shift, (0, 1)))
    return np.asarray(mounted)


def tear(stain: Array, rng: np.random.Generator) -> Array:
    """Tear away a tenth to a half of the tissue, along a straight or ragged line."""
    side = len(stain)
    line = ramp(rng, side)
    if rng.random() < 0.3:  # a wedge
        line = np.minimum(line, ramp(rng, side) + 0.5 * line)
    if rng.random() < 0.65:
        line += rng.uniform(0, 0.15) * smooth_noise(rng, side, 6)
        line += rng.uniform(0, 0.04) * smooth_noise(rng, side, 24)
    values = np.sort(line[::3, ::3][stain[::3, ::3] > 0])
    if not values.size:
        return stain
    return np.asarray(stain * (line <= values[int(rng.uniform(0.5, 0.9) * values.size)]))


def add_wear(stain: Array, rng: np.random.Generator, wear: float) -> Array:
    """Add some cracks, holes, a frayed or darker edge, and a fold."""
    side = len(stain)
    if rng.random() < 0.3 * wear:
        crack = np.abs(smooth_noise(rng, side, 6) + 0.15 * smooth_noise(rng, side, 24))
        stain = stain * (crack > rng.uniform(0.03, 0.2) * (smooth_noise(rng, side, 4) - 0.4))
    if rng.random() < 0.3 * wear:
        holes = smooth_noise(rng, side, int(rng.choice([8, 14, 24, 48])))
        stain = stain * (holes < rng.uniform(1.7, 2.8))
    if rng.random() < 0.5:
        depth = blur_image((stain > 0).astype(np.float32), side / 40)
        stain = stain * (1 + rng.uniform(-0.9, 1.2) * (1 - depth))
        if rng.random() < 0.5 * wear:
            stain *= depth > rng.uniform(0.4, 0.65) + 0.12 * smooth_noise(rng, side, 14)
    if rng.random() < 0.15 * wear:
        line = ramp(rng, side) + 0.08 * smooth_noise(rng, side, 4) - rng.uniform(0, 0.7)
        fold = np.abs(line) < rng.uniform(0.02, 0.06) * (smooth_noise(rng, side, 4) + 0.5)
        stain = stain * (1 + np.float32(rng.uniform(0.5, 1.2)) * fold)
    return stain


def clutter(stain: Array, rng: np.random.Generator, wear: float) -> Array:
    """Return what else lies on the slide: dust, a bubble, meninges, a neighbour's edge."""
    side = len(stain)
    dirt = np.zeros_like(stain)
    if rng.random() < 0.4 * wear:
        dirt += rng.uniform(1, 4) * np.clip(smooth_noise(rng, side, 48) - rng.uniform(2.4, 3), 0, 1)
    if rng.random() < 0.1 * wear:
        rim = distance_from(rng.uniform(-0.8, 0.8, 2), side) - rng.uniform(0.04, 0.25)
        dirt += rng.uniform(0.4, 2) * np.clip(1 - np.abs(rim) / 0.025, 0, 1)
    if rng.random() < 0.25 * wear:
        near = blur_image((stain > 0).astype(np.float32), side / int(rng.uniform(14, 40))) * (
            stain == 0
        )
        shreds = near * (smooth_noise(rng, side, 8) + 0.5 * smooth_noise(rng, side, 48))
        dirt += np.float32(rng.uniform(0.3, 1.2)) * (shreds > 0.15)
    if rng.random() < 0.1 * wear:
        neighbour = np.roll(stain, side // 2, rng.integers(2))
        dirt += neighbour * (stain == 0) * (ramp(rng, side) > rng.uniform(0.75, 1))
    return dirt


def with_seams(image: Array, rng: np.random.Generator) -> Array:
    """Shade each tile of a stitched scan towards its edges."""
    tiles, depth = rng.uniform(4, 14), rng.uniform(0.02, 0.2)
    x, y = (
        1 - depth * np.square((unit_axis(len(image)) * tiles / 2 + rng.random()) % 1 * 2 - 0.8)
        for _ in range(2)
    )
    return np.asarray(image * x * y[:, None])
