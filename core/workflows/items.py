"""Making items from files, and the one job that each kind of item has."""

from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..base.errors import RegistraError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..data.source import Source
from ..project import provenance
from ..project.eye import Eye
from ..project.item import Item
from ..project.project import Project
from ..project.section import Section
from ..project.sources import with_digests

Input = str | Path | Source

_Item = TypeVar("_Item", bound=Item)


def new_eye(project: Project, oct: Input, fundus: Input | None = None, **settings: Any) -> Eye:
    """Make an eye with an unused id. `settings` are fields of `Eye`, such as `scan_mm`."""
    return Eye(
        id=project.new_ids("eye", 1)[0],
        source=as_source(oct),
        fundus=None if fundus is None else as_source(fundus),
        **settings,
    )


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


def register(eye: Eye, progress: Progress = silent) -> Eye:
    """Return the eye with a new automatic result. An unusable file gives a `failed` one."""
    from ..io.oct import open_photograph, open_scan

    eye = inspect(eye)
    try:
        eye = eye.replace(size=open_scan(eye.source).size)
        eye = eye.replace(fundus_size=open_photograph(eye).size)
        from ..retina.registration import register_eye

        eye = eye.replace(automatic=register_eye(eye, progress))
    except RegistraError as error:
        return eye.with_failure(str(error))
    return provenance.stamp(eye, None)
