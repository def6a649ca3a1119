"""One eye over its visits, as one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ....analysis.lesions.agreement import compare_graders
from ....analysis.lesions.growth import Growth
from ....analysis.lesions.measuring import Series
from ....analysis.visits.thickness_change import SectorChange
from ....base.atomic import write_atomically
from ....base.errors import RegistraError
from ....base.progress import Progress, silent
from ....base.version import program_version
from ....project.eye import Eye
from ....project.sources import reported_verdict
from ...privacy import title_of, without_names
from ...retina.thickness_change import change_figure, compare_visits
from ...study_columns import time_cell
from ...tables.lesions import GradedEye, file_stems
from ..pages import embed_figure, render_page
from .pictures import bscan_figures, front_view, outline_figure, shapes_by_picture
from .plots import growth_plot, series_title, with_error

_THUMBNAIL_PX = 150
_MOST_BSCANS = 12
_MOST_LESIONS = 40
_Part = dict[str, Any]


def write_eye_reports(
    eyes: Sequence[GradedEye], out: Path, progress: Progress = silent
) -> list[Path]:
    """Write a report for each eye into a folder."""
    paths = [out / f"{stem}.html" for stem in file_stems(eyes)]
    for number, (eye, path) in enumerate(zip(eyes, paths, strict=True)):
        progress(number / len(eyes), f"Drawing {eye.title}")
        write_atomically(path, render_page("eye_report.html", **_contents(eye)))
    return paths


def _contents(eye: GradedEye) -> _Part:
    frame, measured = eye.study_eye.frames[0], eye.measured
    scale = frame.scale
    lesions = sorted(measured.lesions, key=lambda s: -max(v.area_mm2 or 0 for v in s.visits))
    largest = set(lesions[:_MOST_LESIONS])
    shown = [series for series in measured.lesions if series in largest]
    shown += measured.totals * (len(lesions) > len(measured.totals))
    plot = growth_plot(measured, "")
    return {
        "title": eye.title,
        "group": eye.group,
        "version": program_version(),
        "reference": frame.reference.id,
        "scale": f"{scale.text} {scale.verdict.message}" if scale else "Nothing gives a scale.",
        "fovea": frame.fovea.evidence,
        "visits": [_visit(eye, index) for index in range(len(eye.study_eye.visits))],
        "plot": plot and embed_figure(plot, "png"),
        "lesions": [row for series in shown for row in _lesion_rows(eye, series)],
        "left_out": max(len(lesions) - _MOST_LESIONS, 0),
        "changes": [*_changes(eye)],
        "comparisons": [
            {"visit": _visit_title(eye, each.first.index), "of": each}
            for each in compare_graders(measured)
        ],
    }


def _visit_title(eye: GradedEye, index: int) -> str:
    cells = eye.visit_cells(index)
    day = "no date" if cells["day"] is None else f"day {cells['day']}"
    return ", ".join(filter(None, (cells["visit"], day, cells["date"])))


def _visit(eye: GradedEye, index: int) -> _Part:
    images = [image for image in eye.study_eye.visits[index].images if not image.excluded]
    return {
        "title": _visit_title(eye, index),
        "images": [_image(image, eye.identified) for image in images],
        "figures": [figure for image in images for figure in _figures(eye, image)],
    }


def _image(image: Eye, identified: bool) -> _Part:
    verdict = reported_verdict(image)
    who, when = image.accepted_by, time_cell(image, image.accepted_at, identified)
    return {
        "title": title_of(image, identified),
        "modality": image.modality,
        "status": verdict.status,
        "origin": image.origin + f" by {who}" * bool(who) + f", {when}" * bool(when),
        "message": without_names(verdict.message, image, identified),
        "thumbnail": _thumbnail(image, identified),
    }


def _thumbnail(image: Eye, identified: bool) -> str:
    try:
        pixels = front_view(image, not image.joins, 2 * _THUMBNAIL_PX, identified)
    except RegistraError:
        return ""
    picture = Image.fromarray(np.ascontiguousarray(pixels))
    if image.joins and not image.is_picture:
        picture = picture.resize((_THUMBNAIL_PX, _THUMBNAIL_PX))
    picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    picture.save(content := io.BytesIO(), "jpeg", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"


def _figures(eye: GradedEye, image: Eye) -> Iterator[_Part]:
    frame, identified = eye.study_eye.frame_of(image), eye.identified
    image = eye.with_shown_shapes(image)
    rows = sorted({each.bscan or 0 for each in image.annotations if each.image == "bscan"})
    try:
        for is_photograph, shapes in shapes_by_picture(image):
            kind = "its photograph" if is_photograph else image.modality
            title = ", ".join(filter(None, (image.id, kind)))
            figure = outline_figure(frame, image, shapes, eye.measured, title, identified)
            yield {"source": embed_figure(figure), "text": f"The outlines on {image.id}"}
        if rows and image.transform() is None and not identified:
            raise RegistraError("It has no registration.")
        picks = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _MOST_BSCANS)).round())
        chosen = [rows[int(pick)] for pick in picks]
        for figure in bscan_figures(image, chosen, identified) if rows else ():
            yield {"source": embed_figure(figure), "text": f"A B-scan of {image.id}", "half": True}
        if len(rows) > len(chosen):
            yield {
                "text": f"{len(rows)} B-scans of {image.id} carry marks. {len(chosen)} are shown."
            }
    except RegistraError as error:
        yield {"text": f"No figure of {image.id}. {without_names(str(error), image, identified)}"}


def _changes(eye: GradedEye) -> Iterator[_Part]:
    study_eye = eye.study_eye
    titles = {id(visit): _visit_title(eye, n) for n, visit in enumerate(study_eye.visits)}
    for each in compare_visits(study_eye, set(study_eye.ids), eye.identified):
        title = " to ".join(titles[id(visit)] for visit in (each.earlier, each.later) if visit)
        if (change := each.change) is None:
            yield {"title": title, "status": "failed", "message": each.problem}
            continue
        yield {
            "title": title,
            "status": change.verdict.status,
            "message": change.verdict.message,
            "source": embed_figure(change_figure(study_eye, title, change)),
            "columns": ("Sector", "Earlier, µm", "Later, µm", "Change, µm", "Status", "Note"),
            "rows": [(s.sector, *_thicknesses(s), s.status, s.note) for s in change.sectors],
        }


def _thicknesses(sector: SectorChange) -> tuple[str, str, str]:
    if sector.change_um is None:
        return "", "", ""
    return f"{sector.earlier_um:.0f}", f"{sector.later_um:.0f}", f"{sector.change_um:+z.1f}"


def _lesion_rows(eye: GradedEye, series: Series) -> Iterator[_Part]:
    for row in series.visits:
        distance = row.fovea_distance_mm
        yield {
            "lesion": series_title(series) if row is series.visits[0] else "",
            "visit": _visit_title(eye, row.index),
            "status": row.status,
            "cells": [
                with_error(row.area_mm2, row.area_error_mm2),
                *_rates(row.growth),
                "" if distance is None else f"{distance:.2f}",
            ],
            "message": row.message,
        }
    if series.growth and len(series.visits) > 2:
        cells = ["", *_rates(series.growth), ""]
        message = "As above." if series.message else ""
        yield {
            "visit": "Fitted to all",
            "status": series.status,
            "cells": cells,
            "message": message,
        }


def _rates(growth: Growth | None) -> tuple[str, str]:
    if growth is None:
        return "", ""
    plain = with_error(growth.mm2_per_year, growth.mm2_error)
    return plain, with_error(growth.sqrt_mm_per_year, growth.sqrt_error)
