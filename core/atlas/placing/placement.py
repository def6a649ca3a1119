"""Placing one section: from its picture and ticks to a transform, candidates and a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from scipy.special import expit, softmax

from ...base.compute import one_thread
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask, Size
from ...data.placement import NO_HINTS, Candidate, Hints, Orientation, Placement, Ticks
from ...data.verdict import Verdict
from ...geometry.stages import Plane
from ...geometry.transform import Transform, flat_section
from ..fine.assembly import reassemble
from ..fine.raster import measured_mask
from ..learned.model import model_for
from ..matcher.bank import bank_of
from ..matcher.samples import SampledSection
from ..matcher.search import Matcher, Matches, distinct
from ..normals import upright_axes
from ..pose import nearest_view, plane_at, pose_of, usual_orientation
from ..sides import assumed_face, choose_side
from ..ticks import drawn_structures, planes_holding, tick_evidence
from ..tissue.crops import as_crop, fills_frame
from ..tissue.segmentation import LEAST_PIXELS, Tissue
from ..volume import NO_VOXEL_SIZE, Atlas
from . import confidence, stack
from .doubts import broken_ticks, count_broken
from .finishing import add_warp
from .searches import propose_planes, separations
from .warp import Fitted, finish_fit

_MOST_CANDIDATES = 8
_CANDIDATES_APART = 0.08
_NO_MATCH = -1.5
"""If the best plane's log-odds are below this, the ticks alone choose the plane."""
_NEEDS_PIXEL_SIZE = "If this is a crop of a section, give its pixel size so that it can be found."
_REASSEMBLY_ODDS = 0.3
"""The log-odds that a section must gain from having its loose parts put back."""
_RULED_OUT = 1000
"""The log-odds that a plane loses by holding nothing of what is ticked as present."""


@one_thread()
def prepare_atlas(
    atlas: Atlas, orientation: Orientation | None = None, progress: Progress = silent
) -> None:
    """Build the caches that the first placement in an atlas needs."""
    matcher = Matcher(atlas, stack.search_axis(atlas, orientation), portion(progress, 0, 0.6))
    bank_of(matcher.field, matcher.axis, portion(progress, 0.6, 1))


@one_thread()
def place_tissue(
    tissue: Tissue,
    atlas: Atlas,
    hints: Hints = NO_HINTS,
    orientation: Orientation | None = None,
    progress: Progress = silent,
    trained: bool = True,
) -> Placement:
    """Find where a section lies in an atlas: its plane, its warp, and how far to trust them.

    Several models propose planes, all of which are fitted and then ranked by a meta-learner [1]_.

    Parameters
    ----------
    tissue : Tissue
        The section's (rows, columns) stain and mask, as `find_tissue` returns them.
    atlas : Atlas
        The volume to search. The first call for an atlas builds caches, which takes seconds.
    hints : Hints, optional
        The ticked structures, the pixel size in µm, and the side. Landmarks play no part.
    orientation : {"coronal", "sagittal", "horizontal", "any"}, optional
        The planes to search. By default any, but in a brain with known axes coronal, and then
        sagittal and horizontal if that is in doubt.
    progress : callable, optional
        Called with the share done and a text. It may raise `Cancelled`.
    trained : bool, optional
        If False, the atlas's trained model is left out and the matcher works alone.

    Returns
    -------
    Placement
        Its transform maps (..., 2) full-resolution x, y to (..., 3) µm along the atlas's axes.
        A picture with no tissue has no transform, and the status `failed`.

    References
    ----------
    .. [1] Almogadwy, Taylor and Burger (2022). See docs/atlas-method.md for how this differs.

    Examples
    --------
    >>> from registra.core.atlas.synthetic import phantom
    >>> from registra.core.atlas.tissue.segmentation import find_tissue
    >>> placement = place_tissue(find_tissue(phantom.example_section()), phantom.phantom_atlas())
    >>> placement.verdict.status
    'ok'
    >>> true_um = phantom.example_plane().forward(np.array([[450, 380]]))
    >>> bool(np.linalg.norm(placement.transform([450, 380]) - true_um) < 25)
    True
    """
    search = partial(_find_plane, atlas=atlas, hints=hints, trained=trained)
    placement = search(tissue, orientation=orientation, progress=portion(progress, 0, 0.6))
    assembly = None
    if not placement.candidates or "matcher" not in placement.candidates[0].opinions:
        return placement  # The picture matches nothing, so there is nothing to warp it by.
    if placement.is_crop and hints.pixel_um:
        tissue = as_crop(tissue, hints.pixel_um)
    else:
        tissue = replace(tissue, outline=measured_mask(tissue))
        if assembly := reassemble(tissue):
            view = orientation or _view_of(placement, atlas)
            whole = search(assembly.tissue, orientation=view, progress=portion(progress, 0.6, 0.7))
            is_better = _best_score(whole) > _best_score(placement) + _REASSEMBLY_ODDS
            placement, assembly = (whole, assembly) if is_better else (placement, None)
    warping = portion(progress, 0.7, 1)
    placement = add_warp(placement, tissue, atlas, hints, assembly, progress=warping)
    assert placement.transform is not None
    first, *others = placement.candidates
    return placement.replace(candidates=[first.replace(plane=placement.transform.plane), *others])


