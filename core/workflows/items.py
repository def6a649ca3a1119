"""Making items from files, and the one job that each kind of item has."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..atlas.volume import Atlas
from ..errors import RegistraError
from ..progress import Progress, silent
from ..project.eye import Eye, Registration
from ..project.item import Source, Verdict
from ..project.project import Project
from ..project.section import Orientation, Placement, Section
from ..project.sources import with_digests
from ..project.storage import absolute

Input = str | Path | Source


def new_sections(project: Project, paths: Iterable[Input]) -> list[Section]:
    """Make a section, with an unused id, for each scene of each image in these files and folders.

    A `Source` is taken as it is. An unreadable file gets a section too, which `placed` fails.
    """
    sources = section_sources(paths)
    ids = project.new_ids("section", len(sources))
    return [Section(id=new, source=source) for new, source in zip(ids, sources, strict=True)]


def section_sources(paths: Iterable[Input]) -> list[Source]:
    """List every scene of every image in these files and folders, each once."""
    from ..io.images import list_images, scenes

    sources: list[Source] = []
    for given in paths:
        if isinstance(given, Source):
            sources.append(as_source(given))
            continue
        for path in list_images([absolute(given)]):
            try:
                count = len(scenes(path))
            except RegistraError:
                count = 1
            sources += [Source(path=path, scene=scene) for scene in range(count)]
    return list(dict.fromkeys(sources))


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
    source = given if isinstance(given, Source) else Source(path=given)
    return source.replace(
        path=absolute(source.path), channel_files=[*map(absolute, source.channel_files)]
    )


def placed(
    section: Section, atlas: Atlas, orientation: Orientation | None, progress: Progress = silent
) -> Section:
    """Return the section with a new automatic result. An unusable file gives a `failed` one."""
    from ..atlas.placement import place_section
    from ..io.images import open_image

    section = with_digests(section)
    try:
        picture = open_image(section.source)
        section = section.replace(size=picture.size, pixel_um=section.pixel_um or picture.pixel_um)
        return section.replace(automatic=place_section(section, atlas, orientation, progress))
    except RegistraError as error:
        return section.replace(automatic=Placement(verdict=failure(error)))


def registered(eye: Eye, progress: Progress = silent) -> Eye:
    """Return the eye with a new automatic result. An unusable file gives a `failed` one."""
    from ..io.images import open_image
    from ..io.oct import open_scan
    from ..retina.registration import register_eye

    eye = with_digests(eye)
    try:
        eye = eye.replace(size=open_scan(eye.source).size)
        if eye.fundus:
            eye = eye.replace(fundus_size=open_image(eye.fundus).size)
        return eye.replace(automatic=register_eye(eye, progress))
    except RegistraError as error:
        return eye.replace(automatic=Registration(verdict=failure(error)))


def failure(reason: object) -> Verdict:
    """Return the verdict of an item that has no result."""
    return Verdict(status="failed", message=str(reason))
