"""The figure of an eye: the scan's vessels on the photograph, its en face image and thickness."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ...analysis import annotations
from ...analysis.etdrs import grid_lines, sector_middles_um
from ...analysis.eye_boundaries import eye_boundaries
from ...analysis.shown_eye import ShownEye
from ...analysis.thickness import Thickness, measure_thickness
from ...base.errors import RegistraError
from ...data.scan import Scan
from ...project.eye import WIDEFIELD_UM, Eye
from ...project.eye_images import eye_maps
from ...project.sources import reported_verdict
from ..privacy import title_of, without_names
from ..retina.warping import Footprint, transform_of
from .captions import eye_text
from .marks import GRID_COLOUR, Mark, draw_map, draw_marks
from .panel import Panel, lay_out_page

_POINTS = 330
_MAPPED = "#ffe600"


def eye_figure(eye: Eye, max_side: int, identified: bool = False) -> Figure:
    """Draw an eye. One with no registration has only its photograph, and only if `identified`."""
    # A picture that matched nothing may be no retina at all, but a printout with a name on it.
    transform = eye.transform() if identified else transform_of(eye)
    maps, verdict = eye_maps(eye), reported_verdict(eye)
    size = maps.picture.size
    shown = ShownEye(maps, max_side, identified)
    photograph = shown.photograph
    title = f"{title_of(eye, identified)} ({verdict.status})"
    thickness = _thickness(eye, maps.scan) if transform else None
    caption = [eye_text(eye), without_names(verdict.message, eye, identified)]
    is_alone = transform is None or (eye.is_root and eye.is_picture)
    count = 1 if is_alone else 2 if thickness is None else 3
    figure, panels = lay_out_page(size, count, _POINTS, 0, title, caption)
    pixel_um = eye.fundus_um or maps.picture.pixel_um
    for panel in panels:
        panel.show(photograph)
        panel.scale_bar(pixel_um if pixel_um and min(size) * pixel_um <= WIDEFIELD_UM else None)
    marked = panels[0 if is_alone else 1]
    if transform and not is_alone:
        panels[0].lines([transform(path) for path in shown.outline], "white", 0.7)
        panels[0].dots(transform(shown.vessel_points), _MAPPED, 0.7)
        footprint = Footprint.of(eye, maps.scan, size, photograph.shape[1::-1])
        sheet = footprint.warp_sheet(shown.sheet)
        marked.show(sheet if sheet.shape[2] == 4 else sheet[..., [0, 0, 0, 1]])
        if thickness:
            _draw_thickness(panels[2], eye, thickness, footprint)
    if transform:
        marked.lines(grid_lines(eye), GRID_COLOUR, 0.6)
    draw_marks(marked, [*_marks(eye, maps.scan)])
    _mark_anatomy(panels[0], eye)
    return figure


def _marks(eye: Eye, scan: Scan) -> Iterator[Mark]:
    shapes = [each for each in eye.annotations if each.shape != "extent"]
    if len(shapes) < len(eye.annotations):
        from ...analysis.lesions.extents import join_extents

        shapes += [each.outline for each in join_extents(eye)]
    for shape in shapes:
        paths = [annotations.in_target(eye, ring) for ring in annotations.split_rings(shape)]
        size = str(annotations.measure(eye, shape, scan=scan))
        yield Mark.of(shape, [path for path in paths if path is not None], size)


def _thickness(eye: Eye, scan: Scan) -> Thickness | None:
    """Return a raster's thickness, if it has a map."""
    if scan.volume is None or scan.pattern != "raster" or not (eye.depth_um or scan.depth_um):
        return None
    try:
        measured = measure_thickness(eye, scan, eye_boundaries(eye, scan))
    except RegistraError:
        return None
    return measured if measured.map_um is not None and np.isfinite(measured.map_um).any() else None


def _draw_thickness(panel: Panel, eye: Eye, thickness: Thickness, footprint: Footprint) -> None:
    assert thickness.map_um is not None
    low, high = np.nanpercentile(thickness.map_um, (0.2, 99.8)) / 10
    limits = 10 * np.floor(low), 10 * np.floor(high + 1)
    doubt = "" if thickness.verdict.status == "ok" else " (check the boundaries)"
    values = footprint.warp_map(thickness.map_um)
    draw_map(panel, values, colormaps["viridis"], limits, f"Thickness, µm{doubt}")
    panel.lines(grid_lines(eye), "white", 0.6)
    if (fovea := eye.known_fovea.confirmed) and eye.fundus_um:
        middles = sector_middles_um() / eye.fundus_um + fovea
        for sector, middle in zip(thickness.sectors, middles, strict=False):
            text = "–" if sector.mean_um is None else f"{sector.mean_um:.0f}"
            if panel.has_room(panel.box_of(text, middle)):
                panel.label(text, middle)


def _mark_anatomy(panel: Panel, eye: Eye) -> None:
    fovea = "Fovea" if eye.known_fovea.confirmed else "Fovea?"
    for name, point in ((fovea, eye.fovea_px), ("Disc", eye.disc_px)):
        if point:
            panel.dots(np.array([point]), "white", 5, "+")
            panel.label_beside(name, np.array(point))