def _view_of(placement: Placement, atlas: Atlas) -> Orientation | None:
    """Return the one view worth searching again: in a brain, that of its best plane."""
    if usual_orientation(atlas) != "coronal":
        return None
    return cast(Orientation, nearest_view(placement.candidates[0].plane, atlas).name)


def _best_score(placement: Placement) -> float:
    is_matched = placement.candidates and not placement.is_crop
    return placement.candidates[0].image_score if is_matched else -np.inf


def _find_plane(
    tissue: Tissue,
    atlas: Atlas,
    hints: Hints,
    orientation: Orientation | None,
    progress: Progress,
    trained: bool,
) -> Placement:
    proposals = []
    model = model_for(atlas) if trained else None
    if tissue.mask.sum() >= LEAST_PIXELS or fills_frame(tissue):
        prepare_atlas(atlas, orientation, portion(progress, 0, 0.4))
        searching = portion(progress, 0.4, 0.9)
        proposals = propose_planes(tissue, atlas, hints, orientation, model, searching)
    if not proposals:
        blank = Placement(verdict=Verdict(status="failed", message="The picture shows no tissue."))
        return _from_ticks(hints, atlas, orientation, tissue) or blank
    image_odds = np.array([each.odds for each in proposals])
    if image_odds.max() < _NO_MATCH:
        free_planes = [each.plane for each in proposals if each.is_free]
        if by_ticks := _from_ticks(hints, atlas, orientation, tissue, free_planes):
            return by_ticks

    planes, gaps = [each.plane for each in proposals], separations(proposals)
    ticks = _tick_odds(hints, atlas, tissue.size, planes, image_odds, gaps)
    order = np.argsort(-image_odds - ticks, kind="stable")
    # The best plane for the ticks must be on offer, and so must the best for the picture.
    broken = [count_broken(hints, atlas, flat_section(planes[i]), tissue.size) for i in order]
    offered = dict.fromkeys([order[0], order[np.argmin(broken)], image_odds.argmax(), *order])
    order = np.array(list(offered))
    order = order[distinct(gaps[np.ix_(order, order)], _CANDIDATES_APART)[:_MOST_CANDIDATES]]
    best = proposals[order[0]]
    opinions = {
        name: softmax([proposals[i].opinions[name] for i in order]) for name in best.opinions
    }
    candidates = [
        Candidate(
            plane=planes[index],
            probability=0,
            image_score=image_odds[index],
            opinions={name: round(float(values[rank]), 3) for name, values in opinions.items()},
        )
        for rank, index in enumerate(order)
    ]
    progress(0.9, "Fitting the plane")
    models = (model.name,) if model else ()
    placement = _finish_placement(
        hints, atlas, best.matcher, best.match, candidates, ticks[order], models, best.cnn_plane
    )
    is_crop = best.match.fitter.section.tissue.crop_pixel_um is not None
    verdict = placement.verdict
    if verdict.status != "ok" and not hints.pixel_um and atlas.calibrated and fills_frame(tissue):
        verdict = verdict.replace(message=f"{_NEEDS_PIXEL_SIZE} {verdict.message}")
    return placement.replace(verdict=verdict, is_crop=is_crop)


