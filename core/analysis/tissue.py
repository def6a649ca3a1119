"""The one mask of a section's tissue on which counts, areas and intensities are all measured."""

from contextlib import suppress

import numpy as np

from ..base.errors import InputError
from ..base.types import Mask, Points, Size
from ..data.strokes import painted
from ..geometry.pixels import bounds, grid_axes, scaled_size
from ..geometry.resampling import values_at, values_on_grid
from ..project.section import Section
from ..project.sources import content_digest, source_problem
from ..project.tissue_mask import MAX_MASK_SIDE, TissueMask

_PIXELS_ACROSS_TISSUE = 768
_DAMAGE_SIDE = 2048


def detect_tissue(section: Section) -> TissueMask:
    """Read a section and find its tissue. A picture that shows no glass is tissue throughout."""
    from ..atlas.tissue.edges import outline_tissue
    from ..io.images import open_image
    from .section_tissue import section_tissue

    rough = section_tissue(section.replace(tissue_strokes=(), damage_strokes=()))
    share = np.ptp(bounds(rough.mask, rough.size), axis=0).max() / max(rough.size)
    side = min(round(_PIXELS_ACROSS_TISSUE / share), MAX_MASK_SIDE)
    channels = slice(None) if section.channel is None else [section.channel]
    pixels = open_image(section.source).read(side)[..., channels]
    mask = outline_tissue(pixels, rough.mask)
    source = section.source.replace(digest=section.source.digest or content_digest(section.source))
    whole = np.ones(pixels.shape[:2], bool)
    return TissueMask.of(whole if mask is None else mask, source, section.channel)


def with_tissue(section: Section) -> Section:
    """Return the section with a stored mask, if it has one or its image is at hand."""
    if section.tissue is None and not source_problem(section):
        with suppress(InputError):
            return section.replace(tissue=detect_tissue(section))
    return section


def tissue_pixels(section: Section) -> Mask:
    """Return the stored mask as a person corrected it. With none stored, all counts as tissue."""
    assert section.size is not None
    mask = (
        section.tissue.pixels() if section.tissue else _uniform_mask(section, True, MAX_MASK_SIDE)
    )
    return painted(mask, section.tissue_strokes, section.size)


def damaged_at(section: Section, pixels: Points) -> Mask:
    """Return whether each of (..., 2) pixels is painted out as damage."""
    if not section.damage_strokes or section.size is None:
        return np.zeros(pixels.shape[:-1], bool)
    return np.asarray(values_at(_damage_pixels(section), section.size, pixels))


def measurable_at(section: Section, pixels: Points) -> Mask:
    """Return whether each of (..., 2) pixels lies in the picture, on undamaged tissue."""
    if section.size is None:
        return np.zeros(pixels.shape[:-1], bool)
    on_tissue = values_at(tissue_pixels(section), section.size, pixels)
    return np.asarray(on_tissue & ~damaged_at(section, pixels))


def measurable_on_grid(section: Section, samples: Size) -> Mask:
    """Return `measurable_at` for the whole of a `pixel_grid`."""
    assert section.size is not None
    x, y = grid_axes(section.size, samples)
    on_tissue = values_on_grid(tissue_pixels(section), section.size, x, y)
    if not section.damage_strokes:
        return on_tissue
    return on_tissue & ~values_on_grid(_damage_pixels(section), section.size, x, y)


def _damage_pixels(section: Section) -> Mask:
    assert section.size is not None
    blank = _uniform_mask(section, False, _DAMAGE_SIDE)
    return painted(blank, section.damage_strokes, section.size)


def _uniform_mask(section: Section, value: bool, longest_side: int) -> Mask:
    assert section.size is not None
    return np.full(scaled_size(section.size, min(longest_side / max(section.size), 1))[::-1], value)
