"""Which searches a picture gets: as a whole section or as a crop, and in which views.

An ordinary section is settled by the first search. The others run only while it is in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ...base.progress import Progress, portion
from ...base.types import Array
from ...data.placement import Hints, Orientation
from ...geometry.stages import Plane
from ...geometry.transform import flat_section
from ..fine.warp import match_when_warped
from ..learned.model import AtlasModel
from ..matcher.fitter import radius_of
from ..matcher.samples import SampledSection
from ..matcher.search import RIVAL_RADII, Matcher, Matches, Round, distinct
from ..matcher.windows import dense_match, search_windows
from ..pose import nearest_view, standard_views, usual_orientation
from ..tissue.crops import as_crop, fills_frame
from ..tissue.halves import complete_half
from ..tissue.segmentation import LEAST_PIXELS, Tissue
from ..volume import Atlas
from . import stack
from .confidence import LEAST_OUTLINE, TRUSTED, chance_of_first
from .doubts import scale_doubts

_OTHER_VIEW = 2.0
"""The log-odds against a view that was not asked for and that the CNN does not expect."""
_GLANCING_CUT = (0.12, 0.18), (9.0, 0.0)
"""The log-odds against a small section in those views, by its radius over the atlas's length. The
smooth sides and top of a brain resemble any part of a section, and are seldom imaged."""
_MIRRORED = 1.5
"""The log-odds taken from a hemisphere's match, which saw all its evidence twice."""
_HEMISPHERE_PLANES = 5
_FAIR_CHANCE = 0.3
"""Above this, views that the CNN does not suggest at all are not searched."""
_CROP_SLOPE, _CROP_INTERCEPT = 22.0, -11.5
"""These turn the sum of a crop's two scores into log-odds."""
_CROP_STARTS, _CROP_LEADERS = 250, 10
_CLEAR_CROP = 2.5
"""Above these log-odds, a crop is not tried at another scale."""
_MOSTLY_GLASS = (0.3, 0.5), (0.0, 5.0)
"""The log-odds against a crop, by its share of glass. A small blob matches many places."""
_NO_GLASS = 0.03
_POOR_CROP = 1.0
"""Below these log-odds, a crop is tried in the other views too."""
_WARPED_RIVALS, _WARPED_SLOPE = 3, 5.0
"""How many of a poor crop's planes are warped, and the log-odds for each unit of their match."""
_AGREEING = 0.05
"""Two searches agree if their depths differ by less than this share of the atlas's length."""
_SHRINKAGE = 1.17
"""Fixed tissue is often smaller than the atlas, so a doubtful crop is also tried enlarged."""


@dataclass(frozen=True)
class Proposal:
    """One fitted plane, with the log-odds that it is right and each model's own log-odds."""

    plane: Plane
    odds: float
    opinions: dict[str, float]
    match: Matches
    matcher: Matcher
    cnn_plane: Plane | None = None
    is_free: bool = True
    """Whether the picture alone led to it, and not the ticks."""


