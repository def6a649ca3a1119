"""Placing one specimen's sections together: at one angle, in the order of their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import expit, logit
from scipy.stats import siegelslopes

from ...base.compute import one_thread
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask
from ...data.placement import NO_HINTS, Hints, Placement
from ...geometry.stages import Plane
from ..fine.assembly import Assembly, reassemble
from ..fine.warp import survey_section
from ..matcher.samples import SampledSection
from ..matcher.search import Matcher, Matches
from ..normals import project_into
from ..placing.confidence import TRUSTED
from ..placing.finishing import add_warp
from ..placing.placement import chance_of_best, judge_fit
from ..placing.warp import finish_fit
from ..sides import assumed_face, choose_side, mirror_plane
from ..tissue.segmentation import LEAST_PIXELS, Tissue
from ..volume import Atlas
from .jumps import Jump
from .trend import Observation, Trend, fit_trend, shared_normal

_AGREEMENT = np.cos(np.radians(25))
_IN_SERIES_PLANE = np.cos(np.radians(0.01))
_NEIGHBOURS = 6
_NEIGHBOURHOOD = 0.12
"""A section learns from others within this share of the atlas's length."""
_SERIES_ODDS = 3.0
"""The log-odds that a placement gains by falling in line with the others."""
_LEAST_KEPT_MATCH = 0.6
_SMALL_RADIUS = 0.55
_CLEAR_YAW = np.sin(np.radians(2))


@dataclass(frozen=True)
class SeriesSection:
    """One section of a series.

    Attributes
    ----------
    single
        Its placement alone, with candidates.
    number
        Its place in the cutting order, which may have gaps.
    anchor
        The plane that a person has edited, accepted or locked. The other sections follow it.
    edited
        Whether the person changed that plane, so that it also pulls the cutting angle.
    """

    tissue: Tissue
    single: Placement
    number: float | None = None
    hints: Hints = NO_HINTS
    anchor: Plane | None = None
    edited: bool = False


@dataclass(frozen=True)
class _Member:
    """What is known of a section before the series is fitted: its own plane, or a person's."""

    index: int
    section: SeriesSection
    plane: Plane
    centre_um: Array
    radius_um: float
    chance: float
    anchor: bool
    assembly: Assembly | None

    @property
    def whole(self) -> Tissue:
        """The tissue that was placed."""
        return self.assembly.tissue if self.assembly else self.section.tissue


@one_thread()
def fit_jointly(
    sections: Sequence[SeriesSection], atlas: Atlas, progress: Progress = silent
) -> list[Placement]:
    """Fit one specimen's sections at one cutting angle, with depths that follow their numbers.

    Parameters
    ----------
    sections : sequence of SeriesSection
        Each one's tissue, placement alone and number, in any order.
    atlas : Atlas
        The volume that they were placed in.
    progress : callable, optional
        Called with the share done and a text. It may raise `Cancelled`.

    Returns
    -------
    list of Placement
        One for each section, from pixels to µm. An anchor's is unchanged. Each keeps the
        candidates that it had alone, so that the series can be fitted again.

    References
    ----------
    .. [1] docs/atlas-method.md, "A series".

    Examples
    --------
    >>> from registra.core.atlas.placing.placement import place_tissue
    >>> from registra.core.atlas.synthetic import phantom
    >>> from registra.core.atlas.tissue.segmentation import find_tissue
    >>> atlas = phantom.phantom_atlas()
    >>> cuts = {n: find_tissue(atlas.grey[:, :, n]) for n in (44, 50)}
    >>> series = [SeriesSection(cut, place_tissue(cut, atlas), n) for n, cut in cuts.items()]
    >>> [round(each.transform([64, 82])[2] / 25) for each in fit_jointly(series, atlas)]
    [44, 50]
    """
    matcher = Matcher(atlas, None)
    members = []
    for index, section in enumerate(sections):
        progress(0.1 * index / len(sections), "Fitting the series")
        if member := _member(index, section, atlas, matcher):
            members.append(member)
    results = [section.single for section in sections]
    if len(members) < 2:
        return results

    members = _across_midline(members, atlas)
    normals = np.array([member.plane.normal() for member in members])
    chances = np.array([member.chance for member in members])
    radii = np.array([member.radius_um for member in members])
    normal = shared_normal(normals, chances, radii, np.array([m.section.edited for m in members]))
    face = float(chances @ np.sign(normals @ normal))
    length_um = float(np.abs(normal) @ atlas.extent_um)
    small = radii < _SMALL_RADIUS * np.percentile(radii, 75)
    seen = [
        _observe(member, normal, is_small) for member, is_small in zip(members, small, strict=True)
    ]
    trend = fit_trend(seen, length_um)
    free = [member for member in members if not member.anchor]
    planes = []
    for index, member in enumerate(free):
        progress(0.1 + 0.2 * index / len(free), "Fitting the series")
        planes.append(_in_series(member, trend, normal, face, atlas))
    for member, placement in zip(
        free, _warp_together(free, planes, normal, atlas, portion(progress, 0.3, 1)), strict=True
    ):
        single = member.section.single
        results[member.index] = placement.replace(
            candidates=single.candidates, is_crop=single.is_crop
        )
    return results


