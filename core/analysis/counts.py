"""Deciding which points are counted, and counting them by structure, side and class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..atlas.volume import Atlas
from ..base.errors import RegistraError
from ..base.progress import Progress
from ..base.types import Array, Points
from ..project.eye import Eye
from ..project.locating.locate import Located
from ..project.section import Section
from .measures import Sums, sum_by_zone
from .samples import zones_at
from .tissue import damaged_at, measurable_at

MAX_CLASSES = 200
TALLIES = ("counted", "unassigned", "excluded", "")
"""The values of the `tally` column. The empty one is for an eye's points, which are in no atlas."""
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
            to_frame = item.map_to_reference if isinstance(item, Eye) else item.map
            positions[known, : item.target_dimensions] = to_frame(located.xy[known])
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


@dataclass(frozen=True)
class Subset:
    """Points with a count of their own: a saved set, a class, or a class within a set.

    Attributes
    ----------
    named_set
        The set's name, or "" if the points are not from several sets.
    class_code
        The class, as `Located.classes` numbers it. None takes every class.
    """

    named_set: str
    class_code: int | None


class Counts:
    """The points of a project, to count section by section.

    Attributes
    ----------
    subsets
        What is counted apart, by the name of its column.
    """

    def __init__(self, located: Located, atlas: Atlas, progress: Progress) -> None:
        self._located, self._atlas = located, atlas
        self._sets = {each.name: each for each in located.named_sets}
        names, self._classes = located.classes()
        if len(names) > MAX_CLASSES:
            raise RegistraError(f"The points have more classes than the limit of {MAX_CLASSES}.")
        self.subsets = {name: Subset(name, None) for name in self._sets}
        for set_name in self._sets or [""]:
            own = self._classes[self._sets[set_name].members] if set_name else self._classes
            codes = np.flatnonzero(np.bincount(own)).tolist()
            for code in codes if any(names[code] for code in codes) else ():
                column = (
                    f"{set_name} {names[code] or '(no class)'}"
                    if set_name
                    else names[code] or "(no class)"
                )
                while column in self.subsets:  # A set may be named like another set's class.
                    column += " (class)"
                self.subsets[column] = Subset(set_name, code)
        mapped = map_points(located, atlas, progress)
        self._tallies, self._zones = mapped.tallies, zones_at(atlas, mapped.positions)
        self._members = {item_id: np.empty(0, np.intp) for item_id in located.covered}
        self._members |= {item.id: members for item, members in located.by_item()}

    def covers(self, item_id: str) -> bool:
        """Whether an item was searched for points, even if none was found."""
        return item_id in self._members

    def pixels(self, item_id: str) -> Points:
        """Return the pixels of an item's counted points."""
        return np.asarray(self._located.xy[self._counted_indices(item_id)])

    def sums(self, item_id: str, areas: Sums) -> Sums:
        """Return an item's `count`, a `count NAME` for each subset, and the areas searched.

        Those are the item's `areas` again, as `counted atlas_area` and `counted specimen_area`, and
        with the name of each set after them. Points that do not cover the item add no key.
        """
        if not self.covers(item_id):
            return {}
        counted = self._counted_indices(item_id)
        zones, classes = self._zones[counted], self._classes[counted]
        in_set = {"": np.ones(len(counted), bool)}
        in_set |= {n: s.members[counted] for n, s in self._sets.items() if item_id in s.covered}
        sums = {"count": sum_by_zone(self._atlas, zones)}
        for name, subset in self.subsets.items():
            if (chosen := in_set.get(subset.named_set)) is not None:
                if subset.class_code is not None:
                    chosen = chosen & (classes == subset.class_code)
                sums[f"count {name}"] = sum_by_zone(self._atlas, zones[chosen])
        for kind in areas.keys() & {"atlas_area", "specimen_area"}:
            sums |= {searched_area_key(kind, name): areas[kind] for name in in_set}
        return sums

    def totals(self) -> list[dict[str, Any]]:
        """Return each item's id and file, and its input, counted, unassigned and excluded."""
        rows = [
            self._tally(item.id, self._members[item.id]) | {"file": item.source.path.name}
            for item in self._located.items
            if self.covers(item.id)
        ]
        if (strays := np.flatnonzero(self._located.item < 0)).size:
            rows.append(self._tally("(no section)", strays))
        return [*rows, self._tally("(all)", np.arange(len(self._zones)))]

    def _counted_indices(self, item_id: str) -> Array:
        members = self._members.get(item_id, np.empty(0, np.intp))
        return np.asarray(members[self._tallies[members] == _COUNTED])

    def _tally(self, item_id: str, members: Array) -> dict[str, Any]:
        numbers = np.bincount(self._tallies[members], minlength=len(TALLIES)).tolist()
        return {"item": item_id, "input": len(members), **dict(zip(TALLIES, numbers, strict=True))}


def searched_area_key(kind: str, named_set: str = "") -> str:
    """Return the key in `Sums` of the area that a set of points covers, or that any does."""
    return f"counted {kind} {named_set}" if named_set else f"counted {kind}"