def propose_planes(
    tissue: Tissue,
    atlas: Atlas,
    hints: Hints,
    orientation: Orientation | None,
    model: AtlasModel | None,
    progress: Progress,
) -> list[Proposal]:
    """Return the fitted planes of a picture, either as a whole section or as a crop."""
    usual, *others = _views(atlas, orientation)
    pixel_um = hints.pixel_um if atlas.calibrated else None
    is_part = bool(pixel_um and _is_part(tissue, pixel_um, atlas))
    crops = _CropSearch(tissue, pixel_um, atlas) if pixel_um and is_part else None
    crop = []
    is_framed = bool(crops and fills_frame(tissue))
    if crops and is_framed:
        crop = crops.in_view(usual, portion(progress, 0, 0.4))
        if _is_clear(crop):
            return crop
        if crop and crops.has_no_outline:
            return crops.with_views(crop, others, portion(progress, 0.4, 1))
        progress = portion(progress, 0.4, 1)
    search = _WholeSearch(tissue, atlas, hints, model)
    whole = []
    if tissue.mask.sum() >= LEAST_PIXELS:
        whole = search.in_view(usual, portion(progress, 0, 0.4))
    expected = [nearest_view(plane, atlas).name for plane in search.suggested]
    others.sort(key=lambda view: view not in expected[:1])
    expects_other = any(view in expected[:1] for view in others)
    if crops and is_framed:
        if not search.is_settled(whole):
            return crops.with_views(crop, others, portion(progress, 0.4, 1)) or whole
        # A round field of view can pass for a small section's outline, so that is no proof alone.
        if crop and _depth_between(whole, crop, tissue) > _AGREEING * atlas.extent_um.max():
            excess = max(each.odds for each in whole)
            return [replace(each, odds=each.odds - excess) for each in whole]
        return whole
    if search.is_settled(whole) and not expects_other:
        return whole
    if not whole:
        return []

    if expects_other:
        found = search.in_view(others.pop(0), portion(progress, 0.4, 0.5))
        whole += [_handicap(each, atlas, is_expected=True) for each in found]
    if usual == "coronal" and atlas.symmetric and not _is_clear(whole):
        found = search.as_hemisphere(portion(progress, 0.5, 0.6))
        # A whole section may have a straight edge too, and then its mirror image is nonsense.
        whole += found if search.is_settled(found) else []
    for index, view in enumerate(others):
        if _chance(whole) < (TRUSTED if view in expected else _FAIR_CHANCE):
            share = portion(progress, 0.6 + 0.07 * index, 0.67 + 0.07 * index)
            found = search.in_view(view, share, is_brief=bool(model) and view not in expected)
            found = [_handicap(each, atlas, is_expected=False) for each in found]
            # A poor match in a view that nothing points to must not displace a poor coronal one.
            whole += found if not model or _is_clear(found) else []
    if crops and not search.is_settled(whole):
        crop = crops.in_view(usual, portion(progress, 0.75, 1))
        if _is_clear(crop):
            return crop
    return whole


class _WholeSearch:
    """The searches for a picture that shows a section's outline against the glass."""

    def __init__(
        self, tissue: Tissue, atlas: Atlas, hints: Hints, model: AtlasModel | None
    ) -> None:
        self._tissue, self._atlas, self._hints, self._model = tissue, atlas, hints, model
        self._belief = model.belief(tissue.grey, tissue.mask, tissue.size) if model else None
        self.suggested = self._belief.planes if self._belief else ()

    def in_view(
        self, view: Orientation | None, progress: Progress, is_brief: bool = False
    ) -> list[Proposal]:
        """Search the planes of one view, and rank them with the meta-learner."""
        atlas, model = self._atlas, self._model
        matcher = Matcher(atlas, stack.search_axis(atlas, view), is_brief=is_brief)
        found = stack.gather_candidates(
            matcher, atlas, model, self._belief, self._tissue, self._hints.ticks, view, progress
        )
        opinions = {"matcher": -found.column("behind") / 10}
        if model:
            opinions["cnn"] = found.column("cnn")
        odds = stack.log_odds(found.features, model)
        return [
            replace(each, cnn_plane=found.cnn_plane, is_free=each.plane in found.free_planes)
            for each in _proposals(matcher, found.matches, odds, opinions)
        ]

    def as_hemisphere(self, progress: Progress) -> list[Proposal]:
        """Search for the tissue with its mirror image, and fit the best planes to it alone."""
        if (completed := complete_half(self._tissue)) is None:
            return []
        tissue, to_whole = completed
        found = _WholeSearch(tissue, self._atlas, self._hints, self._model).in_view(
            "coronal", progress, is_brief=True
        )
        section, proposals = SampledSection(self._tissue), []
        for each in sorted(found, key=lambda each: -each.odds)[:_HEMISPHERE_PLANES]:
            matcher = each.matcher
            start = matcher.starts(section, [each.plane.after(to_whole)])
            match = matcher.refine(section, start, matcher.rounds[2:])
            odds = each.odds - _MIRRORED
            proposals.append(Proposal(match.planes()[0], odds, each.opinions, match, matcher))
        return proposals

    def is_settled(self, proposals: Sequence[Proposal]) -> bool:
        """Tell whether one plane clearly wins, with the atlas's outline and a plausible size."""
        if not _is_clear(proposals):
            return False
        best = max(proposals, key=lambda each: each.odds)
        has_outline = bool(best.match.scores.outline[0] >= LEAST_OUTLINE)
        return has_outline and not scale_doubts(self._hints, self._atlas, best.plane)


