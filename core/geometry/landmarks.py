"""A person's landmark pairs, and the two ways in which they change a transform."""

from collections.abc import Sequence

import numpy as np

from ..base.errors import FitError
from ..base.types import XY, Array, Frozen, Points, Size, Triple
from .pixels import pixel_grid
from .stages import Affine, LandmarkWarp, Plane
from .transform import Transform

_REACH_OF_DIAGONAL = 0.25
_REACH_OF_DISPLACEMENT = 5  # a lone Wendland bump folds below about 2.1


class Landmark(Frozen):
    """A point of the section or scan, and where it belongs in the atlas or on the photograph.

    A pinned pair cannot be dragged. A pair that is not `active` is kept but has no effect.
    """

    source: XY
    target: XY | Triple
    active: bool = True
    pinned: bool = False


def refined(base: Transform, landmarks: Sequence[Landmark], size: Size) -> Transform:
    """Bend `base` locally so that it passes through the active landmarks."""
    sources, targets = _pairs(landmarks)
    if not len(sources):
        return base
    # The warp goes where pixels are square: just before a plane, or on the photograph.
    last = base.stages[-1]
    in_plane = isinstance(last, Plane)
    to_square = base.warp if in_plane else base
    starts = to_square(sources)
    ends = last.backward(targets) if in_plane else targets
    if not np.isfinite(starts).all():
        raise FitError("A landmark lies outside the aligned area. Move or delete it.")
    extent = np.ptp(to_square(pixel_grid(size, (8, 8))).reshape(-1, 2), axis=0)
    reach = max(
        _REACH_OF_DIAGONAL * float(np.hypot(*extent)),
        _REACH_OF_DISPLACEMENT * float(np.linalg.norm(ends - starts, axis=1).max()),
    )
    warp = LandmarkWarp.through(starts, ends, reach)
    stages = (*base.stages[:-1], warp, last) if in_plane else (*base.stages, warp)
    return base.replace(stages=stages)


def fitted(start: Transform, landmarks: Sequence[Landmark], size: Size) -> Transform:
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
            stages=[s for s in start.stages if s.kind in ("affine", "row_shift", "tracks")]
            or start.stages
        )
        move = _global_map(rigid_part(sources), targets)
        placed = start.replace(stages=(*rigid_part.stages, move))
    return refined(placed, landmarks, size) if len(sources) > 3 else placed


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
