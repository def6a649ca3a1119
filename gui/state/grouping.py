"""How items fall under the headings of the study's tree, and what changing those means."""

import datetime
from collections.abc import Collection
from typing import Literal, NamedTuple, Protocol

from ...core.project import study_edits
from ...core.project.eye import Eye
from ...core.project.project import Project


class Heading(NamedTuple):
    """A row of the tree that holds others."""

    kind: Literal["group", "specimen", "subject", "eye"]
    name: str


Branch = tuple[Heading, ...]
"""The headings above an item, from the top. It may have none."""


def name_in(branch: Branch, kind: str) -> str:
    """Return the name of a branch's heading of this kind, or ""."""
    return next((heading.name for heading in branch if heading.kind == kind), "")


class Grouping(Protocol):
    """The tree of one kind of item. Its `owner` is a specimen or a subject."""

    owner: str

    def branches(self, project: Project) -> dict[str, Branch]:
        """Return each item's branch by its id, in the order of the tree."""

    def rename(self, project: Project, old: str, new: str, /) -> Project:
        """Rename an owner."""

    def set_group(self, project: Project, owners: Collection[str], group: str, /) -> Project:
        """Put owners in a group, or with "" in none."""

    def assign(self, project: Project, ids: Collection[str], owner: str, /) -> Project:
        """Give items to an owner, which is made if it is new."""


class BySpecimen:
    """Group, specimen, sections."""

    owner = "specimen"
    rename = staticmethod(study_edits.rename_specimen)
    set_group = staticmethod(study_edits.group_specimens)
    assign = staticmethod(study_edits.assign_sections)

    def branches(self, project: Project) -> dict[str, Branch]:
        known = {s.name: _branch(s.group, Heading("specimen", s.name)) for s in project.specimens}
        return _gather({section.id: known[section.specimen] for section in project.sections})


class BySubject:
    """Group, subject, eye, and its images by date. An image with no subject stands alone."""

    owner = "subject"
    rename = staticmethod(study_edits.rename_subject)
    set_group = staticmethod(study_edits.group_subjects)
    assign = staticmethod(study_edits.assign_eyes)

    def __init__(self) -> None:
        self._sides: dict[str, tuple[Eye, str]] = {}

    def branches(self, project: Project) -> dict[str, Branch]:
        known = {s.id: _branch(s.group, Heading("subject", s.id)) for s in project.subjects}
        first = {subject.id: place for place, subject in enumerate(project.subjects)}
        named = sorted(
            (eye for eye in project.eyes if eye.subject),
            key=lambda eye: (first[eye.subject], eye.date or datetime.date.max),
        )
        branches = {eye.id: (*known[eye.subject], Heading("eye", self._side(eye))) for eye in named}
        return _gather(branches) | {eye.id: () for eye in project.eyes if not eye.subject}

    def _side(self, eye: Eye) -> str:
        # Finding a side maps the fovea, which is too slow to repeat at each edit of another eye.
        if eye.id not in self._sides or self._sides[eye.id][0] is not eye:
            side = eye.known_side[0]
            self._sides[eye.id] = eye, f"{side.title()} eye" if side else "Side unknown"
        return self._sides[eye.id][1]


def _branch(group: str, owner: Heading) -> Branch:
    return (Heading("group", group), owner) if group else (owner,)


def _gather(branches: dict[str, Branch]) -> dict[str, Branch]:
    """Bring the items of each heading together, in the order in which the headings first occur."""
    first: dict[Branch, int] = {}
    keys = {
        branch: [first.setdefault(branch[: depth + 1], len(first)) for depth in range(len(branch))]
        for branch in dict.fromkeys(branches.values())
    }
    return dict(sorted(branches.items(), key=lambda pair: keys[pair[1]]))
