"""Finding the tissue in a picture of a section, whatever its stain and background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.filters import threshold_otsu
from skimage.measure import points_in_poly

from ...base.errors import InputError
from ...base.types import XY, Array, Mask, Size
from ...data.pictures.picture import Picture
from ...data.strokes import Stroke, painted
from ...geometry.pixels import pixel_grid, resizing
from ...geometry.stages import Affine
from .surroundings import content_box, without_dotted_frame

WORKING_SIDE = 400
"""Sections are read at this many pixels a side: an atlas has no finer detail."""

LEAST_PIXELS = 60
"""Less tissue than this cannot be placed."""

_ENOUGH_PIXELS = 15_000
_DUST_SHARE = 0.01
_SCRAP_SHARE = 0.25
_HAZE_SHARE = 0.25
_ROUNDED = 0.92
"""Of its convex hull. Two discs that touch fill 0.88 of theirs."""
_STRAY_SHARE = 0.1


@dataclass(frozen=True)
class Tissue:
    """A reduced picture of a section, with the stain bright on a background of 0.

    Attributes
    ----------
    grey
        float32, from 0 to 1.
    size
        The width and height of the picture at full resolution.
    damaged
        What a person has painted out. It is neither tissue nor background.
    pixels
        (rows, columns, channels): the reduced picture itself, from which a crop is matched.
    crop_pixel_um
        The size of a full-resolution pixel, if the picture is matched as a crop with no outline.
    outline
        The finer mask that counts go by, at a size of its own, if it has been found.
    """

    grey: Array
    mask: Mask
    size: Size
    damaged: Mask | None = None
    pixels: Array | None = None
    crop_pixel_um: float | None = None
    outline: Mask | None = None

    @property
    def from_full(self) -> Affine:
        """The map from full-resolution pixels to the pixels of `grey`."""
        return resizing(self.size, self.grey.shape[::-1])

    def paint(self, tissue_strokes: Sequence[Stroke], damage_strokes: Sequence[Stroke]) -> Self:
        """Apply a person's brush strokes."""
        damaged = painted(np.zeros_like(self.mask), damage_strokes, self.size)
        mask = painted(self.mask, tissue_strokes, self.size) & ~damaged
        return replace(self, mask=mask, damaged=damaged if damaged.any() else None)

    def select(self, outlines: Sequence[Sequence[XY]], inside: bool) -> Self:
        """Keep the tissue inside the outlines, or outside them. The rest counts as damaged."""
        if not outlines:
            return self
        pixels = pixel_grid(self.size, (self.mask.shape[1], self.mask.shape[0])).reshape(-1, 2)
        within = np.any([points_in_poly(pixels, outline) for outline in outlines], axis=0)
        left_out = self.mask & (within.reshape(self.mask.shape) != inside)
        damaged = left_out if self.damaged is None else left_out | self.damaged
        return replace(self, mask=self.mask & ~left_out, damaged=damaged)


def picture_tissue(picture: Picture, channel: int | None = None) -> Tissue:
    """Find the tissue in a picture of any size, by one channel or by all of them."""
    if (channel or 0) >= len(picture.channel_names):
        raise InputError(picture.path, f"it has no channel {(channel or 0) + 1}.")
    channels = slice(None) if channel is None else [channel]
    tissue = find_tissue(picture.read(max_side=WORKING_SIDE)[..., channels])
    # A small section on a large slide needs a closer look.
    enlargement = min(np.sqrt(_ENOUGH_PIXELS / max(tissue.mask.sum(), 1)), 6)
    if enlargement > 1.3 and max(picture.size) > WORKING_SIDE:
        tissue = find_tissue(picture.read(max_side=int(WORKING_SIDE * enlargement))[..., channels])
    return replace(tissue, size=picture.size)


