"""Layer thickness: in the ETDRS sectors, around the disc, and as a map on the photograph."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...analysis.etdrs import grid_centre, grid_volume_mm3
from ...analysis.eye_boundaries import eye_boundaries
from ...analysis.thickness import NO_DEPTH, Thickness, measure_thickness
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...io.oct import Scan, open_photograph, open_scan
from ...io.tables.csv_writing import write_records
from ...project.eye import Eye
from ...project.project import Project
from ...project.sources import reported_verdict
from ..encoding import tiff_bytes
from ..item_files import Content, write_for_each
from ..privacy import without_names
from ..study_columns import EYE_COLUMNS, study_cells
from .layer_tables import RNFL_COLUMNS, boundary_table, rnfl_profile_table, rnfl_rows, rounded
from .warping import Footprint

_ABOUT = ("item", "status", *EYE_COLUMNS)
_CENTRE = ("set_by", "fundus_x", "fundus_y", "scan_x", "scan_y")
_ETDRS_COLUMNS = (
    *(*_ABOUT, "layer", "sector", "mean_thickness_um", "coverage"),
    *(f"centre_{name}" for name in _CENTRE),
    *("note", "volume_mm3", "grid_volume_mm3", "boundaries_by"),
)
_Row = dict[str, object]


def write_thickness(project: Project, out: Path, progress: Progress = silent) -> list[Path]:
    """Write each eye's boundaries and maps, and `etdrs.csv` and `rnfl.csv` for all of them."""
    etdrs: list[_Row] = []
    rnfl: list[_Row] = []

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        status = reported_verdict(eye).status
        about: _Row = {"item": eye.id, "status": status, **study_cells(project, eye)}
        try:
            scan = open_scan(eye.source)
            measured = measure_thickness(
                eye, scan, eye_boundaries(eye, scan, portion(share, 0, 0.7))
            )
            files = _files(eye, scan, measured, portion(share, 0.7, 1))
        except RegistraError as error:
            etdrs.append(about | {"note": without_names(str(error), eye, False)})
            raise
        about["status"] = max(status, measured.verdict.status, key=("ok", "check", "failed").index)
        about["boundaries_by"] = measured.boundaries.whose()
        rows = [*_etdrs_rows(eye, measured), *rnfl_rows(measured.circles)]
        for row in rows or [{"note": measured.note}]:
            note = f"{measured.verdict.message} {row['note']}".strip()
            (rnfl if measured.circles else etdrs).append(about | row | {"note": note})
        return files

    written = write_for_each(project, project.eyes, out / "thickness_index.csv", files_of, progress)
    write_records(out / "etdrs.csv", _ETDRS_COLUMNS, etdrs)
    if rnfl:
        write_records(out / "rnfl.csv", (*_ABOUT, *RNFL_COLUMNS, "boundaries_by"), rnfl)
        written.insert(0, out / "rnfl.csv")
    return [out / "etdrs.csv", *written]


def thickness_grid(eye: Eye, scan: Scan) -> tuple[list[str], list[list[str]], str]:
    """Return the columns' names, a row of text for each layer or circle, and a caption.

    There may be no rows, and the caption then says why.
    """
    try:
        if scan.volume is not None and not (eye.depth_um or scan.depth_um):
            raise RegistraError(NO_DEPTH)  # There is no need to find the boundaries first.
        measured = measure_thickness(eye, scan, eye_boundaries(eye, scan))
    except RegistraError as error:
        return [], [], f"No thickness is given. {error}"
    columns: dict[str, None] = {}
    rows: dict[str, list[str]] = {}
    for layer, name, mean_um, coverage in _means(measured):
        text = "" if mean_um is None else f"{mean_um:.0f}"
        part = f" ({coverage:.0%} covered)" if text and coverage < 0.995 else ""
        rows.setdefault(layer, [layer]).append(text + part)
        columns[name] = None
    volume = grid_volume_mm3(measured.sectors[:9])
    total = f" The retina's volume within the grid is {volume:.2f} mm³." if volume else ""
    return list(columns), list(rows.values()), measured.caption + total


def _means(measured: Thickness) -> Iterator[tuple[str, str, float | None, float]]:
    for each in measured.sectors:
        if each.coverage is not None:
            yield each.layer, each.sector, each.mean_um, each.coverage
    for circle in measured.circles:
        for name, sector in circle.sectors.items():
            yield circle.name, name, sector.mean_um, sector.coverage


def _files(eye: Eye, scan: Scan, measured: Thickness, progress: Progress) -> dict[str, Content]:
    depth_um = eye.depth_um or scan.depth_um
    files: dict[str, Content] = {"_boundaries.csv": boundary_table(measured.boundaries, depth_um)}
    if measured.circles:
        files["_rnfl_profile.csv"] = rnfl_profile_table(measured.circles)
    if measured.map_um is not None and scan.pattern == "raster":
        files["_thickness_um.tif"] = tiff_bytes(measured.map_um.astype("float32"))
        if eye.transform():
            size = open_photograph(eye.source, eye.fundus).size
            carried = Footprint.of(eye, scan, size, size, progress).warp_map(measured.map_um)
            files["_thickness_um_on_photograph.tif"] = tiff_bytes(carried, eye.uniform_fundus_um)
    return files


def _etdrs_rows(eye: Eye, measured: Thickness) -> Iterator[_Row]:
    centre = dict(zip((f"centre_{name}" for name in _CENTRE), _centre_cells(eye), strict=True))
    for each in measured.sectors:
        layer = [other for other in measured.sectors if other.layer == each.layer]
        yield centre | {
            "layer": each.layer,
            "sector": each.sector,
            "mean_thickness_um": rounded(each.mean_um, 1),
            "coverage": rounded(each.coverage, 3),
            "note": each.note,
            "volume_mm3": rounded(each.volume_mm3, 4),
            "grid_volume_mm3": rounded(grid_volume_mm3(layer), 3),
        }


def _centre_cells(eye: Eye) -> tuple[object, ...]:
    centre, transform = grid_centre(eye), eye.transform()
    if centre is None or transform is None:
        return (None,) * 5
    on_scan = transform.inverse()([centre])[0].tolist()
    return eye.known_fovea.source, *(round(value, 1) for value in (*centre, *on_scan))
