"""Rebuilding every specimen's tracks, sites and domains, each from its own sections alone."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from ...analysis.reconstruction.domains import Domain, build_domain
from ...analysis.reconstruction.doubts import is_usable
from ...analysis.reconstruction.sites import build_site, site_names
from ...analysis.reconstruction.solids import Solid
from ...analysis.reconstruction.tracks import Track, fit_track, track_names
from ...atlas.volume import Atlas
from ...base.errors import InputError
from ...base.progress import Progress, portion, silent
from ...data.stains import Stain, Stains
from ...io.images import open_image
from ...project.project import Project
from ...project.section import Section

_T = TypeVar("_T")


class Reconstructor:
    """Remembers each result with what it was made from, so that an edit redoes only its own part.

    The window keeps one for as long as a project is open. An export uses one once.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def remember(self, key: Hashable, inputs: object, make: Callable[[], _T]) -> _T:
        """Return the last result under `key` if it had these inputs, and else make it."""
        kept = self._kept.get(key)
        if kept is None or kept[0] != inputs:
            kept = self._kept[key] = inputs, make()
        result: _T = kept[1]
        return result

    def tracks(self, project: Project, atlas: Atlas, progress: Progress = silent) -> list[Track]:
        """Fit each specimen's tracks."""
        return [
            fit_track(name, sections, atlas)
            for sections, _ in each_specimen(project, progress)
            for name in track_names(sections)
        ]

    def sites(self, project: Project, atlas: Atlas, progress: Progress = silent) -> list[Solid]:
        """Rebuild each specimen's outlined sites."""
        return [
            self.remember(
                ("site", sections[0].specimen, name),
                (atlas.identity, atlas.voxel_um, sections),
                partial(build_site, name, sections, atlas, part),
            )
            for sections, part in each_specimen(project, progress)
            for name in site_names(sections)
        ]

    def domains(
        self, project: Project, atlas: Atlas, stains: Stains, progress: Progress = silent
    ) -> list[Domain]:
        """Rebuild each specimen's domain in every channel that has a threshold."""
        domains = []
        for sections, part in each_specimen(project, progress):
            chosen = _by_channel(stains, sections)
            # Marks play no part in a domain, which is slow to make.
            bare = [section.replace(annotations=(), point_sets=()) for section in sections]
            for index, (channel, stain) in enumerate(chosen.items()):
                share = portion(part, index / len(chosen), (index + 1) / len(chosen))
                domain = self.remember(
                    ("domain", sections[0].specimen, channel),
                    (atlas.identity, atlas.voxel_um, bare, stain),
                    partial(build_domain, channel, stain, sections, atlas, share),
                )
                domains += [domain] if domain else []
        return domains


def each_specimen(
    project: Project, progress: Progress
) -> Iterator[tuple[tuple[Section, ...], Progress]]:
    """Yield each specimen's sections, with its share of the progress."""
    count = len(project.specimens)
    for index, specimen in enumerate(project.specimens):
        part = portion(progress, index / count, (index + 1) / count)
        part(0, specimen.name)
        if sections := project.sections_of(specimen):
            yield sections, part


def _by_channel(stains: Stains, sections: tuple[Section, ...]) -> Mapping[str, Stain]:
    if not isinstance(stains, Stain):
        return stains or {}
    names: list[str] = []
    for section in filter(is_usable, sections):
        with suppress(InputError):  # The domain reports a missing image.
            names += open_image(section.source).channel_names
    return dict.fromkeys(names, stains)
