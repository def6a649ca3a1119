"""Giving new images their subjects, and subjects their groups."""

from collections.abc import Iterable, Sequence

from ...project.eye import Eye
from ...project.project import Project
from ...project.specimen import known_spelling, name_key
from ...project.subject import Subject
from ..pairs import Pair


def with_known_subjects(project: Project, eyes: Sequence[Eye]) -> list[Eye]:
    """Spell each subject's id as it was first typed, so that `s01` and `S01` are one subject."""
    spellings = {name_key(subject.id): subject.id for subject in project.subjects}
    return [
        eye.replace(subject=spellings.setdefault(name_key(eye.subject), eye.subject.strip()))
        for eye in eyes
    ]


def groups_in(pairs: Iterable[Pair]) -> list[Subject]:
    """Return the subjects to whom these pairs give a group."""
    return [Subject(id=p.subject, group=p.group) for p in pairs if p.subject and p.group]


def with_groups(project: Project, given: Iterable[Subject]) -> Project:
    """Put those of the project's subjects that are given into the given groups."""
    subjects = {name_key(subject.id): subject for subject in project.subjects}
    groups = dict.fromkeys(subject.group for subject in project.subjects)
    for subject in given:
        if known := subjects.get(name_key(subject.id)):
            group = known_spelling(subject.group, groups)
            groups[group] = None
            subjects[name_key(subject.id)] = known.replace(group=group)
    return project.with_subjects(subjects.values())
