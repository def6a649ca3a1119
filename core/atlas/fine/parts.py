"""Finding parts that came apart on the slide, and the rigid moves that put them back.

The outline alone shows them, as in a jigsaw: a part hangs by a neck or lies loose, and a small
turn and shift lay a long stretch of its edge against the rest. Places are complex, x + iy.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from ...base.types import Array, Mask, Points, Size
from ...geometry.pixels import pixel_grid, rescale_points
from ...geometry.resampling import interpolate_at

WIDTH = 100
"""Masks are searched at the size at which the root of their area is this many pixels."""

_NECK = 0.8
"""Two bodies are distinct if they join by a neck under this share of the thinner one's width."""
_MOST_BODIES = 10
_PART_SHARES = (0.06, 0.5)
_LONGEST_CUT = 1.2
"""A part's necks, over the root of its area."""
_MOST_TRIED = 6
_MOST_MOVES = 3
_ANGLES = np.radians(np.arange(-30, 31, 2))
_SHIFTS = np.add.outer(np.arange(-6, 7, 2), 1j * np.arange(-6, 7, 2)).ravel()
_CONTACT = 1.5
"""Edges within about this many pixels of each other touch."""
_SLIP_COST = 0.15
"""For each square pixel that a neck slips, in pixels of contact."""
_LEAST_GAIN = 28
"""The pixels of contact that a move must add."""
_LEAST_MOVE = 5
"""A part whose far end moves fewer pixels is left to the elastic fit."""


@dataclass(frozen=True)
class Move:
    """A part, its map `place * turn + shift`, and how much more of its edge then touches."""

    part: Mask
    turn: complex
    shift: complex
    gain: float

    def sources(self, size: Size) -> Points:
        """Return where each pixel comes from, in an image of the mask's area at any size."""
        own_size = self.part.shape[::-1]
        places = (pixel_grid(own_size, size) @ (1, 1j) - self.shift) / self.turn
        return rescale_points(np.stack([places.real, places.imag], axis=-1), own_size, size)


def find_moves(tissue: Mask) -> list[Move]:
    """Return the moves that close the gaps in a mask, the surest first. No part moves twice."""
    moves: list[Move] = []
    parts = _loose_parts(tissue)
    while len(moves) < _MOST_MOVES:
        found = [move for part in parts if (move := _best_move(part, tissue))]
        if not found:
            break
        moves.append(best := max(found, key=lambda each: each.gain))
        moved = interpolate_at(best.part * 1.0, best.sources(tissue.shape[::-1]), 0) > 0.5
        tissue = (tissue & ~best.part) | moved
        parts = [part for part in parts if not (part & best.part).any()]
    return moves


def _loose_parts(tissue: Mask) -> list[Mask]:
    """Return the groups of bodies that are held to the rest by the least."""
    bodies = _split_at_necks(tissue)
    count = int(bodies.max())
    if count < 2:
        return []
    necks = np.zeros((count + 1, count + 1))
    for image in (bodies, bodies.T):
        np.add.at(necks, (image[1:], image[:-1]), 1)
    necks = (necks + necks.T)[1:, 1:] * (1 - np.eye(count))
    groups = np.array(list(product((False, True), repeat=count)))
    areas = groups @ np.bincount(bodies.ravel())[1:]
    cuts = ((groups @ necks) * ~groups).sum(axis=1) / np.sqrt(areas + 1)
    shares = areas / tissue.sum()
    usable = (shares > _PART_SHARES[0]) & (shares < _PART_SHARES[1]) & (cuts < _LONGEST_CUT)
    usable &= ~groups[:, 0]  # the largest body stays
    parts: list[Mask] = []
    for group in groups[usable][np.argsort(cuts[usable], kind="stable")]:
        linked = np.linalg.matrix_power(necks[np.ix_(group, group)] + np.eye(group.sum()), count)
        if linked.all() and len(parts) < _MOST_TRIED:
            parts.append(np.r_[False, group][bodies])
    return parts


def _split_at_necks(tissue: Mask) -> Array:
    """Number the largest bodies of tissue that are separate, or joined only by necks."""
    holes = ndimage.label(~tissue)[0]
    width = ndimage.distance_transform_edt(tissue | (np.bincount(holes.ravel()) < 12)[holes])
    peaks = local_maxima(reconstruction(_NECK * width, width)) & (width > 2)
    basins = watershed(-width, ndimage.label(peaks, np.ones((3, 3)))[0], mask=width > 0)
    areas = np.bincount(basins.ravel(), (basins > 0).ravel())
    kept = np.argsort(-areas)[: min(_MOST_BODIES, np.sum(areas > 0.015 * areas.sum()))]
    numbers = np.zeros(len(areas), int)
    numbers[kept] = np.arange(len(kept)) + 1
    return np.asarray(watershed(-width, numbers[basins], mask=width > 0))


def _best_move(part: Mask, tissue: Mask) -> Move | None:
    """Turn a part about each of its necks, or about its nearest point if it has none."""
    rest = ndimage.binary_fill_holes(tissue & ~part) & ~part
    distance, nearest = ndimage.distance_transform_edt(~rest, return_indices=True)
    beyond = distance - 1 - ndimage.distance_transform_edt(rest)
    reward = np.exp(-0.5 * (beyond / _CONTACT) ** 2) - (-beyond / _CONTACT - 1).clip(0, 2)
    rim = part & ~ndimage.binary_erosion(part)
    y, x = np.indices(part.shape)
    places = np.asarray(x + 1j * y)
    necks, count = ndimage.label(ndimage.maximum_filter(rim & (distance < 1.5), 3))
    pivots = [(places[necks == each + 1], 0) for each in range(min(count, 4))]
    if not pivots:
        at = np.unravel_index(np.where(rim, distance, np.inf).argmin(), part.shape)
        pivots = [(places[at][None], places[tuple(nearest[:, *at])] - places[at])]
    edge = places[rim & (necks == 0)][::2]

    def score(moved: Array) -> Array:
        rows = (moved.imag + 0.5).astype(np.int32).clip(0, part.shape[0] - 1)
        columns = (moved.real + 0.5).astype(np.int32).clip(0, part.shape[1] - 1)
        return np.asarray(2 * reward.take(rows * part.shape[1] + columns).sum(axis=-1))

    best: Move | None = None
    as_it_lies = score(edge)
    for neck, approach in pivots:
        turns = np.exp(1j * _ANGLES)[:, None]
        shifts = neck.mean() * (1 - turns) + approach + _SHIFTS
        moved = (edge * turns).astype(np.complex64)[:, None] + shifts.astype("c8")[..., None]
        slips = np.abs(_SHIFTS) ** 2 + 4 * neck.var() * np.abs(turns - 1) ** 2
        gains = score(moved) - as_it_lies - _SLIP_COST * slips
        turn, shift = np.unravel_index(gains.argmax(), gains.shape)
        is_far = np.abs(moved[turn, shift] - edge).max(initial=0) > _LEAST_MOVE
        if is_far and gains.max() > (best.gain if best else _LEAST_GAIN):
            best = Move(part, turns[turn, 0], shifts[turn, shift], gains.max())
    return best
