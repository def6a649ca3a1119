"""Reading a project's section as the rough tissue that the atlas engine fits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ..atlas.tissue.crops import as_crop
from ..atlas.tissue.segmentation import Tissue, picture_tissue
from ..base.types import XY
from ..data.source import Source
from ..data.strokes import painted
from ..io.images import open_image
from ..project.section import Section
from ..project.sources import content_digest


def section_tissue(section: Section) -> Tissue:
    """Read a section, and find its tissue with the person's channel and brush strokes."""
    source = section.source.replace(digest=content_digest(section.source))
    tissue = _found_tissue(source, section.channel)
    if section.tissue and not (outline := section.tissue.pixels()).all():
        tissue = replace(tissue, outline=painted(outline, section.tissue_strokes, tissue.size))
    return tissue.paint(section.tissue_strokes, section.damage_strokes)


@lru_cache(maxsize=2)  # Outlining, placing and judging each start from the same tissue.
def _found_tissue(source: Source, channel: int | None) -> Tissue:
    return picture_tissue(open_image(source), channel)


def tissue_to_place(section: Section) -> Tissue:
    """Return the tissue that is not split off."""
    return section_tissue(section).select([piece.outline for piece in section.pieces], False)


def placed_tissue(section: Section) -> Tissue:
    """Return all the tissue as its placement saw it: as a crop, or as a whole section."""
    tissue, automatic = section_tissue(section), section.automatic
    if automatic and automatic.is_crop and automatic.transform:
        return as_crop(tissue, automatic.transform.plane.pixel_um())
    return tissue


def tissue_to_fit(section: Section, within: Sequence[XY] | None = None) -> Tissue:
    """Return the placed tissue `within` an outline or, with none, all that is not split off."""
    outlines = [within] if within else [piece.outline for piece in section.pieces]
    return placed_tissue(section).select(outlines, inside=bool(within))
