"""Snapping a rough plane to the best fit nearby that honours a person's landmarks and ticks."""

from collections.abc import Callable

import numpy as np

from ...base.types import Points
from ...geometry.stages import Affine, Plane
from ...geometry.transform import Transform, flat_section
from ..matcher.samples import Specimen
from ..matcher.search import Matcher
from .doubts import shift_plane
from .warp import finished

_TICK_REACH_RADII = 0.3
"""How far along its normal a plane may go to reach what is ticked."""
_TICK_STEPS = 33


def snap_plane(
    matcher: Matcher,
    specimen: Specimen,
    plane: Plane,
    count_broken: Callable[[Transform], int],
    keep_tilt: bool,
) -> Transform:
    """Return the best fit near `plane`. The matcher's pins, if any, lie in its plane.

    `count_broken` tells how many ticks a transform contradicts.
    """
    pins = matcher.pins

    def fit(start: Plane, keep_depth: bool) -> Transform:
        in_plane = keep_tilt or keep_depth
        nearby = matcher.around(specimen, matcher.starts(specimen, [start]), in_plane, keep_depth)
        found = finished(matcher, nearby, in_plane).transform
        if pins is None:
            return found
        return found.in_plane(_lifted_to(found.plane, specimen, pins.targets_um))

    if pins is not None:
        plane = _lifted_to(plane, specimen, pins.targets_um)
        plane = _drawn_to(plane, specimen, pins.pixels, pins.targets_um)
    free = fit(plane, keep_depth=keep_tilt and pins is not None)
    if not (broken := count_broken(free)):
        return free
    options = [flat_section(plane)]
    if pins is None:  # landmarks leave no choice of depth
        reach_um = _TICK_REACH_RADII * plane.pixel_um() / specimen.from_full[0, 0]
        depths = sorted(np.linspace(-reach_um, reach_um, _TICK_STEPS), key=abs)
        options = [shift_plane(free, depth) for depth in depths] + options
    held = fit(min(options, key=count_broken).plane, keep_depth=True)
    return held if count_broken(held) < broken else free


def _lifted_to(plane: Plane, specimen: Specimen, targets_um: Points) -> Plane:
    """Move a plane along its normal, and then tilt it as little as will do, to hold the targets."""
    normal = plane.normal()
    heights = (targets_um - plane.origin) @ normal
    pixels = plane.backward(targets_um)
    return _moved_by(plane, specimen, pixels, np.outer(heights, normal), ridge=1e-4)


def _drawn_to(plane: Plane, specimen: Specimen, pixels: Points, targets_um: Points) -> Plane:
    """Slide and stretch a plane so that the pixels come near their targets."""
    return _moved_by(plane, specimen, pixels, targets_um - plane.forward(pixels), ridge=0.1)


def _moved_by(
    plane: Plane, specimen: Specimen, pixels: Points, moves_um: Points, ridge: float
) -> Plane:
    """Add the affine map that best gives these moves. `ridge` damps all of it but the shift."""
    terms = np.column_stack([Affine.of(specimen.from_full).forward(pixels), np.ones(len(pixels))])
    change = np.linalg.solve(terms.T @ terms + np.diag([ridge, ridge, 0]), terms.T @ moves_um)
    return Plane.of(plane.array() + change.T @ specimen.from_full)
