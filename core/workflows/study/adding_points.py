"""`registra add-points`: from files of points to a saved project."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...base.errors import RegistraError
from ...base.progress import Progress
from ...project.item import Item
from ...project.points import Kind
from ...project.project import Project
from ...project.specimen import name_key
from ...project.storage import ProjectFile
from ..batch.commands import atlas_if_at_hand
from ..exporting.export import ExportOptions, locate_point_files
from .measuring import measure_ahead
from .outlines import outlines_of, with_outlines


@dataclass(frozen=True)
class AddedPoints:
    """The saved project, how many points came and went, on how many images, and any doubts."""

    project: Project
    added: int
    replaced: int
    images: int
    warnings: list[str]


def add_point_files(
    path: Path, options: ExportOptions, name: str, kind: Kind | Literal["site"], progress: Progress
) -> AddedPoints:
    """Read points, and save them in the project at `path` under a name."""
    from ...analysis.point_plausibility import point_warnings
    from .point_sets import with_point_set

    file = ProjectFile(path)
    before = file.load()
    if unknown := [each for each in options.items if before.find(each) is None]:
        raise RegistraError(f'The project has no item "{unknown[0]}". summary.csv lists its items.')
    progress(0, "Reading the points")
    located = locate_point_files(before, set(options.items), options)
    if kind == "site":
        after = with_outlines(before, located, name)
    else:
        after = with_point_set(before, located, name, kind)
    atlas = atlas_if_at_hand(before)
    doubts = [each.message for each in point_warnings(located, atlas)]
    file.save(after)
    touched = {*(located.covered - located.implied), *(item.id for item, _ in located.by_item())}
    measure_ahead((each for each in after.sections if each.id in touched), atlas, progress)
    added, replaced = (
        sum(_count(item, name, kind == "site") for item in project.items if item.id in touched)
        for project in (after, before)
    )
    return AddedPoints(after, added, replaced, len(touched), [*located.warnings, *doubts])


def _count(item: Item, name: str, is_site: bool) -> int:
    if is_site:
        return sum(len(shape.points) for shape in outlines_of(item, name))
    return sum(len(saved) for saved in item.point_sets if name_key(saved.name) == name_key(name))
