"""The change in thickness from an eye's first visit to each later one: sectors and maps."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from ...analysis.visits.colours import change_colours, in_colour, range_for
from ...analysis.visits.thickness_change import (
    Scans,
    ThicknessChange,
    measure_change,
    rasters_of,
    read_thickness,
)
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...io.tables.csv_writing import write_records
from ...project.frame.study_eye import StudyEye, Visit
from ...project.project import Project
from ...project.sources import source_problem
from ..encoding import tiff_bytes
from ..figures.panel import encode_figure, lay_out_page
from ..privacy import without_names
from .layer_tables import rounded
from .visit_cells import eye_cells, eyes_in_turn, visit_cells, visit_columns

_TABLE = "thickness_change.csv"
_COLUMNS = (
    *("sector", "earlier_um", "later_um", "change_um", "registration_um", "coverage"),
    *("status", "note", "earlier_items", "later_items"),
    *("earlier_boundaries_by", "later_boundaries_by", "map", "left", "top", "step"),
)
_Row = dict[str, object]


class Compared(NamedTuple):
    """Two visits with their scans and the change, or else the problem."""

    earlier: Visit | None
    later: Visit
    scans: tuple[Scans, ...] = ()
    change: ThicknessChange | None = None
    problem: str = ""


def write_thickness_change(
    project: Project, out: Path, identified: bool = False, progress: Progress = silent
) -> tuple[list[Path], list[str]]:
    """Write the table, and each map as a TIFF and a figure. Return the files, and any warnings."""
    chosen, rows = {image.id for image in project.eyes}, list[_Row]()
    out.mkdir(parents=True, exist_ok=True)
    for eye, share in eyes_in_turn(project, progress):
        about = eye_cells(project, eye)
        rows += [about | row for row in _write_changes(eye, chosen, out, identified, share)]
    maps = [out / name for name in dict.fromkeys(str(row["map"]) for row in rows if "map" in row)]
    if not maps:
        reason = rows[0]["note"] if rows else "No eye has joined OCT volumes from two visits."
        raise RegistraError(f"No change in thickness could be measured. {reason}")
    visits = [*visit_columns(identified, "earlier_"), *visit_columns(identified, "later_")]
    write_records(out / _TABLE, ["subject", "eye", "group", *visits, *_COLUMNS], rows)
    doubts = sum(row["status"] != "ok" for row in rows)
    warnings = [f"{doubts} of the {len(rows)} rows of {_TABLE} are not ok. Their notes say why."]
    figures = [path.with_suffix(".png") for path in maps]
    return [out / _TABLE, *maps, *figures], warnings * bool(doubts)


def compare_visits(
    eye: StudyEye, chosen: set[str], identified: bool, progress: Progress = silent
) -> Iterator[Compared]:
    """Compare each visit with the first that has a thickness. One that has none says why."""
    scanned = [
        visit
        for visit in eye.visits
        if any(e.id in chosen and not (e.is_picture or e.excluded) for e in visit.images)
    ]
    first: tuple[Visit, Scans] | None = None
    for number, visit in enumerate(scanned if scanned[1:] else ()):
        share = portion(progress, number / len(scanned), (number + 1) / len(scanned))
        try:
            scans = _read_visit(eye, visit, chosen, identified, share)
            if first is None:
                first = visit, scans
                continue
            change = measure_change(eye.frames[0], first[1], scans)
        except RegistraError as error:
            yield Compared(first[0] if first else None, visit, problem=str(error))
        else:
            yield Compared(first[0], visit, (first[1], scans), change)


def _write_changes(
    eye: StudyEye, chosen: set[str], out: Path, identified: bool, progress: Progress
) -> Iterator[_Row]:
    for earlier, later, both, change, problem in compare_visits(eye, chosen, identified, progress):
        about = visit_cells(eye, later, identified, "later_")
        about |= visit_cells(eye, earlier, identified, "earlier_") if earlier else {}
        if change is None:
            yield about | {"status": "failed", "note": problem}
            continue
        for prefix, own in zip(("earlier_", "later_"), both, strict=True):
            about[f"{prefix}items"] = " ".join(image.id for image, _ in own)
            about[f"{prefix}boundaries_by"] = "; ".join(
                dict.fromkeys(e.boundaries_by for _, e in own)
            )
        stem = re.sub(r"[^\w-]", "_", "_to_".join(own[0][0].id for own in both))
        path = out / f"{stem}_change_um.tif"
        names = (about[f"{e}_visit"] or f"day {about[f'{e}_day']}" for e in ("earlier", "later"))
        _write_maps(eye, "{} to {}".format(*names), change, path)
        left, top = change.grid.to_frame((0, 0)).round(3).tolist()
        about |= {"map": path.name, "left": left, "top": top, "step": change.grid.step}
        for each in change.sectors:
            measures = ("earlier_um", "later_um", "change_um", "registration_um")
            yield (
                about
                | {name: rounded(getattr(each, name), 1) for name in measures}
                | {
                    "sector": each.sector,
                    "coverage": rounded(each.coverage, 3),
                    "status": each.status,
                    "note": each.note,
                }
            )


def _read_visit(
    eye: StudyEye, visit: Visit, chosen: set[str], identified: bool, progress: Progress
) -> Scans:
    scans, problem = [], "The visit has no raster that is joined to the eye's reference."
    for image in (each for each in rasters_of(visit, eye.frames[0]) if each.id in chosen):
        try:
            if changed := source_problem(image):
                raise RegistraError(changed)
            scans.append((image, read_thickness(image, progress)))
        except RegistraError as error:
            problem = f"{image.id}: {without_names(str(error), image, identified)}"
    if not scans:
        raise RegistraError(problem)
    return scans


def _write_maps(eye: StudyEye, period: str, change: ThicknessChange, path: Path) -> None:
    write_atomically(path, tiff_bytes(change.map_um, _pixel_um(eye, change)))
    figure = change_figure(eye, period, change)
    write_atomically(path.with_suffix(".png"), encode_figure(figure, "png", 200))


def _pixel_um(eye: StudyEye, change: ThicknessChange) -> float | None:
    frame = eye.frames[0]
    return (frame.pixel_um(frame.key) or 0) * change.grid.step or None


def change_figure(eye: StudyEye, period: str, change: ThicknessChange) -> Figure:
    """Draw the map of a change, with each sector's mean."""
    grid, limit = change.grid, range_for(change.map_um)
    caption = [
        "From the ILM to Bruch's membrane. Grey is not measured at both visits.",
        f"Status: {change.verdict.status}. {change.verdict.message}",
    ]
    title = f"{eye.subject}, {eye.side} eye: change in thickness, {period}"
    figure, (panel,) = lay_out_page(grid.size, 1, 300, 60, title, caption)
    pixels = in_colour(change.map_um, limit)
    panel.show(np.where(pixels[..., 3:] > 0, pixels[..., :3], np.uint8(150)))
    panel.lines(map(grid.from_frame, change.lines), "#30343a")
    for sector, middle in zip(change.sectors, change.middles, strict=False):
        panel.label(sector.label, np.clip(grid.from_frame(middle), 0, grid.size))
    panel.scale_bar(_pixel_um(eye, change))
    colours = ScalarMappable(Normalize(-limit, limit), ListedColormap(change_colours()[1:] / 255))
    bar = figure.colorbar(colours, cax=panel.axes.inset_axes((1.04, 0.1, 0.04, 0.8)))
    bar.ax.tick_params(labelsize=7)
    bar.set_label("Later less earlier, µm", size=7)
    return figure
