"""Which searches a picture gets: as a whole section or as a crop, and in which views.

An ordinary section is settled by the first search. The others run only while it is in doubt.
"""

from ..matcher.fitter import radius_of
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...base.progress import Progress, portion
from ...base.types import Array
from ...data.placement import Hints, Orientation
from ...geometry.stages import Plane
from ..learned.model import AtlasModel
from ..matcher.samples import SampledSection
from ..matcher.search import Matcher, Matches, Round
from ..matcher.windows import dense_match, search_windows
from ..pose import nearest_view, standard_views, usual_orientation
from ..tissue.crops import as_crop, fills_frame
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
_FAIR_CHANCE = 0.3
"""Above this, views that the CNN does not suggest at all are not searched."""
_CROP_SLOPE, _CROP_INTERCEPT = 36.0, -14.0
"""These turn the sum of a crop's two scores into log-odds."""
_CROP_STARTS, _CROP_LEADERS = 250, 10
_CLEAR_CROP = 5.0
"""Above these log-odds, a crop is not tried in other views or at other scales."""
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
    first, *others = _views(atlas, orientation)
    belief, expected = None, []
    if model and tissue.mask.sum() >= LEAST_PIXELS:
        belief = model.belief(tissue.grey, tissue.mask, tissue.size)
        expected = [nearest_view(plane, atlas).name for plane in belief.planes]

    def search_whole(view: Orientation | None, progress: Progress) -> list[Proposal]:
        matcher = Matcher(atlas, stack.search_axis(atlas, view))
        found = stack.gather_candidates(
            matcher, atlas, model, belief, tissue, hints.ticks, view, progress
        )
        odds = stack.log_odds(found.features, model)
        if view in others:
            radii = radius_of(found.matches.candidates).cpu().numpy() * matcher.field.cell_um
            odds -= np.interp(radii / atlas.extent_um.max(), *_GLANCING_CUT)
            odds -= _OTHER_VIEW * (view not in expected[:1])
        opinions = {"matcher": -found.column("behind") / 10}
        if model:
            opinions["cnn"] = found.column("cnn")
        return [
            replace(each, cnn_plane=found.cnn_plane, is_free=each.plane in found.free_planes)
            for each in _proposals(matcher, found.matches, odds, opinions)
        ]

    def is_clear(proposals: list[Proposal]) -> bool:
        best = max(proposals, key=lambda each: each.odds)
        has_outline = best.match.scores.outline[0] >= LEAST_OUTLINE
        return bool(has_outline and _chance(proposals) >= TRUSTED)

    def has_right_size(proposals: list[Proposal]) -> bool:
        return not scale_doubts(hints, atlas, max(proposals, key=lambda each: each.odds).plane)

    has_tissue = tissue.mask.sum() >= LEAST_PIXELS
    whole = search_whole(first, portion(progress, 0, 0.5)) if has_tissue else []
    others.sort(key=lambda view: view not in expected[:1])
    expects_other = bool(others) and others[0] in expected[:1]
    if whole and is_clear(whole) and has_right_size(whole) and not expects_other:
        return whole

    can_crop = bool(hints.pixel_um and atlas.calibrated)
    is_cropped = can_crop and fills_frame(tissue)
    for index, view in enumerate(others if whole and not is_cropped else ()):
        if view in expected or _chance(whole) < _FAIR_CHANCE:
            found = search_whole(view, portion(progress, 0.5 + 0.1 * index, 0.6 + 0.1 * index))
            # A poor match in a view that nothing points to must not displace a poor coronal one.
            if view in expected[:1] or is_clear(found):
                whole += found
            if is_clear(whole):
                break
    if not can_crop or not (whole or is_cropped):
        return whole
    if not is_cropped and is_clear(whole) and has_right_size(whole):
        return whole
    assert hints.pixel_um
    views = [first, *others] if is_cropped else [first]
    crop = _search_crop(tissue, hints.pixel_um, atlas, views, portion(progress, 0.7, 1))
    if not (crop and whole):
        return crop or whole
    if is_cropped:
        return whole if is_clear(whole) and has_right_size(whole) else crop
    return crop if _chance(crop) >= TRUSTED and not is_clear(whole) else whole


def separations(proposals: Sequence[Proposal]) -> Array:
    """Return how far each proposal puts the tissue from where each other does, in radii."""
    matcher, section = proposals[0].matcher, proposals[0].match.fitter.section
    starts = matcher.starts(section, [each.plane for each in proposals])
    return matcher.separations(starts).cpu().numpy()


def _chance(proposals: Sequence[Proposal]) -> float:
    ranked = sorted(proposals, key=lambda each: -each.odds)
    return chance_of_first(np.array([each.odds for each in ranked]), separations(ranked))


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
    side_um = pixel_um * max(tissue.size)
    if crop.mask.sum() < LEAST_PIXELS or not 0.03 < side_um / atlas.extent_um.max() < 1:
        return []
    axes = [stack.search_axis(atlas, view) for view in views]
    if axes == [None]:
        searches = [(view.axis, 1.0, 0.0) for view in standard_views(atlas)]
    else:
        first, *others = (axis for axis in axes if axis is not None)
        searches = [
            (first, 1, 0),
            (first, _SHRINKAGE, 1),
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
    return proposals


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
