"""Writing the synthetic embryo and its section as files."""

import json
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from ..atlas.synthetic.phantom import NAME, example_section, phantom_atlas
from ..atlas.synthetic.phantom_anatomy import SHAPE, STRUCTURES


def write_example(folder: Path) -> tuple[Path, Path]:
    """Write the embryo in BrainGlobe's layout, and its section. Return the two paths."""
    atlas = phantom_atlas()
    assert atlas.labels is not None
    atlas_folder = folder / NAME
    atlas_folder.mkdir(parents=True, exist_ok=True)
    ids = STRUCTURES.ids.astype(np.uint32)[atlas.labels]
    tifffile.imwrite(atlas_folder / "reference.tiff", atlas.grey, compression="zlib")
    tifffile.imwrite(atlas_folder / "annotation.tiff", ids, compression="zlib")
    structures = [
        {
            "id": structure.id,
            "name": structure.name,
            "acronym": structure.acronym,
            "structure_id_path": [above.id for above in STRUCTURES.lineage(structure.id)],
            "rgb_triplet": structure.colour,
        }
        for structure in STRUCTURES
    ]
    metadata = {
        "name": NAME,
        "citation": "Synthetic: drawn by Registra. It is no anatomical reference.",
        "atlas_link": "",
        "species": "Mus musculus (synthetic embryo)",
        "symmetric": False,
        "resolution": atlas.voxel_um,
        "orientation": atlas.axes,
        "version": atlas.version,
        "stage": atlas.stage,
        "shape": SHAPE,
        "additional_references": [],
    }
    for name, content in (("structures", structures), ("metadata", metadata)):
        (atlas_folder / f"{name}.json").write_text(json.dumps(content, indent=1), "utf-8")
    section = folder / "synthetic_section.png"
    Image.fromarray(example_section()).save(section, compress_level=1)
    return atlas_folder, section
