"""What a worker does with one item. Tasks and their outputs are small, and travel well."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...atlas.volume import Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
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
from ..visits.joining import join_one_by_one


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


class _SectionJob:
    def __init__(self, section: Section, settings: Settings) -> None:
        self._section, self._settings = section, settings
        self._atlas = linked_atlas(settings.atlas)

    def is_up_to_date(self) -> bool:
        section, settings = self._section, self._settings
        if section.automatic and section.automatic.series_hash and not settings.series:
            return False
        context = placing_context(self._atlas, settings.orientation)
        return section.input_hash == provenance.input_hash(section, context)

    def solve(self, progress: Progress) -> Item:
        return place(self._section, self._atlas, self._settings.orientation, progress)

    def draw(self) -> Array:
        from ...exports.figures.section_overlay import overlay

        return overlay(self._section, self._atlas)


class _EyeJob:
    def __init__(self, eye: Eye, settings: Settings) -> None:
        self._eye = eye

    def is_up_to_date(self) -> bool:
        return self._eye.input_hash == provenance.input_hash(self._eye, None)

    def solve(self, progress: Progress) -> Item:
        return register(self._eye, progress)

    def draw(self) -> Array:
        from ...exports.figures.eye_overlay import overlay

        return overlay(self._eye)


_JOBS: dict[str, Callable[..., _SectionJob | _EyeJob]] = {"section": _SectionJob, "eye": _EyeJob}


def is_up_to_date(item: Item, settings: Settings) -> bool:
    """Whether the item's automatic result is what `solve` would give, or its series' fit of it."""
    return _JOBS[item.kind](item, settings).is_up_to_date()


def solve(task: tuple[Item, Settings], progress: Progress) -> tuple[Item, bytes | None]:
    """Return the item with a new automatic result, and its overlay."""
    item, settings = task
    item = _JOBS[item.kind](item, settings).solve(portion(progress, 0, 0.9))
    return item, draw((item, settings), progress) if settings.draw else None


def join(
    task: tuple[Sequence[Eye], Sequence[Eye]], progress: Progress
) -> list[tuple[Item, bytes | None]]:
    """Join one eye's images, given its fellow's. Return those that changed, with overlays."""
    images, fellow = task
    changed: dict[str, tuple[Item, bytes | None]] = {}
    for image in join_one_by_one(images, progress, fellow):
        earlier, overlay = changed.get(image.id, (None, None))
        if earlier is None or earlier.base != image.base:
            overlay = draw((image, Settings()), silent)
        changed[image.id] = image, overlay
    return list(changed.values())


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
        return png_bytes(_JOBS[item.kind](item, settings).draw())
    except RegistraError:
        return None


@lru_cache(maxsize=1)
def linked_atlas(link: AtlasLink) -> Atlas:
    """Open an atlas once in a process. The engine's own caches hang on that one object."""
    from ...io.atlases import open_linked

    return open_linked(link)
