"""Real sections with a part turned outwards, so that every pixel's true place is known."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array, Mask, Points
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.resampling import interpolate_at

_PART = ("Cerebral cortex",)
_CORE = ("Brain stem", "Cerebral nuclei", "Cerebellum")
_PADDING = 0.15


@dataclass(frozen=True)
class Swing:
    """A damaged picture, where each of its pixels came from, and which of them were turned."""

    pixels: Array
    sources: Points
    turned: Mask
    tissue: Mask


def swing_cortex(
    pixels: Array, tissue: Mask, positions_um: Points, atlas: Atlas, rng: np.random.Generator
) -> Swing:
    """Turn one side's cortex and hippocampus outwards by 10 to 20°, about its top at the midline.

    `pixels`, `tissue` and their intact `positions_um` in an Allen atlas share one grid.
    """
    labels, tree = atlas.labels_at(positions_um), atlas.structures
    to_part, to_core = (
        ndimage.distance_transform_edt(~tree.covered_by(tree.find(n).id for n in names)[labels])
        for names in (_PART, _CORE)
    )
    lateral = (positions_um[..., 2] - atlas.centre_um[2]) * rng.choice([-1, 1])
    part = ndimage.binary_dilation(tissue, iterations=2) & (to_part < to_core) & (lateral > 0)
    grid = pixel_grid(tissue.shape[::-1])
    hinge = grid[part][np.argmin(positions_um[part][:, 1] + 2 * lateral[part])]
    arm, outwards = grid[part].mean(axis=0) - hinge, grid[part].mean(axis=0) - grid[tissue].mean(0)
    angle = np.radians(rng.uniform(10, 20)) * np.sign(arm[0] * outwards[1] - arm[1] * outwards[0])

    margin = round(_PADDING * max(tissue.shape))
    places = pixel_grid((tissue.shape[1] + 2 * margin, tissue.shape[0] + 2 * margin)) - margin
    before = (places - hinge) @ rotation(angle) + hinge
    turned = interpolate_at(part * 1.0, before, 0) > 0.5
    sources = np.where(turned[..., None], before, places)
    stays = interpolate_at((ndimage.binary_dilation(tissue, iterations=3) & ~part) * 1.0, places, 0)
    moved = np.stack([interpolate_at(each, sources) for each in np.moveaxis(pixels, -1, 0)], -1)
    moved[~turned & (stays < 0.5)] = np.median(pixels[~tissue], axis=0)
    is_tissue = (turned | (stays > 0.5)) & (interpolate_at(tissue * 1.0, sources, 0) > 0.5)
    return Swing(moved, sources, turned & is_tissue, is_tissue)
