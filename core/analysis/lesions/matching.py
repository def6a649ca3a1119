"""Which outlines are of one lesion, and which of a visit's outlines are measured."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import shapely
from scipy.cluster.hierarchy import DisjointSet

from ...project.specimen import name_key
from .foci import Focus
from .polygons import Area, is_same_focus

_Member = TypeVar("_Member")


def group_by(members: Iterable[_Member], key: Callable[[_Member], Hashable]) -> list[list[_Member]]:
    """Return the members that share each key, in the order in which the keys first occur."""
    groups: dict[Hashable, list[_Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return list(groups.values())


def match_lesions(foci: Sequence[Focus]) -> list[list[Focus]]:
    """Group one class's foci by their lesion's name, and by overlap.

    Foci that merge at any visit are one lesion at every visit, so that its areas can be compared.
    """
    sets = DisjointSet(foci)
    named = (focus for focus in foci if focus.outline.lesion_name)
    for first, *others in group_by(
        named, lambda f: (f.grader_key, name_key(f.outline.lesion_name))
    ):
        for other in others:
            sets.merge(first, other)
    for first, second, here, there in _meeting(foci):
        is_one_reading = (first.visit, first.grader_key) == (second.visit, second.grader_key)
        if is_one_reading or is_same_focus(here, there):
            sets.merge(first, second)
    return group_by(foci, sets.__getitem__)


def choose_foci(reading: Sequence[Focus], lesion: Sequence[Focus]) -> list[Focus]:
    """Return those of one grader's foci at one visit that make up the lesion, each place once.

    A place that is outlined on two pictures is taken from the kind that most visits have.
    """
    visits = Counter(kind for kind, _ in {(name_key(f.modality), f.visit) for f in lesion})
    pictures = group_by(reading, lambda focus: (focus.outline.is_copy, focus.key, bool(focus.step)))
    pictures.sort(
        key=lambda foci: (
            foci[0].outline.is_copy,
            any(focus.on_plane is None for focus in foci),
            -visits[name_key(foci[0].modality)],
            any(focus.doubts for focus in foci),
        )
    )
    chosen = list(pictures[0])
    for foci in pictures[1:]:
        taken = [focus.on_reference for focus in chosen if focus.on_reference]
        chosen += [
            focus
            for focus in foci
            if focus.frame is chosen[0].frame
            and (here := focus.on_reference)
            and not any(is_same_focus(here, there) for there in taken)
        ]
    return chosen


def _meeting(foci: Sequence[Focus]) -> Iterator[tuple[Focus, Focus, Area, Area]]:
    """Yield the pairs of foci that touch, with their areas in a frame that they share."""
    frames = group_by(foci, lambda focus: id(focus.frame))
    for members in frames:
        yield from _touching([(focus, focus.on_reference) for focus in members])
    if len(frames) > 1:  # Pictures that are not joined are laid on each other by their foveae.
        placed = [(focus, focus.on_plane) for focus in foci if focus.is_about_fovea]
        yield from (pair for pair in _touching(placed) if pair[0].frame is not pair[1].frame)


def _touching(
    placed: Sequence[tuple[Focus, Area | None]],
) -> Iterator[tuple[Focus, Focus, Area, Area]]:
    known = [(focus, area) for focus, area in placed if area]
    areas = [area for _, area in known]
    if areas:
        for i, j in shapely.STRtree(areas).query(areas, "intersects").T:
            if i < j:
                yield known[i][0], known[j][0], areas[i], areas[j]
