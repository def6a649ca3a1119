"""The figure of a section: its picture under the atlas's outlines and names."""

import numpy as np
from matplotlib.figure import Figure

from ...analysis import annotations
from ...atlas.display.cut import cut_through
from ...atlas.volume import Atlas
from ...io.images import open_image
from ...project.section import Section
from ...project.sources import reported_verdict
from ..privacy import title_of
from .captions import atlas_title, pose_text
from .labels import find_patches, margin_for, name_structures
from .panel import Panel, lay_out_page
from .section_overlay import MISFIT_COLOUR, misfits, outline_colour, shown_channel, side_marks

_POINTS = 460


def section_figure(section: Section, atlas: Atlas | None, max_side: int) -> Figure:
    """Draw a section from at most `max_side` pixels. With no placement, it is the picture alone."""
    picture = open_image(section.source)
    pixels = picture.rgb(max_side, channel=shown_channel(section), contrast=section.contrast)
    size, transform, verdict = picture.size, section.transform(), reported_verdict(section)
    title = f"{title_of(section)} ({verdict.status})"
    pixel_um = section.pixel_um or picture.pixel_um
    if transform is None or atlas is None:
        figure, (panel,) = lay_out_page(size, 1, _POINTS, 0, title, [verdict.message])
        panel.show(pixels)
        panel.scale_bar(pixel_um)
        _draw_annotations(panel, section, None)
        return figure
    cut = cut_through(atlas, transform, size, pieces=section.pieces)
    found = find_patches(cut.labels, atlas.structures, size)
    caption = [f"{atlas_title(atlas)}. {pose_text(transform.plane, atlas)}.", verdict.message]
    figure, (panel,) = lay_out_page(size, 1, _POINTS, margin_for(found), title, caption)
    panel.show(pixels)
    ticked = atlas.structures.covered_by(section.ticks.present)
    if ticked[cut.labels].any():
        panel.show(np.column_stack([atlas.structures.colours, ticked * np.uint8(80)])[cut.labels])
    panel.lines(cut.outlines, outline_colour(pixels), 0.4)
    panel.lines(misfits(section), MISFIT_COLOUR, 1)
    if pixel_um or not atlas.calibrated:
        panel.scale_bar(pixel_um)
    else:
        panel.scale_bar(transform.plane.pixel_um(), "in the atlas")
    for point, side in side_marks(transform.plane, atlas, size):
        panel.label_beside(f"{side} (assumed)" if atlas.symmetric else side, point)
    _draw_annotations(panel, section, atlas)
    name_structures(panel, cut.labels, found, set(np.flatnonzero(ticked).tolist()))
    return figure


def _draw_annotations(panel: Panel, section: Section, atlas: Atlas | None) -> None:
    for each in section.annotations:
        size = str(annotations.measure(section, each, atlas))
        panel.annotation(each, annotations.outline(each), size)
