"""The columns that say where an item belongs in the study. Every table of items has them."""

from collections.abc import Sequence

from ..project.eye import Eye
from ..project.item import Item
from ..project.project import Project

SECTION_COLUMNS = ("specimen", "group")
EYE_COLUMNS = ("subject", "eye", "visit", "modality", "group")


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
    if identified and isinstance(item, Eye):
        cells["date"] = item.date.isoformat() if item.date else ""
    return cells
