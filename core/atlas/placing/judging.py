"""Judging a placement again, after a person has corrected it.

A small correction is harmless. After a larger one, the picture around it must match the atlas
better than before, nearly as well as elsewhere, and no worse than with the correction shifted
aside. The measure is the correlation of gradient orientations, which ignores the stain.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from ...base.compute import one_blas_thread
from ...base.types import Array, Mask, Points
from ...data.placement import Hints, map_pixels
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..display.cut import Cut, background_level
from ..matcher.samples import SampledSection
from ..tissue.segmentation import LEAST_PIXELS, Tissue
from ..volume import Atlas

_NUDGE_RADII, _NUDGE_UM = 0.1, 200
"""A correction is a nudge if it moves no tissue further than the lesser of these."""
_BLUR_RADII = 0.025
_WINDOW_RADII = (0.15, 0.3)
"""The least and greatest width of the Gaussian window around a landmark."""
_TRIED_NUDGES = (1.5, 2.5, 4)
"""How far aside a correction is tried, in nudges."""
_CLEARLY_BETTER = 0.05
"""A smaller gain in the gradient match is often chance."""
_LEAST_MATCH_SHARE = 0.7
"""A corrected part must match at least this share as well as the section did as a whole."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class _Correction:
    """A landmark or a piece, with the weight of each raster pixel in judging it."""

    name: str
    window: Array
    moved_um: float


@one_blas_thread()
def judge_correction(
    tissue: Tissue, atlas: Atlas, transform: Transform, automatic: Transform, hints: Hints
) -> list[str]:
    """Compare a person's landmarks and pieces with the picture, and say which it does not support.

    Parameters
    ----------
    tissue : Tissue
        The section's (rows, columns) stain and mask, as `find_tissue` returns them.
    atlas : Atlas
        The volume that both transforms map into.
    transform, automatic : Transform
        From full-resolution pixels to µm: with the landmarks applied, and as placed automatically.
    hints : Hints
        The landmarks and the pieces to judge.

    Returns
    -------
    list of str
        Up to three sentences, each naming a landmark or a piece. It is empty if all of them fit.

    References
    ----------
    .. [1] docs/atlas-method.md, "After a correction".

    Examples
    --------
    >>> from registra.core.atlas.synthetic import phantom
    >>> from registra.core.atlas.tissue.segmentation import find_tissue
    >>> from registra.core.geometry.landmarks import Landmark
    >>> from registra.core.geometry.transform import flat_section
    >>> tissue, true = find_tissue(phantom.example_section()), flat_section(phantom.example_plane())
    >>> wrong = Landmark(source=(450, 380), target=true([450, 380]) + 300 * true.plane.normal())
    >>> judge_correction(tissue, phantom.phantom_atlas(), true, true, Hints(landmarks=(wrong,)))
    ['Landmark 1 lies 300 µm off this plane.']
    """
    if len(transform.folded_points(tissue.size)):
        return ["The warp folds. Move or switch off a landmark."]
    if tissue.mask.sum() < LEAST_PIXELS:
        return ["There is too little tissue to judge the correction by."]
    fit = _LocalFit(SampledSection(tissue), hints, atlas, transform, automatic)
    doubts = []
    for number, pair in enumerate(hints.landmarks, 1):
        miss = float(np.linalg.norm(transform(pair.source) - pair.target))
        if pair.active and miss > fit.nudge_um:
            doubts.append(f"Landmark {number} lies {_length(miss, atlas)} off this plane.")
    for correction in sorted(fit.corrections(), key=lambda each: -each.moved_um):
        if len(doubts) >= _MOST_NAMED:
            break
        if correction.moved_um > fit.nudge_um and (fault := fit.fault_of(correction)):
            moved = _length(correction.moved_um, atlas)
            doubts.append(f"{correction.name} moves the atlas by {moved}, and {fault}.")
    return doubts[:_MOST_NAMED]


