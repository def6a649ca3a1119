"""The child process of a download: `fetch.py NAME WORK_FOLDER ATLAS_FOLDER`.

It has BrainGlobe's library fetch an atlas, and saves that in the library's 2.x folder layout.
"""

import csv
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import tifffile


def fetch(name: str, work: Path, folder: Path) -> None:
    """Download an atlas into `work`, and write its volumes and structures into `folder`."""
    os.environ["BRAINGLOBE_CONFIG_DIR"] = str(work)  # read at import
    from brainglobe_atlasapi import BrainGlobeAtlas, core

    # The library's last release for Python 3.11 reads parent ids as 16 bits. Allen's need 32.
    core.load_structures_from_csv = read_terminology
    volumes = {"reference": "template", "annotation": "annotation", "hemispheres": "hemispheres"}
    for file, attribute in volumes.items():
        # The atlas is reopened for each volume, since the library keeps every one that it has read.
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


def read_terminology(path: Path) -> list[dict[str, Any]]:
    """Return the structures in BrainGlobe's `terminology.csv`, as its library holds them."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            {
                "id": int(row["identifier"]),
                "name": row["name"],
                "acronym": row["abbreviation"],
                "structure_id_path": list(
                    map(int, re.findall(r"\d+", row["root_identifier_path"]))
                ),
                "rgb_triplet": list(bytes.fromhex(row["color_hex_triplet"].lstrip("#"))),
            }
            for row in csv.DictReader(file)
        ]


if __name__ == "__main__":
    fetch(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
