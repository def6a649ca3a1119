"""An eye under study: its images, sorted into visits and joined into frames."""

import datetime
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

from ...data.registration import Side
from ..eye import Eye
from ..specimen import name_key
from .eye_frame import EyeFrame, reference_among
from .links import Links, join_into_trees

_LONGEST_VISIT_DAYS = 21
"""A visit can take several days, and monthly ones must stay apart."""
_BASELINE = r"base ?line|bl|screening|initial|first( visit)?"
_DAYS = {"d": 1, "day": 1, "w": 7, "wk": 7, "week": 7, "m": 30, "mo": 30, "month": 30}
_DAYS |= {"y": 365, "yr": 365, "year": 365}
_APART = "It is not joined to this eye's reference, so it may be of another eye."
_UNCONFIRMED = (
    "Too few of this eye's other images surely match it, so it may be the one from another eye. "
    "If it is right, choose it as the reference."
)


@dataclass(frozen=True)
class Visit:
    """The images that share a visit's name and were taken within weeks, or else share a date.

    Attributes
    ----------
    date, day
        Its earliest image's date, and the days since the eye's first. None if it has no date.
    """

    name: str
    date: datetime.date | None
    day: int | None
    images: tuple[Eye, ...]


class StudyEye:
    """One eye, with its images from every visit.

    Attributes
    ----------
    subject
        The subject's id, or "" for an image that names none.
    """

    def __init__(self, subject: str, side: Side | None, images: Sequence[Eye]) -> None:
        self.subject, self.side, self._given = subject, side, tuple(images)
        self.ids = tuple(image.id for image in images)

    @cached_property
    def frames(self) -> tuple[EyeFrame, ...]:
        """The groups of images that are joined, the reference's first.

        A pair that was never joined has one of its own, as has an image that matches nothing.
        """
        ordered = [image for visit in _sort_into_visits(self._given) for image in visit]
        main, *others = sorted(join_into_trees(ordered), key=_precedence)
        frames = [EyeFrame(main, "" if _is_confirmed(main, others) else _UNCONFIRMED)]
        for tree in others:
            frames.append(EyeFrame(tree, _APART, True) if _joined_count(tree) else EyeFrame(tree))
        return tuple(frames)

    @cached_property
    def visits(self) -> tuple[Visit, ...]:
        """The visits, by date. Without dates, by the numbers in their names, else as added."""
        shared = {image.id: image for frame in self.frames for image in frame.images}
        first = _earliest(self._given)
        visits = []
        for members in _sort_into_visits(self._given):
            date = _earliest(members)
            day = (date - first).days if date and first else None
            visits.append(Visit(_name_of(members), date, day, (*(shared[m.id] for m in members),)))
        return tuple(visits)

    @property
    def images(self) -> tuple[Eye, ...]:
        """Every image, in the order of the visits. Each answers with its frame's facts."""
        return tuple(image for visit in self.visits for image in visit.images)

    @property
    def is_joined(self) -> bool:
        """Whether every image is surely registered into one frame."""
        frame, *others = self.frames
        statuses = (frame.links.fit_between(each.own_key, frame.key) for each in frame.images)
        has_results = all(image.fit_verdict().status == "ok" for image in frame.images)
        return has_results and not others and all(status == "ok" for status in statuses)

    def frame_of(self, image: Eye) -> EyeFrame:
        """Return the frame that holds one of its images."""
        return next(f for f in self.frames if any(each.id == image.id for each in f.images))

    def visit_of(self, image: Eye) -> Visit:
        """Return the visit that holds one of its images."""
        return next(v for v in self.visits if any(each.id == image.id for each in v.images))


# An edit changes one eye, so the others keep all that was worked out about them.
_unchanged: WeakValueDictionary[tuple[int, ...], StudyEye] = WeakValueDictionary()


def group_into_study_eyes(images: Iterable[Eye]) -> list[StudyEye]:
    """Group images by subject and side. One that lacks either is a study eye of its own."""
    groups: dict[tuple[str, Side | None, str], list[Eye]] = {}
    for image in images:
        side = image.side or image.known_side[0]
        alone = "" if image.subject and side else image.id
        groups.setdefault((image.subject, side, alone), []).append(image.alone())
    return [
        _unchanged.setdefault(tuple(map(id, members)), StudyEye(subject, side, members))
        for (subject, side, _), members in groups.items()
    ]


def _precedence(tree: Links) -> tuple[bool, int, int, bool]:
    images = [image for image in tree.images if image.base and not image.excluded]
    is_chosen = any(image.is_reference for image in images)
    joined = sum(image.joins for image in images)
    return not is_chosen, -joined, -len(images), not any(image.is_root for image in images)


def _is_confirmed(main: Links, others: Sequence[Links]) -> bool:
    """Whether the reference's own side outnumbers any other. Of two strangers, neither does."""
    reference = reference_among(main.images)
    if reference.is_reference or not reference.joins:
        return True
    home = reference.picture_key
    sure = sum(main.fit_between(image.own_key, home) == "ok" for image in main.included)
    counts = (_joined_count(tree) for tree in others if not all(i.excluded for i in tree.images))
    rivals = [*counts, int(sure < len(main.included))]
    return max(sure, 1) > max(rivals)


def _joined_count(tree: Links) -> int:
    """Count the images that were read and tried against the eye's others."""
    return sum(image.joins and bool(image.size and image.automatic) for image in tree.images)


def _sort_into_visits(images: Sequence[Eye]) -> list[list[Eye]]:
    named: dict[datetime.date | None, str] = {
        image.date: image.visit for image in images if image.visit and image.date
    }
    groups: dict[tuple[str, datetime.date | None], list[Eye]] = {}
    for image in images:
        name = image.visit or named.get(image.date, "")
        groups.setdefault((name_key(name), None) if name else ("", image.date), []).append(image)
    visits = [visit for group in groups.values() for visit in _split_by_date(group)]
    is_dated = all(map(_earliest, visits))
    times = [_time_in_name(_name_of(visit)) for visit in visits]
    if not is_dated and all(time is not None for time in times):
        return sorted(visits, key=lambda visit: _time_in_name(_name_of(visit)) or 0)
    return sorted(visits, key=lambda visit: _earliest(visit) or datetime.date.max)


def _split_by_date(images: list[Eye]) -> list[list[Eye]]:
    """Split images that share a name, such as `unscheduled`, but were taken months apart."""
    starts: list[datetime.date] = []
    for date in sorted(image.date for image in images if image.date):
        if not starts or (date - starts[-1]).days > _LONGEST_VISIT_DAYS:
            starts.append(date)
    visits: list[list[Eye]] = [[] for _ in range(len(starts) or 1)]
    for image in images:
        visits[bisect_right(starts, image.date) - 1 if image.date else 0].append(image)
    return visits


def _name_of(visit: Sequence[Eye]) -> str:
    return next((image.visit for image in visit if image.visit), "")


def _time_in_name(name: str) -> int | None:
    """Read `baseline`, `V2`, `month 6` or `2 years` as a number that only puts visits in order."""
    name = name.strip().casefold()
    if re.fullmatch(_BASELINE, name):
        return -1
    if not (match := re.fullmatch(r"([a-z]*)[ _.-]*(\d{1,6})[ _-]*([a-z]*)", name)):
        return None
    return int(match[2]) * _DAYS.get((match[1] or match[3]).removesuffix("s"), 1)


def _earliest(images: Iterable[Eye]) -> datetime.date | None:
    return min((image.date for image in images if image.date), default=None)
