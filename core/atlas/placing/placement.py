"""Placing one section: from its picture and ticks to a transform, candidates and a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax
from skimage.measure import points_in_poly

from ...base.compute import one_thread
from ...base.errors import FitError
from ...base.progress import Progress, portion, silent
from ...base.types import XY, Array, Mask, Size
from ...data.placement import Candidate, Orientation, Placement, Ticks
from ...data.verdict import Verdict
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Plane
from ...geometry.transform import Transform, flat_section
from ...project.section import Section
from ...project.section_edits import with_transform
from ..learned.model import model_for
from ..matcher.bank import bank_of
from ..matcher.fit import Pins
from ..matcher.samples import Specimen
from ..matcher.search import Matcher, Matches, distinct
from ..normals import upright_axes
from ..pose import plane_at, pose_of
from ..sides import sided
from ..tissue.segmentation import LEAST_PIXELS, Tissue, section_tissue
from ..volume import NO_VOXEL_SIZE, Atlas
from . import confidence, stack
from .doubts import broken_ticks, count_broken
from .refining import snap_plane
from .ticks import drawn_structures, planes_holding, tick_evidence
from .warp import Fitted, finished

_MOST_CANDIDATES = 8
_CANDIDATES_APART = 0.08
_TELLS_NOTHING = -1.5
"""Below these log-odds for its best plane, an image yields to the ticks."""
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
def place_section(
    section: Section,
    atlas: Atlas,
    orientation: Orientation | None = None,
    progress: Progress = silent,
) -> Placement:
    """Find a section's plane and warp. Edits play no part, apart from those to its mask."""
    return place_tissue(tissue_to_fit(section), section, atlas, orientation, progress)


@one_thread()
def place_tissue(
    tissue: Tissue,
    section: Section,
    atlas: Atlas,
    orientation: Orientation | None = None,
    progress: Progress = silent,
    trained: bool = True,
) -> Placement:
    """Place a section whose tissue is already found. `trained=False` uses the matcher alone."""
    if tissue.mask.sum() < LEAST_PIXELS:
        blank = Placement(verdict=Verdict(status="failed", message="The picture shows no tissue."))
        return _from_ticks(section, atlas, orientation, tissue) or blank
    prepare_atlas(atlas, orientation, portion(progress, 0, 0.4))
    matcher = Matcher(atlas, stack.search_axis(atlas, orientation))
    model = model_for(atlas) if trained else None
    evidence = stack.gather(
        matcher, atlas, model, tissue, section.ticks, orientation, portion(progress, 0.4, 0.9)
    )
    image_odds = stack.log_odds(evidence.features, model)
    if image_odds.max() < _TELLS_NOTHING and (
        by_ticks := _from_ticks(section, atlas, orientation, tissue, evidence.free_planes)
    ):
        return by_ticks

    planes = evidence.matches.planes()
    gaps = matcher.separations(evidence.matches.candidates).cpu().numpy()
    ticks = _tick_odds(section, atlas, tissue.size, planes, image_odds, gaps)
    order = np.argsort(-image_odds - ticks, kind="stable")
    # The best plane for the ticks must be on offer, and so must the best for the picture.
    broken = [count_broken(section, atlas, flat_section(planes[i]), tissue.size) for i in order]
    offered = dict.fromkeys([order[0], order[np.argmin(broken)], image_odds.argmax(), *order])
    order = np.array(list(offered))
    order = order[distinct(gaps[np.ix_(order, order)], _CANDIDATES_APART)[:_MOST_CANDIDATES]]
    opinions = {"matcher": softmax(-evidence.column("behind")[order] / 10)}
    if model:
        opinions["cnn"] = softmax(evidence.column("cnn")[order])
    candidates = [
        Candidate(
            plane=planes[index],
            probability=0,
            image_score=image_odds[index],
            opinions={name: round(float(values[rank]), 3) for name, values in opinions.items()},
        )
        for rank, index in enumerate(order)
    ]
    progress(0.9, "Warping")
    best = evidence.matches.of([order[0]])
    models = (model.name,) if model else ()
    return _concluded(
        section, atlas, matcher, best, candidates, ticks[order], models, evidence.cnn_plane
    )


@one_thread()
def reranked(
    section: Section,
    atlas: Atlas,
    progress: Progress = silent,
    orientation: Orientation | None = None,
) -> Placement:
    """Return the placement for a section's present ticks.

    An `ok` placement that they bear out stays. Any other is searched for again, since its
    candidates were found without them.
    """
    previous = section.automatic
    if previous is None:
        raise FitError("The section has no candidates yet. Place it first.")
    tissue = tissue_to_fit(section)
    usable = previous.candidates and tissue.mask.sum() >= LEAST_PIXELS
    if usable and previous.transform and previous.verdict.status == "ok":
        matcher, specimen = Matcher(atlas, None), Specimen(tissue)
        planes = [candidate.plane for candidate in previous.candidates]
        image_odds = np.array([candidate.image_score for candidate in previous.candidates])
        gaps = matcher.separations(matcher.starts(specimen, planes)).cpu().numpy()
        ticks = _tick_odds(section, atlas, tissue.size, planes, image_odds, gaps)
        ranked = _ranked(section, atlas, tissue.size, previous.candidates, ticks)
        if (
            ranked[0].plane == planes[0]
            and not count_broken(section, atlas, previous.transform, tissue.size)
            and chance_of_best(section, atlas, matcher, specimen, ranked) >= confidence.TRUSTED
        ):
            return previous.replace(candidates=ranked)
    return place_tissue(tissue, section, atlas, orientation, progress)