class _CropSearch:
    """The searches for a picture of part of a section, whose pixel size is known."""

    def __init__(self, tissue: Tissue, pixel_um: float, atlas: Atlas) -> None:
        self._tissue, self._pixel_um, self._atlas = tissue, pixel_um, atlas

    @cached_property
    def _crop(self) -> Tissue:
        return as_crop(self._tissue, self._pixel_um)

    @cached_property
    def _section(self) -> SampledSection:
        return SampledSection(self._crop)

    @property
    def has_no_outline(self) -> bool:
        """Whether tissue fills the whole picture, so that it cannot be a whole section."""
        return self._crop.damaged is None and self._section.glass_share < _NO_GLASS

    def in_view(self, view: Orientation | None, progress: Progress) -> list[Proposal]:
        """Search a view, and again enlarged if in doubt. With no view, search all three."""
        if self._crop.mask.sum() < LEAST_PIXELS:
            return []
        if (axis := stack.search_axis(self._atlas, view)) is None:
            searches = [(each.axis, 1.0, 0.0) for each in standard_views(self._atlas)]
        else:
            searches = [(axis, 1, 0), (axis, _SHRINKAGE, 0.6)]
        return self._run([], searches, progress)

    def with_views(
        self, found: list[Proposal], views: Sequence[Orientation | None], progress: Progress
    ) -> list[Proposal]:
        """If those `found` match poorly, look at them closer and add the other views' planes."""
        if not found or max(each.odds for each in found) > _POOR_CROP:
            return found
        found = self._choose_by_warp(found)
        axes = [stack.search_axis(self._atlas, view) for view in views]
        return self._run(found, [(a, 1, 2 * _OTHER_VIEW) for a in axes if a is not None], progress)

    def _choose_by_warp(self, found: list[Proposal]) -> list[Proposal]:
        """Let the best few rivals trade odds, by how well each matches once it is warped.

        The odds as a whole stay the same, so this makes no crop more certain.
        """
        ranked = sorted(found, key=lambda each: -each.odds)
        rivals = distinct(separations(ranked), RIVAL_RADII)[:_WARPED_RIVALS]
        starts = [flat_section(ranked[index].plane) for index in rivals]
        matches = np.array([match_when_warped(self._crop, self._atlas, each) for each in starts])
        scores = _WARPED_SLOPE * matches + [ranked[index].odds for index in rivals]
        first, best = ranked[0], ranked[chosen := rivals[int(scores.argmax())]]
        if chosen:
            ranked[chosen] = replace(first, odds=best.odds)
            ranked[0] = replace(best, odds=first.odds)
        return ranked

    def _run(
        self,
        found: list[Proposal],
        searches: Sequence[tuple[int, float, float]],
        progress: Progress,
    ) -> list[Proposal]:
        """Search across each axis, at its scale and with its handicap, until one plane is clear."""
        atlas, doubt = self._atlas, np.interp(self._section.glass_share, *_MOSTLY_GLASS)
        for index, (axis, scale, handicap) in enumerate(searches):
            progress(index / len(searches), "Searching for the crop")
            section, matcher = self._section, Matcher(atlas, axis)
            if scale != 1:
                section = SampledSection(replace(self._crop, crop_pixel_um=self._pixel_um * scale))
            matches = _fit_crop(matcher, atlas, section, is_brief=handicap > 0)
            scores = matches.scores.texture.cpu().numpy() + dense_match(atlas, matches)
            odds = _CROP_SLOPE * scores + _CROP_INTERCEPT - handicap - doubt
            found = found + _proposals(matcher, matches, odds, {"matcher": odds})
            if odds.max() > _CLEAR_CROP and _is_clear(found):
                break
        return found


