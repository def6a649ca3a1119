"""Tables of area, points and stain for each structure: per section, and for the specimen."""

from pathlib import Path

from scipy.sparse import csc_array

from ...analysis.counts import Counts
from ...analysis.measures import Stain, Sums, measured
from ...analysis.rows import StructureRows
from ...atlas.volume import Atlas
from ...base.progress import Progress, portion, silent
from ...io.tables.csv_writing import write_csv
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.sources import reported_verdict
from ..sections.sampling import each_exported, labels_of, provenance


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
    counts = Counts(located, atlas, portion(progress, 0, 0.1)) if located else None
    sections = []
    specimen: Sums = {}
    for section, _, share in each_exported(project, portion(progress, 0.1, 0.9)):
        sums = measured(section, atlas, stain, share, counts.pixels(section.id) if counts else None)
        if counts and counts.covers(section.id):
            areas = {f"counted {key}": sums[key] for key in sums if key.endswith("_area")}
            sums |= counts.sums(section.id) | areas
        # A section shows few of the structures, and a study may have a thousand sections.
        sections.append((section, {key: csc_array(part) for key, part in sums.items()}))
        specimen |= {key: specimen.get(key, 0) + part for key, part in sums.items()}
    progress(0.9, "Writing the tables")
    all_calibrated = all(section.pixel_um for section, _ in sections)
    about = provenance(atlas)
    table = StructureRows(atlas, list(specimen), stain, all_calibrated, about)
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
    if counts:
        columns = ["item", "file", "input", "counted", "unassigned", "excluded", *about]
        written.append(out / "point_totals.csv")
        write_csv(written[2], columns, ([*row, *about.values()] for row in counts.totals()))
    return written
