"""What a worker does with one item. Tasks and their outputs are small, and travel well."""

from dataclasses import dataclass
from functools import lru_cache

from ...atlas.volume import Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress, portion
from ...base.types import Array
from ...data.atlas_link import AtlasLink
from ...data.placement import Orientation
from ...exports.encoding import png_bytes
from ...project import provenance
from ...project.eye import Eye
from ...project.item import Item
from ...project.section import Section
from ..eyes import register
from ..sections import place, placing_context


@dataclass(frozen=True)
class Settings:
    """What a job needs besides its item. An eye needs none of it.

    Attributes
    ----------
    series
        Whether the section's result may come from the fit of its series.
    draw
        Whether to draw the overlay along with the result, while the picture is at hand.
    """

    atlas: AtlasLink | None = None
    orientation: Orientation | None = None
    series: bool = False
    draw: bool = True


def is_up_to_date(item: Item, settings: Settings) -> bool:
    """Whether the item's automatic result is what `solve` would give, or its series' fit of it."""
    context = None
    if isinstance(item, Section):
        if item.automatic and item.automatic.series_hash and not settings.series:
            return False
        context = placing_context(linked_atlas(settings.atlas), settings.orientation)
    return item.input_hash == provenance.input_hash(item, context)


def solve(task: tuple[Item, Settings], progress: Progress) -> tuple[Item, bytes | None]:
    """Return the item with a new automatic result, and its overlay."""
    item, settings = task
    solving = portion(progress, 0, 0.9)
    if isinstance(item, Section):
        item = place(item, linked_atlas(settings.atlas), settings.orientation, solving)
    elif isinstance(item, Eye):
        item = register(item, solving)
    return item, draw((item, settings), progress) if settings.draw else None


def find_tissue(section: Section, progress: Progress) -> Section:
    """Return the section with its tissue mask, if its image can be read."""
    from ...analysis.tissue import with_tissue

    progress(0, "Finding the tissue")
    return with_tissue(section)


def draw(task: tuple[Item, Settings], progress: Progress) -> bytes | None:
    """Return an item's overlay as a PNG file, or None if it has no result or no picture."""
    item, settings = task
    if item.transform() is None:
        return None
    progress(0.9, "Drawing the overlay")
    try:
        return png_bytes(_overlay(item, settings))
    except RegistraError:
        return None


def _overlay(item: Item, settings: Settings) -> Array:
    if isinstance(item, Section):
        from ...exports.figures.section_overlay import overlay as section_overlay

        return section_overlay(item, linked_atlas(settings.atlas))
    from ...exports.figures.eye_overlay import overlay as eye_overlay

    assert isinstance(item, Eye)
    return eye_overlay(item)


@lru_cache(maxsize=1)
def linked_atlas(link: AtlasLink) -> Atlas:
    """Open an atlas once in a process. The engine's own caches hang on that one object."""
    from ...io.atlases import open_linked

    return open_linked(link)
