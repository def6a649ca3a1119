"""Exports of each eye: A-scan positions, images laid on each other, and en face maps."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask
from ...geometry.pixels import pixel_grid
from ...io.oct import open_photograph, open_scan
from ...io.oct.en_face_maps import read_en_face_map
from ...io.tables.csv_writing import csv_line
from ...io.tables.reading import MAX_ROWS
from ...project.eye import Eye
from ...project.project import Project
from ...project.sources import reported_verdict
from ..encoding import png_bytes, tiff_bytes
from ..item_files import Content, write_for_each
from ..study_columns import EYE_COLUMNS, study_cells
from .warping import Footprint, photograph_on_scan, transform_of

_MOST_CLASSES = 16
"""A map of whole numbers with no more values than this is a mask, whose values must not blend."""


def write_ascan_positions(project: Project, out: Path, progress: Progress = silent) -> list[Path]:
    """Write a table for each eye, of where every A-scan lies on the reference."""

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        transform_of(eye)  # It says why an eye has no result.
        size = eye.size or open_scan(eye.source).size
        if size[0] * size[1] > MAX_ROWS:
            raise RegistraError(f"It has more A-scans than a table's limit of {MAX_ROWS:,} rows.")
        ascans = pixel_grid(size).reshape(-1, 2)
        about = csv_line(
            [eye.id, reported_verdict(eye).status, *study_cells(project, eye).values()]
        )
        cells = np.hstack([ascans, eye.map_to_reference(ascans).round(3)]).tolist()
        columns = ["x", "y", "fundus_x", "fundus_y", "item", "status", *EYE_COLUMNS]
        return {"_ascans.csv": (columns, (f"{csv_line(row)},{about}" for row in cells))}

    return write_for_each(project, project.eyes, out / "ascans_index.csv", files_of, progress)


def write_retina_images(
    project: Project, out: Path, identified: bool = False, progress: Progress = silent
) -> list[Path]:
    """Write each en face image on its photograph's grid, and the photograph on the scan's."""
    from ...analysis.shown_eye import ShownEye
    from ...project.eye_images import eye_maps

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        transform_of(eye)
        maps = eye_maps(eye, portion(share, 0, 0.4))
        size = maps.picture.size
        shown = ShownEye(maps, identified=identified)
        photograph, en_face = shown.photograph, shown.en_face
        footprint = Footprint.of(eye, maps.scan, size, size, portion(share, 0.4, 1))
        warped = footprint.warp_sheet(shown.sheet)
        laid_over = np.where(warped[..., -1:] == 255, warped[..., :-1], photograph)
        images = {
            "en_face": en_face,
            "en_face_warped": warped,
            "en_face_on_photograph": laid_over,
            "photograph_on_scan": photograph_on_scan(eye, maps.scan.size, photograph, size),
        }
        return {f"_{name}.png": png_bytes(pixels) for name, pixels in images.items()}

    return write_for_each(
        project, project.eyes, out / "images_index.csv", files_of, progress, identified
    )


def write_en_face_map(
    project: Project, en_face_map: Path, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write any map of one eye's scan, such as a thickness map, on its photograph's grid."""
    (eye,) = only_eyes(project, 1)
    layers = read_en_face_map(en_face_map)
    text = _text_on(layers)

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        scan, size = open_scan(eye.source), open_photograph(eye.source, eye.fundus).size
        if layers.shape[:2] == scan.size != scan.size[::-1]:
            width, height = scan.size
            reason = f"it has {width} rows, but a row must be one of the scan's {height} B-scans."
            raise InputError(en_face_map, f"{reason} Transpose it.")
        footprint = Footprint.of(eye, scan, size, size, share)
        carried = [
            footprint.warp_map(np.where(text, np.nan, each), not _is_mask(each))
            for each in layers.transpose(2, 0, 1)
        ]
        if layers.shape[2] == 3 and layers.dtype == np.uint8:
            colours = np.dstack([*np.nan_to_num(carried), np.isfinite(carried[0]) * 255]) + 0.5
            return {"_map_on_photograph.png": png_bytes(colours.astype(np.uint8))}
        return {"_map_on_photograph.tif": tiff_bytes(np.squeeze(carried), eye.uniform_fundus_um)}

    return write_for_each(project, [eye], out / "map_index.csv", files_of, progress)


def only_eyes(project: Project, count: int) -> list[Eye]:
    """Return the registered eyes of a project that must have been narrowed to this many."""
    eyes = [eye for eye in project.eyes if not eye.excluded and eye.transform()]
    if len(eyes) != count:
        wanted = "one registered eye" if count == 1 else f"{count} registered eyes"
        choices = ", ".join(eye.id for eye in eyes[:20]) or "none"
        raise RegistraError(f"Choose {wanted} for this export. The project has: {choices}.")
    return eyes


def _text_on(layers: Array) -> Mask:
    """Find the text on a map that is an 8-bit picture, as devices and viewers save them."""
    if layers.dtype != np.uint8:
        return np.zeros(layers.shape[:2], bool)
    from ...retina.blanking.mask import text_mask

    return text_mask(layers)


def _is_mask(layer: Array) -> bool:
    values = np.unique(layer[np.isfinite(layer)])
    return len(values) <= _MOST_CLASSES and not (values.astype(float) % 1).any()
