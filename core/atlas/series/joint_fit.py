"""Placing one specimen's sections together: at one angle, in the order of their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import expit, logit
from scipy.stats import siegelslopes

from ...base.compute import one_thread
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...base.types import Array, Mask
from ...data.placement import Placement
from ...geometry.stages import Plane
from ...project.section import Section
from ..matcher.samples import Specimen
from ..matcher.search import Matcher, Matches
from ..normals import laid_in
from ..placing.confidence import TRUSTED
from ..placing.placement import chance_of_best, judged, tissue_to_fit
from ..placing.warp import finished
from ..sides import mirrored, sided
from ..tissue.segmentation import LEAST_PIXELS
from ..volume import Atlas
from .trend import Observation, Trend, fit_trend, shared_normal

_AGREEMENT = np.cos(np.radians(25))
_SERIES_ODDS = 3.0
"""The log-odds that a placement gains by falling in line with the others."""
_LEAST_KEPT_GRAIN = 0.6
_CLEAR_YAW = np.sin(np.radians(2))


@dataclass(frozen=True)
class _Member:
    """What is known of a section before the series is fitted: its own plane, or a person's."""

    section: Section
    plane: Plane
    centre_um: Array
    radius_um: float
    chance: float
    anchor: bool


@one_thread()
def place_series(
    sections: Sequence[Section], atlas: Atlas, progress: Progress = silent
) -> list[Placement]:
    """Return a placement for each section, given each one's single placement.

    Sections that a person has edited, accepted or locked are anchors: they stay, and the others
    follow. Each placement keeps its single candidates, so the series can be fitted again.
    """
    matcher = Matcher(atlas, None)
    members = []
    for index, section in enumerate(sections):
        progress(0.15 * index / len(sections), "Reading the series")
        if member := _member(section, atlas, matcher):
            members.append(member)
    results = {each.id: each.automatic or Placement(verdict=each.verdict()) for each in sections}
    if len(members) < 2:
        return list(results.values())

    members = _across_midline(members, atlas)
    normals = np.array([member.plane.normal() for member in members])
    chances = np.array([member.chance for member in members])
    radii = np.array([member.radius_um for member in members])
    normal = shared_normal(normals, chances, radii, np.array([m.section.edited for m in members]))
    face = float(chances @ np.sign(normals @ normal))
    length_um = float(np.abs(normal) @ atlas.extent_um)
    trend = fit_trend([_observed(member, normal) for member in members], length_um)
    for index, member in enumerate(members):
        progress(0.15 + 0.85 * index / len(members), "Fitting the series")
        if not member.anchor:
            singles = results[member.section.id].candidates
            placement = _in_series(member, trend, normal, face, atlas)
            results[member.section.id] = placement.replace(candidates=singles)
    return list(results.values())


def _member(section: Section, atlas: Atlas, matcher: Matcher) -> _Member | None:
    transform, candidates = section.transform(), section.automatic and section.automatic.candidates
    if section.excluded or transform is None:
        return None
    anchor = section.is_held
    try:
        tissue = tissue_to_fit(section)
    except InputError:
        return None
    if tissue.mask.sum() < LEAST_PIXELS or not (anchor or candidates):
        return None
    specimen = Specimen(tissue)
    plane, chance = transform.plane, 1.0
    if candidates and not anchor:
        plane = candidates[0].plane
        chance = chance_of_best(section, atlas, matcher, specimen, candidates)
    across, _, centre = (plane.array() @ np.linalg.inv(specimen.from_full)).T
    return _Member(section, plane, centre, float(np.linalg.norm(across)), chance, anchor)


def _observed(member: _Member, normal: Array) -> Observation:
    parallel = abs(member.plane.normal() @ normal) > _AGREEMENT
    weight = member.chance if parallel or member.anchor else 0
    return Observation(
        member.section.number, float(member.centre_um @ normal), weight, member.anchor
    )


