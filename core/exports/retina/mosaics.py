"""Each visit's pictures of one kind as one mosaic, on a grid that the eye's visits share."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...analysis.visits.grid import Grid
from ...analysis.visits.mosaic import Mosaic
from ...analysis.visits.pictures import EyePicture, list_pictures, trusted_among
from ...base.atomic import write_atomically
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...io.tables.csv_writing import write_records
from ...project.frame.scale import is_widefield
from ...project.frame.study_eye import StudyEye
from ...project.project import Project
from ...project.sources import reported_verdict
from ..encoding import png_bytes
from ..privacy import without_names
from .visit_cells import eye_cells, eyes_in_turn, visit_cells, visit_columns

MAX_SIDE = 4096
_COLUMNS = (
    *("modality", "file", "status", "message", "items", "left_out"),
    *("reference", "left", "top", "step", "pixel_um"),
)
_Row = dict[str, object]


def write_mosaics(
    project: Project,
    out: Path,
    identified: bool = False,
    with_doubtful: bool = False,
    progress: Progress = silent,
) -> tuple[list[Path], list[str]]:
    """Write the mosaics as PNG, and `mosaics.csv`. Return the files, and any warnings."""
    chosen, rows = {image.id for image in project.eyes}, list[_Row]()
    out.mkdir(parents=True, exist_ok=True)
    for eye, share in eyes_in_turn(project, progress):
        pictures = [each for each in list_pictures(eye) if each.image.id in chosen]
        for kind in dict.fromkeys(each.kind for each in pictures):
            own = [each for each in pictures if each.kind == kind]
            made = _write_kind(eye, own, out, identified, with_doubtful, share)
            rows += [eye_cells(project, eye) | {"modality": kind} | row for row in made]
    files = [out / str(row["file"]) for row in rows if row.get("file")]
    if not files:
        reason = rows[0]["message"] if rows else "No image is a picture or a raster."
        raise RegistraError(f"No mosaic could be made. {reason}")
    columns = ["subject", "eye", "group", *visit_columns(identified), *_COLUMNS]
    write_records(out / "mosaics.csv", columns, rows)
    left_out = " ".join(str(row["left_out"]) for row in rows).split()
    warning = f"Left out of the mosaics: {', '.join(left_out[:8])}{'…' * bool(left_out[8:])}."
    warnings = [f"{warning} mosaics.csv says why."] * bool(left_out)
    return [out / "mosaics.csv", *files], warnings


def _write_kind(
    eye: StudyEye,
    pictures: Sequence[EyePicture],
    out: Path,
    identified: bool,
    with_doubtful: bool,
    progress: Progress,
) -> Iterator[_Row]:
    frame = eye.frames[0]
    used = [each for each in trusted_among(pictures, with_doubtful) if each.frame is frame]
    grid = _grid_for(used) if used else None
    for number in dict.fromkeys(each.visit for each in pictures):
        placed, reasons = {}, {}
        for each in (each for each in pictures if each.visit == number):
            progress(0, f"Laying {each.image.id} on the reference")
            reasons[each] = _doubt(each, eye)
            try:
                if each in used:
                    placed[each] = each.place(each.read(blanked=not identified))
            except RegistraError as error:
                reasons[each] = str(error)
        row = visit_cells(eye, eye.visits[number], identified) | {
            "status": "check" if any(map(reasons.get, placed)) else "ok" if placed else "failed",
            "message": " ".join(
                f"{each.image.id}: {without_names(reason, each.image, identified)}"
                for each, reason in reasons.items()
                if reason
            ),
            "items": " ".join(each.image.id for each in placed),
            "left_out": " ".join(each.image.id for each in reasons if each not in placed),
        }
        if grid and placed:
            first = next(iter(placed))
            ending = "_photograph" * (first.role == "photograph") + "_mosaic.png"
            name = re.sub(r"[^\w-]", "_", first.image.id) + ending
            write_atomically(out / name, png_bytes(Mosaic.of([*placed.values()]).render(grid)))
            pixel_um = frame.pixel_um(frame.key)
            is_flat = pixel_um and not is_widefield(frame.links, frame.key, pixel_um)
            left, top = grid.to_frame((0, 0)).round(3).tolist()
            row |= {"file": name, "reference": frame.reference.id, "left": left, "top": top}
            row |= {
                "step": grid.step,
                "pixel_um": pixel_um * grid.step if pixel_um and is_flat else None,
            }
        yield row


def _doubt(picture: EyePicture, eye: StudyEye) -> str:
    """Say why a picture's place cannot be trusted, or return ""."""
    if picture.verdict.status != "ok":
        return picture.verdict.message or "Its registration is doubtful."
    if picture.frame is not eye.frames[0]:
        return "It is not joined to the eye's reference."
    reported = reported_verdict(picture.image)
    return reported.message if reported != picture.image.verdict() else ""


def _grid_for(pictures: Sequence[EyePicture]) -> Grid:
    """Return a grid that holds the pictures, about as fine as the finest."""
    borders = [each.border[np.isfinite(each.border).all(axis=1)] for each in pictures]
    points = np.vstack(borders)
    step = min(
        np.linalg.norm(np.diff(border, axis=0), axis=1).sum() / (4 * max(each.size or (1,)))
        for each, border in zip(pictures, borders, strict=True)
    )
    return Grid.around(points, min(np.ptp(points, axis=0).max() / step, MAX_SIDE))