class _LocalFit:
    """A section's edges beside the atlas's, as placed now and automatically, on one raster."""

    def __init__(
        self,
        section: SampledSection,
        hints: Hints,
        atlas: Atlas,
        transform: Transform,
        automatic: Transform,
    ) -> None:
        self._section, self._hints = section, hints
        height, width = section.grey.shape
        self._grid = pixel_grid((width, height))
        self._points = section.from_raster(self._grid)
        self._to_section = Affine.of(section.from_full)
        pixels = self._to_section.backward(self._points.reshape(-1, 2))
        self._pixels = pixels
        mapped = map_pixels(transform, hints.pieces, pixels), automatic(pixels)
        now, before = (each.reshape(height, width, 3) for each in mapped)
        self._moved_um = np.nan_to_num(np.linalg.norm(now - before, axis=2)) * section.solid
        self._radius_um = automatic.plane.pixel_um() / section.from_full[0, 0]
        self.nudge_um = float(_NUDGE_RADII * self._radius_um)
        if atlas.calibrated:
            self.nudge_um = max(min(self.nudge_um, _NUDGE_UM), 2 * min(atlas.voxel_um))
        # The outline counts as an edge, but the bare slide beyond it says nothing.
        near_tissue = section.blur(section.solid.astype("f4"), 2 * _BLUR_RADII) > 0.05
        unknown = section.blur(section.unknown.astype("f4"), _BLUR_RADII) > 0.1
        self._seen: Mask = near_tissue & ~unknown
        self._own = self._edges(section.grey)
        self._now, self._before = (self._edges(_atlas_grey(atlas, at)) for at in (now, before))

    def corrections(self) -> Iterator[_Correction]:
        """Yield each piece, and each active landmark with the tissue that is nearest to it."""
        rest = np.ones_like(self._seen)
        for piece in reversed(self._hints.pieces):  # a later piece lies over an earlier one
            inside = points_in_poly(self._pixels, piece.outline).reshape(rest.shape) & rest
            rest &= ~inside
            yield _Correction(piece.name, inside * 1.0, self._moved_um[inside].max(initial=0))
        active = {n: p.source for n, p in enumerate(self._hints.landmarks, 1) if p.active}
        if not active:
            return
        centres = self._to_section.forward(np.array(list(active.values())))
        tree = KDTree(centres)
        nearest = tree.query(self._points)[1]
        widths = np.clip(tree.query(centres, [2])[0][:, 0] / 2, *_WINDOW_RADII)
        for index, number in enumerate(active):
            moved_um = self._moved_um[rest & (nearest == index)].max(initial=0)
            if moved_um > self.nudge_um:
                gaps = np.square(self._points - centres[index]).sum(axis=2)
                window = np.exp(-gaps / (2 * widths[index] ** 2)) * rest
                yield _Correction(f"Landmark {number}", window, moved_um)

    def fault_of(self, correction: _Correction) -> str:
        """Return why the picture does not support a correction, or nothing if it does."""
        at = self._seen & (correction.window > 0.02)
        weights = correction.window * at
        now = self._gradient_match(self._now, weights)
        if (gain := now - self._gradient_match(self._before, weights)) < _CLEARLY_BETTER:
            return f"the picture fits {'worse' if gain < 0 else 'hardly better'} there"
        if now < _LEAST_MATCH_SHARE * self._gradient_match(self._before, self._seen):
            return "the picture still fits poorly there"
        own, points, window = self._own[at], self._points[at], correction.window[at]
        last = np.array(self._seen.shape[::-1]) - 1
        for nudges in _TRIED_NUDGES:
            for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
                shift = nudges * self.nudge_um / self._radius_um * np.exp(1j * angle)
                aside = points + window[:, None] * (shift.real, shift.imag)
                x, y = np.clip(self._section.to_raster(aside).round().astype(int), 0, last).T
                if _correlation(own, self._now[y, x], window) > now + _CLEARLY_BETTER:
                    return "the picture fits better with it elsewhere"
        return ""

    def _gradient_match(self, edges: Array, weights: Array) -> float:
        return _correlation(self._own, edges, weights)

    def _edges(self, grey: Array) -> Array:
        """Return each edge's doubled angle, as a complex number that is short for a weak edge."""
        down, across = np.gradient(self._section.blur(grey, _BLUR_RADII))
        doubled = np.square(across + 1j * down)
        steepness = np.abs(doubled)
        usual = np.median(steepness[self._section.solid])
        return np.asarray(doubled / (steepness + 2 * usual + 1e-3 * steepness.max() + 1e-12))


def _correlation(first: Array, second: Array, weights: Array) -> float:
    powers = [np.sum(weights * np.abs(each) ** 2) for each in (first, second)]
    return float(np.sum(weights * (first * second.conj()).real) / np.sqrt(np.prod(powers) + 1e-12))


def _atlas_grey(atlas: Atlas, positions_um: Points) -> Array:
    """Return the atlas at (rows, columns, 3) positions, with its background at 0."""
    voxels = np.moveaxis(positions_um / atlas.voxel_um, -1, 0).astype(np.float32)
    cut = Cut(atlas, (voxels.shape[2], voxels.shape[1]), voxels)
    return np.asarray(np.abs(cut.grey.astype(np.float32) - background_level(atlas)))


def _length(distance: float, atlas: Atlas) -> str:
    return f"{round(distance, -1):.0f} µm" if atlas.calibrated else f"{distance:.0f} voxels"
