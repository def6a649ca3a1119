"""Does PyNutil, given our VisuAlign export, put points in the structures that we report?

    python -m benchmarks.pynutil_agreement PYTHON [PROJECT]

PYTHON is the interpreter of an environment that has PyNutil. PROJECT is an output folder of
`registra place` in the 25 µm Allen atlas; without it, the shared VisuAlign alignment is used.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from registra.core.atlas.sides import hemispheres_at
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array
from registra.core.exports.sections.quint import write_visualign
from registra.core.exports.sections.sampling import is_exported
from registra.core.io.alignments.files import read_series
from registra.core.io.atlases import open_atlas, open_linked
from registra.core.project.imported_alignments import read_alignment
from registra.core.project.project import Project
from registra.core.project.storage import load_project

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
POINTS_A_SECTION = 4000
INTERIOR_VOXELS = 2

# Runs in PyNutil's environment. It gets the atlas as BrainGlobe holds it, and turns it itself.
PYNUTIL = """
import sys, types, numpy as np, pandas as pd, PyNutil
folder = sys.argv[1]
given = np.load(f"{folder}/given.npz")
sides = np.full(given["ids"].shape, 2, np.uint8)
sides[..., sides.shape[2] // 2 :] = 1
structures = [{"id": int(i), "name": str(i), "rgb_triplet": [0, 0, 0]} for i in given["known"]]
atlas = types.SimpleNamespace(
    annotation=given["ids"], hemispheres=sides, structures_list=structures,
    atlas_name="allen", resolution=(25, 25, 25),
)
columns = ["X", "Y", "image_width", "image_height", "section number"]
alignment = PyNutil.read_alignment(f"{folder}/export.json")
table = pd.DataFrame(given["points"], columns=columns)
found = PyNutil.xy_to_coords(table, alignment, atlas, return_orientation="lpi").points
volume = PyNutil.io.atlas_loader.process_atlas_volume(given["ids"])
voxels = np.clip(np.floor(found.points).astype(int), 0, np.array(volume.shape) - 1)
np.savez(f"{folder}/found.npz", labels=found.labels, sides=found.hemi_labels,
         at_coordinates=volume[tuple(voxels.T)])
"""


def main() -> None:
    """Print the shares of points on which the two programs agree."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("project", nargs="?", type=Path)
    arguments = parser.parse_args()
    atlas: Atlas = open_atlas(DATA / "atlases" / "allen-25um-nrrd")
    if arguments.project:
        project = load_project(arguments.project)
        assert project.atlas is not None
        atlas = open_linked(project.atlas)
    else:
        alignment = DATA / "formats" / "visualign" / "AMBA_oblique_nonlin_new.json"
        project = Project(sections=tuple(read_alignment(alignment, atlas)))
    with tempfile.TemporaryDirectory() as folder:
        write_visualign(project, atlas, Path(folder, "export.json"))
        slices = read_series(Path(folder, "export.json")).slices
        table, points_um = _points(project, atlas, [entry.nr or 0 for entry in slices])
        ids = atlas.structures.ids.astype(np.uint32)
        assert atlas.labels is not None
        as_brainglobe = atlas.labels[..., :: -1 if atlas.axes == "asl" else 1]
        np.savez(Path(folder, "given.npz"), ids=ids[as_brainglobe], known=ids[1:], points=table)
        subprocess.run([arguments.python, "-c", PYNUTIL, folder], check=True)
        found = dict(np.load(Path(folder, "found.npz")))
    ours, interior = ids[atlas.labels_at(points_um)], _interior(atlas, points_um)
    markers = [len(entry.markers) for entry in slices]
    print(f"{len(ours)} points in {len(slices)} sections, with up to {max(markers)} markers each")
    shares = {
        "the structure at PyNutil's coordinates is ours": found["at_coordinates"] == ours,
        "PyNutil's own label is ours": found["labels"] == ours,
        "  and is the structure at its own coordinates": found["labels"] == found["at_coordinates"],
        f"  on the {interior.mean():.0%} of interior points": (found["labels"] == ours)[interior],
        "the side is ours": found["sides"] == hemispheres_at(atlas, points_um),
    }
    for claim, agrees in shares.items():
        print(f"{agrees.mean():8.2%}  {claim}")


def _points(project: Project, atlas: Atlas, numbers: list[float]) -> tuple[Array, Array]:
    """Return PyNutil's table of random points in the brain, by section number, and our places."""
    random = np.random.default_rng(0)
    rows, places = [], []
    sections = zip(numbers, filter(is_exported, project.sections), strict=True)
    for number, section in sorted(sections, key=lambda pair: pair[0]):
        assert section.size is not None
        pixels = random.random((POINTS_A_SECTION, 2)) * section.size - 0.5
        pixels = pixels[atlas.labels_at(section.map(pixels)) > 0]
        places.append(section.map(pixels))
        # PyNutil counts pixels from their corners.
        rows.append(np.hstack([pixels + 0.5, np.tile([*section.size, number], (len(pixels), 1))]))
    return np.concatenate(rows), np.concatenate(places)


def _interior(atlas: Atlas, points_um: Array) -> Array:
    """Return whether each point has only its own structure within a few voxels."""
    cube = np.ones((2 * INTERIOR_VOXELS + 1,) * 3)
    steps = (np.argwhere(cube) - INTERIOR_VOXELS) * np.array(atlas.voxel_um)
    around = np.array([atlas.labels_at(points_um + step) for step in steps])
    return np.asarray((around == around[0]).all(axis=0))


if __name__ == "__main__":
    main()
