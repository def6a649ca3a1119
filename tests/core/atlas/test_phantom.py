import json

import numpy as np
import tifffile
from PIL import Image

from registra.core.atlas.synthetic.phantom import SECTION_SIZE, example_plane, phantom_atlas
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.transform import flat_section
from registra.core.workflows.example_atlas import write_example


def test_the_twenty_structures_are_drawn():
    atlas = phantom_atlas()
    drawn = {atlas.structures.at(index).name for index in np.unique(atlas.labels)[1:]}
    assert len(drawn - {"embryo"}) == 20
    assert {"telencephalon", "forelimb bud apical ectodermal ridge", "somite"} <= drawn


def test_no_mirror_maps_the_embryo_onto_itself():
    labels = phantom_atlas().labels
    mirrored = labels[:, :, ::-1]
    for shift in range(-12, 13):
        other = np.roll(mirrored, shift, axis=2)
        assert (labels == other)[labels > 0].mean() < 0.85


def test_the_written_section_is_the_written_atlas_cut_at_the_true_plane(tmp_path):
    folder, section = write_example(tmp_path)
    atlas = phantom_atlas()
    assert "synthetic" in json.loads((folder / "metadata.json").read_text())["name"]
    ids = tifffile.imread(folder / "annotation.tiff")
    assert np.array_equal(ids, atlas.structures.ids[atlas.labels])
    points = flat_section(example_plane())(pixel_grid(SECTION_SIZE))
    cut = atlas.nearest(tifffile.imread(folder / "reference.tiff"), points)
    stain = np.asarray(Image.open(section).convert("L"))
    assert np.corrcoef(cut.ravel(), stain.ravel())[0, 1] < -0.9