def _warp_together(
    members: Sequence[_Member],
    placements: Sequence[Placement],
    normal: Array,
    atlas: Atlas,
    progress: Progress,
) -> list[Placement]:
    """Add each section's fine warp, helped by a coarse fit of its nearest neighbours."""
    surveys, depths = {}, []
    for index, (member, placement) in enumerate(zip(members, placements, strict=True)):
        progress(0.3 * index / len(members), "Warping the series")
        transform = placement.transform
        assert transform is not None
        depths.append(transform(np.divide(member.whole.size, 2)) @ normal)
        if abs(transform.plane.normal() @ normal) > _IN_SERIES_PLANE:
            surveys[index] = survey_section(member.whole, atlas, transform)
    warped = []
    for index, (member, placement) in enumerate(zip(members, placements, strict=True)):
        progress(0.3 + 0.7 * index / len(members), "Warping the series")
        distances = np.abs(np.subtract(depths, depths[index]))
        near = distances < _NEIGHBOURHOOD * atlas.extent_um.max()
        others = [i for i in np.argsort(distances) if i != index and i in surveys and near[i]]
        in_series, section = index in surveys, member.section
        neighbours = [surveys[i] for i in others[:_NEIGHBOURS] if in_series]
        warped.append(
            add_warp(
                placement,
                section.tissue,
                atlas,
                section.hints,
                member.assembly,
                in_series,
                neighbours,
            )
        )
    return warped


def _member(index: int, section: SeriesSection, atlas: Atlas, matcher: Matcher) -> _Member | None:
    candidates = section.single.candidates
    if section.tissue.mask.sum() < LEAST_PIXELS or not (section.anchor or candidates):
        return None
    assembly = reassemble(section.tissue) if section.single.is_reassembled else None
    sampled = SampledSection(assembly.tissue if assembly else section.tissue)
    plane, chance = section.anchor or candidates[0].plane, 1.0
    if not section.anchor:
        chance = chance_of_best(section.hints, atlas, matcher, sampled, candidates)
    across, _, centre = (plane.array() @ np.linalg.inv(sampled.from_full)).T
    radius = float(np.linalg.norm(across))
    return _Member(
        index, section, plane, centre, radius, chance, section.anchor is not None, assembly
    )


