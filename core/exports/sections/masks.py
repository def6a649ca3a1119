"""Label masks at the image's full size."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.errors import InputError
from ...base.progress import Progress, silent
from ...base.types import Array
from ...io.tables.csv_writing import write_csv
from ...project.project import Project
from ...project.section import Section
from .sampling import (
    each_exported,
    geometry_of,
    labels_of,
    pixels_a_voxel,
    provenance,
    structure_ids,
)

MAX_MASK_PIXELS = 40_000_000_000
_TILE = 512


def write_label_masks(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write each section's structure ids as a tiled TIFF, and `structures.csv` to name them."""
    labels_of(atlas)
    out.mkdir(parents=True, exist_ok=True)
    ids, about, written = structure_ids(atlas), provenance(atlas), []
    for section, stem, share in each_exported(project, progress):
        width, height = geometry_of(section)[1]
        if width * height > MAX_MASK_PIXELS:
            reason = (
                f"a mask of {width:,} × {height:,} pixels is past the limit of {MAX_MASK_PIXELS:,}."
            )
            raise InputError(section.source.path, reason)
        content = io.BytesIO()
        tifffile.imwrite(
            content,
            (ids[tile] for tile in _label_tiles(section, atlas, share)),
            shape=(height, width),
            dtype=ids.dtype,
            tile=(_TILE, _TILE),
            compression="zlib",
            compressionargs={"level": 2},
            maxworkers=1,
            description=json.dumps({key: about[key] for key in ("atlas", "atlas_version")}),
            metadata=None,
        )
        written.append(out / f"{stem}_labels.tif")
        write_atomically(written[-1], content.getvalue())
    rows = (
        [s.id, s.name, s.acronym, s.parent, *s.colour, *about.values()] for s in atlas.structures
    )
    columns = ["id", "name", "acronym", "parent_id", "r", "g", "b", *about]
    write_csv(out / "structures.csv", columns, rows)
    return [*written, out / "structures.csv"]


def _label_tiles(section: Section, atlas: Atlas, progress: Progress) -> Iterator[Array]:
    width, height = geometry_of(section)[1]
    step = 2 ** int(np.log2(np.clip(pixels_a_voxel(section, atlas) / 3, 1, 32)))
    for top in range(0, height, _TILE):
        for left in range(0, width, _TILE):
            progress(top / height, f"Drawing the labels of {section.source.path.name}")
            yield _label_tile(section, atlas, left, top, step)


def _label_tile(section: Section, atlas: Atlas, left: int, top: int, step: int) -> Array:
    """Map a lattice finer than the voxels, then every pixel of the cells that a border crosses."""
    nodes = np.arange(0, _TILE + 1, step)
    lattice = atlas.labels_at(section.map(np.stack(np.meshgrid(left + nodes, top + nodes), -1)))
    first = lattice[:-1, :-1]
    if step == 1:
        return first
    mixed = (first != lattice[1:, :-1]) | (first != lattice[:-1, 1:]) | (first != lattice[1:, 1:])
    tile = first.repeat(step, axis=0).repeat(step, axis=1)
    rows, columns = np.nonzero(mixed.repeat(step, axis=0).repeat(step, axis=1))
    tile[rows, columns] = atlas.labels_at(
        section.map(np.column_stack([left + columns, top + rows]))
    )
    return tile
