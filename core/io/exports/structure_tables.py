"""Tables of area, points and stain for each structure: per section, and for the specimen."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ...atlas.volume import Atlas
from ...errors import RegistraError
from ...progress import Progress, portion, silent
from ...project.project import Project
from ...project.sources import reported_verdict
from ...types import Array
from ..csv_writing import write_csv
from ..points import Located
from .measures import Stain, Sums, measured, summed, zones_at
from .point_table import mapped_points
from .sampling import each_exported, labels_of, provenance
from .structure_rows import StructureRows

MAX_CLASSES = 200


def write_structure_tables(
    project: Project,
    atlas: Atlas,
    out: Path,
    located: Located | None = None,
    stain: Stain | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write `sections.csv`, `specimen.csv` and, given points, `point_totals.csv`.

    The specimen is all of the project's sections that are placed and not excluded.
    """
    labels_of(atlas)
    tally = _Tally(located, atlas, portion(progress, 0, 0.3)) if located else None
    sections = []
    specimen: Sums = {}
    for section, _, share in each_exported(project, portion(progress, 0.1, 0.9)):
        sums = measured(section, atlas, stain, share)
        if tally and section.id in tally.members:
            areas = {f"counted {key}": sums[key] for key in sums if key.endswith("_area")}
            sums |= tally.counts(section.id) | areas
        # A section shows few of the structures, and a study may have a thousand sections.
        sections.append((section, {key: csc_array(part) for key, part in sums.items()}))
        specimen |= {key: specimen.get(key, 0) + part for key, part in sums.items()}
    progress(0.9, "Writing the tables")
    all_calibrated = all(section.pixel_um for section, _ in sections)
    table = StructureRows(atlas, list(specimen), stain, all_calibrated)
    statuses = [reported_verdict(section).status for section, _ in sections]
    out.mkdir(parents=True, exist_ok=True)
    written = [out / "sections.csv", out / "specimen.csv"]
    rows = (
        [section.id, section.source.path.name, status, *row]
        for (section, sparse), status in zip(sections, statuses, strict=True)
        for row in table.rows({key: part.toarray() for key, part in sparse.items()})
    )
    write_csv(written[0], ["item", "file", "status", *table.columns], rows)
    if not all_calibrated:
        specimen.pop("specimen_area", None)
    doubtful = len(statuses) - statuses.count("ok")
    rows = ([*row, len(sections), doubtful] for row in table.rows(specimen, unsampled=True))
    write_csv(written[1], [*table.columns, "sections", "sections_to_check"], rows)
    if tally:
        about = provenance(atlas)
        columns = ["item", "file", "input", "counted", "unassigned", "excluded", *about]
        written.append(out / "point_totals.csv")
        write_csv(written[2], columns, ([*row, *about.values()] for row in tally.totals()))
    return written


class _Tally:
    """Every point's zone and class. `members` has an entry for each item that was counted."""

    def __init__(self, located: Located, atlas: Atlas, progress: Progress) -> None:
        self._located, self._atlas = located, atlas
        self._names, self._classes = located.classes()
        if len(self._names) > MAX_CLASSES:
            raise RegistraError(f"The points have more classes than the limit of {MAX_CLASSES}.")
        mapped, self._excluded = mapped_points(located, progress)
        self._zones = np.where(self._excluded, 0, zones_at(atlas, mapped))
        self.members = {item_id: np.empty(0, np.intp) for item_id in located.covered}
        self.members |= {item.id: members for item, members in located.by_item()}

    def counts(self, item_id: str) -> Sums:
        zones, classes = self._zones[self.members[item_id]], self._classes[self.members[item_id]]
        sums = {"count": summed(self._atlas, zones)}
        for code, name in enumerate(self._names if any(self._names) else ()):
            sums[f"count {name or '(no class)'}"] = summed(self._atlas, zones[classes == code])
        return sums

    def totals(self) -> list[list[Any]]:
        rows = [
            [item.id, item.source.path.name, *self._accounted(self.members[item.id])]
            for item in self._located.items
            if item.id in self.members
        ]
        if (strays := np.flatnonzero(self._located.item < 0)).size:
            rows.append(["(no section)", "", *self._accounted(strays)])
        return [*rows, ["(all)", "", *self._accounted(np.arange(len(self._zones)))]]

    def _accounted(self, members: Array) -> list[int]:
        counted, excluded = (
            int(np.sum(self._zones[members] >= 3)),
            int(self._excluded[members].sum()),
        )
        return [len(members), counted, len(members) - counted - excluded, excluded]
