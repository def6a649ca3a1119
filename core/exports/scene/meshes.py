"""Smooth triangle meshes around the atlas's body, its structures and other solids."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from ...analysis.reconstruction.solids import Solid
from ...atlas.body import body_at
from ...atlas.volume import Atlas
from ...base.types import Array, Mask

_MOST_VOXELS_READ = 12_000_000
_MOST_VOXELS_MESHED = 1_500_000
_BODY_SIDE = 132
_DRAFT_TRIANGLES = 9_000
_BLUR = 1.0
_LEVEL = 0.42
"""Under a half, since the blur would else wear thin layers and sharp corners away."""
_made: WeakKeyDictionary[Atlas, dict[int | None, "Mesh | None"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Mesh:
    """(n, 3) vertices in atlas µm, and (m, 3) triangles whose right-hand normals point outwards."""

    vertices: Array
    faces: Array

    @cached_property
    def face_vectors(self) -> Array:
        """Each triangle's outward normal, as long as twice its area."""
        first, second, third = self.vertices[self.faces.T]
        return np.cross(second - first, third - first)

    @cached_property
    def normals(self) -> Array:
        """The unit normal at each vertex."""
        sums = _add_up(self.faces.ravel(), self.face_vectors.repeat(3, 0), len(self.vertices))
        return np.asarray(sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12), np.float32)

    @cached_property
    def draft(self) -> "Mesh":
        """A coarser mesh, to draw while the view turns. Neighbouring vertices are merged."""
        if len(self.faces) <= _DRAFT_TRIANGLES:
            return self
        side = np.sqrt(np.linalg.norm(self.face_vectors, axis=1).sum() / _DRAFT_TRIANGLES)
        cells = ((self.vertices - self.vertices.min(axis=0)) // side).astype(np.int64)
        _, merged, counts = np.unique(cells @ (2**40, 2**20, 1), False, True, True)
        faces = merged[self.faces]
        vertices = _add_up(merged, self.vertices, len(counts)) / counts[:, None]
        return Mesh(vertices.astype(np.float32), faces[(faces != np.roll(faces, 1, 1)).all(axis=1)])


def atlas_mesh(atlas: Atlas, structure_id: int | None = None) -> Mesh | None:
    """Return the surface of a structure with its parts, or of the whole body. It is remembered."""
    made = _made.setdefault(atlas, {})
    if structure_id not in made:
        made[structure_id] = _mesh_of(atlas, structure_id)
    return made[structure_id]


def solid_mesh(solid: Solid) -> Mesh | None:
    """Return the surface within which a site or domain is at least about half its densest."""
    grid = solid.grid
    # Blurring across the sections rounds off the steps from one to the next.
    return enclose(solid.as_volume(), grid.voxel_um, grid.origin_um, 0.45 * solid.spacing_um)


def enclose(
    shares: Array | Mask,
    voxel_um: tuple[float, ...],
    origin_um: tuple[float, ...] = (0, 0, 0),
    blur_um: Array | float = 0,
) -> Mesh | None:
    """Return a closed surface around the filled voxels of a volume, or None if there are none."""
    from skimage.measure import block_reduce, marching_cubes

    spans = [np.flatnonzero(shares.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    if not len(spans[0]):
        return None
    box = shares[tuple(slice(span[0], span[-1] + 1) for span in spans)]
    stride = int(np.ceil(np.cbrt(box.size / _MOST_VOXELS_MESHED)))
    reduced = block_reduce(box, stride, np.mean, func_kwargs={"dtype": np.float32})
    blurs = np.maximum(np.divide(blur_um, voxel_um) / stride, _BLUR)
    margins = (2 * blurs + 1.5).astype(int)
    padded = np.pad(reduced, margins[:, None].repeat(2, axis=1))
    smooth = scipy.ndimage.gaussian_filter(padded, blurs, mode="constant", truncate=2)
    indices, faces, _, _ = marching_cubes(
        smooth, _LEVEL * smooth.max(), gradient_direction="ascent"
    )
    indices = (indices - margins) * stride + (stride - 1) / 2 + [span[0] for span in spans]
    return Mesh((indices * voxel_um + origin_um).astype(np.float32), faces.astype(np.intp))


def _mesh_of(atlas: Atlas, structure_id: int | None) -> Mesh | None:
    if structure_id is None:
        step = max(atlas.extent_um.max() / _BODY_SIDE, min(atlas.voxel_um))
        shape = tuple(np.ceil(atlas.extent_um / step).astype(int))
        points = np.moveaxis(np.indices(shape, np.float32), 0, -1) * np.float32(step)
        return enclose(scipy.ndimage.binary_fill_holes(body_at(atlas, points)), (step,) * 3)
    if atlas.labels is None:
        return None
    stride = int(np.ceil(np.cbrt(atlas.labels.size / _MOST_VOXELS_READ)))
    covered = atlas.structures.covered_by([structure_id])[atlas.labels[(np.s_[::stride],) * 3]]
    return enclose(covered, tuple(stride * side for side in atlas.voxel_um))


def _add_up(groups: Array, vectors: Array, count: int) -> Array:
    return np.column_stack([np.bincount(groups, column, count) for column in vectors.T])
