"""The retina's boundaries in scans on their own, written as tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..base.destination import Consent, Destination
from ..base.errors import InputError, RegistraError
from ..base.progress import Progress, portion, silent
from ..base.types import XY, Region
from ..base.workers import Workers
from ..data.scan import Scan
from ..data.source import Source
from ..data.verdict import Verdict
from ..exports.retina.boundaries import COLUMNS, boundary_lines
from ..io.file_names import distinct_stems
from ..io.oct import list_series, open_scan
from ..io.tables.csv_writing import write_csv, write_csv_lines
from ..retina.layers.of_scans import scan_boundaries
from .inputs import scan_inputs

SUMMARY = "layers_summary"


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
        lines, verdict, figures = found
        with destination.staging() as staging:
            write_csv_lines(staging / targets[source].name, COLUMNS, lines)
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
) -> tuple[list[str], Verdict, dict[str, object]]:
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
    return list(boundary_lines(boundaries, scan.depth_um)), boundaries.verdict(), figures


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
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(path, columns, (map(row.get, columns) for row in rows))
