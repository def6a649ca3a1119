"""From an atlas's files to the arrays that are cached: 8-bit grey, label indices, and facts."""

import hashlib
import re
from dataclasses import replace

import numpy as np

from ...atlas.structures import Structure, StructureTree
from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress, portion
from ...base.types import Array, Frozen, Triple
from .allen import ccf_grid
from .domains import domain_volume, on_grid_of
from .emapa import with_emapa_tree
from .files import AtlasFiles
from .formats import open_volume
from .grey import scale_grey, synthetic_grey
from .labels import ids_in, ids_to_indices, looks_like_labels, tree_for
from .names import read_structures
from .volumes import Volume, slabs


class Facts(Frozen):
    """What is known of an atlas only once its voxels have been read."""

    digest: str
    structures: tuple[Structure, ...]
    voxel_um: Triple | None
    axes: str | None
    is_ccf: bool
    synthetic_grey: bool
    woolz_origin: tuple[int, ...] | None


def convert_atlas(files: AtlasFiles, progress: Progress) -> dict[str, Array]:
    """Return `grey`, `facts` as JSON bytes, and `labels` and `hemispheres` if the atlas has any."""
    grey = open_volume(files.grey) if files.grey else None
    labels = open_volume(files.labels) if files.labels else None
    named: list[Structure] = []
    if files.domains:
        labels, named = domain_volume(files.domains, portion(progress, 0, 0.1))
    arrays = {}
    if not files.domains and not (grey and labels) and (lone := grey or labels):
        lone = _load_voxels(lone, portion(progress, 0, 0.1))
        is_labels = looks_like_labels(lone.voxels(), expected=bool(labels or files.table))
        grey, labels = (None, lone) if is_labels else (lone, None)
    if grey:
        voxels = grey.voxels(portion(progress, 0.1, 0.3))
        arrays["grey"] = scale_grey(voxels, grey.path, portion(progress, 0.3, 0.45))
        del voxels
    tree = StructureTree()
    if labels:
        arrays["labels"], tree = _labels(files, grey, labels, named, portion(progress, 0.45, 0.8))
    main = grey or labels
    if main is None:
        raise InputError(files.name, "the atlas has no volume.")
    if files.hemispheres:
        arrays["hemispheres"] = _hemispheres(open_volume(files.hemispheres), main, progress)
    digest = _digest(arrays, tree, portion(progress, 0.8, 0.85))
    ccf = ccf_grid(arrays["labels" if labels else "grey"], files.axes or main.axes)
    if grey is None:
        arrays["grey"] = synthetic_grey(arrays["labels"], tree, portion(progress, 0.85, 1))
    facts = Facts(
        digest=digest,
        structures=tuple(tree),
        voxel_um=ccf.voxel_um if ccf else main.voxel_um or (labels.voxel_um if labels else None),
        axes=ccf.axes if ccf else main.axes,
        is_ccf=ccf is not None,
        synthetic_grey=grey is None,
        woolz_origin=main.woolz_origin,
    )
    progress(1, "Saving the atlas's cache")
    return arrays | {"facts": np.frombuffer(facts.model_dump_json().encode(), np.uint8)}


def _load_voxels(volume: Volume, progress: Progress) -> Volume:
    """Return the volume with its voxels read, so that they are not read twice."""
    voxels = volume.voxels(progress)
    return replace(volume, load=lambda progress: voxels)


def _labels(
    files: AtlasFiles,
    grey: Volume | None,
    labels: Volume,
    named: list[Structure],
    progress: Progress,
) -> tuple[Array, StructureTree]:
    # A table's ids do not apply to domains that each came in a file of their own.
    if files.table and len(files.domains) <= 1:
        named = read_structures(files.table)
    if files.ontology and named:
        stage = re.match(r"TS(\d+)", files.stage)
        named = with_emapa_tree(named, files.ontology, int(stage[1]) if stage else None)
    voxels = labels.voxels(portion(progress, 0, 0.5))
    if grey:
        voxels = on_grid_of(grey, labels, voxels)
    ids = ids_in(voxels, labels.path, portion(progress, 0.5, 0.7))
    if not ids and grey is None:
        raise InputError(labels.path, "the volume is blank: it has no labels.")
    tree = tree_for(ids, named, labels.path)
    return ids_to_indices(voxels, tree, portion(progress, 0.7, 1)), tree


def _hemispheres(sides: Volume, main: Volume, progress: Progress) -> Array:
    voxels = on_grid_of(main, sides, sides.voxels(portion(progress, 0.8, 0.8)))
    hemispheres = scratch_array(main.shape, np.uint8)
    hemispheres[...] = voxels
    return hemispheres


def _digest(arrays: dict[str, Array], tree: StructureTree, progress: Progress) -> str:
    digest = hashlib.sha256(tree.ids.tobytes())
    for name, array in arrays.items():
        digest.update(f"{name}{array.shape}".encode())
        for slab in slabs(array.shape, progress, "Identifying the atlas"):
            digest.update(array[slab].data)
    return digest.hexdigest()
