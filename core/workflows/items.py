"""What making a section and making an eye from files have in common."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..base.errors import RegistraError
from ..base.paths import absolute
from ..data.source import Source
from ..project import provenance
from ..project.item import Item
from ..project.section import Section
from ..project.sources import with_digests

Input = str | Path | Source

_Item = TypeVar("_Item", bound=Item)


def as_source(given: Input) -> Source:
    """Return the source for a path, or a given source, with absolute paths."""
    source = given if isinstance(given, Source) else Source(path=Path(given))
    return source.replace(
        path=absolute(source.path), channel_files=[*map(absolute, source.channel_files)]
    )


def inspect(item: _Item) -> _Item:
    """Fill in what is quick to read: digests, and a section's size and pixel size."""
    from ..io.images import open_image

    item = with_digests(item)
    if isinstance(item, Section):
        with suppress(RegistraError):
            picture = open_image(item.source)
            # A person's placement is in the pixels of the size that it was made at.
            size = item.size if item.edited and item.size else picture.size
            filled = item.replace(size=size, pixel_um=item.pixel_um or picture.pixel_um)
            return provenance.mark_as_scripted(filled, but=provenance.set_by_a_person(item))
    return item
