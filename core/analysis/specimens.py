"""Measuring a study's sections, and adding them up for each specimen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from scipy.sparse import csc_array

from ..atlas.volume import Atlas
from ..base.progress import Progress
from ..data.stains import Stains
from ..project.section import Section
from .counts import Counts
from .measures import Sums, measure_section


@dataclass
class SpecimenSums:
    """The sums of one specimen's sections, and their total."""

    sections: list[Section] = field(default_factory=list)
    total: Sums = field(default_factory=dict)
    _parts: list[dict[str, csc_array]] = field(default_factory=list)

    @property
    def is_calibrated(self) -> bool:
        """Whether every section has a pixel size."""
        return all(section.pixel_um for section in self.sections)

    def add(self, section: Section, sums: Sums) -> None:
        """Add a section. The total has an area on the slide only if every section has one."""
        self.sections.append(section)
        # Sparse, because a section shows few structures and a study may have a thousand sections.
        self._parts.append({key: csc_array(part) for key, part in sums.items()})
        self.total |= {key: self.total.get(key, 0) + part for key, part in sums.items()}
        if not self.is_calibrated:
            self.total.pop("specimen_area", None)

    def by_section(self) -> Iterator[tuple[Section, Sums]]:
        """Yield each section with its own sums."""
        for section, sparse in zip(self.sections, self._parts, strict=True):
            yield section, {key: part.toarray() for key, part in sparse.items()}


def measure_specimens(
    sections: Iterable[tuple[Section, Progress]],
    atlas: Atlas,
    counts: Counts | None = None,
    stain: Stains = None,
) -> dict[str, SpecimenSums]:
    """Measure placed sections, each with its share of progress. Return the sums by specimen."""
    specimens: dict[str, SpecimenSums] = {}
    for section, progress in sections:
        counted = counts.pixels(section.id) if counts else None
        sums = measure_section(section, atlas, stain, progress, counted)
        if counts:
            sums |= counts.sums(section.id, sums)
        specimens.setdefault(section.specimen, SpecimenSums()).add(section, sums)
    return specimens
