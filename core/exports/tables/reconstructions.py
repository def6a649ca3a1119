"""The rows that describe tracks, sites and domains, for both the window and the exports."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...analysis.bregma import BREGMA_COLUMNS, from_bregma_mm, has_bregma
from ...analysis.groups.regions import Level, choose_regions, merge_to_level
from ...analysis.reconstruction.domains import Domain, Overlap
from ...analysis.reconstruction.probes import locate_sites
from ...analysis.reconstruction.solids import Solid, structure_volumes
from ...analysis.reconstruction.tracks import Track
from ...atlas.sides import HEMISPHERES, has_hemispheres, hemispheres_at
from ...atlas.structures import Structure, StructureTree
from ...atlas.volume import Atlas
from ...base.types import Points
from ...data.probe import Probe
from ...project.naming import OwnRegion

Row = dict[str, Any]


def track_row(track: Track, atlas: Atlas) -> Row:
    """Return a track's ends, angles and errors."""
    angles = track.angles(atlas) or (None,) * 3
    unit = (None,) * 3 if track.direction is None else track.direction.round(6).tolist()
    return {
        **_position("entry", track.entry, atlas),
        **_position("tip", track.tip, atlas),
        "length_um": track.length_um,
        **dict(zip(("from_vertical_deg", "forwards_deg", "rightwards_deg"), angles, strict=True)),
        **{f"direction_{axis}": value for axis, value in enumerate(unit)},
        "residual_um": track.residual_um,
        "entry_error_um": track.entry_error_um,
        "marks": len(track.marks),
        "sections": len(track.sections),
    }


def stretch_rows(track: Track, atlas: Atlas) -> Iterator[Row]:
    """Yield the structures along a track, from its entry."""
    for each in track.stretches:
        middle = track.at((each.from_um + each.to_um) / 2)
        depths = {"from_um": each.from_um, "to_um": each.to_um}
        yield _structure(atlas.structures.at(each.label)) | depths | _side(atlas, middle)


def probe_rows(track: Track, probe: Probe, atlas: Atlas) -> Iterator[Row]:
    """Yield each recording site, from the tip."""
    found = zip(*(part.tolist() for part in locate_sites(track, probe)), strict=True)
    for number, (depth, label, to_border) in enumerate(found, 1):
        yield {
            "site": number,
            "from_tip_um": probe.first_um + (number - 1) * probe.spacing_um,
            "depth_um": depth,
            **_structure(atlas.structures.at(label)),
            **_side(atlas, track.at(depth)),
            "to_border_um": to_border,
            **_position("site", track.at(depth), atlas),
        }


def solid_row(solid: Solid, atlas: Atlas) -> Row:
    """Return a site's or a domain's volume and centre."""
    row: Row = {"volume_mm3": _mm3(solid.volume_um3, atlas)}
    if not atlas.calibrated:
        row["volume_voxels"] = solid.volume_um3
    if isinstance(solid, Domain):
        sampled = solid.sampled_by_zone.sum() if solid.has_depth else None
        row["sampled_mm3"] = _mm3(sampled, atlas)
        row["threshold"] = solid.stain.threshold
        row["stained"] = "below" if solid.stain.is_dark else "above"
    return row | _position("centre", solid.centre_um, atlas) | {"sections": len(solid.sections)}


