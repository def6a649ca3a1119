"""Tables of area, points and stain for each structure: per section, and per specimen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...analysis.counts import Counts
from ...analysis.rows import StructureRows
from ...analysis.specimens import measure_specimens
from ...atlas.volume import Atlas
from ...base.progress import Progress, portion, silent
from ...data.stains import Stains
from ...io.tables.csv_writing import write_csv, write_records
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.sources import reported_verdict
from ..sections.sampling import each_exported, labels_of, provenance
from ..study_columns import SECTION_COLUMNS, study_cells


def write_structure_tables(
    project: Project,
    atlas: Atlas,
    out: Path,
    located: Located | None = None,
    stain: Stains = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write `sections.csv`, `specimen.csv` and, given points, `point_totals.csv`.

    A specimen's rows add up those of its sections that are placed and not excluded.
    """
    labels_of(atlas)
    counts = Counts(located, atlas, portion(progress, 0, 0.1)) if located else None
    exported = each_exported(project, portion(progress, 0.1, 0.9))
    specimens = measure_specimens(((s, share) for s, _, share in exported), atlas, counts, stain)
    progress(0.9, "Writing the tables")
    about = provenance(atlas)
    table = StructureRows(atlas, specimens.values(), counts, stain, about)
    study = {section.id: study_cells(project, section) for section in project.sections}
    statuses = {
        s.id: reported_verdict(s).status for each in specimens.values() for s in each.sections
    }

    def section_rows() -> Iterator[list[Any]]:
        for specimen in specimens.values():
            for section, sums in specimen.by_section():
                names = (section.id, section.source.path.name, statuses[section.id])
                yield from ([*names, *study[section.id].values(), *row] for row in table.rows(sums))

    def specimen_rows() -> Iterator[list[Any]]:
        for specimen in specimens.values():
            names = study[specimen.sections[0].id].values()
            doubtful = sum(statuses[section.id] != "ok" for section in specimen.sections)
            for row in table.rows(specimen.total, unsampled=True):
                yield [*names, *row, len(specimen.sections), doubtful]

    out.mkdir(parents=True, exist_ok=True)
    written = [out / "sections.csv", out / "specimen.csv"]
    columns = [*SECTION_COLUMNS, *table.columns]
    write_csv(written[0], ["item", "file", "status", *columns], section_rows())
    write_csv(written[1], [*columns, "sections", "sections_to_check"], specimen_rows())
    if counts:
        columns = ["item", "file", *SECTION_COLUMNS, "input", "counted", "unassigned", "excluded"]
        written.append(out / "point_totals.csv")
        totals = (row | study.get(row["item"], {}) | about for row in counts.totals())
        write_records(written[2], [*columns, *about], totals)
    return written
