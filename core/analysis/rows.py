"""From sums by label to a table's rows: totals up the hierarchy, means and densities."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..atlas.sides import has_hemispheres
from ..atlas.volume import Atlas
from ..base.types import Array
from .measures import Stain, Sums

_STRUCTURE_COLUMNS = ("structure_id", "structure", "acronym", "parent_id", "depth", "hemisphere")
_SIDES = {"both": [0, 1, 2], "left": [1], "right": [2]}


class StructureRows:
    """The layout of a table with a row for each structure and side.

    A structure's figures include the structures within it, but for those named `own_`.

    Parameters
    ----------
    keys
        Every key of the `Sums` that the table will show.
    by_specimen
        Whether densities are per area of the specimen, not of the atlas.
    about
        The columns that end every row, with their values.
    """

    def __init__(
        self,
        atlas: Atlas,
        keys: Sequence[str],
        stain: Stain | None,
        by_specimen: bool,
        about: Mapping[str, str],
    ) -> None:
        tree = atlas.structures
        self._atlas, self._keys, self._stain, self._by_specimen = atlas, keys, stain, by_specimen
        lineages = [[tree.index(above.id) for above in tree.lineage(s.id)] for s in tree]
        pairs = [(above, index) for index, line in enumerate(lineages, 1) for above in line]
        shape = (len(tree) + 1,) * 2
        self._within = csr_array((np.ones(len(pairs)), np.reshape(pairs, (-1, 2)).T), shape)
        self._depths = [0, *(len(line) - 1 for line in lineages)]
        self._in_tree_order = [line[-1] for line in sorted(lineages)]
        self._about = dict(about)
        if "count" in keys:
            self._about = {"density_area": "specimen" if by_specimen else "atlas"} | self._about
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
        if "count" in self._keys:
            counts = {"count": total("count"), "own_count": own("count")}
            counts |= {f"count_{name}": total(f"count {name}") for name in self._named("count")}
            unit, scale = ("mm2", 1e-6) if self._by_specimen else (unit, scale)
            area = scale * total(f"counted {'specimen' if self._by_specimen else 'atlas'}_area")
            # A section for which no points were given adds area, but says nothing about counts.
            was_counted = (area > 0) | (counts["count"] > 0)
            figures |= {key: np.where(was_counted, n, np.nan) for key, n in counts.items()}
            figures[f"density_per_{unit}"] = ratio(counts["count"], area)
        for name in self._named("pixels"):
            pixels = total(f"pixels {name}")
            figures[f"mean_intensity_{name}"] = ratio(total(f"intensity {name}"), pixels)
            if self._stain:
                way = "below" if self._stain.is_dark else "above"
                share = ratio(total(f"stained {name}"), pixels)
                figures[f"share_{way}_{self._stain.threshold:g}_{name}"] = share
        sampled = (total("atlas_area") > 0) | (total("count") > 0)
        return {key: np.where(sampled, values, np.nan) for key, values in figures.items()}

    def _named(self, kind: str) -> list[str]:
        return [key.removeprefix(f"{kind} ") for key in self._keys if key.startswith(f"{kind} ")]