def find_tissue(pixels: Array) -> Tissue:
    """Separate tissue from the slide in an (H, W) or (H, W, C) picture."""
    pixels = np.atleast_3d(pixels).astype(np.float32)
    size = (pixels.shape[1], pixels.shape[0])
    if min(size) < 8:
        return Tissue(np.zeros(size[::-1], np.float32), np.zeros(size[::-1], bool), size)
    scaled = (pixels / (np.abs(pixels).max() or 1)).astype(np.float16)
    if box := content_box(pixels):
        part = find_tissue(pixels[box])
        grey, mask = np.zeros(size[::-1], np.float32), np.zeros(size[::-1], bool)
        grey[box], mask[box] = part.grey, part.mask
        return Tissue(grey, mask, size, pixels=scaled)
    stain, mask = _segment(pixels, np.ones(pixels.shape[:2], bool))
    # Software pads a turned or stitched scan with a flat colour, perhaps twice over, so that the
    # whole slide looks like tissue. Look again inside such a rectangle.
    for _ in range(2):
        if (slide := _rectangle_of(mask)) is None:
            break
        inner_stain, inner_mask = _segment(pixels, slide)
        if inner_mask.sum() < 0.01 * slide.sum():  # nothing on it: a block of tissue after all
            break
        stain, mask = inner_stain, inner_mask
    mask = _without_debris(mask, stain)
    top = np.percentile(stain[mask], 99) if mask.any() else stain.max()
    grey = np.clip(stain / max(top, 1e-9), 0, 1).astype(np.float32)
    return Tissue(grey, mask, size, pixels=scaled)


def without_haze(tissue: Tissue) -> Tissue | None:
    """Return only the well-stained tissue, if that is a different shape.

    The picture alone cannot tell pale tissue from glare or mounting medium, so a fit tries both.
    """
    smooth = ndimage.gaussian_filter(tissue.grey, 0.8)
    strong = _without_debris(tissue.mask & (smooth > 0.6 * threshold_otsu(smooth)), tissue.grey)
    kept = strong.sum() / tissue.mask.sum()
    return replace(tissue, mask=strong) if kept < 0.87 and strong.sum() >= LEAST_PIXELS else None


def is_one_body(tissue: Tissue) -> bool:
    """Tell whether the picture's stain is one rounded body, as no two sections together are."""
    edge = np.argwhere(tissue.mask & ~ndimage.binary_erosion(tissue.mask))
    if len(edge) < LEAST_PIXELS:
        return False
    area = ndimage.binary_fill_holes(tissue.mask).sum()
    stained = tissue.grey > _HAZE_SHARE * np.median(tissue.grey[tissue.mask])
    elsewhere = np.count_nonzero(stained & ~ndimage.maximum_filter(tissue.mask, 7))
    hull = ConvexHull(edge, qhull_options="QJ").volume
    return bool(area > _ROUNDED * hull and elsewhere < _STRAY_SHARE * area)


def _threshold(stain: Array, noise: float) -> float:
    """Return the level above which smoothed `stain` is tissue, however pale most of it is."""
    top = float(np.percentile(stain, 99.5))
    floor = max(4 * noise, 0.015 * top, 1e-9)
    # On a log scale the step from bare slide to pale tissue outweighs that to a dark domain.
    split = float(np.exp(threshold_otsu(np.log(np.maximum(stain, 0) + floor)))) - floor
    above = stain[stain > max(split, floor)]
    return max(0.45 * float(np.percentile(above, 25)), floor) if above.size else np.inf


