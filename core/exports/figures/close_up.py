"""A small picture of one structure on a section, with its outline and its cells."""

import numpy as np
from PIL import Image, ImageDraw

from ...atlas.display.cut import cut_through
from ...atlas.display.outlines import outline_segments
from ...atlas.volume import Atlas
from ...base.types import Array, Mask, Size
from ...geometry.pixels import bounds
from ...geometry.resampling import values_at
from ...io.images import open_image
from ...project.section import Section
from ..sections.sampling import geometry_of
from .section_overlay import outline_colour

_MARGIN = 1.3
_SMALLEST_SHARE = 0.25
_CELL_COLOUR = (255, 230, 0)


def close_up(section: Section, atlas: Atlas, labels: Mask, cells: str, size: Size) -> Array:
    """Return RGB of `size`, cropped around some label indices, with the rest of the tissue dim."""
    transform, whole = geometry_of(section)
    inside = labels[cut_through(atlas, transform, whole, pieces=section.pieces).labels]
    low, high = bounds(inside if inside.any() else ~inside, whole)
    extent = np.maximum(_MARGIN * (high - low), _SMALLEST_SHARE * np.array(whole))
    extent = np.minimum((extent / size).max() * np.array(size), whole).astype(int).clip(1)
    corner = np.clip((low + high - extent) / 2, 0, whole - extent).astype(int)
    region = (corner[0], corner[1], extent[0], extent[1])
    pixels = open_image(section.source).rgb(max(size), region, *section.look)
    scale = (size / extent).min()
    width, height = (extent * scale).astype(int).clip(1).tolist()
    shown = np.array(Image.fromarray(pixels).resize((width, height)))
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) / scale + corner
    shown[~values_at(inside, whole, grid)] //= 2
    for saved in section.point_sets:
        if saved.name == cells and saved.is_of(section.source):
            x, y = ((saved.xy[values_at(inside, whole, saved.xy)] - corner) * scale).astype(int).T
            for right, down in np.ndindex(2, 2):
                shown[(y + down).clip(0, height - 1), (x + right).clip(0, width - 1)] = _CELL_COLOUR
    pen, colour = ImageDraw.Draw(image := Image.fromarray(shown)), outline_colour(pixels)
    for segment in (outline_segments(inside, whole) - corner) * scale:
        pen.line(segment.ravel().tolist(), colour, width=2)
    page = Image.new("RGB", size)
    page.paste(image, ((size[0] - width) // 2, (size[1] - height) // 2))
    return np.asarray(page)