def _across_midline(members: list[_Member], atlas: Atlas) -> list[_Member]:
    """Carry on a sagittal series into the other hemisphere, if its numbers say that it crosses."""
    sideways = atlas.axis_of("lr")
    numbered = [member for member in members if member.section.number is not None]
    if not atlas.symmetric or sideways is None or len(numbered) < 4:
        return members
    if np.median([abs(member.plane.normal()[sideways]) for member in members]) < _AGREEMENT:
        return members
    numbers = np.array([member.section.number for member in numbered])
    lateral = np.array([m.centre_um[sideways] - atlas.centre_um[sideways] for m in numbered])
    free = np.array([not member.anchor for member in numbered])

    def beyond(crossing: float) -> Mask:
        return np.asarray(free & (numbers > crossing))

    def crookedness(crossing: float) -> float:
        depths = np.where(beyond(crossing), -lateral, lateral)
        slope, intercept = siegelslopes(depths, numbers)
        return float(np.sqrt(np.abs(depths - slope * numbers - intercept)).mean())

    if np.ptp(numbers) == 0:
        return members
    # Descending, so that not crossing at all wins a tie.
    crossed = beyond(min(np.unique(numbers)[::-1], key=crookedness))
    moved = {}
    for member in compress(numbered, crossed):
        centre = member.centre_um.copy()
        centre[sideways] = 2 * atlas.centre_um[sideways] - centre[sideways]
        moved[member.section.id] = replace(
            member, plane=mirrored(member.plane, atlas), centre_um=centre
        )
    return [moved.get(member.section.id, member) for member in members]


def _in_series(
    member: _Member, trend: Trend, normal: Array, face: float, atlas: Atlas
) -> Placement:
    """Fit a section in the plane that the series gives it, or keep its own and say why."""
    section, previous = member.section, member.section.automatic
    assert previous is not None
    specimen = Specimen(tissue_to_fit(section))
    seen = _observed(member, normal)
    depth, in_line = trend.depth_of(seen), trend.agrees_with(seen)
    axis = int(np.abs(normal).argmax())
    matcher = Matcher(atlas, axis if abs(normal[axis]) > 0.95 else None)
    own = matcher.refine(specimen, matcher.starts(specimen, [member.plane]), matcher.rounds[2:])
    if depth is None or (not in_line and member.chance >= TRUSTED):
        doubts = ["Its picture does not fit its place in the series. Is it numbered right?"]
        return judged(
            finished(matcher, own), section, atlas, member.chance, previous.models, doubts
        )

    def in_plane(planes: Sequence[Plane], first_round: int = 2) -> Matches:
        starts = matcher.starts(specimen, [laid_in(plane, normal, depth) for plane in planes])
        return matcher.refine(specimen, starts, matcher.rounds[first_round:], in_plane=True)

    # Across a symmetric atlas's midline, a section that is face down fits just as well mirrored.
    sideways = atlas.axis_of("lr") if atlas.symmetric else None
    two_faced = sideways is not None and sideways != axis
    chance, doubts = member.chance, []
    if in_line:
        match = in_plane([member.plane])
        if trend.is_evidence:
            chance = float(expit(logit(chance) + _SERIES_ODDS))
    else:
        near = matcher.starts_near(specimen, (normal[None], np.array([depth])))
        planes = [each.plane for each in previous.candidates] + matcher.planes(specimen, near)
        if two_faced:
            planes = [
                sided(plane, atlas, specimen.tissue.size, section.flipped) for plane in planes
            ]
        match = in_plane(planes, first_round=0)
        doubts.append("Its picture alone was not clear, so its place comes from its number.")

    if not two_faced:
        if match.planes()[0].normal() @ normal * face < 0:
            doubts.append("It seems to be mounted face down, unlike the others.")
    elif in_line and not section.flipped:
        # Only its yaw, opposite to the series', gives such a section away.
        own_yaw = member.plane.normal()[sideways] * np.sign(member.plane.normal() @ normal)
        if own_yaw * normal[sideways] < 0 and min(abs(own_yaw), abs(normal[sideways])) > _CLEAR_YAW:
            turned_over = in_plane([mirrored(member.plane, atlas)])
            if turned_over.scores.total[0] > match.scores.total[0]:
                match = turned_over
                doubts.append("It seems to be mounted face down, so left and right were swapped.")
    if not doubts and match.scores.grain[0] < _LEAST_KEPT_GRAIN * own.scores.grain[0]:
        doubts.append("It fits its own plane much better than the one that the series gives it.")
    fitted = finished(matcher, match, in_plane=True)
    return judged(fitted, section, atlas, chance, previous.models, doubts)
