"""One section's areas and counts by structure, in the few bytes that a large study can keep."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...atlas.volume import Atlas
from ...base.progress import silent
from ...base.types import Array
from ...project.locating.locate import Located
from ...project.section import Section
from ..counts import Counts
from ..measures import Sums, measure_areas

Quantity = tuple[str, ...]
"""`("atlas_area",)`, `("specimen_area",)`, `("count", SET)` or `("count", SET, CLASS)`."""


@dataclass(frozen=True, eq=False)
class SectionSums:
    """The sums in each zone, which is a label and a side, where the section has tissue.

    Attributes
    ----------
    sums
        For each quantity, (2, zones): all of it, and the part where the fit is locally doubtful.
        A set of points that does not cover the section has no entry.
    points
        How many points the section has, whether counted or not.
    has_mask
        Whether its tissue could be told from the glass.
    """

    zones: Array
    sums: dict[Quantity, Array]
    points: int
    has_mask: bool

    def to_bytes(self) -> bytes:
        """Return a line of JSON, and then the numbers."""
        header = json.dumps([[*self.sums], self.points, self.has_mask])
        return f"{header}\n".encode() + np.vstack([self.zones, *self.sums.values()]).tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        header, _, numbers = content.partition(b"\n")
        quantities, points, has_mask = json.loads(header)
        table = np.frombuffer(numbers).reshape(1 + 2 * len(quantities), -1)
        sums = {tuple(key): table[1 + 2 * i : 3 + 2 * i] for i, key in enumerate(quantities)}
        return cls(table[0].astype(np.intp), sums, points, has_mask)


def sum_section(section: Section, atlas: Atlas, cells: Mapping[str, Located]) -> SectionSums:
    """Measure a placed section, and count each named set of points on it. No image is read."""
    counts = {name: Counts(located, atlas, silent) for name, located in cells.items()}
    counted = [each.pixels(section.id) for each in counts.values()]
    areas = measure_areas(section, atlas, np.concatenate(counted) if counted else None)[1]
    sources: dict[Quantity, tuple[Sums, str]]
    sources = {(key,): (areas, key) for key in ("atlas_area", "specimen_area") if key in areas}
    for name, each in counts.items():
        found = each.sums(section.id, areas)
        sources["count", name] = found, "count"
        sources |= {("count", name, kind): (found, f"count {kind}") for kind in each.subsets}
    zones = np.flatnonzero(
        areas["atlas_area"] + sum(sources["count", n][0]["count"] for n in cells)
    )
    nothing = np.zeros_like(areas["atlas_area"])
    sums = {
        quantity: np.reshape([found[key], found.get(f"doubtful {key}", nothing)], (2, -1))[:, zones]
        for quantity, (found, key) in sources.items()
    }
    points = sum(len(located.xy) for located in cells.values())
    return SectionSums(zones, sums, points, section.tissue is not None)
