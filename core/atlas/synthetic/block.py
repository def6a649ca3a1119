"""An atlas made ready for cutting many synthetic sections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage

from ...base.errors import RegistraError
from ...base.types import Array, Mask
from ..display.cut import background_level
from ..volume import Atlas

_LONGEST_SIDE = 300
_CLOUD_POINTS = 10_000
_TREE_LEVELS = 8

# All that a pixel needs lies side by side, so that cutting costs one look-up.
VOXEL = np.dtype(
    {
        "names": ["label", "grey", "packed", "part", "cavity"],
        "formats": ["u2", "u1", "u1", "u1", "u1"],
        "itemsize": 8,
    }
)
"""`grey` is 0 outside the tissue. `packed` marks layers of densely packed cells, `part` numbers
the parts of a brain that come apart on a slide, and `cavity` is the nearness of a ventricle."""

# Kinds of brain tissue that stains tell apart, by the names of a structure and its ancestors.
_KINDS = {
    "fibres": r"fib(er|re) tracts|white matter",
    "ventricles": r"ventricular system|ventricle$",
    "plexus": r"choroid plexus|subependymal",
    "sparse": r"layer 1$|molecular layer|olfactory nerve layer",
    "packed": r"granul(e cell|ar) layer|pyramidal layer|medial habenula|pontine gray",
    "cerebrum": r"^cerebrum$|^telencephalon$",
    "cerebellum": r"^cerebellum$",
    "bulbs": r"^(main |accessory )?olfactory bulb$",
    "horn": r"^ammon's horn$|^cornu ammonis",
    "olfactory": r"^piriform (area|cortex)$|^olfactory tubercle$",
    "folia": r"^cerebellar cortex$",
}


@dataclass(frozen=True, eq=False)
class Block:
    """A reduced copy of an atlas, with what restaining needs to know.

    Attributes
    ----------
    voxels
        Records of `VOXEL`, with an empty border.
    corner_um
        The position of the first voxel in the atlas.
    cloud
        (3, n) random points of the tissue, in µm.
    ancestors
        (levels, labels): each label's ancestor at each depth of the tree, or the label itself.
    kinds
        For each kind of brain tissue, which labels are of it.
    typical
        Each label's mean log grey.
    """

    atlas: Atlas
    voxels: Array
    voxel_um: Array
    corner_um: Array
    cloud: Array
    ancestors: Array
    kinds: dict[str, Mask]
    typical: Array

    def at(self, points_um: Sequence[Array]) -> Array:
        """Return the nearest voxels to points, given as an array for each axis."""
        flat = np.zeros(points_um[0].shape, np.int32)
        for along, corner, step, count in zip(
            points_um,
            self.corner_um.tolist(),
            self.voxel_um.tolist(),
            self.voxels.shape,
            strict=True,
        ):
            flat *= count
            flat += ((along - (corner - step / 2)) / step).clip(0, count - 1).astype(np.int32)
        return self.voxels.view(np.uint64).take(flat).view(VOXEL)


@lru_cache(1)
def block_of(atlas: Atlas) -> Block:
    """Prepare an atlas for synthesis. It takes a few seconds, and the last one is kept."""
    finest = atlas.extent_um.max() / _LONGEST_SIDE
    strides = np.ceil(finest / np.array(atlas.voxel_um)).astype(int)
    reduced = tuple(slice(None, None, stride) for stride in strides)
    grey = np.abs(atlas.grey[reduced].astype(np.int16) - background_level(atlas))
    labels = np.zeros(grey.shape, "u2") if atlas.labels is None else np.array(atlas.labels[reduced])
    fully_labelled = atlas.labels is not None and (atlas.is_brain or atlas.synthetic_grey)
    tissue = labels > 0 if fully_labelled else ndimage.uniform_filter(grey, 2) > 18
    if tissue.sum() < 1000:
        raise RegistraError(f"The atlas {atlas.name} holds too little tissue to cut sections from.")
    box = ndimage.find_objects(tissue.view(np.uint8))[0]
    grey, labels, tissue = (np.pad(volume[box], 1) for volume in (grey, labels, tissue))
    voxel_um = strides * np.array(atlas.voxel_um)
    corner_um = (np.array([side.start for side in box]) - 1) * voxel_um

    voxels = np.zeros(grey.shape, VOXEL)
    voxels["grey"], voxels["label"] = np.maximum(grey, 1) * tissue, labels * tissue
    ancestors, kinds = _tree_tables(atlas)
    if atlas.is_brain and fully_labelled:
        _add_brain_anatomy(voxels, voxel_um, kinds)
    inside = np.flatnonzero(tissue)
    counts = np.bincount(labels.ravel()[inside], minlength=ancestors.shape[1])
    sums = np.bincount(labels.ravel()[inside], log_grey(grey.ravel()[inside]), len(counts))
    rng = np.random.default_rng(0)
    cloud = np.column_stack(np.unravel_index(rng.choice(inside, _CLOUD_POINTS), grey.shape))
    cloud = (cloud + rng.uniform(-0.5, 0.5, cloud.shape)) * voxel_um + corner_um
    typical = (sums / np.maximum(counts, 1)).astype(np.float32)
    return Block(
        atlas, voxels, voxel_um, corner_um, cloud.T.astype("f4", "C"), ancestors, kinds, typical
    )


def log_grey(grey: Array) -> Array:
    """Return the logarithm in which stains are mixed. It is 0 for a middling grey."""
    return np.asarray(np.log((grey.astype(np.float32) + 20) / 140))


def _tree_tables(atlas: Atlas) -> tuple[Array, dict[str, Mask]]:
    tree = atlas.structures
    ancestors = np.zeros((_TREE_LEVELS, len(tree) + 1), np.intp)
    for index, structure in enumerate(tree, 1):
        line = [tree.index(above.id) for above in tree.lineage(structure.id)]
        ancestors[:, index] = (line[1:_TREE_LEVELS] + [index] * _TREE_LEVELS)[:_TREE_LEVELS]
    kinds = {
        kind: tree.covered_by(s.id for s in tree if atlas.is_brain and re.search(p, s.name.lower()))
        for kind, p in _KINDS.items()
    }
    return ancestors, kinds


def _packed_layers(voxels: Array, voxel_size: Array, kinds: dict[str, Mask]) -> Array:
    """Find the packed layers that dominate a Nissl stain, which atlases seldom label.

    Nuclei are dim in an autofluorescence template, so these layers are its dark bands. Lengths
    are fractions of the brain's.
    """
    packed = np.zeros(voxels.shape, np.uint8)
    for kind in ("horn", "folia", "bulbs", "olfactory"):
        for tight in ndimage.find_objects(kinds[kind].view(np.uint8)[voxels["label"]]):
            box = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in tight)
            labels, grey = voxels["label"][box], voxels["grey"][box].astype(np.float32)
            region = kinds[kind][labels]
            core = ndimage.binary_erosion(region)
            width = (0.006 if kind == "horn" else 0.017) / voxel_size
            level, share = (
                ndimage.gaussian_filter(core * values, width, truncate=2.5)
                for values in (grey, np.float32(1))
            )
            dim = np.clip((1 - grey * share / (level + 1e-3)) / 0.05, 0, 1)
            white, depth = (
                ndimage.distance_transform_edt(~other, voxel_size)
                for other in (kinds["fibres"][labels], labels <= 1)
            )
            if kind == "horn":  # the pyramidal layer is the dark band nearest the alveus
                layer = dim * core * (white < 0.024)
            elif kind == "folia":  # the granular layer clings to the white matter
                layer = np.maximum(dim, np.clip((0.017 - white) / 0.006, 0, 1)) * (depth > 0.008)
            elif kind == "bulbs":
                layer = dim * (depth > 0.004)
            else:  # layer 2 of the olfactory cortex
                layer = 0.7 * np.exp(-np.square((depth - 0.02) / 0.005))
            packed[box][region] = 255 * layer[region]
    return packed


def _add_brain_anatomy(voxels: Array, voxel_um: Array, kinds: dict[str, Mask]) -> None:
    labels = voxels["label"]
    voxel_size = voxel_um / (voxel_um * labels.shape).max()
    voxels["packed"] = _packed_layers(voxels, voxel_size, kinds)
    ventricles = kinds["ventricles"].astype(np.float32)[labels]
    nearness = ndimage.gaussian_filter(ventricles, 0.012 / voxel_size, truncate=2.5)
    voxels["cavity"] = 255 * np.sqrt(nearness.clip(0, 1))

    # Fibres and ventricles go with the nearest grey matter.
    parts = np.select([kinds[k] for k in ("bulbs", "cerebellum", "cerebrum")], [3, 2, 1], 0)
    parts = parts.astype(np.uint8)[labels]
    undecided = (kinds["fibres"] | kinds["ventricles"])[labels] | (labels <= 1)
    nearest = ndimage.distance_transform_edt(
        undecided[::2, ::2, ::2], return_distances=False, return_indices=True
    )
    filled = parts[::2, ::2, ::2][tuple(nearest)][np.ix_(*(np.arange(n) // 2 for n in parts.shape))]
    voxels["part"] = np.where(undecided, filled, parts)
