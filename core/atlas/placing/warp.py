"""The last step of a placement: a close fit of one plane, its fuzzy warp, and what does not fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from skimage.measure import approximate_polygon, find_contours

from ...base.types import XY, Points, Size
from ...geometry.fuzzy import FuzzyWarp, Rules
from ...geometry.stages import Affine
from ...geometry.transform import Transform, flat_section
from ..matcher.fitter import Detail, radius_of
from ..matcher.search import Matcher, Matches, Round

_RULES = 24
_LEAST_GAIN = 0.03
"""A warp must raise the texture's log-likelihood by this share: any warp gains a little."""
_MISFIT_RADII = 0.16
_LEAST_MISFIT_SHARE = 0.03


@dataclass(frozen=True)
class Fitted:
    """A section's finished transform, and the outlines of the tissue that it does not explain."""

    transform: Transform
    misfits: tuple[tuple[XY, ...], ...]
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
    transform = _warped(bent) if improved else flat_section(flat.planes()[0])
    if section.tissue.crop_pixel_um:  # Its edge is no outline, and it may hold bare glass.
        return Fitted(transform, (), 0, 1, section.tissue.size)
    return Fitted(transform, *_misfits(chosen), float(match.scores.outline[0]), section.tissue.size)


def _cells(match: Matches, points: Points) -> Points:
    return np.asarray(match.fitter.terms_at(points) @ match.candidates[0].cpu().numpy().T)


def _warped(match: Matches) -> Transform:
    """Express the bends within the plane as a TSK warp, stiffened until it does not fold."""
    section, field, plane = match.fitter.section, match.fitter.field, match.planes()[0]
    points = section.points[::3]
    pixels = Affine.of(section.from_full).backward(points)
    targets = plane.backward(field.origin_um + field.cell_um * _cells(match, points))
    rules = Rules.covering(pixels, min(_RULES, len(pixels)))
    flat = flat_section(plane)
    for ridge in (0.01, 0.1, 1, 10, 100):
        warped = flat.replace(stages=(FuzzyWarp.fit(rules, pixels, targets, ridge), plane))
        if not len(warped.folded_points(section.tissue.size)):
            return warped
    return flat


def _misfits(match: Matches) -> tuple[tuple[tuple[XY, ...], ...], float]:
    """Outline the tissue that falls well outside the atlas's, or had to bend out of the plane."""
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
    to_pixels = Affine.of(section.from_full).backward
    outlines = (
        to_pixels(section.from_raster((approximate_polygon(contour, 0.5)[:, ::-1] - 1) * step))
        for contour in find_contours(np.pad(ndimage.binary_fill_holes(wrong), 1), 0.5)
    )
    polygons = tuple(tuple((x, y) for x, y in outline.round(1).tolist()) for outline in outlines)
    return polygons, float(wrong.sum() / max(inside.sum(), 1))