@one_thread()
def rerank_candidates(
    previous: Placement, tissue: Tissue, atlas: Atlas, hints: Hints
) -> Placement | None:
    """Rank an `ok` placement's candidates by new ticks, or return None if they cast doubt on it."""
    usable = previous.candidates and tissue.mask.sum() >= LEAST_PIXELS
    if usable and previous.transform and previous.verdict.status == "ok":
        matcher, section = Matcher(atlas, None), SampledSection(tissue)
        planes = [candidate.plane for candidate in previous.candidates]
        image_odds = np.array([candidate.image_score for candidate in previous.candidates])
        gaps = matcher.separations(matcher.starts(section, planes)).cpu().numpy()
        ticks = _tick_odds(hints, atlas, tissue.size, planes, image_odds, gaps)
        ranked = _rank(hints, atlas, tissue.size, previous.candidates, ticks)
        if (
            ranked[0].plane == planes[0]
            and not count_broken(hints, atlas, previous.transform, tissue.size)
            and chance_of_best(hints, atlas, matcher, section, ranked) >= confidence.TRUSTED
        ):
            return previous.replace(candidates=ranked)
    return None


def chance_of_best(
    hints: Hints,
    atlas: Atlas,
    matcher: Matcher,
    section: SampledSection,
    ranked: Sequence[Candidate],
) -> float:
    """Return the probability that the first of a section's ranked candidates is right."""
    planes = [candidate.plane for candidate in ranked]
    ticks = tick_evidence(atlas, planes, hints.ticks)
    # Ticks may choose between planes, but must not raise the odds that any is right.
    odds = np.array([candidate.image_score for candidate in ranked]) + ticks - ticks.max()
    gaps = matcher.separations(matcher.starts(section, planes)).cpu().numpy()
    return confidence.chance_of_first(odds, gaps)


def judge_fit(
    fitted: Fitted,
    hints: Hints,
    atlas: Atlas,
    chance: float,
    models: tuple[str, ...],
    doubts: Sequence[str] = (),
) -> Placement:
    """Return a fit as a placement, with its verdict."""
    doubts = [*doubts, *confidence.doubts_about(fitted, hints, atlas)]
    notes = [] if models else ["This atlas has no trained model, so the matcher worked alone."]
    if assumed_face(atlas) is not None:
        notes.append("Left and right are assumed.")
    if not atlas.calibrated:
        notes.append(NO_VOXEL_SIZE)
    return Placement(
        transform=fitted.transform,
        verdict=confidence.verdict(chance, doubts, notes),
        models=models,
    )


def _finish_placement(
    hints: Hints,
    atlas: Atlas,
    matcher: Matcher,
    best: Matches,
    candidates: Sequence[Candidate],
    tick_odds: Array,
    models: tuple[str, ...],
    cnn_plane: Plane | None,
) -> Placement:
    section = best.fitter.section
    size = section.tissue.size
    to_side = partial(choose_side, atlas=atlas, size=size, flipped=hints.flipped)

    def broken(transform: Transform) -> int:
        return count_broken(hints, atlas, transform, size)

    on_side = [each.replace(plane=to_side(each.plane)) for each in candidates]
    ranked = _rank(hints, atlas, size, on_side, tick_odds)
    chance = chance_of_best(hints, atlas, matcher, section, ranked)
    fitted = finish_fit(matcher, best)
    plane = fitted.transform.plane
    plane = to_side(stack.blend_depth(plane, cnn_plane, matcher, best) if cnn_plane else plane)
    # The last fit must not leave the ticked structures that the candidate held.
    if broken(fitted.transform.in_plane(plane)) > broken(flat_section(on_side[0].plane)):
        fitted = finish_fit(matcher, best, in_plane=True)
        plane = to_side(fitted.transform.plane)
    fitted = replace(fitted, transform=fitted.transform.in_plane(plane))
    ranked[0] = ranked[0].replace(plane=plane)
    return judge_fit(fitted, hints, atlas, chance, models).replace(candidates=ranked)


