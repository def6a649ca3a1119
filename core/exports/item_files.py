"""Writing a folder with files for each item, and an index that says how far to trust them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ..base.atomic import write_atomically
from ..base.errors import RegistraError
from ..base.progress import Progress, portion
from ..io.tables.csv_writing import write_csv_lines, write_records
from ..project.eye import Eye
from ..project.item import Item
from ..project.project import Project
from ..project.sources import reported_verdict
from .privacy import without_names
from .study_columns import study_cells, study_columns

_Item = TypeVar("_Item", bound=Item)

Content = bytes | tuple[Sequence[str], Iterable[str]]
"""A file's bytes, or a table's columns and its rows as `csv_line` gives them."""


def write_for_each(
    project: Project,
    items: Sequence[_Item],
    index: Path,
    files_of: Callable[[_Item, Progress], Mapping[str, Content]],
    progress: Progress,
    identified: bool = False,
) -> list[Path]:
    """Write each item's files, named by its id and the endings that `files_of` gives.

    They go beside `index`. An item that cannot be exported stops no other, and is explained there.
    """
    items = [item for item in items if not item.excluded]
    written, rows, problem = [], [], "The project has nothing to export in this format."
    for number, item in enumerate(items):
        share = portion(progress, number / len(items), (number + 1) / len(items))
        share(0, f"Exporting {item.id}")
        try:
            files, why_not = files_of(item, share), ""
        except RegistraError as error:
            files, why_not = {}, without_names(str(error), item, identified)
            problem = f"Nothing could be exported. {item.id}: {why_not}"
        paths = [index.parent / (re.sub(r"[^\w-]", "_", item.id) + ending) for ending in files]
        for path, content in zip(paths, files.values(), strict=True):
            index.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                write_atomically(path, content)
            else:
                write_csv_lines(path, *content)
        written += paths
        verdict = reported_verdict(item)
        rows.append(
            study_cells(project, item, identified)
            | {
                "item": item.id,
                "status": verdict.status,
                "message": without_names(verdict.message, item, identified),
                "origin": item.origin,
                "eye_evidence": item.known_side[1] if isinstance(item, Eye) else "",
                "files": " ".join(path.name for path in paths),
                "left_out": why_not,
            }
        )
    if not written:
        raise RegistraError(problem)
    columns = ["item", "status", "message", "origin", *study_columns(items, identified)]
    write_records(index, [*columns, "eye_evidence", "files", "left_out"], rows)
    return [*written, index]
