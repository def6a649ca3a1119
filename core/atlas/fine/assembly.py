"""Putting a section's loose parts back, so that it can be placed and warped as a whole."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask, Points, Size
from ...geometry.pixels import pixel_grid, rescale_points, scaled_size
from ...geometry.resampling import interpolate_at, resize_image
from ...geometry.sheet import DenseWarp, Spline
from ..tissue.segmentation import Tissue
from .grid import unfold
from .parts import WIDTH, Move, find_moves
from .raster import measured_mask

_NODE_PIXELS = 2
_LONGEST_SIDE = 600
_CARRIED_RIM = 3
"""A part takes this many pixels of glass along, and with them its blurred edge."""


@dataclass(frozen=True)
class Assembly:
    """A section's picture with its parts put back, and the map of its own pixels to that."""

    tissue: Tissue
    warp: DenseWarp


def reassemble(tissue: Tissue) -> Assembly | None:
    """Return the section with its gaps closed, or None if no part seems to have moved."""
    outline = measured_mask(tissue)
    zoom = WIDTH / np.sqrt(outline.sum() + 1)
    if tissue.crop_pixel_um or zoom * max(outline.shape) > _LONGEST_SIDE:
        return None
    small = resize_image(outline, scaled_size(outline.shape[::-1], zoom)) > 0.5
    if not (moves := find_moves(small)):
        return None
    numbers = sum(number * move.part for number, move in enumerate(moves, 1))
    distance, nearest = ndimage.distance_transform_edt(~small, return_indices=True)
    owners = np.asarray(numbers)[*nearest] * (distance <= _CARRIED_RIM)

    @cache
    def layout(size: Size) -> tuple[Mask, list[tuple[Mask, Points]]]:
        """Return the pixels that the parts leave, those that each comes to, and from where."""
        regions = [resize_image(owners == n, size) > 0.5 for n in range(1, len(moves) + 1)]
        cover, arrivals = resize_image(outline, size), []
        for move, region in zip(moves, regions, strict=True):
            sources = move.sources(size)
            solid = interpolate_at(cover * region, sources, 0) > 0.5
            arrivals.append((solid, sources[solid]))
        return np.any(regions, axis=0), arrivals

    def paste(image: Array, ground: float) -> Array:
        left, arrivals = layout(image.shape[::-1])
        pasted = np.where(left, ground, image).astype(np.float32)
        for solid, sources in arrivals:
            pasted[solid] = interpolate_at(image.astype(np.float32), sources, 0)
        return pasted

    def paste_mask(mask: Mask) -> Mask:
        return paste(mask, 0) > 0.5

    pixels = tissue.pixels
    if pixels is not None and not tissue.mask.all():
        grounds = np.median(pixels[~tissue.mask], axis=0)
        pixels = np.stack(list(map(paste, np.moveaxis(pixels, -1, 0), grounds)), axis=-1)
    whole = replace(
        tissue,
        grey=paste(tissue.grey, 0),
        mask=paste_mask(tissue.mask),
        damaged=None if tissue.damaged is None else paste_mask(tissue.damaged),
        pixels=pixels,
        outline=paste_mask(outline),
    )
    return Assembly(whole, _blend(moves, small, tissue.size))


def _blend(moves: list[Move], tissue: Mask, size: Size) -> DenseWarp:
    """Return one smooth warp that moves each part, and squeezes the glass between them."""
    own_size, sparse = tissue.shape[::-1], np.s_[::_NODE_PIXELS, ::_NODE_PIXELS]
    nodes = pixel_grid(own_size)[sparse] @ (1, 1j)
    parts = [tissue & ~np.any([move.part for move in moves], axis=0), *(m.part for m in moves)]
    shifts = [0 * nodes, *(nodes * (move.turn - 1) + move.shift for move in moves)]
    # Weights that fall with the distance close each gap evenly.
    weights = [1 / (ndimage.distance_transform_edt(~part)[sparse] + 0.01) for part in parts]
    blend = np.average(shifts, axis=0, weights=weights)
    steps = np.divide(size, own_size)
    origin = rescale_points((0, 0), own_size, size).tolist()
    x, y = (
        Spline.of(along * step, origin, (_NODE_PIXELS * steps).tolist(), step / 128)
        for along, step in zip(
            unfold(np.array([blend.real, blend.imag]), _NODE_PIXELS), steps, strict=True
        )
    )
    return DenseWarp(x=x, y=y)
