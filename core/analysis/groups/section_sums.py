"""One section's areas, counts and stain by structure, in the few bytes that a study can keep.

They are three records, since the areas are the slowest and outlast any new detection of cells.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...atlas.volume import Atlas
from ...base.progress import silent
from ...base.types import Array, Mask
from ...data.stains import Stain
from ...project.points import SavedPoints
from ...project.section import Section
from ..local_status import doubtful_at
from ..measures import measure_intensities, sum_by_zone, sum_samples
from ..samples import sample_slivers, sample_tissue, scatter, zones_at
from ..tissue import measurable_at

Quantity = tuple[str, ...]
"""`atlas_area`, `specimen_area`, `count` of a set or its class, or `share` of a channel."""
_NO_CLASS = "(no class)"


@dataclass(frozen=True, eq=False)
class SectionSums:
    """The sums in each zone, which is a label and a side, where the section has tissue.

    Attributes
    ----------
    sums
        For each quantity, (2, zones): all of it, and the part on doubtful tissue. A set of points
        that does not cover the section has no entry. A `share` is of the zone's whole area.
    points
        How many points the section has, whether counted or not.
    lacks_mask
        Whether its tissue could not be told from the glass.
    """

    zones: Array
    sums: dict[Quantity, Array]
    points: int = 0
    lacks_mask: bool = False

    @classmethod
    def of(cls, dense: Mapping[Quantity, Array], points: int = 0, lacks_mask: bool = False) -> Self:
        """Keep what is not empty of (2, label, hemisphere) sums."""
        flat = {key: np.reshape(each, (2, -1)) for key, each in dense.items()}
        zones = np.flatnonzero(sum(each[0] for each in flat.values()))
        return cls(zones, {key: each[:, zones] for key, each in flat.items()}, points, lacks_mask)

    def __add__(self, other: "SectionSums") -> "SectionSums":
        zones = np.union1d(self.zones, other.zones)
        sums = {key: np.zeros((2, len(zones))) for key in self.sums | other.sums}
        for part in (self, other):
            places = np.searchsorted(zones, part.zones)
            for key, values in part.sums.items():
                sums[key][:, places] += values
        lacks_mask = self.lacks_mask or other.lacks_mask
        return SectionSums(zones, sums, self.points + other.points, lacks_mask)

    @property
    def doubtful_share(self) -> float:
        """The share of the section's tissue that is doubtful."""
        area, doubtful = self.sums["atlas_area",].sum(axis=1)
        return float(doubtful / area) if area else 0.0

    def to_bytes(self) -> bytes:
        """Return a line of JSON, and then the numbers."""
        header = json.dumps([[*self.sums], self.points, self.lacks_mask])
        table = np.vstack([self.zones, *self.sums.values()], dtype=float)
        return f"{header}\n".encode() + table.tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` wrote."""
        header, _, numbers = content.partition(b"\n")
        quantities, points, lacks_mask = json.loads(header)
        table = np.frombuffer(numbers).reshape(1 + 2 * len(quantities), -1)
        sums = {tuple(key): table[1 + 2 * i : 3 + 2 * i] for i, key in enumerate(quantities)}
        return cls(table[0].astype(np.intp), sums, points, lacks_mask)


def sum_areas(section: Section, atlas: Atlas) -> SectionSums:
    """Measure a placed section's tissue, as the table of structures does."""
    sums, doubtful = sum_samples(section, atlas, sample_tissue(section, atlas)[1])
    return SectionSums.of(_split_areas(sums, doubtful), lacks_mask=section.tissue is None)


def sum_cells(
    section: Section, atlas: Atlas, sets: Sequence[SavedPoints], areas: SectionSums
) -> SectionSums:
    """Count the points that lie in a structure, on measured tissue. Slivers add their areas."""
    dense: dict[Quantity, Array] = {}
    doubtful_share, strays = areas.doubtful_share, []
    is_sampled = np.zeros(3 * (len(atlas.structures) + 1), bool)
    is_sampled[areas.zones] = True
    for saved in sets:
        values = saved.values[measurable_at(section, saved.xy) & (saved.values["off_tissue"] == 0)]
        zones = zones_at(atlas, section.map(values["xy"]))
        values, zones = values[zones >= 3], zones[zones >= 3]
        is_doubtful = np.full(len(zones), doubtful_share > 0)
        if 0 < doubtful_share < 1 and section.trust:
            is_doubtful = section.trust.is_doubtful(values["xy"])
        subsets: dict[Quantity, Mask] = {("count", saved.name): np.ones(len(zones), bool)}
        for index, name in enumerate(saved.classes if any(saved.classes) else ()):
            subsets["count", saved.name, name or _NO_CLASS] = values["class_index"] == index
        for key, chosen in subsets.items():
            parts = chosen, chosen & is_doubtful
            dense[key] = np.array([sum_by_zone(atlas, zones[each]) for each in parts])
        strays.append(values["xy"][~is_sampled[zones]])
    if len(pixels := np.concatenate(strays)):
        slivers = sum_samples(section, atlas, sample_slivers(section, atlas, pixels, is_sampled))[0]
        zones = zones_at(atlas, section.map(pixels))[doubtful_at(section, pixels)]
        dense |= _split_areas(slivers, sum_by_zone(atlas, zones) > 0)
    return SectionSums.of(dense, points=sum(map(len, sets)))


def sum_stains(section: Section, atlas: Atlas, stains: Mapping[str, Stain]) -> SectionSums:
    """Read a section at full resolution, and return the stained share of each zone."""
    on_tissue, samples = sample_tissue(section, atlas)
    zones = scatter(samples.zones, on_tissue)
    is_doubtful = scatter(samples.is_doubtful & (samples.zones > 0), on_tissue)
    whole = doubtful = measure_intensities(section, atlas, zones, stains, silent)
    if is_doubtful.any() and not is_doubtful[zones > 0].all():
        doubtful = measure_intensities(section, atlas, zones * is_doubtful, stains, silent)
    dense: dict[Quantity, Array] = {}
    for name in stains:
        if (key := f"stained {name}") in whole:
            stained = np.array([whole[key], doubtful[key] * is_doubtful.any()])
            stained[:, 0] = 0  # The background also holds all that is not measured.
            dense["share", name] = stained / np.maximum(whole[f"pixels {name}"], 1)
    return SectionSums.of(dense)


def _split_areas(sums: Mapping[str, Array], doubtful_share: Array) -> dict[Quantity, Array]:
    """Return each area in the structures, with its doubtful part."""
    shares = np.array([np.ones_like(doubtful_share), doubtful_share], float)
    shares[:, 0] = 0  # This is the background.
    return {(key,): sums[key] * shares for key in ("atlas_area", "specimen_area") if key in sums}
