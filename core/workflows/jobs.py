"""What a worker does with one item. Tasks and their outputs are small, and travel well."""

from dataclasses import dataclass
from functools import lru_cache

from ..atlas.volume import Atlas
from ..errors import RegistraError
from ..io.encoding import png_bytes
from ..progress import Progress, portion
from ..project.eye import Eye
from ..project.item import Item
from ..project.project import AtlasLink
from ..project.section import Orientation, Section
from ..types import Array
from . import provenance
from .items import placed, registered


@dataclass(frozen=True)
class Settings:
    """What a command's items share.

    Attributes
    ----------
    context
        All that decides a result, besides the item itself.
    draw
        Whether to draw the overlay along with the result, while the picture is at hand.
    """

    atlas: AtlasLink | None = None
    orientation: Orientation | None = None
    context: object = None
    draw: bool = True


def solve(task: tuple[Item, Settings], progress: Progress) -> tuple[Item, bytes | None]:
    """Return the item with a new automatic result, and its overlay."""
    item, settings = task
    solving = portion(progress, 0, 0.9)
    solved: Item
    if isinstance(item, Section):
        solved = placed(item, linked_atlas(settings.atlas), settings.orientation, solving)
    else:
        assert isinstance(item, Eye)
        solved = registered(item, solving)
    solved = provenance.stamped(solved, provenance.recipe(solved, settings.context))
    solved = provenance.scripted(solved, but=provenance.set_by_a_person(item))
    return solved, draw((solved, settings), progress) if settings.draw else None


def find_tissue(section: Section, progress: Progress) -> Section:
    """Return the section with its tissue mask, if its image can be read."""
    from ..analysis.tissue import with_tissue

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
        from ..atlas.overlay import overlay as section_overlay

        return section_overlay(item, linked_atlas(settings.atlas))
    from ..retina.overlay import overlay as eye_overlay

    assert isinstance(item, Eye)
    return eye_overlay(item)


@lru_cache(maxsize=1)
def linked_atlas(link: AtlasLink) -> Atlas:
    """Open an atlas once in a process. The engine's own caches hang on that one object."""
    from ..io.atlases import open_linked

    return open_linked(link)
