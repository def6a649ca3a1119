"""A subject of a retinal study, and the study eyes into which their images fall."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import Field

from ..base.types import Frozen
from ..data.registration import Side
from .eye import Eye


class Subject(Frozen):
    """A person or animal whose eyes are studied. Each image names its subject.

    Attributes
    ----------
    id
        The user's own, and exported as typed. It never comes from a file's name or header.
    """

    id: str = Field(min_length=1)
    group: str = ""


@dataclass(frozen=True)
class StudyEye:
    """One eye, with its images in the order of their visits.

    Attributes
    ----------
    subject
        The subject's id, or "" for an image that names none.
    """

    subject: str
    side: Side | None
    images: tuple[Eye, ...]


def group_into_study_eyes(images: Iterable[Eye]) -> list[StudyEye]:
    """Group images by subject and side. One that lacks either is a study eye of its own."""
    groups: dict[tuple[str, Side | None, str], list[Eye]] = {}
    for image in images:
        side = image.known_side[0]
        alone = "" if image.subject and side else image.id
        groups.setdefault((image.subject, side, alone), []).append(image)
    return [
        StudyEye(subject, side, tuple(sorted(members, key=_date_or_last)))
        for (subject, side, _), members in groups.items()
    ]


def _date_or_last(image: Eye) -> datetime.date:
    return image.date or datetime.date.max