def _observe(member: _Member, normal: Array, is_small: bool = False) -> Observation:
    parallel = abs(member.plane.normal() @ normal) > _AGREEMENT
    weight = member.chance if parallel or member.anchor else 0
    return Observation(
        member.section.number, float(member.centre_um @ normal), weight, member.anchor, is_small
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

    def line_error(crossing: float) -> float:
        depths = np.where(beyond(crossing), -lateral, lateral)
        slope, intercept = siegelslopes(depths, numbers)
        return float(np.sqrt(np.abs(depths - slope * numbers - intercept)).mean())

    if np.ptp(numbers) == 0:
        return members
    # Descending, so that not crossing at all wins a tie.
    crossed = beyond(min(np.unique(numbers)[::-1], key=line_error))
    moved = {}
    for member in compress(numbered, crossed):
        centre = member.centre_um.copy()
        centre[sideways] = 2 * atlas.centre_um[sideways] - centre[sideways]
        moved[member.index] = replace(
            member, plane=mirror_plane(member.plane, atlas), centre_um=centre
        )
    return [moved.get(member.index, member) for member in members]


def _in_series(
    member: _Member, trend: Trend, normal: Array, face: float, atlas: Atlas
) -> Placement:
    """Fit a section in the plane that the series gives it, or keep its own and say why."""
    hints, previous = member.section.hints, member.section.single
    sampled = SampledSection(member.whole)
    seen = _observe(member, normal)
    depth, in_line = trend.depth_of(seen), trend.agrees_with(seen)
    axis = int(np.abs(normal).argmax())
    matcher = Matcher(atlas, axis if abs(normal[axis]) > 0.95 else None)
    own = matcher.refine(sampled, matcher.starts(sampled, [member.plane]), matcher.rounds[2:])
    if depth is None or (not in_line and member.chance >= TRUSTED):
        doubts = ["Its picture does not fit its place in the series. Is it numbered right?"]
        return judge_fit(
            finish_fit(matcher, own), hints, atlas, member.chance, previous.models, doubts
        )

    def in_plane(planes: Sequence[Plane], first_round: int = 2) -> Matches:
        starts = matcher.starts(sampled, [project_into(plane, normal, depth) for plane in planes])
        return matcher.refine(sampled, starts, matcher.rounds[first_round:], in_plane=True)

    # Across a symmetric atlas's midline, a section that is face down fits just as well mirrored.
    sideways = atlas.axis_of("lr") if atlas.symmetric else None
    two_faced = sideways is not None and sideways != axis
    chance, doubts = member.chance, []
    if in_line:
        match = in_plane([member.plane])
        if trend.is_evidence:
            chance = float(expit(logit(chance) + _SERIES_ODDS))
    else:
        near = matcher.starts_near(sampled, (normal[None], np.array([depth])))
        planes = [each.plane for each in previous.candidates] + matcher.planes(sampled, near)
        if (up := assumed_face(atlas)) is not None:
            planes = [plane for plane in planes if plane.normal() @ up > 0] or planes
        if two_faced:
            planes = [
                choose_side(plane, atlas, sampled.tissue.size, hints.flipped) for plane in planes
            ]
        match = in_plane(planes, first_round=0)
        doubts.append("Its picture alone was not clear, so its place comes from its number.")

    if not two_faced:
        if match.planes()[0].normal() @ normal * face < 0:
            doubts.append("It seems to be mounted face down, unlike the others.")
    elif in_line and not hints.flipped:
        # Such a section shows only by its yaw, which is opposite to the series'.
        own_yaw = member.plane.normal()[sideways] * np.sign(member.plane.normal() @ normal)
        if own_yaw * normal[sideways] < 0 and min(abs(own_yaw), abs(normal[sideways])) > _CLEAR_YAW:
            turned_over = in_plane([mirror_plane(member.plane, atlas)])
            if turned_over.scores.total[0] > match.scores.total[0]:
                match = turned_over
                doubts.append("It seems to be mounted face down, so left and right were swapped.")
    if (
        not doubts
        and match.scores.gradient_match[0] < _LEAST_KEPT_MATCH * own.scores.gradient_match[0]
    ):
        doubts.append("It fits its own plane much better than the one that the series gives it.")
    for jump in trend.jumps:
        if seen.number in (jump.before, jump.after):
            doubts.append(_describe_jump(jump, atlas))
    fitted = finish_fit(matcher, match, in_plane=True)
    return judge_fit(fitted, hints, atlas, chance, previous.models, doubts)


def _describe_jump(jump: Jump, atlas: Atlas) -> str:
    size = f"{abs(jump.size_um):.0f} voxels"
    if atlas.calibrated:
        size = f"{round(abs(jump.size_um), -1):.0f} µm"
    where = f"The series jumps by {size} between sections {jump.before:g} and {jump.after:g}"
    if jump.size_um * jump.spacing_um <= 0:
        return f"{where}, against its direction. Are they in the right order?"
    missing = max(round(jump.size_um / jump.spacing_um), 1)
    return f"{where}, as if the numbers should skip about {missing}. Were sections lost?"