@one_thread()
def refine_from(
    section: Section,
    atlas: Atlas,
    plane: Plane,
    progress: Progress = silent,
    within: Sequence[XY] | None = None,
    keep_tilt: bool = False,
) -> Transform:
    """Snap a rough plane to the best fit near it: of the section, or of its tissue `within`.

    The plane goes through the section's active landmarks, and holds its ticks if one nearby does.
    `keep_tilt` holds the cutting angle, as a section of a series needs.
    """
    tissue = tissue_to_fit(section, within)
    if tissue.mask.sum() < LEAST_PIXELS:
        raise FitError("There is too little tissue to fit. Correct the mask, or use landmarks.")
    pairs = [] if within else [pair for pair in section.landmarks if pair.active]
    pins = Pins(np.array([p.source for p in pairs]), np.array([p.target for p in pairs]))
    matcher = Matcher(atlas, None, portion(progress, 0, 0.8), pins if pairs else None)
    piece = next(
        (i for i, p in enumerate(section.pieces) if within and p.outline == tuple(within)), None
    )

    def broken(transform: Transform) -> int:
        refined = with_transform(section, transform, piece)
        return count_broken(refined, atlas, refined.base or transform, tissue.size, exact=True)

    progress(0.8, "Refining")
    return snap_plane(matcher, Specimen(tissue), plane, broken, keep_tilt)


def tissue_to_fit(section: Section, within: Sequence[XY] | None = None) -> Tissue:
    """Return the tissue `within` an outline or, with none, all that is not split off."""
    tissue = section_tissue(section)
    outlines = [within] if within else [piece.outline for piece in section.pieces]
    if not outlines:
        return tissue
    pixels = pixel_grid(tissue.size, (tissue.mask.shape[1], tissue.mask.shape[0])).reshape(-1, 2)
    inside = np.any([points_in_poly(pixels, outline) for outline in outlines], axis=0)
    left_out = tissue.mask & (inside.reshape(tissue.mask.shape) != bool(within))
    damaged = left_out if tissue.damaged is None else left_out | tissue.damaged
    return replace(tissue, mask=tissue.mask & ~left_out, damaged=damaged)


def chance_of_best(
    section: Section,
    atlas: Atlas,
    matcher: Matcher,
    specimen: Specimen,
    ranked: Sequence[Candidate],
) -> float:
    """Return the probability that the first of a section's ranked candidates is right."""
    planes = [candidate.plane for candidate in ranked]
    ticks = tick_evidence(atlas, planes, section.ticks)
    # Ticks may choose between planes, but cannot vouch for a picture that matches none.
    odds = np.array([candidate.image_score for candidate in ranked]) + ticks - ticks.max()
    gaps = matcher.separations(matcher.starts(specimen, planes)).cpu().numpy()
    return confidence.chance_of_first(odds, gaps)


def judged(
    fitted: Fitted,
    section: Section,
    atlas: Atlas,
    chance: float,
    models: tuple[str, ...],
    doubts: Sequence[str] = (),
) -> Placement:
    """Return a fit as a placement, with its verdict."""
    doubts = [*doubts, *confidence.doubts_about(fitted, section, atlas)]
    notes = [] if models else ["This atlas has no trained model, so the matcher worked alone."]
    if not atlas.calibrated:
        notes.append(NO_VOXEL_SIZE)
    return Placement(
        transform=fitted.transform,
        verdict=confidence.verdict(chance, doubts, notes),
        models=models,
        misfits=fitted.misfits,
    )


def _concluded(
    section: Section,
    atlas: Atlas,
    matcher: Matcher,
    best: Matches,
    candidates: Sequence[Candidate],
    tick_odds: Array,
    models: tuple[str, ...],
    cnn_plane: Plane | None,
) -> Placement:
    specimen = best.fitter.specimen
    size = specimen.tissue.size
    hand = partial(sided, atlas=atlas, size=size, flipped=section.flipped)

    def broken(transform: Transform) -> int:
        return count_broken(section, atlas, transform, size)

    handed = [each.replace(plane=hand(each.plane)) for each in candidates]
    ranked = _ranked(section, atlas, size, handed, tick_odds)
    chance = chance_of_best(section, atlas, matcher, specimen, ranked)
    fitted = finished(matcher, best)
    plane = fitted.transform.plane
    plane = hand(stack.averaged(plane, cnn_plane, matcher, best) if cnn_plane else plane)
    # The last fit must not leave the ticked structures that the candidate held.
    if broken(fitted.transform.in_plane(plane)) > broken(flat_section(handed[0].plane)):
        fitted = finished(matcher, best, in_plane=True)
        plane = hand(fitted.transform.plane)
    fitted = replace(fitted, transform=fitted.transform.in_plane(plane))
    ranked[0] = ranked[0].replace(plane=plane)
    return judged(fitted, section, atlas, chance, models).replace(candidates=ranked)


