"""The OME-Zarr pyramids in which BrainGlobe 3 keeps its volumes."""

from pathlib import Path

import numpy as np

from ...base.caches import scratch_array
from ...base.errors import InputError
from ...base.progress import Progress
from ...base.types import Array, Triple
from ..text import read_json
from .volumes import Volume, check_shape

_INCOMPLETE = "its download was interrupted. Fetch it again with `registra atlas download`."
_FLAT_END_SHARE = 0.05


def level_at(pyramid: Path, voxel_um: Triple) -> Path:
    """Return the folder of the level with this voxel size. A pyramid's scales are in mm."""
    (multiscale, *_) = read_json(pyramid / "zarr.json")["attributes"]["ome"]["multiscales"]
    for level in multiscale["datasets"]:
        if np.allclose(np.multiply(level["coordinateTransformations"][0]["scale"], 1e3), voxel_um):
            return pyramid / str(level["path"])
    raise InputError(pyramid, f"it has no level at {voxel_um[0]:g} µm.")


def is_fetched(path: Path) -> bool:
    """Whether a file exists, or a level has any voxels: BrainGlobe fetches those on first use."""
    return path.is_file() or (path / "c").is_dir()


def zarr_volume(path: Path) -> Volume:
    """Open one level."""
    import zarr

    stored = zarr.open_array(path, mode="r")
    shape, chunk = check_shape(path, stored.shape), stored.chunks

    def load(progress: Progress) -> Array:
        voxels = scratch_array(shape, stored.dtype)
        for start in range(0, shape[0], chunk[0]):
            progress(start / shape[0], f"Reading {path.parent.name}")
            voxels[start : start + chunk[0]] = stored[start : start + chunk[0]]
        if not is_fetched(path) or _lacks_a_chunk(path, voxels, stored.shards or chunk):
            raise InputError(path.parent, _INCOMPLETE)
        return voxels

    return Volume(path, shape, load)


def _lacks_a_chunk(path: Path, voxels: Array, chunk: tuple[int, ...]) -> bool:
    """Whether the tissue ends flat against a missing chunk, which Zarr would read as empty."""
    for index in np.ndindex(*-(-np.array(voxels.shape) // chunk)):
        if not path.joinpath("c", *map(str, index)).exists():
            box = [slice(i * side, (i + 1) * side) for i, side in zip(index, chunk, strict=True)]
            for axis, along in enumerate(box):
                for beside in (along.start - 1, along.stop):
                    if 0 <= beside < voxels.shape[axis]:
                        face = voxels[(*box[:axis], beside, *box[axis + 1 :])]
                        if np.count_nonzero(face) > _FLAT_END_SHARE * face.size:
                            return True
    return False
