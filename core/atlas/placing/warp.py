"""A close fit of one plane and of its broad bends, from which the fine warp starts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ...base.types import Points, Size
from ...geometry.fuzzy import FuzzyWarp, Rules
from ...geometry.pixels import pixel_grid
from ...geometry.sheet import Sheet, Spline
from ...geometry.stages import Affine, Plane
from ...geometry.transform import Transform, flat_section
from ..matcher.fitter import Detail, radius_of
from ..matcher.search import Matcher, Matches, Round

_RULES = 24
_RELIEF_NODES = 20
_LEAST_GAIN = 0.03
"""A warp must raise the texture's log-likelihood by this share: any warp gains a little."""
_MISFIT_RADII = 0.16
_LEAST_MISFIT_SHARE = 0.03


@dataclass(frozen=True)
class Fitted:
    """A section's rough transform, and the share of the tissue that it does not explain."""

    transform: Transform
    misfit_share: float
    outline_share: float
    """How much of the section's edge lies on the atlas's surface."""
    size: Size
    """The section's width and height."""


def finish_fit(matcher: Matcher, match: Matches, in_plane: bool = False) -> Fitted:
    """Fit the first of the matches closely, and keep a warp only if it beats the flat plane."""
    section = match.fitter.section
    if not matcher.stiff:  # large bends need more steps than a whole search can afford
        again = [replace(each, steps=8) for each in matcher.rounds[1:]]
        longer = matcher.refine(section, match.candidates[:1], again, match.fitter, in_plane)
        match = max(match, longer, key=lambda each: float(each.scores.total[0]))
    # No finer than the atlas's own cells, or the two would be blurred unequally.
    blur = float(np.clip(0.85 / float(radius_of(match.candidates)[0]), 0.014, 0.04))
    close = replace(match.fitter.detail, blur=blur, patches=48, per_patch=72, bends=_RULES)
    bent_round = Round(close, 10, 1, 0)
    bent = matcher.refine(section, match.candidates[:1], [bent_round], match.fitter, in_plane)
    flat_round = Round(Detail(blur, close.patches, close.per_patch), 10, 1, 0)
    flat = matcher.refine(section, bent.candidates[..., :3], [flat_round], None, in_plane)
    improved = bool(bent.scores.texture[0] > flat.scores.texture[0] * (1 + _LEAST_GAIN))
    chosen = bent if improved else flat
    transform = (
        _warped(bent, not (matcher.stiff or in_plane))
        if improved
        else flat_section(flat.planes()[0])
    )
    if section.tissue.crop_pixel_um:  # Its edge is no outline, and it may hold bare glass.
        return Fitted(transform, 0, 1, section.tissue.size)
    return Fitted(
        transform, _misfit_share(chosen), float(match.scores.outline[0]), section.tissue.size
    )


def _cells(match: Matches, points: Points) -> Points:
    return np.asarray(match.fitter.terms_at(points) @ match.candidates[0].cpu().numpy().T)


def _warped(match: Matches, with_relief: bool) -> Transform:
    """Express the bends within the plane as a TSK warp, stiffened until it does not fold."""
    section, field, plane = match.fitter.section, match.fitter.field, match.planes()[0]
    points = section.points[::3]
    pixels = Affine.of(section.from_full).backward(points)
    positions = field.origin_um + field.cell_um * _cells(match, points)
    targets = plane.backward(positions)
    rules = Rules.covering(pixels, min(_RULES, len(pixels)))
    flat = flat_section(_sheet_through(plane, positions) if with_relief else plane)
    for ridge in (0.01, 0.1, 1, 10, 100):
        warped = flat.replace(stages=(FuzzyWarp.fit(rules, pixels, targets, ridge), flat.surface))
        if not len(warped.folded_points(section.tissue.size)):
            return warped
    return flat


def _sheet_through(plane: Plane, positions: Points) -> Sheet:
    """Return a sheet over a plane that runs near (n, 3) atlas positions."""
    pixels, heights = plane.backward(positions), (positions - plane.origin) @ plane.normal()
    low, spacing = pixels.min(axis=0), (np.ptp(pixels, axis=0) + 1) / (_RELIEF_NODES - 1)
    nodes = pixel_grid((_RELIEF_NODES, _RELIEF_NODES)) * spacing + low
    coefficients = heights[KDTree(pixels).query(nodes)[1]]
    relief = Spline.of(coefficients, low.tolist(), spacing.tolist(), plane.pixel_um() / 16)
    return Sheet.over(plane, relief, plane.normal())


def _misfit_share(match: Matches) -> float:
    """Return the share that falls well outside the atlas's tissue, or bends far from the plane."""
    section, fitter = match.fitter.section, match.fitter
    step = 3
    inside = section.solid[::step, ::step]
    points = section.from_raster(np.argwhere(inside)[:, ::-1] * step)
    cells = _cells(match, points)
    positions = match.candidates.new_tensor(cells.T[:, None])
    outside = fitter.field.sample(positions, positions.new_ones(1).long())[1, 0, 0].cpu().numpy()
    off_plane = (cells - match.candidates[0, :, 2].cpu().numpy()) @ match.planes()[0].normal()
    wrong = np.zeros_like(inside)
    limit = _MISFIT_RADII * float(radius_of(match.candidates)[0])
    wrong[inside] = (outside > limit / 2) | (np.abs(off_plane) > limit)
    parts, _ = ndimage.label(wrong)
    wrong &= (np.bincount(parts.ravel()) >= _LEAST_MISFIT_SHARE * inside.sum())[parts]
    return float(wrong.sum() / max(inside.sum(), 1))