def _holds_any(section: Section, atlas: Atlas, size: Size, planes: Sequence[Plane]) -> Mask:
    """Tell which planes hold something that is ticked as present. With no such tick, all do."""
    present = Ticks(present=tuple(drawn_structures(atlas, section.ticks.present)))
    lacked = (broken_ticks(atlas, present, flat_section(p), size, section.pieces) for p in planes)
    return np.array([each != present or not present.present for each in lacked])


def _tick_odds(
    section: Section,
    atlas: Atlas,
    size: Size,
    planes: Sequence[Plane],
    image_odds: Array,
    gaps: Array,
) -> Array:
    """Return what the ticks add to each plane's log-odds.

    A plane that holds none of the present structures yields to any that holds one. Only against a
    single tick, which may be the mistake, does the plane that the picture clearly shows stand.
    """
    evidence = tick_evidence(atlas, planes, section.ticks)
    holds = _holds_any(section, atlas, size, planes)
    if holds.all():
        return evidence
    evidence[~holds] = evidence[~holds].min()  # a near miss is no better than a far one
    order = np.argsort(-image_odds, kind="stable")
    chance = confidence.chance_of_first(image_odds[order], gaps[np.ix_(order, order)])
    lone = len(drawn_structures(atlas, section.ticks.present)) == 1
    if not holds.any() or (lone and chance >= confidence.TRUSTED):
        return evidence
    return np.asarray(evidence - _RULED_OUT * ~holds)


def _ranked(
    section: Section, atlas: Atlas, size: Size, candidates: Sequence[Candidate], tick_odds: Array
) -> list[Candidate]:
    odds = tick_odds + [candidate.image_score for candidate in candidates]
    holds = _holds_any(section, atlas, size, [candidate.plane for candidate in candidates])
    supports = softmax(tick_odds) * holds
    ranked = []
    for candidate, belief, support in zip(candidates, softmax(odds), supports, strict=True):
        opinions = {name: value for name, value in candidate.opinions.items() if name != "ticks"}
        if tick_odds.any():
            opinions["ticks"] = round(float(support), 3)
        ranked.append(candidate.replace(probability=belief, opinions=opinions))
    first, *others = sorted(ranked, key=lambda candidate: -candidate.probability)

    def broken(candidate: Candidate) -> int:
        return count_broken(section, atlas, flat_section(candidate.plane), size)

    # Where picture and ticks disagree, the other side's choice is the one to offer next.
    if broken(first):
        others.sort(key=broken)
    if not holds.all():
        best_picture = max(candidate.image_score for candidate in candidates)
        others.sort(key=lambda candidate: candidate.image_score < best_picture)
    return [first, *others]


def _from_ticks(
    section: Section,
    atlas: Atlas,
    orientation: Orientation | None,
    tissue: Tissue,
    matched: Sequence[Plane] = (),
) -> Placement | None:
    """Return a plane that holds the ticked structures, if any are ticked.

    A plane `matched` to the picture, however weakly, is preferred if it holds them as well.
    """
    planes = []
    for normal, offset in zip(*planes_holding(atlas, section.ticks, orientation, 5), strict=True):
        across, down, _ = upright_axes(normal)
        plane = Plane(origin=normal * offset, across=across, down=down)
        upright = replace(pose_of(plane, atlas), roll=0, mirrored=section.flipped)
        planes.append(plane_at(upright, atlas, tissue.size))
    if not planes:
        return None
    holding = tick_evidence(atlas, planes[:1], section.ticks)[0] - 0.3
    for plane in [p for p in matched if tick_evidence(atlas, [p], section.ticks)[0] > holding][:1]:
        planes.insert(0, sided(plane, atlas, tissue.size, section.flipped))
    chances = softmax(tick_evidence(atlas, planes, section.ticks))
    doubt = "The picture matches no plane, so this one was chosen to hold the ticked structures."
    return Placement(
        transform=flat_section(planes[0]),
        verdict=confidence.verdict(float(expit(2 * _TELLS_NOTHING)), [doubt]),
        candidates=tuple(
            Candidate(plane=p, probability=c, image_score=2 * _TELLS_NOTHING, opinions={"ticks": c})
            for p, c in zip(planes, chances, strict=True)
        ),
    )
