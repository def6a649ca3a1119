"""Snapping a rough plane to the best fit nearby that honours a person's landmarks and ticks."""

from collections.abc import Callable, Sequence

import numpy as np

from ...base.compute import one_thread
from ...base.errors import FitError
from ...base.progress import Progress, portion, silent
from ...base.types import Points
from ...geometry.landmarks import Landmark
from ...geometry.stages import Affine, Plane
from ...geometry.transform import Transform, flat_section
from ..fine.assembly import reassemble
from ..matcher.fitter import Pins
from ..matcher.samples import SampledSection
from ..matcher.search import Matcher
from ..tissue.segmentation import LEAST_PIXELS, Tissue
from ..volume import Atlas
from .doubts import shift_plane
from .finishing import warp_within_ticks
from .warp import finish_fit

_TICK_REACH_RADII = 0.3
"""How far along its normal a plane may go to reach what is ticked."""
_TICK_STEPS = 33


@one_thread()
def refine_plane(
    tissue: Tissue,
    atlas: Atlas,
    plane: Plane,
    landmarks: Sequence[Landmark] = (),
    count_broken: Callable[[Transform], int] = lambda transform: 0,
    keep_tilt: bool = False,
    progress: Progress = silent,
    is_reassembled: bool = False,
) -> Transform:
    """Snap a rough plane to the best fit near it, from many nearby starts, and warp it again.

    Parameters
    ----------
    tissue : Tissue
        The section's (rows, columns) stain and mask, as `find_tissue` returns them.
    atlas : Atlas
        The volume that the plane lies in.
    plane : Plane
        The rough map from full-resolution pixels to µm along the atlas's axes.
    landmarks : sequence of Landmark, optional
        Pairs of a pixel and a position in µm. The sheet goes through the active ones.
    count_broken : callable, optional
        Returns how many ticks a transform contradicts. A nearby fit with fewer is preferred.
    keep_tilt : bool, optional
        Whether to hold the cutting angle, as a section of a series needs.
    progress : callable, optional
        Called with the share done and a text. It may raise `Cancelled`.
    is_reassembled : bool, optional
        Whether `plane` is that of the section with its loose parts put back.

    Returns
    -------
    Transform
        From (..., 2) pixels to (..., 3) µm. `FitError` is raised if there is too little tissue.

    References
    ----------
    .. [1] docs/atlas-method.md, "After a correction".

    Examples
    --------
    >>> from registra.core.atlas.synthetic import phantom
    >>> from registra.core.atlas.tissue.segmentation import find_tissue
    >>> true = phantom.example_plane()
    >>> rough = true.replace(origin=np.add(true.origin, 80).tolist())
    >>> found = refine_plane(find_tissue(phantom.example_section()), phantom.phantom_atlas(), rough)
    >>> bool(np.linalg.norm(found([450, 380]) - true.forward(np.array([[450, 380]]))) < 25)
    True
    """
    if tissue.mask.sum() < LEAST_PIXELS:
        raise FitError("There is too little tissue to fit. Correct the mask, or use landmarks.")
    assembly = reassemble(tissue) if is_reassembled else None
    whole, moved = tissue, landmarks
    if assembly:
        sources = assembly.warp.forward(np.reshape([pair.source for pair in landmarks], (-1, 2)))
        moved = [pair.replace(source=at) for pair, at in zip(landmarks, sources, strict=True)]
        whole = assembly.tissue
    start = _snap_plane(
        whole, atlas, plane, moved, count_broken, keep_tilt, portion(progress, 0, 0.6)
    )
    warping = portion(progress, 0.6, 1)
    return warp_within_ticks(
        tissue, atlas, start, count_broken, assembly, landmarks, keep_tilt, progress=warping
    ).transform


def _snap_plane(
    tissue: Tissue,
    atlas: Atlas,
    plane: Plane,
    landmarks: Sequence[Landmark],
    count_broken: Callable[[Transform], int],
    keep_tilt: bool,
    progress: Progress,
) -> Transform:
    pins = None
    if pairs := [pair for pair in landmarks if pair.active]:
        pins = Pins(np.array([p.source for p in pairs]), np.array([p.target for p in pairs]))
    matcher, section = Matcher(atlas, None, portion(progress, 0, 0.8), pins), SampledSection(tissue)
    progress(0.8, "Refining")

    def fit(start: Plane, keep_depth: bool) -> Transform:
        in_plane = keep_tilt or keep_depth
        nearby = matcher.around(section, matcher.starts(section, [start]), in_plane, keep_depth)
        found = finish_fit(matcher, nearby, in_plane).transform
        if pins is None:
            return found
        return found.in_plane(_lift_to(found.plane, section, pins.targets_um))

    if pins is not None:
        plane = _lift_to(plane, section, pins.targets_um)
        plane = _draw_to(plane, section, pins.pixels, pins.targets_um)
    free = fit(plane, keep_depth=keep_tilt and pins is not None)
    if not (broken := count_broken(free)):
        return free
    options = [flat_section(plane)]
    if pins is None:  # landmarks leave no choice of depth
        reach_um = _TICK_REACH_RADII * plane.pixel_um() / section.from_full[0, 0]
        depths = sorted(np.linspace(-reach_um, reach_um, _TICK_STEPS), key=abs)
        options = [shift_plane(free, depth) for depth in depths] + options
    held = fit(min(options, key=count_broken).plane, keep_depth=True)
    return held if count_broken(held) < broken else free


def _lift_to(plane: Plane, section: SampledSection, targets_um: Points) -> Plane:
    """Move a plane along its normal, and then tilt it as little as will do, to hold the targets."""
    normal = plane.normal()
    heights = (targets_um - plane.origin) @ normal
    pixels = plane.backward(targets_um)
    return _move_by(plane, section, pixels, np.outer(heights, normal), ridge=1e-4)


def _draw_to(plane: Plane, section: SampledSection, pixels: Points, targets_um: Points) -> Plane:
    """Slide and stretch a plane so that the pixels come near their targets."""
    return _move_by(plane, section, pixels, targets_um - plane.forward(pixels), ridge=0.1)


def _move_by(
    plane: Plane, section: SampledSection, pixels: Points, moves_um: Points, ridge: float
) -> Plane:
    """Add the affine map that best gives these moves. `ridge` damps all of it but the shift."""
    terms = np.column_stack([Affine.of(section.from_full).forward(pixels), np.ones(len(pixels))])
    change = np.linalg.solve(terms.T @ terms + np.diag([ridge, ridge, 0]), terms.T @ moves_um)
    return Plane.of(plane.array() + change.T @ section.from_full)
