"""The columns that say where an item belongs in the study. Every table of items has them."""

import datetime
from collections.abc import Sequence

from ..project.eye import Eye
from ..project.frame.study_eye import StudyEye, Visit
from ..project.item import Item
from ..project.project import Project
from .privacy import holds_date

SECTION_COLUMNS = ("specimen", "group")
EYE_COLUMNS = ("subject", "eye", "visit", "day", "modality", "group")


def study_columns(items: Sequence[Item], identified: bool = False) -> list[str]:
    """Return the columns for a table of these items. A date can identify a patient."""
    kinds = {item.kind for item in items}
    columns = [*SECTION_COLUMNS] if "section" in kinds else []
    if "eye" in kinds:
        columns += [*EYE_COLUMNS, "date"] if identified else EYE_COLUMNS
    return list(dict.fromkeys(columns))


def study_cells(project: Project, item: Item, identified: bool = False) -> dict[str, str]:
    """Return an item's cells by column, in the order of `study_columns([item])`."""
    cells = item.study_labels | {"group": project.group_of(item)}
    if not isinstance(item, Eye):
        return cells
    study_eye = project.study_eye_of(item)
    visit = study_eye.visit_of(item)
    cells["day"] = "" if visit.day is None else str(visit.day)
    if holds_date(item.visit):
        cells["visit"] = visit_name(study_eye, visit, identified)
    cells["date"] = item.date.isoformat() if item.date else ""
    return {column: cells[column] for column in study_columns([item], identified)}


def visit_name(study_eye: StudyEye, visit: Visit, identified: bool = False) -> str:
    """Return a visit's name as typed, or its number if that name is a date."""
    if identified or not holds_date(visit.name):
        return visit.name
    return f"visit {[each is visit for each in study_eye.visits].index(True) + 1}"


def time_cell(item: Item, time: datetime.datetime | None, identified: bool = False) -> str:
    """Return when someone drew on an item or accepted it. For an eye, that needs `identified`.

    Grading comes shortly before an export, so its days from the first visit would date the visit.
    """
    return time.isoformat() if time and (identified or not item.is_clinical) else ""
