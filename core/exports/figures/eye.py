"""The figure of an eye: the scan's vessels on the photograph, beside the en face image on it."""

import numpy as np
from matplotlib.figure import Figure

from ...analysis import annotations
from ...analysis.etdrs import grid_lines
from ...analysis.shown_eye import ShownEye
from ...project.eye import WIDEFIELD_UM, Eye
from ...project.eye_images import eye_maps
from ...project.sources import reported_verdict
from ..privacy import title_of, without_names
from ..retina.warping import Footprint, transform_of
from .captions import eye_text
from .panel import Panel, lay_out_page

_POINTS = 330
_MAPPED, _GRID = "#ffe600", "#35d0ff"


def eye_figure(eye: Eye, max_side: int, identified: bool = False) -> Figure:
    """Draw an eye. One with no registration has only its photograph, and only if `identified`."""
    # A picture that matched nothing may be no retina at all, but a printout with a name on it.
    transform = eye.transform() if identified else transform_of(eye)
    maps, verdict = eye_maps(eye), reported_verdict(eye)
    size = maps.picture.size
    shown = ShownEye(maps, max_side, identified)
    photograph, en_face = shown.photograph, shown.en_face
    title = f"{title_of(eye, identified)} ({verdict.status})"
    caption = [eye_text(eye), without_names(verdict.message, eye, identified)]
    figure, panels = lay_out_page(size, 2 if transform else 1, _POINTS, 0, title, caption)
    pixel_um = eye.fundus_um or maps.picture.pixel_um
    for panel in panels:
        panel.show(photograph)
        panel.scale_bar(pixel_um if pixel_um and min(size) * pixel_um <= WIDEFIELD_UM else None)
    if transform:
        panels[0].lines(transform(maps.scan.outline()), "white", 0.7)
        panels[0].dots(transform(shown.vessel_points), _MAPPED, 0.7)
        footprint = Footprint.of(eye, maps.scan, size, photograph.shape[1::-1])
        grey = np.nan_to_num(footprint.warp_map(en_face))
        panels[1].show(np.dstack([grey, grey, grey, footprint.covered * 255]).astype(np.uint8))
        panels[1].lines(grid_lines(eye), _GRID, 0.6)
    for each in eye.annotations:
        measured = str(annotations.measure(eye, each, scan=maps.scan))
        panels[-1].annotation(each, annotations.in_target(eye, each), measured)
    _mark_anatomy(panels[0], eye)
    return figure


def _mark_anatomy(panel: Panel, eye: Eye) -> None:
    fovea = "Fovea" if eye.known_fovea.confirmed else "Fovea?"
    for name, point in ((fovea, eye.fovea_px), ("Disc", eye.disc_px)):
        if point:
            panel.dots(np.array([point]), "white", 5, "+")
            panel.label_beside(name, np.array(point))
