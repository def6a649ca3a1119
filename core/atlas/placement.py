"""Placing one section: from its picture and ticks to a transform, candidates and a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax
from skimage.measure import points_in_poly

from ..compute import one_thread
from ..errors import FitError
from ..geometry.pixels import pixel_grid
from ..geometry.stages import Plane
from ..geometry.transform import Transform, flat_section
from ..progress import Progress, portion, silent
from ..project.item import Verdict
from ..project.section import Candidate, Placement, Section
from ..project.specimen import Orientation
from ..types import XY
from . import confidence, stack
from .learned.model import model_for
from .matcher.bank import bank_of
from .matcher.samples import Specimen
from .matcher.search import Matcher, Matches, distinct
from .normals import upright_axes
from .pose import plane_at, pose_of
from .sides import sided
from .ticks import planes_holding, tick_evidence
from .tissue import LEAST_PIXELS, Tissue, section_tissue
from .volume import NO_VOXEL_SIZE, Atlas
from .warp import Fitted, finished

_MOST_CANDIDATES = 8
_CANDIDATES_APART = 0.08
_TELLS_NOTHING = -1.5
"""Below these log-odds for its best plane, an image yields to the ticks."""
_CONTRADICTION = -2.5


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
        by_ticks := _from_ticks(section, atlas, orientation, tissue, evidence.matches.planes())
    ):
        return by_ticks

    planes = evidence.matches.planes()
    order = np.argsort(-image_odds - tick_evidence(atlas, planes, section.ticks), kind="stable")
    gaps = matcher.separations(evidence.matches.candidates[order.tolist()]).cpu().numpy()
    order = order[distinct(gaps, _CANDIDATES_APART)[:_MOST_CANDIDATES]]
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
    return _concluded(section, atlas, matcher, best, candidates, models, evidence.cnn_plane)


@one_thread()
def reranked(
    section: Section,
    atlas: Atlas,
    progress: Progress = silent,
    orientation: Orientation | None = None,
) -> Placement:
    """Weigh a section's candidates by its present ticks, and fit the winner if it is new."""
    previous = section.automatic
    if previous is None:
        raise FitError("The section has no candidates yet. Place it first.")
    candidates = list(previous.candidates)
    if not candidates or max(each.image_score for each in candidates) < _TELLS_NOTHING:
        return place_section(section, atlas, orientation, progress)
    ranked = _ranked(section, atlas, candidates)
    if ranked[0].plane == candidates[0].plane:
        return previous.replace(candidates=ranked)
    matcher, specimen = Matcher(atlas, None), Specimen(tissue_to_fit(section))
    best = matcher.refine(specimen, matcher.starts(specimen, [ranked[0].plane]), matcher.rounds[2:])
    return _concluded(section, atlas, matcher, best, ranked, previous.models)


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

    `keep_tilt` holds the cutting angle, as a section of a series needs.
    """
    tissue = tissue_to_fit(section, within)
    if tissue.mask.sum() < LEAST_PIXELS:
        raise FitError("There is too little tissue to fit. Correct the mask, or use landmarks.")
    matcher, specimen = Matcher(atlas, None, portion(progress, 0, 0.8)), Specimen(tissue)
    progress(0.8, "Refining")
    nearby = matcher.around(specimen, matcher.starts(specimen, [plane]), keep_tilt)
    return finished(matcher, nearby, in_plane=keep_tilt).transform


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
    if tick_evidence(atlas, [fitted.transform.plane], section.ticks)[0] < _CONTRADICTION:
        doubts.append("The plane that matches the picture disagrees with the ticks.")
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
    models: tuple[str, ...],
    cnn_plane: Plane | None = None,
) -> Placement:
    specimen = best.fitter.specimen

    hand = partial(sided, atlas=atlas, size=specimen.tissue.size, flipped=section.flipped)

    ranked = _ranked(section, atlas, [each.replace(plane=hand(each.plane)) for each in candidates])
    chance = chance_of_best(section, atlas, matcher, specimen, ranked)
    fitted = finished(matcher, best)
    plane = fitted.transform.plane
    plane = hand(stack.averaged(plane, cnn_plane, matcher, best) if cnn_plane else plane)
    fitted = replace(fitted, transform=fitted.transform.in_plane(plane))
    ranked[0] = ranked[0].replace(plane=plane)
    return judged(fitted, section, atlas, chance, models).replace(candidates=ranked)


def _ranked(section: Section, atlas: Atlas, candidates: Sequence[Candidate]) -> list[Candidate]:
    ticks = tick_evidence(atlas, [candidate.plane for candidate in candidates], section.ticks)
    beliefs = softmax(ticks + [candidate.image_score for candidate in candidates])
    ranked = []
    for candidate, belief, support in zip(candidates, beliefs, softmax(ticks), strict=True):
        opinions = {name: value for name, value in candidate.opinions.items() if name != "ticks"}
        if ticks.any():
            opinions["ticks"] = round(float(support), 3)
        ranked.append(candidate.replace(probability=belief, opinions=opinions))
    return sorted(ranked, key=lambda candidate: -candidate.probability)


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
