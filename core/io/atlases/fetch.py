"""The child process of a download: `fetch.py NAME WORK_FOLDER ATLAS_FOLDER`.

It has BrainGlobe's library fetch an atlas, and saves that in the library's 2.x folder layout.
"""

import json
import os
import sys
from pathlib import Path

import tifffile


def fetch(name: str, work: Path, folder: Path) -> None:
    """Download an atlas into `work`, and write its volumes and structures into `folder`."""
    os.environ["BRAINGLOBE_CONFIG_DIR"] = str(work)  # read at import
    from brainglobe_atlasapi import BrainGlobeAtlas

    volumes = {"reference": "template", "annotation": "annotation", "hemispheres": "hemispheres"}
    for file, attribute in volumes.items():
        # Opened anew for each volume, since the library keeps every one that it has read.
        atlas = BrainGlobeAtlas(name, brainglobe_dir=work, check_latest=False)
        if file != "hemispheres" or not atlas.metadata["symmetric"]:
            voxels = getattr(atlas, attribute)
            tifffile.imwrite(
                folder / f"{file}.tiff", voxels, photometric="minisblack", compression="zlib"
            )
            del voxels
    keys = ("id", "name", "acronym", "structure_id_path", "rgb_triplet")
    structures = [{key: structure[key] for key in keys} for structure in atlas.structures_list]
    (folder / "structures.json").write_text(json.dumps(structures))
    metadata = atlas.metadata | {"name": name, "orientation": atlas.orientation}
    (folder / "metadata.json").write_text(json.dumps(metadata))


if __name__ == "__main__":
    fetch(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
