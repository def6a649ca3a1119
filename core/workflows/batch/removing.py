"""Taking items, specimens or point sets out of a project, at a person's request."""

from collections.abc import Sequence
from pathlib import Path

from ...base.errors import RegistraError
from ...project.project import Project
from ...project.storage import ProjectFile
from .saving import save_with_summary


def remove_from_project(
    path: Path,
    item_ids: Sequence[str],
    specimens: Sequence[str],
    point_sets: Sequence[str],
    replace_files: bool,
) -> Project:
    """Save the project without them. An output folder's summary and overlays follow."""
    from ..study.point_sets import without_point_set

    if not (item_ids or specimens or point_sets):
        raise RegistraError("Name the items, the specimen or the points to remove.")
    file = ProjectFile(path)
    project = file.load()
    for name in point_sets:
        project = without_point_set(project, name)
    if unknown := [each for each in item_ids if project.find(each) is None]:
        raise RegistraError(f'The project has no item "{unknown[0]}". summary.csv lists its items.')
    named = map(project.specimen_named, specimens)
    sections = [each for specimen in named for each in project.sections_of(specimen)]
    project = project.without([*item_ids, *(section.id for section in sections)])
    save_with_summary(file, project, replace_files)
    return project
