"""A whole study's sums, and the questions that can be put to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ...atlas.volume import Atlas
from ...data.stains import Stain
from ...project.naming import OwnRegion
from ...project.section import Section
from ...project.specimen import Specimen
from .regions import Level
from .section_sums import SectionSums

Measure = Literal["density", "count", "area", "stained"]


@dataclass(frozen=True)
class Question:
    """What to compare, where, and between whom.

    Attributes
    ----------
    cells, cell_class
        The name of a set of points, and one of its classes. With no set, areas are compared.
        For the measure `stained`, `cells` names a channel.
    groups
        The groups to compare, the reference first. With none, all are.
    without_doubtful
        Whether to leave out sections that are not `ok`, and the doubtful parts of the others.
    """

    cells: str = ""
    cell_class: str = ""
    measure: Measure = "density"
    level: Level = "all"
    groups: tuple[str, ...] = ()
    without_doubtful: bool = False


@dataclass(frozen=True, eq=False)
class MeasuredSection:
    """A section that is placed and not excluded, with its sums."""

    section: Section
    sums: SectionSums


@dataclass(frozen=True, eq=False)
class Study:
    """All that results are made from. The atlas has the user's names."""

    atlas: Atlas
    specimens: Sequence[Specimen]
    sections: Sequence[MeasuredSection]
    own_regions: Sequence[OwnRegion] = ()
    stains: Mapping[str, Stain] = field(default_factory=dict)
    """The thresholds that were measured, by channel."""

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """The classes of each set of cells, by the set's name."""
        found: dict[str, list[str]] = {}
        for quantity in dict.fromkeys(key for each in self.sections for key in each.sums.sums):
            if quantity[0] == "count":
                found.setdefault(quantity[1], []).extend(quantity[2:])
        return found

    @cached_property
    def is_calibrated(self) -> bool:
        """Whether areas can be those on the slide. Else all are in the atlas, to be comparable."""
        return all(each.section.pixel_um for each in self.sections)