def share_rows(
    solid: Solid, atlas: Atlas, level: Level | None = None, own: Sequence[OwnRegion] = ()
) -> list[Row]:
    """Return each structure's part of a solid, largest first.

    No row includes another, so those for both sides add up to the whole, unless they are the user's
    `own` regions. A domain also has a row for each structure that was sampled and is not stained.
    """
    sides = {"both": slice(None)}
    if has_hemispheres(atlas):
        sides |= {"left": slice(1, 2), "right": slice(2, 3)}
    structures, within = _divide(atlas.structures, level, own)
    is_domain, whole, rows = isinstance(solid, Domain), solid.by_zone.sum(), []
    base = solid.sampled_by_zone if isinstance(solid, Domain) else structure_volumes(atlas)
    for side, codes in sides.items():
        parts, sizes = (within @ each[:, codes].sum(axis=1) for each in (solid.by_zone, base))
        listed = np.flatnonzero(sizes if is_domain else parts).tolist()
        for at in sorted(listed, key=lambda at: -parts[at]):
            row = _structure(structures[at]) | {
                "hemisphere": side,
                "volume_mm3": _mm3(parts[at] if solid.has_depth else None, atlas),
                "share": _ratio(parts[at], whole),
            }
            filled = min(parts[at] / sizes[at], 1) if sizes[at] else None
            if is_domain:
                row["sampled_mm3"] = _mm3(sizes[at] if solid.has_depth else None, atlas)
                row["stained_share"] = filled
            else:
                row["share_of_structure"] = filled if solid.has_depth else None
            rows.append(row)
    return rows


def _divide(
    tree: StructureTree, level: Level | None, own: Sequence[OwnRegion]
) -> tuple[Sequence[Structure | None], csr_array]:
    """Return the structures of a level, and a matrix that adds label indices up into them."""
    if level == "regions":
        regions = choose_regions(tree, level, own)
        return regions.structures, regions.within
    labels = np.arange(len(tree) + 1)
    rows = merge_to_level(tree, level) if isinstance(level, int) else labels
    # A row for "Striatum" beside one for its caudoputamen would read as the whole striatum.
    whole = set(rows[rows != labels].tolist())
    named = [
        replace(each, name=f"{each.name} (undivided part)")
        if tree.children(each.id) and label not in whole
        else each
        for label, each in enumerate(tree, 1)
    ]
    return [None, *named], csr_array((np.ones(len(labels)), (rows, labels)), (len(labels),) * 2)


def overlap_row(overlap: Overlap, atlas: Atlas) -> Row:
    """Return how two domains overlap. Every figure is empty if they cannot be compared."""
    first, second, both = overlap.first_um3, overlap.second_um3, overlap.both_um3
    figures = {
        "dice": overlap.dice,
        "jaccard": _ratio(both, first + second - both),
        "share_of_first": _ratio(both, first),
        "share_of_second": _ratio(both, second),
        "overlap_mm3": _mm3(both, atlas),
        "first_mm3": _mm3(first, atlas),
        "second_mm3": _mm3(second, atlas),
        "compared_mm3": _mm3(overlap.compared_um3, atlas),
    }
    return dict.fromkeys(figures) if overlap.dice is None else figures


def columns_of(rows: Iterable[Row]) -> list[str]:
    """Return the columns of rows, in the order in which they first appear."""
    return list(dict.fromkeys(column for row in rows for column in row))


def _position(name: str, point: Points | None, atlas: Atlas) -> Row:
    point = np.full(3, np.nan) if point is None else point
    row = {f"{name}_{axis}_um": value for axis, value in enumerate(point.round(2).tolist())}
    if has_bregma(atlas):
        from_bregma = from_bregma_mm(atlas, point).round(3).tolist()
        row |= {f"{name}_{key}": mm for key, mm in zip(BREGMA_COLUMNS, from_bregma, strict=True)}
    return row


def _structure(structure: Structure | None) -> Row:
    if structure:
        name, acronym = structure.name, structure.acronym
        return {"structure_id": structure.id, "structure": name, "acronym": acronym}
    return {"structure_id": 0, "structure": "(no structure)", "acronym": ""}


def _side(atlas: Atlas, point: Points) -> Row:
    return {"hemisphere": HEMISPHERES[hemispheres_at(atlas, point[None])[0]]}


def _mm3(um3: float | None, atlas: Atlas) -> float | None:
    return um3 / 1e9 if um3 is not None and atlas.calibrated else None


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