def _segment(pixels: Array, slide: Mask) -> tuple[Array, Mask]:
    """Return the amount of stain and the raw mask, taking the rim of `slide` as background."""
    rim = _rim(slide)
    background = np.median(pixels[rim], axis=0)
    difference = (pixels - background) * slide[..., None]
    low, high = np.percentile(difference.sum(axis=2), [3, 97])
    if max(-low, high) < 0.25 * np.abs(difference.sum(axis=2)).max():  # little tissue, or dust
        low, high = np.percentile(difference.sum(axis=2), [0.5, 99.5])
    if -low > high:
        difference = -difference
    # Even out the channels, but not so far that an empty one lends its noise.
    ranges = np.maximum(np.percentile(difference, 90, axis=(0, 1)), 0)
    ranges = np.maximum(ranges, 0.3 * max(ranges.max(), 1e-6))
    stain = (difference / ranges).mean(axis=2)
    sigma = max(0.6, max(stain.shape) / 400)

    bare = rim
    for _ in range(2):
        if bare is not rim:
            stain = (stain - _shading(stain, bare)) * slide
        smooth = ndimage.gaussian_filter(stain, sigma)
        noise = 1.48 * float(np.median(np.abs(smooth[bare] - np.median(smooth[bare]))))
        # Where tissue fills the frame, the rim's spread is texture, not noise.
        noise = min(noise, 0.05 * float(np.percentile(smooth, 95)))
        mask = (smooth > _threshold(smooth[slide], noise)) & slide
        bare = slide & ~ndimage.maximum_filter(ndimage.binary_fill_holes(mask), 7)
        if bare.sum() < 0.08 * slide.sum():
            break
    return np.maximum(stain, 0), without_dotted_frame(mask, stain)


def _rim(region: Mask) -> Mask:
    width = max(2, min(region.shape) // 40)
    rim: Mask = region & ~ndimage.minimum_filter(region, 2 * width + 1, mode="constant")
    return rim


def _shading(stain: Array, bare: Mask) -> Array:
    """Fit uneven lighting with a quadratic, robustly, on the bare slide."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n, dtype="f4") for n in stain.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    step = max(1, int(bare.sum()) // 2000)
    known, values = terms[bare][::step].astype(float), stain[bare][::step].astype(float)
    level = np.median(values)
    misfit = values - level
    for _ in range(4):
        weights = 1 / (1 + np.square(misfit / (3 * np.median(np.abs(misfit)) + 1e-6))) ** 2
        normal = (known.T * weights) @ known + 1e-3 * (weights.sum() + 1) * np.eye(6)
        fit = np.linalg.solve(normal, (known.T * weights) @ (values - level))
        misfit = values - level - known @ fit
    return np.asarray(level + terms @ fit, np.float32)


def _rectangle_of(mask: Mask) -> Mask | None:
    """Return the inside of the rectangle that a mask fills, at any angle, if it fills one."""
    if mask.mean() < 0.2:
        return None
    edge = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    hull = ConvexHull(edge, qhull_options="QJ")
    if ndimage.binary_fill_holes(mask).sum() < 0.8 * hull.volume:
        return None
    corners = edge[hull.vertices]
    sides = corners - np.roll(corners, 1, axis=0)
    rows, columns = np.arange(mask.shape[0])[:, None], np.arange(mask.shape[1])
    # The picture's frame may have cut off its corners, and then supplies up to four of the sides.
    for side in sides[np.argsort(-np.linalg.norm(sides, axis=1))[:5]]:
        axes = np.array([side, (-side[1], side[0])]).T / np.linalg.norm(side)
        depth = np.full(mask.shape, np.inf)
        for axis in axes.T:
            along, ends = rows * axis[0] + columns * axis[1], corners @ axis
            np.minimum(depth, np.minimum(along - ends.min(), ends.max() - along), out=depth)
        if hull.volume > 0.96 * (depth > 0).sum() and (depth > 3).any():
            return np.asarray(depth > 3)
    return None


def _without_debris(mask: Mask, stain: Array) -> Mask:
    """Drop dust, haze, and the scraps of other sections that reach in from the picture's edge."""
    pieces, count = ndimage.label(ndimage.binary_opening(np.pad(mask, 1, "edge"))[1:-1, 1:-1])
    if not count:
        return np.zeros_like(mask)
    areas = np.bincount(pieces.ravel())
    areas[0] = 0
    keep = areas >= _DUST_SHARE * areas.sum()
    amounts = np.bincount(pieces.ravel(), stain.ravel())
    keep &= amounts >= _HAZE_SHARE * areas * amounts[1:].sum() / areas.sum()
    at_edge = np.unique(np.concatenate([pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()]))
    keep[at_edge] &= areas[at_edge] >= _SCRAP_SHARE * areas.max()
    kept: Mask = mask & ndimage.maximum_filter(keep[pieces], 3)
    return kept
