"""From sums by label to a table's rows: totals up the hierarchy, means and densities."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..atlas.sides import has_hemispheres
from ..atlas.volume import Atlas
from ..base.types import Array
from ..data.stains import Stains, stain_of
from .counts import Counts, searched_area_key
from .measures import Sums
from .specimens import SpecimenSums

_STRUCTURE_COLUMNS = ("structure_id", "structure", "acronym", "parent_id", "depth", "hemisphere")
_SIDES = {"both": [0, 1, 2], "left": [1], "right": [2]}


class StructureRows:
    """The layout of a table with a row for each structure and side.

    A structure's figures include the structures within it, except for those named `own_`.

    Parameters
    ----------
    specimens
        All that the table will show. Densities are per area on the slide if every one of them is
        calibrated, and else per area in the atlas, so that any two rows can be compared.
    about
        The columns that end every row, with their values.
    """

    def __init__(
        self,
        atlas: Atlas,
        specimens: Collection[SpecimenSums],
        counts: Counts | None,
        stain: Stains,
        about: Mapping[str, str],
    ) -> None:
        tree = atlas.structures
        keys = dict.fromkeys(key for specimen in specimens for key in specimen.total)
        self._atlas, self._stain = atlas, stain
        self._counts = counts if "count" in keys else None
        self._channels = [key.removeprefix("pixels ") for key in keys if key.startswith("pixels ")]
        self._density_area = "specimen" if all(s.is_calibrated for s in specimens) else "atlas"
        lineages = [[tree.index(above.id) for above in tree.lineage(s.id)] for s in tree]
        pairs = [(above, index) for index, line in enumerate(lineages, 1) for above in line]
        shape = (len(tree) + 1,) * 2
        self._within = csr_array((np.ones(len(pairs)), np.reshape(pairs, (-1, 2)).T), shape)
        self._depths = [0, *(len(line) - 1 for line in lineages)]
        self._in_tree_order = [line[-1] for line in sorted(lineages)]
        self._about = dict(about)
        if self._counts:
            self._about = {"density_area": self._density_area} | self._about
        self.columns = [*_STRUCTURE_COLUMNS, *self._figures({}, [0]), *self._about]

    def rows(self, sums: Sums, unsampled: bool = False) -> Iterator[list[Any]]:
        """Yield the sampled structures' rows, and if asked the others', with empty figures."""
        sides = _SIDES if has_hemispheres(self._atlas) else {"": _SIDES["both"]}
        figures = {
            side: np.column_stack(list(self._figures(sums, codes).values()))
            for side, codes in sides.items()
        }
        for index in self._in_tree_order:
            for side, table in figures.items():
                if (unsampled or table[index, 0] >= 0) and (s := self._atlas.structures.at(index)):
                    names = (s.id, s.name, s.acronym, s.parent, self._depths[index], side)
                    yield [*names, *table[index].tolist(), *self._about.values()]

    def _figures(self, sums: Sums, codes: list[int]) -> dict[str, Array]:
        def own(key: str) -> Array:
            unknown = np.full(self._within.shape[0], np.nan)
            return sums[key][:, codes].sum(axis=1) if key in sums else unknown

        def total(key: str) -> Array:
            return np.asarray(self._within @ own(key))

        def ratio(above: Array, below: Array) -> Array:
            return np.asarray(above / np.where(below > 0, below, np.nan))

        unit, scale = ("mm2", 1e-6) if self._atlas.calibrated else ("voxels2", 1)
        figures = {
            f"atlas_area_{unit}": total("atlas_area") * scale,
            f"own_atlas_area_{unit}": own("atlas_area") * scale,
            "specimen_area_mm2": total("specimen_area") * 1e-6,
        }
        if self._counts:
            subsets = self._counts.subsets
            unit, scale = ("mm2", 1e-6) if self._density_area == "specimen" else (unit, scale)
            areas = {
                name: scale * total(searched_area_key(f"{self._density_area}_area", name))
                for name in dict.fromkeys(["", *(each.named_set for each in subsets.values())])
            }
            # A section that the points do not cover says nothing about counts, not even zero.
            count = total("count")
            was_counted = (areas[""] > 0) | (count > 0)
            figures["count"] = np.where(was_counted, count, np.nan)
            figures["own_count"] = np.where(was_counted, own("count"), np.nan)
            for name, subset in subsets.items():
                is_known = areas[subset.named_set] > 0 if subset.named_set else was_counted
                figures[f"count_{name}"] = np.where(is_known, total(f"count {name}"), np.nan)
            # Sets that cover different areas have no one area to divide their sum by.
            is_uneven = [(area > 0) & (area < areas[""] * (1 - 1e-9)) for area in areas.values()]
            density = ratio(count, areas[""])
            figures[f"density_per_{unit}"] = np.where(np.any(is_uneven, axis=0), np.nan, density)
            for name in filter(None, areas):
                figures[f"density_per_{unit}_{name}"] = ratio(total(f"count {name}"), areas[name])
        for name in self._channels:
            pixels = total(f"pixels {name}")
            figures[f"mean_intensity_{name}"] = ratio(total(f"intensity {name}"), pixels)
            if stain := stain_of(self._stain, name):
                way = "below" if stain.is_dark else "above"
                share = ratio(total(f"stained {name}"), pixels)
                figures[f"share_{way}_{stain.threshold:g}_{name}"] = share
        figures["doubtful_share"] = ratio(total("doubtful_area"), total("atlas_area")).round(4)
        sampled = (total("atlas_area") > 0) | (total("count") > 0)
        return {key: np.where(sampled, values, np.nan) for key, values in figures.items()}
