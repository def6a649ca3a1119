"""A specimen's sections on one page: upright, at one scale, and in the atlas's order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from ...atlas.display.cut import cut_through
from ...atlas.pose import pose_of
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Points
from ...base.words import shorten_to
from ...geometry.pixels import corners, rotation
from ...geometry.scale_bars import scale_bar
from ...io.images import open_image
from ...project.project import Project
from ...project.section import Section
from ...project.sources import reported_verdict
from ..sections.sampling import geometry_of, is_exported, specimen_stems
from .captions import atlas_title
from .panel import encode_figure, printable
from .section import border_colour, borders_of, cells_to_draw
from .section_style import SectionStyle

SECTIONS_A_PAGE = 48
_TILE_INCHES, _TITLE_INCHES, _MARGIN_INCHES = 2.0, 0.17, 0.35
_DPI = 250
_PLAIN: dict[str, Any] = {"parse_math": False}


@dataclass(frozen=True, eq=False)
class _Tile:
    """A section's place on the page. `upright` takes its pixels to µm about its middle."""

    section: Section
    borders: Points
    upright: Affine2D
    extent: Array


def write_montages(
    project: Project, atlas: Atlas, out: Path, style: SectionStyle, progress: Progress = silent
) -> list[Path]:
    """Write each specimen's montage as PNG and SVG, on as many pages as it needs."""
    pages = {
        stem + f".page-{number}" * (number > 1): sections
        for name, stem in specimen_stems(project).items()
        for number, sections in enumerate(montage_pages(project, atlas, name), 1)
    }
    if not pages:
        raise RegistraError("The project has no placed section to export.")
    out.mkdir(parents=True, exist_ok=True)
    written = []
    for done, (stem, sections) in enumerate(pages.items()):
        share = portion(progress, done / len(pages), (done + 1) / len(pages))
        figure = montage(sections, atlas, style, round(_TILE_INCHES * _DPI * 1.3), share)
        for kind in ("png", "svg"):
            written.append(out / f"montage-{stem}.{kind}")
            write_atomically(written[-1], encode_figure(figure, kind, _DPI))
    return written


def montage_pages(project: Project, atlas: Atlas, specimen: str) -> list[list[Section]]:
    """Return a specimen's placed sections, in their order through the atlas, page by page."""
    sections = [
        each for each in project.sections if each.specimen == specimen and is_exported(each)
    ]
    sections.sort(key=lambda each: pose_of(geometry_of(each)[0].plane, atlas).distance)
    return [sections[i : i + SECTIONS_A_PAGE] for i in range(0, len(sections), SECTIONS_A_PAGE)]


def montage(
    sections: Sequence[Section],
    atlas: Atlas,
    style: SectionStyle,
    max_side: int,
    progress: Progress = silent,
) -> Figure:
    """Draw placed sections from at most `max_side` pixels each. They are too small for labels."""
    tiles = [_lay_out(section, atlas, style) for section in sections]
    extent = 1.06 * np.max([tile.extent for tile in tiles], axis=0)
    size = _TILE_INCHES * extent / extent.max()
    columns = min(math.ceil(math.sqrt(1.4 * len(tiles) * size[1] / size[0])), len(tiles))
    rows, step = math.ceil(len(tiles) / columns), size + np.array([0.03, _TITLE_INCHES])
    page = np.array([max(columns * step[0] + 0.1, 5), rows * step[1] + 2 * _MARGIN_INCHES])
    figure = Figure(figsize=tuple(page), facecolor="white")
    for index, tile in enumerate(tiles):
        progress(index / len(tiles), f"Drawing {tile.section.source.path.name}")
        row, column = divmod(index, columns)
        corner = (0.06 + column * step[0], page[1] - _MARGIN_INCHES - (row + 1) * step[1])
        axes = figure.add_axes((*np.divide(corner, page), *(size / page)))
        _draw_tile(axes, tile, atlas, style, max_side)
        axes.set(xlim=(-extent[0] / 2, extent[0] / 2), ylim=(extent[1] / 2, -extent[1] / 2))
    unit = "µm" if atlas.calibrated else "voxels"
    _draw_scale_bar(figure.axes[0], extent, unit)
    cells = f" Dots: {', '.join(style.cells)}." if style.cells else ""
    caption = f"{atlas_title(atlas)}. Turned upright, and scaled to the atlas.{cells}"
    for text, inches, points in ((sections[0].specimen, page[1] - 0.25, 11), (caption, 0.13, 7)):
        figure.text(0.06 / page[0], inches / page[1], printable(text), size=points, **_PLAIN)
    return figure


def _lay_out(section: Section, atlas: Atlas, style: SectionStyle) -> _Tile:
    transform, size = geometry_of(section)
    cut = cut_through(atlas, transform, size, pieces=section.pieces)
    borders = borders_of(cut, style.merge_labels(cut)[0])
    turn = rotation(-np.radians(pose_of(transform.plane, atlas).roll)) * transform.plane.pixel_um()
    ends = (cut.outlines.reshape(-1, 2) if len(cut.outlines) else corners(size)) @ turn.T
    middle = (ends.min(axis=0) + ends.max(axis=0)) / 2
    upright = Affine2D(np.vstack([np.column_stack([turn, -middle]), (0, 0, 1)]))
    return _Tile(section, borders, upright, np.maximum(np.ptp(ends, axis=0), 1))


def _draw_tile(axes: Any, tile: _Tile, atlas: Atlas, style: SectionStyle, max_side: int) -> None:
    section, on_page = tile.section, tile.upright + axes.transData
    transform, (width, height) = geometry_of(section)
    distance = pose_of(transform.plane, atlas).distance
    title = f"{distance:,.0f} µm" if atlas.calibrated else f"voxel {distance:.0f}"
    name = printable(section.source.path.stem)
    title += ", " + shorten_to(name, 18)
    title += ", doubtful" * (reported_verdict(section).status != "ok")
    try:
        picture = open_image(section.source)
        pixels = picture.rgb(max_side, None, *section.look)
    except InputError:
        pixels, title = np.zeros((2, 2, 3), np.uint8), f"{title}, no image"
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes.imshow(pixels, extent=extent, aspect="auto", interpolation="bilinear", transform=on_page)
    axes.set(xticks=[], yticks=[], facecolor=np.median(pixels[[0, -1]], axis=(0, 1)) / 255)
    axes.spines[:].set_visible(False)
    axes.set_title(title, size=6.5, pad=2, **_PLAIN)
    path = np.pad(tile.borders, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    lines = LineCollection([path], colors=border_colour(pixels), linewidths=0.2, transform=on_page)
    axes.add_collection(lines, autolim=False)
    for xy, look in cells_to_draw(section, style):
        axes.plot(*xy.T, markersize=0.7, transform=on_page, **look)


def _draw_scale_bar(axes: Any, extent: Array, unit: str) -> None:
    share, text = scale_bar(extent[0], unit, 0.25)
    outline: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "linewidth": 0.4}
    axes.add_patch(Rectangle((0.03, 0.03), share, 0.015, transform=axes.transAxes, **outline))
    plate = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 0.8}
    axes.text(0.03, 0.075, text, color="white", size=6, bbox=plate, transform=axes.transAxes)