def _holds_any(hints: Hints, atlas: Atlas, size: Size, planes: Sequence[Plane]) -> Mask:
    """Tell which planes hold something that is ticked as present. With no such tick, all do."""
    present = Ticks(present=tuple(drawn_structures(atlas, hints.ticks.present)))
    lacked = (broken_ticks(atlas, present, flat_section(p), size, hints.pieces) for p in planes)
    return np.array([each != present or not present.present for each in lacked])


def _tick_odds(
    hints: Hints,
    atlas: Atlas,
    size: Size,
    planes: Sequence[Plane],
    image_odds: Array,
    gaps: Array,
) -> Array:
    """Return what the ticks add to each plane's log-odds.

    A plane that holds none of the present structures ranks below any that holds one. The exception
    is a clear match against a single tick, since that tick may be a mistake.
    """
    evidence = tick_evidence(atlas, planes, hints.ticks)
    holds = _holds_any(hints, atlas, size, planes)
    if holds.all():
        return evidence
    evidence[~holds] = evidence[~holds].min()  # a near miss is no better than a far one
    order = np.argsort(-image_odds, kind="stable")
    chance = confidence.chance_of_first(image_odds[order], gaps[np.ix_(order, order)])
    lone = len(drawn_structures(atlas, hints.ticks.present)) == 1
    if not holds.any() or (lone and chance >= confidence.TRUSTED):
        return evidence
    return np.asarray(evidence - _RULED_OUT * ~holds)


def _rank(
    hints: Hints, atlas: Atlas, size: Size, candidates: Sequence[Candidate], tick_odds: Array
) -> list[Candidate]:
    odds = tick_odds + [candidate.image_score for candidate in candidates]
    holds = _holds_any(hints, atlas, size, [candidate.plane for candidate in candidates])
    supports = softmax(tick_odds) * holds
    ranked = []
    for candidate, belief, support in zip(candidates, softmax(odds), supports, strict=True):
        opinions = {name: value for name, value in candidate.opinions.items() if name != "ticks"}
        if tick_odds.any():
            opinions["ticks"] = round(float(support), 3)
        ranked.append(candidate.replace(probability=belief, opinions=opinions))
    first, *others = sorted(ranked, key=lambda candidate: -candidate.probability)

    def broken(candidate: Candidate) -> int:
        return count_broken(hints, atlas, flat_section(candidate.plane), size)

    # Where picture and ticks disagree, the other side's choice is the one to offer next.
    if broken(first):
        others.sort(key=broken)
    if not holds.all():
        best_picture = max(candidate.image_score for candidate in candidates)
        others.sort(key=lambda candidate: candidate.image_score < best_picture)
    return [first, *others]


def _from_ticks(
    hints: Hints,
    atlas: Atlas,
    orientation: Orientation | None,
    tissue: Tissue,
    matched: Sequence[Plane] = (),
) -> Placement | None:
    """Return a plane that holds the ticked structures, if any are ticked.

    A plane `matched` to the picture, however weakly, is preferred if it holds them as well.
    """
    planes = []
    for normal, offset in zip(*planes_holding(atlas, hints.ticks, orientation, 5), strict=True):
        across, down, _ = upright_axes(normal)
        plane = Plane(origin=normal * offset, across=across, down=down)
        upright = replace(pose_of(plane, atlas), roll=0, mirrored=hints.flipped)
        planes.append(plane_at(upright, atlas, tissue.size))
    if not planes:
        return None
    holding = tick_evidence(atlas, planes[:1], hints.ticks)[0] - 0.3
    for plane in [p for p in matched if tick_evidence(atlas, [p], hints.ticks)[0] > holding][:1]:
        planes.insert(0, choose_side(plane, atlas, tissue.size, hints.flipped))
    chances = softmax(tick_evidence(atlas, planes, hints.ticks))
    doubt = "The picture matches no plane, so this one was chosen to hold the ticked structures."
    return Placement(
        transform=flat_section(planes[0]),
        verdict=confidence.verdict(float(expit(2 * _NO_MATCH)), [doubt]),
        candidates=tuple(
            Candidate(plane=p, probability=c, image_score=2 * _NO_MATCH, opinions={"ticks": c})
            for p, c in zip(planes, chances, strict=True)
        ),
    )
