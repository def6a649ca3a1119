"""A person's changes to the shape of a study: names, groups, membership and order."""

from collections.abc import Collection, Iterable

from ..base.errors import RegistraError
from .project import Project
from .section_edits import renumber
from .specimen import known_spelling, name_key


def rename_specimen(project: Project, old: str, new: str) -> Project:
    """Rename a specimen. Another's name is refused, since it would pool two animals."""
    new = _free_name("specimen", new, {each.name for each in project.specimens} - {old})
    return project.replace(
        specimens=[
            each.replace(name=new, named_by_user=True) if each.name == old else each
            for each in project.specimens
        ],
        sections=[s.replace(specimen=new) if s.specimen == old else s for s in project.sections],
    )


def rename_subject(project: Project, old: str, new: str) -> Project:
    """Give a subject another id. Another subject's is refused."""
    new = _free_name("subject", new, {each.id for each in project.subjects} - {old})
    return project.replace(
        subjects=[each.replace(id=new) if each.id == old else each for each in project.subjects],
        eyes=[eye.replace(subject=new) if eye.subject == old else eye for eye in project.eyes],
    )


def group_specimens(project: Project, names: Collection[str], group: str) -> Project:
    """Put specimens in a group, or with "" in none."""
    group = known_spelling(group, (s.group for s in project.specimens if s.name not in names))
    chosen = (each for each in project.specimens if each.name in names)
    return project.with_specimens(each.replace(group=group) for each in chosen)


def group_subjects(project: Project, ids: Collection[str], group: str) -> Project:
    """Put subjects in a group, or with "" in none."""
    group = known_spelling(group, (each.group for each in project.subjects if each.id not in ids))
    chosen = (each for each in project.subjects if each.id in ids)
    return project.with_subjects(each.replace(group=group) for each in chosen)


def assign_sections(project: Project, ids: Collection[str], specimen: str) -> Project:
    """Give sections to a specimen. A new one starts with the settings of the one they leave."""
    moved = [section for section in project.sections if section.id in ids]
    if not specimen.strip():
        raise RegistraError("The specimen's name is empty.")
    known = [each.name for each in project.specimens]
    name = known_spelling(specimen, known)
    if moved and name not in known:
        new = project.specimen_of(moved[0]).replace(name=name, named_by_user=True)
        project = project.with_specimens([new])
    return project.with_items(section.replace(specimen=name) for section in moved)


def assign_eyes(project: Project, ids: Collection[str], subject: str) -> Project:
    """Give images to a subject, or with "" to none."""
    subject = known_spelling(subject, (each.id for each in project.subjects))
    return project.with_items(eye.replace(subject=subject) for eye in project.eyes if eye.id in ids)


def move_beside(project: Project, ids: Collection[str], neighbour: str, after: bool) -> Project:
    """Put items just before or after another. Sections take numbers that fit their new place."""
    if neighbour in ids:
        return project
    others = [item for item in project.items if item.id not in ids]
    place = [item.id for item in others].index(neighbour) + after
    others[place:place] = [item for item in project.items if item.id in ids]
    project = project.with_only(others)
    touched = {section.specimen for section in project.sections if section.id in ids}
    return project.with_items(
        section
        for specimen in project.specimens
        if specimen.name in touched
        for section in renumber(project.sections_of(specimen), ids)
    )


def _free_name(noun: str, name: str, taken: Iterable[str]) -> str:
    if not name.strip():
        raise RegistraError(f"The {noun}'s name is empty.")
    if name_key(name) in map(name_key, taken):
        raise RegistraError(f'There is already a {noun} called "{name.strip()}".')
    return name.strip()
