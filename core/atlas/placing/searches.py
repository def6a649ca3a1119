"""Which searches a picture gets: as a whole section or as a crop, and in which views.

An ordinary section is settled by the first search. The others run only while it is in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...base.progress import Progress, portion
from ...base.types import Array
from ...data.placement import Hints, Orientation
from ...geometry.stages import Plane
from ..learned.model import AtlasModel
from ..matcher.fitter import radius_of
from ..matcher.samples import SampledSection
from ..matcher.search import Matcher, Matches, Round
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
"""Above these log-odds, a crop is not tried in other views or at other scales."""
_MOSTLY_GLASS = (0.3, 0.5), (0.0, 5.0)
"""The log-odds against a crop, by its share of glass. A small blob matches many places."""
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
    search = _WholeSearch(tissue, atlas, hints, model)
    whole = []
    if tissue.mask.sum() >= LEAST_PIXELS:
        whole = search.in_view(usual, portion(progress, 0, 0.4))
    expected = [nearest_view(plane, atlas).name for plane in search.suggested]
    others.sort(key=lambda view: view not in expected[:1])
    expects_other = any(view in expected[:1] for view in others)
    if pixel_um and _is_part(tissue, pixel_um, atlas) and fills_frame(tissue):
        crop = _search_crop(tissue, pixel_um, atlas, [usual, *others], portion(progress, 0.4, 1))
        if _is_clear(crop) or not search.is_settled(whole):
            return crop or whole
        # A round field of view can pass for a small section's outline, so that is no proof alone.
        if crop and _depth_between(whole, crop, tissue) > _AGREEING * atlas.extent_um.max():
            excess = max(each.odds for each in whole)
            return [replace(each, odds=each.odds - excess) for each in whole]
        return whole
    if search.is_settled(whole) and not expects_other:
        return whole
    if not whole:
        return []

    if usual == "coronal" and atlas.symmetric and not _is_clear(whole):
        found = search.as_hemisphere(portion(progress, 0.4, 0.55))
        # A whole section may have a straight edge too, and then its mirror image is nonsense.
        whole += found if search.is_settled(found) else []
    for index, view in enumerate(others):
        is_expected = view in expected[:1]
        least_chance = TRUSTED if view in expected else _FAIR_CHANCE
        if is_expected or _chance(whole) < least_chance:
            found = search.in_view(view, portion(progress, 0.55 + 0.1 * index, 0.65 + 0.1 * index))
            found = [_handicap(each, atlas, is_expected) for each in found]
            # A poor match in a view that nothing points to must not displace a poor coronal one.
            whole += found if is_expected or not model or _is_clear(found) else []
    if pixel_um and not search.is_settled(whole) and _is_part(tissue, pixel_um, atlas):
        crop = _search_crop(tissue, pixel_um, atlas, [usual], portion(progress, 0.75, 1))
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

    def in_view(self, view: Orientation | None, progress: Progress) -> list[Proposal]:
        """Search the planes of one view, and rank them with the meta-learner."""
        atlas, model = self._atlas, self._model
        matcher = Matcher(atlas, stack.search_axis(atlas, view))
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
            "coronal", progress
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


def _search_crop(
    tissue: Tissue,
    pixel_um: float,
    atlas: Atlas,
    views: Sequence[Orientation | None],
    progress: Progress,
) -> list[Proposal]:
    """Search for a crop in the first view, and while it is in doubt, enlarged and in the others."""
    crop = as_crop(tissue, pixel_um)
    if crop.mask.sum() < LEAST_PIXELS:
        return []
    axes = [stack.search_axis(atlas, view) for view in views]
    if axes == [None]:
        searches = [(view.axis, 1.0, 0.0) for view in standard_views(atlas)]
    else:
        first, *others = (axis for axis in axes if axis is not None)
        searches = [
            (first, 1, 0),
            (first, _SHRINKAGE, 0.6),
            *((a, 1, 2 * _OTHER_VIEW) for a in others),
        ]
    proposals: list[Proposal] = []
    for index, (axis, scale, handicap) in enumerate(searches):
        progress(index / len(searches), "Searching for the crop")
        section = SampledSection(replace(crop, crop_pixel_um=pixel_um * scale))
        matcher = Matcher(atlas, axis)
        matches = _fit_crop(matcher, atlas, section, _CROP_STARTS // (2 if handicap else 1))
        scores = matches.scores.texture.cpu().numpy() + dense_match(atlas, matches)
        odds = _CROP_SLOPE * scores + _CROP_INTERCEPT - handicap
        proposals += _proposals(matcher, matches, odds, {"matcher": odds})
        if odds.max() > _CLEAR_CROP and _chance(proposals) >= TRUSTED:
            break
    doubt = float(np.interp(section.glass_share, *_MOSTLY_GLASS))
    return [replace(each, odds=each.odds - doubt) for each in proposals]


def _fit_crop(matcher: Matcher, atlas: Atlas, section: SampledSection, count: int) -> Matches:
    """Fit a crop's starts. The leaders skip the thinning, which goes by a weaker score."""
    radius = section.crop_radius(matcher.field.cell_um)
    assert radius and matcher.axis is not None
    starts = search_windows(atlas, section, matcher.axis, radius, count)
    coarse, middle, fine = (each.detail for each in matcher.rounds[1:])
    rounds = [Round(coarse, 3, 70, 0.06, 30), Round(middle, 5, 20, 0.05, 14)]
    rounds.append(Round(fine, 6, 10, 0.04, 12))
    leaders, rest = torch.tensor_split(starts, [_CROP_LEADERS])
    brief = [replace(each, steps=3) for each in rounds[1:]]
    fitted = [matcher.refine(section, rest, rounds), matcher.refine(section, leaders, brief)]
    return matcher.merge(fitted)
