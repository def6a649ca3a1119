"""Layer thickness: per ETDRS sector, and as a map on the photograph."""

from collections.abc import Mapping
from pathlib import Path

from ...analysis.etdrs import (
    SectorThickness,
    centre_text,
    grid_centre,
    sector_names,
    sector_thickness,
)
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...io.oct import Scan, open_photograph, open_scan
from ...io.tables.csv_writing import write_csv
from ...project.eye import Eye
from ...project.project import Project
from ...project.sources import reported_verdict
from ..encoding import tiff_bytes
from ..item_files import Content, write_for_each
from ..study_columns import EYE_COLUMNS, study_cells
from .warping import Footprint

_COLUMNS = (
    *("item", "status", *EYE_COLUMNS, "layer", "sector", "mean_thickness_um", "coverage"),
    *("centre_set_by", "centre_fundus_x", "centre_fundus_y", "centre_scan_x", "centre_scan_y"),
    "note",
)


def write_thickness(project: Project, out: Path, progress: Progress = silent) -> list[Path]:
    """Write `etdrs.csv` for all eyes, and each eye's map of its whole thickness in micrometres."""
    rows = []

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        scan = open_scan(eye.source)
        sectors = sector_thickness(eye, scan)
        about = (eye.id, reported_verdict(eye).status, *study_cells(project, eye).values())
        size, (inner, outer) = (
            open_photograph(eye.source, eye.fundus).size,
            sectors[0].layer.split(" to "),
        )
        centre = _centre_cells(eye)
        for each in sectors:
            mean = each.mean_um and round(each.mean_um, 1)
            coverage = each.coverage and round(each.coverage, 3)
            rows.append(
                (*about, each.layer, each.sector, mean, coverage, *centre, _note(eye, each))
            )
        depth_um = eye.depth_um or scan.depth_um
        assert depth_um is not None
        thickness = (abs(scan.layers[outer] - scan.layers[inner]) * depth_um).astype("float32")
        carried = Footprint.of(eye, scan, size, size, share).warp_map(thickness)
        return {
            "_thickness_um.tif": tiff_bytes(thickness),
            "_thickness_um_on_photograph.tif": tiff_bytes(carried, eye.fundus_um),
        }

    written = write_for_each(project, project.eyes, out / "thickness_index.csv", files_of, progress)
    write_csv(out / "etdrs.csv", _COLUMNS, rows)
    return [out / "etdrs.csv", *written]


def thickness_grid(eye: Eye, scan: Scan) -> tuple[list[str], list[list[str]], str]:
    """Return the sectors' names, a row of text for each layer, and a caption.

    There may be no rows. The caption then says why, if the file has layers.
    """
    try:
        sectors = sector_thickness(eye, scan)
    except RegistraError as error:
        return [], [], f"No thickness is given. {error}" if scan.layers else ""
    rows: dict[str, list[str]] = {}
    for each in sectors:
        if each.coverage is not None:
            text = "" if each.mean_um is None else f"{each.mean_um:.0f}"
            part = f" ({each.coverage:.0%} covered)" if text and each.coverage < 0.995 else ""
            rows.setdefault(each.layer, [each.layer]).append(text + part)
    return sector_names(eye), list(rows.values()), centre_text(eye)


def _centre_cells(eye: Eye) -> tuple[object, ...]:
    centre, transform = grid_centre(eye), eye.transform()
    if centre is None or transform is None:
        return (None,) * 5
    on_scan = transform.inverse()([centre])[0].tolist()
    return eye.known_fovea.source, *(round(value, 1) for value in (*centre, *on_scan))


def _note(eye: Eye, sector: SectorThickness) -> str:
    if sector.coverage is None:
        return centre_text(eye)
    return "Less than half of the sector was measured." if sector.mean_um is None else ""
