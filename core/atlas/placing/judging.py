"""Judging a placement again, after a person has corrected it.

A correction that only nudges the tissue is harmless. One that moves it further must earn its
`ok`: around it, the picture has to match the atlas better than it did before, nearly as well as
it does elsewhere, and no worse than with the correction shifted aside. The measure is the
agreement of edge directions (the grain), which ignores the stain. Nothing here loads torch.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from ...base.compute import one_thread
from ...base.errors import InputError
from ...base.types import Array, Mask, Points
from ...data.verdict import Judgement, Verdict
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ...project.section import Section
from ..display.cut import Cut, background_level
from ..matcher.samples import Specimen
from ..tissue.segmentation import LEAST_PIXELS, section_tissue
from ..volume import Atlas
from .doubts import DOUBTFUL, setting_doubts

_NUDGE_RADII, _NUDGE_UM = 0.1, 200
"""A correction is a nudge if it moves no tissue further than the lesser of these."""
_BLUR_RADII = 0.025
_WINDOW_RADII = (0.15, 0.3)
"""The least and greatest width of the Gaussian window around a landmark."""
_TRIED_NUDGES = (1.5, 2.5, 4)
"""How far aside a correction is tried, in nudges."""
_CLEARLY_BETTER = 0.05
"""A lesser gain in grain is often chance."""
_LEAST_GRAIN_SHARE = 0.7
"""A corrected part must match at least this share as well as the section did as a whole."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class _Correction:
    """A landmark or a piece, with the weight of each raster pixel in judging it."""

    name: str
    window: Array
    moved_um: float


@one_thread()
def judge_section(section: Section, atlas: Atlas) -> Judgement:
    """Judge the transform in force, with its landmarks and pieces, against picture and atlas.

    The result is never better than the automatic one: corrections within a plane cannot show
    that it is the right plane. An acceptance plays no part.
    """
    unjudged = section.replace(accepted=False, judgement=None)
    transform, automatic = section.transform(), section.automatic
    if transform is None:
        return Judgement(verdict=unjudged.verdict())
    doubts = setting_doubts(section, atlas)
    by_hand = section.manual or section.landmarks_alone
    if automatic is None or automatic.transform is None or by_hand:
        message = " ".join([*doubts, unjudged.verdict().message])
        return Judgement(verdict=Verdict(status="check", message=message))
    try:
        doubts += _correction_doubts(section, atlas, transform, automatic.transform)
    except InputError as error:
        doubts.append(f"The correction could not be compared with the picture. {error}")
    before = automatic.verdict
    if doubts:
        confidence = min(before.confidence, DOUBTFUL)
        if before.status != "ok" and not any(doubt in before.message for doubt in doubts):
            doubts.append(f"Before the correction: {before.message}")
        return Judgement(
            verdict=Verdict(status="check", confidence=confidence, message=" ".join(doubts))
        )
    if before.status != "ok" and section.is_corrected:
        before = before.replace(message=f"Before the correction: {before.message}")
    return Judgement(verdict=before)


def _correction_doubts(
    section: Section, atlas: Atlas, transform: Transform, automatic: Transform
) -> list[str]:
    if section.size and len(transform.folded_points(section.size)):
        return ["The warp folds. Move or switch off a landmark."]
    tissue = section_tissue(section)
    if tissue.mask.sum() < LEAST_PIXELS:
        return ["There is too little tissue to judge the correction by."]
    fit = _LocalFit(Specimen(tissue), section, atlas, automatic)
    doubts = []
    for number, pair in enumerate(section.landmarks, 1):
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
        self, specimen: Specimen, section: Section, atlas: Atlas, automatic: Transform
    ) -> None:
        self._specimen, self._section = specimen, section
        height, width = specimen.grey.shape
        self._grid = pixel_grid((width, height))
        self._points = specimen.from_raster(self._grid)
        self._to_specimen = Affine.of(specimen.from_full)
        pixels = self._to_specimen.backward(self._points.reshape(-1, 2))
        self._pixels = pixels
        now, before = (to(pixels).reshape(height, width, 3) for to in (section.map, automatic))
        self._moved_um = np.nan_to_num(np.linalg.norm(now - before, axis=2)) * specimen.solid
        self._radius_um = automatic.plane.pixel_um() / specimen.from_full[0, 0]
        self.nudge_um = float(_NUDGE_RADII * self._radius_um)
        if atlas.calibrated:
            self.nudge_um = max(min(self.nudge_um, _NUDGE_UM), 2 * min(atlas.voxel_um))
        # The outline counts as an edge, but the bare slide beyond it says nothing.
        near_tissue = specimen.blurred(specimen.solid.astype("f4"), 2 * _BLUR_RADII) > 0.05
        unknown = specimen.blurred(specimen.unknown.astype("f4"), _BLUR_RADII) > 0.1
        self._seen: Mask = near_tissue & ~unknown
        self._own = self._edges(specimen.grey)
        self._now, self._before = (self._edges(_atlas_grey(atlas, at)) for at in (now, before))

    def corrections(self) -> Iterator[_Correction]:
        """Yield each piece, and each active landmark with the tissue that is nearest to it."""
        rest = np.ones_like(self._seen)
        for piece in reversed(self._section.pieces):  # a later piece lies over an earlier one
            inside = points_in_poly(self._pixels, piece.outline).reshape(rest.shape) & rest
            rest &= ~inside
            yield _Correction(piece.name, inside * 1.0, self._moved_um[inside].max(initial=0))
        active = {n: p.source for n, p in enumerate(self._section.landmarks, 1) if p.active}
        if not active:
            return
        centres = self._to_specimen.forward(np.array(list(active.values())))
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
        """Return why the picture does not bear a correction out, or nothing if it does."""
        at = self._seen & (correction.window > 0.02)
        weights = correction.window * at
        now = self._grain(self._now, weights)
        if (gain := now - self._grain(self._before, weights)) < _CLEARLY_BETTER:
            return f"the picture fits {'worse' if gain < 0 else 'hardly better'} there"
        if now < _LEAST_GRAIN_SHARE * self._grain(self._before, self._seen):
            return "the picture still fits poorly there"
        own, points, window = self._own[at], self._points[at], correction.window[at]
        last = np.array(self._seen.shape[::-1]) - 1
        for nudges in _TRIED_NUDGES:
            for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
                shift = nudges * self.nudge_um / self._radius_um * np.exp(1j * angle)
                aside = points + window[:, None] * (shift.real, shift.imag)
                x, y = np.clip(self._specimen.to_raster(aside).round().astype(int), 0, last).T
                if _correlation(own, self._now[y, x], window) > now + _CLEARLY_BETTER:
                    return "the picture fits better with it elsewhere"
        return ""

    def _grain(self, edges: Array, weights: Array) -> float:
        return _correlation(self._own, edges, weights)

    def _edges(self, grey: Array) -> Array:
        """Return each edge's doubled angle, as a complex number that is short for a weak edge."""
        down, across = np.gradient(self._specimen.blurred(grey, _BLUR_RADII))
        doubled = np.square(across + 1j * down)
        steepness = np.abs(doubled)
        usual = np.median(steepness[self._specimen.solid])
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
