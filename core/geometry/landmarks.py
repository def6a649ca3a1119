"""A person's landmark pairs, and the two ways in which they change a transform."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import scipy  # loads `spatial` on first use, which keeps it out of the window's start-up
from pydantic import PositiveFloat

from ..base.errors import FitError
from ..base.types import XY, Array, Frozen, Points, Size, Triple
from .pixels import pixel_grid
from .sheet import Sheet
from .stages import Affine, LandmarkWarp, Plane
from .transform import Transform

_WIDE_SHARE = 0.25
_LOCAL_SHARE = 0.06
"""The least radius of a landmark on a section, as a share of the diagonal."""
_REACH_OF_DISPLACEMENT = 5  # a lone Wendland bump folds below about 2.1
_MIRROR_ADVANTAGE, _LEAST_UNEXPLAINED = 4, 0.05


class Landmark(Frozen):
    """A point of the section or scan, and where it belongs in the atlas or on the photograph.

    A pinned pair cannot be dragged. A pair that is not `active` is kept but has no effect.

    Nothing beyond `radius` of it moves. That is in the target's units: the atlas's micrometres,
    or the photograph's pixels. `wide` is a quarter of the image's diagonal. `auto` is local on a
    section, and wide on an eye. Both grow with a long drag, which would otherwise fold the warp.
    """

    source: XY
    target: XY | Triple
    active: bool = True
    pinned: bool = False
    radius: PositiveFloat | Literal["auto", "wide"] = "auto"


def bend_through(base: Transform, landmarks: Sequence[Landmark], size: Size) -> Transform:
    """Bend `base` locally so that it passes through the active landmarks."""
    active = tuple(pair for pair in landmarks if pair.active)
    return _bend(base, active, tuple(size)) if active else base


def radii_in_force(transform: Transform, landmarks: Sequence[Landmark]) -> Array:
    """Return the radius that each landmark has in the transform that they made, or NaN if none."""
    is_section = isinstance(transform.stages[-1], Plane) and len(transform.stages) > 1
    warp = transform.stages[-2 if is_section else -1]
    radii, active = np.full(len(landmarks), np.nan), [pair.active for pair in landmarks]
    if isinstance(warp, LandmarkWarp) and len(warp.centres) == sum(active):
        radii[active] = np.multiply(warp.reach, _target_unit(transform))
    return radii


@lru_cache(maxsize=32)  # every table, overlay and status asks for the same transform
def _bend(base: Transform, landmarks: tuple[Landmark, ...], size: Size) -> Transform:
    sources, targets = _pairs(landmarks)
    # The warp goes where pixels are square: just before a plane, or on the photograph.
    last = base.stages[-1]
    in_plane = isinstance(last, Plane)
    to_square = base.warp if in_plane else base
    starts = to_square(sources)
    ends = last.backward(targets) if in_plane else targets
    if not np.isfinite(starts).all():
        raise FitError("A landmark lies outside the aligned area. Move or delete it.")
    extent = np.ptp(to_square(pixel_grid(size, (8, 8))).reshape(-1, 2), axis=0)
    needed = _REACH_OF_DISPLACEMENT * np.linalg.norm(ends - starts, axis=1)
    reach = np.full(len(starts), max(_WIDE_SHARE * float(np.hypot(*extent)), needed.max()))
    local = np.array([in_plane and pair.radius == "auto" for pair in landmarks])
    if local.any():
        # A sheet covers just the tissue, which may be a small part of the image.
        diagonal = np.hypot(*(last.relief.extent if isinstance(last, Sheet) else extent))
        reach[local] = _share_radii(starts[local], needed[local].clip(_LOCAL_SHARE * diagonal))
    unit = _target_unit(base)
    for index, pair in enumerate(landmarks):
        if not isinstance(pair.radius, str):
            reach[index] = pair.radius / unit
    warp = LandmarkWarp.through(starts, ends, reach)
    stages = (*base.stages[:-1], warp, last) if in_plane else (*base.stages, warp)
    return base.replace(stages=stages)


def _share_radii(centres: Points, radii: Array) -> Array:
    """Widen each landmark within a wider one's radius to match, so as not to dent its bump."""
    tree = scipy.spatial.KDTree(centres)
    shared = radii.copy()
    for index in np.flatnonzero(radii > radii.min()):
        near = tree.query_ball_point(centres[index], radii[index])
        shared[near] = np.maximum(shared[near], radii[index])
    return shared


