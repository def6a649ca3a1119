"""The retina's boundaries in scans on their own, written as tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..analysis.etdrs import grid_volume_mm3, ring_thickness
from ..base.destination import Consent, Destination
from ..base.errors import InputError, RegistraError
from ..base.progress import Progress, portion, silent
from ..base.types import XY, Region
from ..base.workers import Workers
from ..data.scan import Scan
from ..data.source import Source
from ..data.verdict import Verdict
from ..exports.retina.layer_tables import Table, boundary_table, rounded
from ..io.file_names import distinct_stems
from ..io.oct import list_series, open_scan
from ..io.tables.csv_writing import write_csv_lines, write_records
from ..retina.fovea.pit import find_pit
from ..retina.layers.boundaries import Boundaries
from ..retina.layers.of_scans import scan_boundaries
from ..retina.layers.rnfl import QUADRANTS, SIX_SECTORS, circle_rows, measure_circles
from .inputs import scan_inputs

SUMMARY = "layers_summary"
_SUMMARY_COLUMNS = (
    *("file", "table", "status", "message", "boundaries_by", "doubtful_share", "depth_um"),
    *("fovea_x", "fovea_y", "centre_um", "inner_ring_um", "outer_ring_um", "grid_volume_mm3"),
    *(f"rnfl_{name}_um" for name in ("global", *(QUADRANTS | SIX_SECTORS))),
    "note",
)


@dataclass(frozen=True)
class LayerOptions:
    """A user's scales, in place of the file's, and how to read it. See `api.layers`."""

    depth_um: float | None = None
    scan_mm: XY | None = None
    crop: Region | None = None
    ignore_file_layers: bool = False


@dataclass(frozen=True)
class LayeredScan:
    """What became of one scan.

    Attributes
    ----------
    table
        Its boundaries, or None if it could not be read.
    figures
        The further cells of its row in the summary, by column.
    """

    source: Source
    table: Path | None
    verdict: Verdict
    figures: dict[str, object]


def write_layers(
    scans: Sequence[Path],
    out: Path,
    options: LayerOptions,
    workers: Workers,
    progress: Progress = silent,
    replace_files: Consent = False,
) -> list[LayeredScan]:
    """Write `STEM.csv` for each series of each scan, and a summary of them all."""
    if out.is_file():
        raise InputError(out, "it is a file, and the tables need a folder.")
    named = dict(each for path in scans for each in _named_series(path, options.crop))
    summary, *tables = (out / f"{stem}.csv" for stem in distinct_stems([SUMMARY, *named.values()]))
    targets = dict(zip(named, tables, strict=True))
    destination = Destination(out, lambda: scan_inputs(scans), replace_files)
    destination.check([summary, *tables])
    done: dict[Source, LayeredScan] = {}
    tasks = [(source, options) for source in named]
    for (source, _), found in workers.run(_find, tasks, "Finding layers", progress, cores_a_job=2):
        if isinstance(found, RegistraError):
            reason = str(found).removeprefix(f"{source.path.name}: ")
            done[source] = LayeredScan(source, None, Verdict(status="failed", message=reason), {})
            destination.remove(targets[source])  # An earlier run's table would pass for this one's.
            continue
        table, verdict, figures = found
        with destination.staging() as staging:
            write_csv_lines(staging / targets[source].name, *table)
            destination.publish(staging)
        done[source] = LayeredScan(source, targets[source], verdict, figures)
    results = [done[source] for source in named]
    with destination.staging() as staging:
        _write_summary(staging / summary.name, results)
        destination.publish(staging)
    return results


def _named_series(path: Path, crop: Region | None) -> Iterator[tuple[Source, str]]:
    stem, count = path.name if path.is_dir() else path.stem, 1
    with suppress(RegistraError):  # Reading it will say what is wrong.
        count = max(len(list_series(path)), 1)
    for index in range(count):
        name = f"{stem}-series{index + 1}" if count > 1 else stem
        yield Source(path=path, scene=index, crop=crop), name


def _find(
    task: tuple[Source, LayerOptions], progress: Progress
) -> tuple[Table, Verdict, dict[str, object]]:
    source, options = task
    scan = _as_bscans(open_scan(source, portion(progress, 0, 0.3)))
    scan = replace(
        scan,
        depth_um=options.depth_um or scan.depth_um,
        scan_mm=options.scan_mm or scan.scan_mm,
        layers={} if options.ignore_file_layers else scan.layers,
    )
    boundaries = scan_boundaries(scan, portion(progress, 0.3, 1))
    figures: dict[str, object] = {
        "boundaries_by": boundaries.whose(),
        "doubtful_share": round(float(boundaries.doubtful.mean()), 4),
        "depth_um": scan.depth_um,
    }
    verdict = boundaries.verdict(scan.depth_um)
    try:
        figures |= _means(scan, boundaries) if verdict.status != "failed" else {}
    except RegistraError as error:
        figures["note"] = str(error)
    return boundary_table(boundaries, scan.depth_um), verdict, figures


def _means(scan: Scan, boundaries: Boundaries) -> dict[str, object]:
    """Return the RNFL's sectors on the first circle, or a raster's rings about its pit."""
    if scan.depth_um is None:
        raise RegistraError("The height of a voxel is not known. Give it with --depth-um.")
    if circle_rows(scan):
        sectors = measure_circles(scan, boundaries, scan.depth_um, scan.side)[0].sectors
        notes = (f"{name.capitalize()}: {each.note}" for name, each in sectors.items() if each.note)
        cells = {f"rnfl_{name}_um": rounded(each.mean_um, 1) for name, each in sectors.items()}
        return {**cells, "note": " ".join(notes)}
    if scan.pattern != "raster":
        raise RegistraError(f"A {scan.pattern} scan does not cover the ETDRS sectors.")
    if scan.scan_mm is None:
        raise RegistraError("The scan's size is not known. Give it with --scan-mm.")
    ilm, bm = np.where(boundaries.doubts, np.nan, boundaries.depths)
    if (pit := find_pit(replace(scan, layers={"ILM": ilm, "BM": bm}))) is None:
        raise RegistraError("No pit shows where the fovea is. Register the eye and mark it.")
    rings = ring_thickness(scan, (bm - ilm) * scan.depth_um, pit)
    return {
        "fovea_x": round(pit[0], 1),
        "fovea_y": round(pit[1], 1),
        **{f"{each.sector.replace(' ', '_')}_um": rounded(each.mean_um, 1) for each in rings},
        "grid_volume_mm3": rounded(grid_volume_mm3(rings), 3),
        "note": " ".join(f"{each.sector.capitalize()}: {each.note}" for each in rings if each.note),
    }


def _as_bscans(scan: Scan) -> Scan:
    """Take a lone picture for a B-scan. Elsewhere it is an en face image."""
    if scan.en_face is None:
        return scan
    return Scan(volume=np.rint(255 * scan.en_face[None]).astype(np.uint8), pattern="line")


def _write_summary(path: Path, results: Sequence[LayeredScan]) -> None:
    rows = [
        {
            "file": each.source.path.name,
            "table": each.table and each.table.name,
            "status": each.verdict.status,
            "message": each.verdict.message,
            **each.figures,
        }
        for each in results
    ]
    write_records(path, _SUMMARY_COLUMNS, rows)
