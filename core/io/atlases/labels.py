"""Label volumes: telling them from grey ones, and turning their ids into small indices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...atlas.structures import Structure, StructureTree
from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress
from ...base.types import Array
from .names import default_colour
from .volumes import slabs

MAX_STRUCTURES = 2**16 - 1


def looks_like_labels(voxels: Array, expected: bool) -> bool:
    """Whether a volume is whole numbers in flat patches, as no scan of tissue is.

    A smooth or enlarged scan has flat patches too, but its neighbouring patches have near values.
    Such a volume is rejected unless its name or a table made labels `expected`.
    """
    lines = np.array(voxels[:: -(-len(voxels) // 48), :: -(-voxels.shape[1] // 48)])
    values, ranks, counts = np.unique(lines, return_inverse=True, return_counts=True)
    if values[0] < 0 or not np.array_equal(values, np.round(values)):
        return False
    tissue = ranks != counts.argmax()
    steps = np.abs(np.diff(ranks))[tissue[..., 1:] & tissue[..., :-1]]
    if not steps.any():
        return expected or len(values) > 1
    if expected:
        return bool(np.mean(steps == 0) > 0.4)
    return bool(np.mean(steps == 0) > 0.6 and steps[steps > 0].mean() > 0.15 * len(values))


def ids_in(voxels: Array, path: Path, progress: Progress) -> list[int]:
    """Return the ids that a label volume uses, without the background."""
    stored = voxels.T if voxels.flags.f_contiguous else voxels
    found = np.zeros(0, voxels.dtype)
    for slab in slabs(stored.shape, progress, "Listing the labels"):
        found = np.union1d(found, _runs(stored[slab])[0])
        if len(found) > MAX_STRUCTURES:
            raise InputError(path, f"it has more labels than the limit of {MAX_STRUCTURES:,}.")
    if not (np.isfinite(found) & (found >= 0) & (found < 2**63) & (found == found.round())).all():
        raise InputError(path, "labels must be whole numbers from 0. Was it interpolated?")
    return [int(value) for value in found if value]


def tree_for(ids: Sequence[int], named: Sequence[Structure], path: Path) -> StructureTree:
    """Return the named structures, followed by one for each id that the table lacks."""
    unnamed = sorted(set(ids) - {structure.id for structure in named})
    if len(named) + len(unnamed) > MAX_STRUCTURES:
        raise InputError(path, f"it has more structures than the limit of {MAX_STRUCTURES:,}.")
    extra = [Structure(id_, f"Label {id_}", colour=default_colour(id_)) for id_ in unnamed]
    return StructureTree([*named, *extra])


def ids_to_indices(voxels: Array, tree: StructureTree, progress: Progress) -> Array:
    """Return a volume of ids as indices into `tree`."""
    order = np.argsort(tree.ids).astype(np.uint16)
    labels = scratch_array(voxels.shape, np.uint16)
    for slab in slabs(voxels.shape, progress, "Indexing the labels"):
        values, lengths = _runs(voxels[slab])
        indices = order[np.searchsorted(tree.ids[order], values.astype(np.int64))]
        labels[slab] = np.repeat(indices, lengths).reshape(labels[slab].shape)
    return labels


def _runs(voxels: Array) -> tuple[Array, Array]:
    """Return the value and length of each run. Labels have far fewer runs than voxels."""
    flat = voxels.ravel()
    starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
    return flat[starts], np.diff(starts, append=len(flat))