def _target_unit(transform: Transform) -> float:
    """Return the side, in the target's units, of the pixels that landmarks bend."""
    last = transform.stages[-1]
    return last.pixel_um() if isinstance(last, Plane) else 1.0


def fit_to_landmarks(start: Transform, landmarks: Sequence[Landmark], size: Size) -> Transform:
    """Make a transform from landmarks alone.

    One pair shifts `start`, two give a similarity, three an affine map, and more bend that map
    to pass through them all. `start` supplies what the pairs leave open: the plane, the pixel
    aspect and the mirroring.
    """
    sources, targets = _pairs(landmarks)
    if not len(sources):
        raise FitError("Add a pair of landmarks: one shifts, two also turn and scale.")
    last = start.stages[-1]
    if isinstance(last, Plane):
        placed = start.replace(stages=(last.after(_global_map(sources, last.backward(targets))),))
    else:
        rigid_part = start.replace(
            stages=[stage for stage in start.stages if not stage.is_warp] or start.stages
        )
        move = _global_map(rigid_part(sources), targets)
        placed = start.replace(stages=(*rigid_part.stages, move))
    # With no other warp beneath them, these have to reach the tissue between them.
    wide = [pair.replace(radius="wide") if pair.radius == "auto" else pair for pair in landmarks]
    return bend_through(placed, wide, size) if len(sources) > 3 else placed


def imply_mirror(base: Transform, landmarks: Sequence[Landmark]) -> bool:
    """Whether the pairs agree far better with the mirror image of `base` than with any turn of it.

    Bending `base` through such pairs could only fold it. Pairs on one line imply nothing.
    """
    sources, targets = _pairs(landmarks)
    if len(sources) < 3:
        return False
    last = base.stages[-1]
    in_plane = isinstance(last, Plane)
    ends = (base.warp(sources), last.backward(targets)) if in_plane else (base(sources), targets)
    before, after = ((points - points.mean(axis=0)) @ (1, 1j) for points in ends)
    if not np.isfinite([before, after]).all() or not (before.any() and after.any()):
        return False
    # The share of the pairs' spread that the best turn and scale leave unexplained.
    spread = np.vdot(before, before).real * np.vdot(after, after).real
    turned, mirrored = (1 - abs(np.vdot(z, after)) ** 2 / spread for z in (before, before.conj()))
    return bool(turned > max(_MIRROR_ADVANTAGE * mirrored, _LEAST_UNEXPLAINED))


def _pairs(landmarks: Sequence[Landmark]) -> tuple[Points, Points]:
    active = [landmark for landmark in landmarks if landmark.active]
    return np.array([pair.source for pair in active]), np.array([pair.target for pair in active])


def _global_map(sources: Points, targets: Points) -> Affine:
    """Return the shift, similarity or least-squares affine map that the pairs determine."""
    spreads = [points - points.mean(axis=0) for points in (sources, targets)]
    linear: Array
    if len(sources) == 1:
        linear = np.eye(2)
    elif len(sources) == 2:
        before, after = (complex(*spread[0]) for spread in spreads)
        if min(abs(before), abs(after)) < 0.5:
            raise FitError("The two landmarks are at one point. Move one of them away.")
        turn = after / before
        linear = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
    else:
        for spread in spreads:
            length, width = np.linalg.svd(spread, compute_uv=False)
            if width <= 0.02 * length:
                raise FitError("The landmarks lie on one line. Add or move one off that line.")
        linear = np.linalg.lstsq(*spreads)[0].T
    shift = targets.mean(axis=0) - linear @ sources.mean(axis=0)
    return Affine.of(np.column_stack([linear, shift]))
