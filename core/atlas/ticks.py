"""What the structures that a person ticks say about a section's plane. It needs no training."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..base.caches import cached_arrays
from ..base.types import Array, Points
from ..data.placement import Orientation, Ticks
from ..geometry.stages import Plane
from .normals import random_normals, upright_axes
from .volume import Atlas

_POINTS = 256
_MOST_VOXELS = 12_000_000
_MISTAKES = 0.15
"""The share of ticks that are taken to be wrong. It bounds the harm that one can do."""
_INDEPENDENT_TICKS = 4
"""Neighbouring structures appear together, so many ticks are worth less than their sum."""
_TOLERANCE = 0.008  # of the atlas's length
_TRIED_PLANES = 3000


def tick_evidence(atlas: Atlas, planes: Sequence[Plane], ticks: Ticks) -> Array:
    """Return, for each plane, the log of how much likelier the ticks make it.

    Unticked structures are unknown, and a parent covers its children. Each tick moves the result
    by between -1.9 and about 3. With no usable ticks it is 0.
    """
    normals = np.array([plane.normal() for plane in planes]).reshape(-1, 3)
    offsets = np.array([plane.normal() @ plane.origin for plane in planes])
    return _evidence(atlas, normals, offsets, ticks, tick_tolerance_um(atlas))


def tick_tolerance_um(atlas: Atlas) -> float:
    """Return how far a structure may lie from a plane and still show in its section."""
    return float(_TOLERANCE * atlas.extent_um.max())


def planes_holding(
    atlas: Atlas, ticks: Ticks, orientation: Orientation | None, count: int
) -> tuple[Array, Array]:
    """Return up to `count` distinct planes that best hold the ticks, as normals and offsets.

    A point of the atlas lies in a plane if `normal @ point == offset`, in µm. There are none
    unless something that the atlas shows is ticked as present.
    """
    clouds = _clouds(atlas, ticks.present)
    if not clouds:
        return np.empty((0, 3)), np.empty(0)
    rng = np.random.default_rng(0)
    normals = random_normals(atlas, orientation, rng, _TRIED_PLANES)
    owners = (rng.integers(len(clouds), size=_TRIED_PLANES) + np.arange(3)[:, None]) % len(clouds)
    first, second, third = np.array(clouds)[owners, rng.integers(_POINTS, size=owners.shape)]
    if orientation == "any" or atlas.axes is None or (orientation is None and not atlas.is_brain):
        # Few random directions meet three small structures, so aim half the planes at them.
        aimed = np.cross(second - first, third - first)
        lengths = np.linalg.norm(aimed, axis=1)
        usable = (lengths > 0) & (np.arange(_TRIED_PLANES) % 2 == 0)
        normals[usable] = aimed[usable] / lengths[usable, None]
    offsets = np.einsum("ij,ij->i", normals, first).astype(float)
    evidence = _evidence(atlas, normals, offsets, ticks, 0.5 * max(atlas.voxel_um))
    order = np.argsort(-evidence, kind="stable")
    return distinct_planes(atlas, normals[order], offsets[order], count)


def distinct_planes(
    atlas: Atlas, normals: Array, offsets: Array, count: int
) -> tuple[Array, Array]:
    """Keep, in order, up to `count` planes that lie well apart from those kept before them."""
    length = atlas.extent_um.max()
    places = np.column_stack([normals / 5, (offsets - normals @ atlas.centre_um) / length])
    remaining = np.ones(len(places), bool)
    kept: list[int] = []
    while len(kept) < count and remaining.any():
        kept.append(int(remaining.argmax()))
        for sign in (1, -1):
            remaining &= np.linalg.norm(places - sign * places[kept[-1]], axis=1) > 0.02
    return normals[kept], offsets[kept]


def visible_structures(atlas: Atlas, plane: Plane, least_share: float = 0.0) -> list[int]:
    """Return the ids of the structures that a plane cuts, the largest first.

    `least_share` leaves out those that cover less than that share of the labelled area.
    """
    return structures_cut(atlas, plane.normal(), float(plane.normal() @ plane.origin), least_share)


def structures_cut(
    atlas: Atlas, normal: Array, offset: float, least_share: float = 0.0, samples: int = 256
) -> list[int]:
    """Do the same as `visible_structures` for a normal and an offset, on a grid of `samples`."""
    across, down, _ = upright_axes(normal)
    centre = atlas.centre_um + normal * (offset - normal @ atlas.centre_um)
    x, y = (
        np.linspace(-0.5, 0.5, samples)[:, None] * way * (np.abs(way) @ atlas.extent_um)
        for way in (across, down)
    )
    areas = np.bincount(atlas.labels_at(centre + x + y[:, None]).ravel())
    areas[0] = 0
    order = np.argsort(-areas, kind="stable")
    shown = order[areas[order] > least_share * areas.sum()]
    return [int(shown_id) for shown_id in atlas.structures.ids[shown]]


def structure_points(atlas: Atlas, structure_id: int) -> Points | None:
    """Return points spread evenly through a structure and its children, or None if it has none."""
    if atlas.labels is None or structure_id not in atlas.structures:
        return None
    samples = _label_samples(atlas)
    members = np.flatnonzero(atlas.structures.covered_by([structure_id]) & (samples["voxels"] > 0))
    if not members.size:
        return None
    shares = np.cumsum(samples["voxels"][members])
    owners = members[np.searchsorted(shares, (np.arange(_POINTS) + 0.5) / _POINTS * shares[-1])]
    return np.asarray(
        samples["indices"][owners, np.arange(_POINTS)] * np.array(atlas.voxel_um, "f4")
    )


def drawn_structures(atlas: Atlas, structure_ids: Sequence[int]) -> list[int]:
    """Return those of the structures that have voxels in the atlas, each once."""
    unique = dict.fromkeys(structure_ids)
    return [each for each in unique if structure_points(atlas, each) is not None]


def _clouds(atlas: Atlas, structure_ids: Sequence[int]) -> list[Points]:
    clouds = (structure_points(atlas, ticked) for ticked in dict.fromkeys(structure_ids))
    return [cloud for cloud in clouds if cloud is not None]


def _evidence(atlas: Atlas, normals: Array, offsets: Array, ticks: Ticks, blur_um: float) -> Array:
    present, absent = _clouds(atlas, ticks.present), _clouds(atlas, ticks.absent)
    evidence = np.zeros(len(normals))
    for cloud in present:
        # A tick on a small structure says more, since fewer planes hold it by chance.
        width = np.sqrt(12 * cloud.var(axis=0) + (4 * blur_um) ** 2)
        chance = np.clip(np.mean(width / atlas.extent_um), 0.05, 1)
        seen = -np.expm1(-3 * _fullness(cloud, normals, offsets, blur_um))
        evidence += np.log(_MISTAKES + (1 - _MISTAKES) * seen / chance)
    for cloud in absent:
        # A person may well overlook a structure that the plane only grazes.
        obvious = -np.expm1(-3 * np.square(_fullness(cloud, normals, offsets, blur_um)))
        evidence += np.log1p(-(1 - _MISTAKES) * obvious)
    return np.asarray(evidence / np.sqrt(max(1, (len(present) + len(absent)) / _INDEPENDENT_TICKS)))


def _fullness(cloud: Points, normals: Array, offsets: Array, blur_um: float) -> Array:
    """Return each plane's cut of a structure, relative to a typical cut in that direction."""
    heights = normals.astype(np.float32) @ cloud.T - offsets.astype(np.float32)[:, None]
    thickness = np.sqrt(12 * heights.var(axis=1, keepdims=True))
    # The points are only a sample, so the kernel must span the gaps between them.
    blur = np.maximum(np.float32(blur_um), thickness / 60)
    near = np.exp(-np.minimum(np.square(heights / blur) / 2, 30)).mean(axis=1)
    return np.asarray(near * np.sqrt(1 + np.square(thickness / blur)[:, 0] / (2 * np.pi)))


@lru_cache(2)
def _label_samples(atlas: Atlas) -> dict[str, Array]:
    """Return each label's number of voxels, and random `indices` of them."""

    def build() -> dict[str, Array]:
        assert atlas.labels is not None
        stride = int(np.ceil((atlas.labels.size / _MOST_VOXELS) ** (1 / 3)))
        labels = np.ascontiguousarray(atlas.labels[::stride, ::stride, ::stride])
        inside = np.flatnonzero(labels)
        by_label = np.r_[inside[labels.take(inside).argsort(kind="stable")], 0]
        voxels = np.bincount(labels.take(inside), minlength=len(atlas.structures) + 1)
        draws = np.random.default_rng(0).random((len(voxels), _POINTS)) * voxels[:, None]
        picked = by_label[(voxels.cumsum() - voxels)[:, None] + draws.astype(np.intp)]
        indices = np.stack(np.unravel_index(picked, labels.shape), axis=-1) * stride
        return {"voxels": voxels, "indices": indices.astype(np.uint16)}

    return cached_arrays(f"label samples 1 {len(atlas.structures)} {atlas.identity}", build)