def separations(proposals: Sequence[Proposal]) -> Array:
    """Return how far each proposal puts the tissue from where each other does, in radii."""
    matcher, section = proposals[0].matcher, proposals[0].match.fitter.section
    starts = matcher.starts(section, [each.plane for each in proposals])
    return matcher.separations(starts).cpu().numpy()


def _chance(proposals: Sequence[Proposal]) -> float:
    ranked = sorted(proposals, key=lambda each: -each.odds)
    return chance_of_first(np.array([each.odds for each in ranked]), separations(ranked))


def _is_clear(proposals: Sequence[Proposal]) -> bool:
    return bool(proposals) and _chance(proposals) >= TRUSTED


def _depth_between(first: Sequence[Proposal], second: Sequence[Proposal], tissue: Tissue) -> float:
    """Return the µm from one search's best plane to where the other's puts the picture's centre."""
    one, other = (max(found, key=lambda each: each.odds).plane for found in (first, second))
    centre = np.array([tissue.size]) / 2
    return abs(float((other.forward(centre) - one.forward(centre))[0] @ one.normal()))


def _is_part(tissue: Tissue, pixel_um: float, atlas: Atlas) -> bool:
    """Tell whether a picture is smaller than the atlas, yet large enough to be found in it."""
    return bool(0.03 < pixel_um * max(tissue.size) / atlas.extent_um.max() < 0.65)


def _handicap(proposal: Proposal, atlas: Atlas, is_expected: bool) -> Proposal:
    """Lower the odds of a plane in a view that was not asked for."""
    radius_um = float(radius_of(proposal.match.candidates)) * proposal.matcher.field.cell_um
    glancing = float(np.interp(radius_um / atlas.extent_um.max(), *_GLANCING_CUT))
    return replace(proposal, odds=proposal.odds - glancing - _OTHER_VIEW * (not is_expected))


def _views(atlas: Atlas, orientation: Orientation | None) -> list[Orientation | None]:
    if orientation is None and usual_orientation(atlas) == "coronal":
        return ["coronal", "sagittal", "horizontal"]
    return [orientation]


def _proposals(
    matcher: Matcher, matches: Matches, odds: Array, opinions: dict[str, Array]
) -> list[Proposal]:
    return [
        Proposal(
            plane,
            float(odds[row]),
            {name: float(values[row]) for name, values in opinions.items()},
            matches.of([row]),
            matcher,
        )
        for row, plane in enumerate(matches.planes())
    ]


def _fit_crop(matcher: Matcher, atlas: Atlas, section: SampledSection, is_brief: bool) -> Matches:
    """Fit a crop's starts. The leaders skip the thinning, which goes by a weaker score."""
    radius = section.crop_radius(matcher.field.cell_um)
    assert radius and matcher.axis is not None
    effort = 2 if is_brief else 1
    starts = search_windows(atlas, section, matcher.axis, radius, _CROP_STARTS // effort, is_brief)
    coarse, middle, fine = (each.detail for each in matcher.rounds[1:])
    rounds = [
        Round(coarse, 3, 70 // effort, 0.06, 30 // effort),
        Round(middle, 5, 20 // effort, 0.05, 14 // effort),
        Round(fine, 6, 10 // effort, 0.04, 12 // effort),
    ]
    leaders, rest = torch.tensor_split(starts, [_CROP_LEADERS])
    brief = [replace(each, steps=3) for each in rounds[1:]]
    fitted = [matcher.refine(section, rest, rounds), matcher.refine(section, leaders, brief)]
    return matcher.merge(fitted)
