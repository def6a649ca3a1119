"""The figure of a section: its picture under the atlas's outlines and names."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from ...analysis import annotations
from ...atlas.display.cut import Cut, cut_through
from ...atlas.display.outlines import outline_segments
from ...atlas.volume import Atlas
from ...base.types import Array, Points
from ...io.images import open_image
from ...project.section import Section
from ...project.sources import reported_verdict
from ..privacy import title_of
from .captions import atlas_title, pose_text
from .labels import find_patches, largest_structures, margin_for, name_structures
from .marks import Mark, draw_marks
from .panel import FONT_POINTS, Panel, lay_out_page, printable
from .section_overlay import MISFIT_COLOUR, is_light, misfits, side_marks
from .section_style import CLEAN, SectionStyle

_POINTS = 460
_SMOOTHING_ROUNDS = 10
_CELL_COLOURS = ("#ffe600", "#ff30ff", "#ff9020", "#7dffea", "#ffffff")
_MOST_VECTOR_CELLS = 5000


def section_figure(
    section: Section, atlas: Atlas | None, max_side: int, style: SectionStyle = CLEAN
) -> Figure:
    """Draw a section from at most `max_side` pixels. With no placement, it is the picture alone."""
    picture = open_image(section.source)
    pixels = picture.rgb(max_side, None, *section.look)
    size, transform, verdict = picture.size, section.transform(), reported_verdict(section)
    title, remark = f"{title_of(section)} ({verdict.status})", verdict.message
    if not style.for_review:
        title = section.source.path.stem
        remark = f"Doubtful placement. {remark}" if verdict.status == "check" else ""
    pixel_um = section.pixel_um or picture.pixel_um
    if transform is None or atlas is None:
        figure, (panel,) = lay_out_page(size, 1, _POINTS, 0, title, [verdict.message])
        panel.show(pixels)
        panel.scale_bar(pixel_um)
        _draw_marks(panel, section, None, style)
        return figure
    cut = cut_through(atlas, transform, size, pieces=section.pieces)
    labels, tree = style.merge_labels(cut)
    found = [] if style.labels == "none" else find_patches(labels, tree, size)
    found = largest_structures(found, tree) if style.labels == "few" else found
    sides = side_marks(transform.plane, atlas, size)
    assumed = " Sides are assumed." * bool(sides and atlas.symmetric)
    caption = [f"{atlas_title(atlas)}. {pose_text(transform.plane, atlas)}.{assumed}", remark]
    figure, (panel,) = lay_out_page(size, 1, _POINTS, margin_for(found), title, caption)
    panel.show(pixels)
    ticked = atlas.structures.covered_by(section.ticks.present if style.for_review else ())
    if ticked[cut.labels].any():
        panel.show(np.column_stack([atlas.structures.colours, ticked * np.uint8(80)])[cut.labels])
    panel.lines(borders_of(cut, labels), border_colour(pixels), 0.4)
    if style.for_review:
        panel.lines(misfits(section), MISFIT_COLOUR, 1)
    if pixel_um or not atlas.calibrated:
        panel.scale_bar(pixel_um)
    else:
        panel.scale_bar(transform.plane.pixel_um(), "in the atlas")
    for point, side in sides:
        panel.label_beside(side, point)
    _draw_marks(panel, section, atlas, style)
    first = set(np.flatnonzero(ticked).tolist())
    name_structures(panel, labels, found, first, on_tissue=style.labels == "all")
    return figure


def border_colour(pixels: Array) -> str:
    """Return a colour for outlines that no stain has, and that shows on this picture."""
    return "#1a1a1ad0" if is_light(pixels) else "#ffffffc0"


def borders_of(cut: Cut, labels: Array) -> Points:
    """Return the borders of a cut's merged labels, or its tissue's if the atlas has none."""
    if labels is cut.labels:
        return cut.outlines
    return outline_segments(labels, cut.size, _SMOOTHING_ROUNDS)


def cells_to_draw(
    section: Section, style: SectionStyle
) -> Iterator[tuple[Points, dict[str, object]]]:
    """Yield each chosen set's pixels, with how matplotlib is to draw them."""
    for saved in section.point_sets:
        if saved.name in style.cells and saved.is_of(section.source):
            colour = _CELL_COLOURS[style.cells.index(saved.name) % len(_CELL_COLOURS)]
            look = {"color": colour, "linestyle": "", "marker": "o", "markeredgewidth": 0}
            is_many = len(saved) > _MOST_VECTOR_CELLS
            yield saved.xy, look | {"label": printable(saved.name), "rasterized": is_many}


def _draw_marks(panel: Panel, section: Section, atlas: Atlas | None, style: SectionStyle) -> None:
    dots = [
        panel.axes.plot(*xy.T, markersize=np.clip(70 / (len(xy) + 1) ** 0.5, 0.7, 2.2), **look)[0]
        for xy, look in cells_to_draw(section, style)
    ]
    if dots:
        legend = panel.axes.legend(
            dots,
            [each.get_label() for each in dots],
            loc="lower right",
            fontsize=FONT_POINTS,
            facecolor="black",
            labelcolor="white",
            edgecolor="none",
            framealpha=0.55,
        )
        for text, handle in zip(legend.texts, legend.legend_handles, strict=True):
            text.set_parse_math(False)
            handle.set_markersize(4)
    draw_marks(
        panel,
        [
            Mark.of(each, annotations.rings(each), str(annotations.measure(section, each, atlas)))
            for each in section.annotations
        ],
    )
