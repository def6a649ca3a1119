"""Making items from files, and the one job that each kind of item has."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ..atlas.volume import Atlas
from ..base.errors import InputError, RegistraError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..data.placement import Orientation
from ..data.source import Source
from ..project import provenance
from ..project.item import Item
from ..project.project import Project
from ..project.section import Section
from ..project.sources import with_digests
from .listing import section_sources

Input = str | Path | Source

_Item = TypeVar("_Item", bound=Item)


def new_sections(project: Project, paths: Iterable[Input]) -> list[Section]:
    """Make a section, with an unused id, for each scene of each image in these files and folders.

    A `Source` is taken as it is. An unreadable file gets a section too, which `place` fails.
    """
    given = list(paths)
    sources = section_sources(path for path in given if not isinstance(path, Source))
    sources += [as_source(source) for source in given if isinstance(source, Source)]
    ids = project.new_ids("section", len(sources))
    return [Section(id=new, source=source) for new, source in zip(ids, sources, strict=True)]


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


def place(
    section: Section, atlas: Atlas, orientation: Orientation | None, progress: Progress = silent
) -> Section:
    """Return the section with a new automatic result. An unusable file gives a `failed` one."""
    from ..analysis.tissue import with_tissue
    from ..io.images import open_image

    section = inspect(section)
    try:
        if open_image(section.source).size != section.size:
            raise InputError(section.source.path, "its size has changed since it was aligned.")
        from ..atlas.placing.placement import (
            place_section,  # only now: a refusal need not wait for torch
        )

        section = with_tissue(section)
        section = section.replace(automatic=place_section(section, atlas, orientation, progress))
    except RegistraError as error:
        return section.with_failure(str(error))
    return provenance.stamp(section, placing_context(atlas, orientation))


def placing_context(atlas: Atlas, orientation: Orientation | None) -> object:
    """Return all that decides a placement, besides the section and the engine."""
    from ..atlas.learned.model import model_for

    model = model_for(atlas)
    return atlas.identity, atlas.voxel_um, atlas.calibrated, orientation, model and model.name
