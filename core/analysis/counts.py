"""Deciding which points are counted, and counting them by structure, side and class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..atlas.volume import Atlas
from ..base.errors import RegistraError
from ..base.progress import Progress
from ..base.types import Array, Points
from ..project.locating.locate import Located
from ..project.section import Section
from .measures import Sums, summed, zones_at
from .tissue import damaged_at, measurable_at

MAX_CLASSES = 200
TALLIES = ("counted", "unassigned", "excluded", "")
"""What became of a point. The last is for an eye's, which lie in no atlas."""
_COUNTED, _UNASSIGNED, _EXCLUDED, _NOT_IN_ATLAS = range(len(TALLIES))
_BLOCK = 200_000


@dataclass(frozen=True, eq=False)
class MappedPoints:
    """Every point's (n, 3) position, with NaN for no result, and its index into `TALLIES`."""

    positions: Points
    tallies: Array


def map_points(located: Located, atlas: Atlas | None, progress: Progress) -> MappedPoints:
    """Map the points. One is counted if it lies in a structure, on tissue that is measured."""
    positions = np.full((len(located.xy), 3), np.nan)
    tallies = np.full(len(positions), _UNASSIGNED, np.uint8)
    done = 0
    for item, members in located.by_item():
        for block in np.array_split(members, len(members) // _BLOCK + 1):
            progress(done / len(positions), "Mapping the points")
            known = block[np.isfinite(located.xy[block]).all(axis=1)]
            positions[known, : item.target_dimensions] = item.map(located.xy[known])
            if isinstance(item, Section) and atlas:
                in_structure = atlas.labels_at(positions[block]) > 0
                pixels, off_tissue = located.xy[block], located.off_tissue[block]
                tallies[block] = _tallies(item, pixels, in_structure, off_tissue)
            else:
                tallies[block] = _NOT_IN_ATLAS
            done += len(block)
    return MappedPoints(positions, tallies)


def _tallies(section: Section, pixels: Points, in_structure: Array, off_tissue: Array) -> Array:
    set_aside = section.excluded | damaged_at(section, pixels)
    on_tissue = measurable_at(section, pixels) & ~off_tissue
    return np.select(
        [set_aside, ~in_structure, on_tissue], [_EXCLUDED, _UNASSIGNED, _COUNTED], _EXCLUDED
    )


class Counts:
    """The points of a project, to count section by section."""

    def __init__(self, located: Located, atlas: Atlas, progress: Progress) -> None:
        self._located, self._atlas = located, atlas
        self._names, self._classes = located.classes()
        if len(self._names) > MAX_CLASSES:
            raise RegistraError(f"The points have more classes than the limit of {MAX_CLASSES}.")
        mapped = map_points(located, atlas, progress)
        self._tallies, self._zones = mapped.tallies, zones_at(atlas, mapped.positions)
        self._members = {item_id: np.empty(0, np.intp) for item_id in located.covered}
        self._members |= {item.id: members for item, members in located.by_item()}

    def covers(self, item_id: str) -> bool:
        """Whether the files of points speak for an item, if only to say that it has none."""
        return item_id in self._members

    def pixels(self, item_id: str) -> Points:
        """Return where an item's counted points are."""
        return np.asarray(self._located.xy[self._counted(item_id)])

    def sums(self, item_id: str) -> Sums:
        """Return an item's `count`, and a `count NAME` for each class."""
        counted = self._counted(item_id)
        zones, classes = self._zones[counted], self._classes[counted]
        sums = {"count": summed(self._atlas, zones)}
        for code, name in enumerate(self._names if any(self._names) else ()):
            sums[f"count {name or '(no class)'}"] = summed(self._atlas, zones[classes == code])
        return sums

    def totals(self) -> list[list[Any]]:
        """Return each item's id and file, and its input, counted, unassigned and excluded."""
        rows = [
            [item.id, item.source.path.name, *self._accounted(self._members[item.id])]
            for item in self._located.items
            if self.covers(item.id)
        ]
        if (strays := np.flatnonzero(self._located.item < 0)).size:
            rows.append(["(no section)", "", *self._accounted(strays)])
        return [*rows, ["(all)", "", *self._accounted(np.arange(len(self._zones)))]]

    def _counted(self, item_id: str) -> Array:
        members = self._members.get(item_id, np.empty(0, np.intp))
        return np.asarray(members[self._tallies[members] == _COUNTED])

    def _accounted(self, members: Array) -> list[int]:
        each = np.bincount(self._tallies[members], minlength=len(TALLIES)).tolist()
        return [len(members), each[_COUNTED], each[_UNASSIGNED], each[_EXCLUDED]]
