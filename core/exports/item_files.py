"""Writing a folder with files for each item, and an index that says how far to trust them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..base.atomic import write_atomically
from ..base.errors import RegistraError
from ..base.progress import Progress, portion
from ..io.tables.csv_writing import write_csv
from ..project.eye import Eye
from ..project.item import Item
from ..project.sources import reported_verdict
from .privacy import without_names

_Item = TypeVar("_Item", bound=Item)

Content = bytes | tuple[Sequence[str], Iterable[Iterable[Any]]]
"""A file's bytes, or a table's columns and rows."""


def write_for_each(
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
                write_csv(path, *content)
        written += paths
        verdict = reported_verdict(item)
        side = item.known_side if isinstance(item, Eye) else ("", "")
        message = without_names(verdict.message, item, identified)
        names = " ".join(path.name for path in paths)
        rows.append([item.id, verdict.status, message, item.origin, *side, names, why_not])
    if not written:
        raise RegistraError(problem)
    columns = ["item", "status", "message", "origin", "eye", "eye_evidence", "files", "left_out"]
    write_csv(index, columns, rows)
    return [*written, index]
