import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from registra.core.atlas.learned.model import model_for
from registra.core.atlas.normals import random_normals
from registra.core.atlas.synthetic.phantom import (
    SECTION_SIZE,
    example_plane,
    example_section,
    phantom_atlas,
)
from registra.core.atlas.ticks import structures_cut
from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.data.placement import Ticks
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine, Plane
from registra.core.io.atlases import open_atlas
from registra.core.io.images import open_image


@pytest.fixture(scope="module")
def tissue():
    return find_tissue(np.asarray(Image.fromarray(example_section()).resize((300, 190))) / 255)


@pytest.fixture(scope="module")
def repacked():
    phantom = phantom_atlas()
    grey, labels = (v[::-1].transpose(2, 0, 1) for v in (phantom.grey, phantom.labels))
    return replace(phantom, grey=grey, labels=labels, voxel_um=(1, 1, 1), identity="repacked")


def miss_um(found, true, mask, size):
    pixels = pixel_grid(size, mask.shape[::-1])[mask]
    return np.linalg.norm(found.forward(pixels) - true.forward(pixels), axis=1).mean()


@pytest.mark.parametrize("mounting", ["as drawn", "face down", "upside down", "torn"])
def test_the_cnn_finds_the_whole_plane_of_the_example(tissue, mounting):
    grey, mask, true = tissue.grey, tissue.mask, example_plane()
    right, bottom = np.array(SECTION_SIZE) - 1
    if mounting == "face down":
        grey, mask = grey[:, ::-1], mask[:, ::-1]
        true = true.after(Affine(matrix=((-1, 0, right), (0, 1, 0))))
    elif mounting == "upside down":
        grey, mask = grey[::-1, ::-1], mask[::-1, ::-1]
        true = true.after(Affine(matrix=((-1, 0, right), (0, -1, bottom))))
    elif mounting == "torn":
        # The head goes. Without the tail, little would tell this side from the other.
        mask = mask & (np.arange(190)[:, None] > 55)
    belief = model_for(phantom_atlas()).belief(grey, mask, SECTION_SIZE)
    assert miss_um(belief.planes[0], true, mask, SECTION_SIZE) < 250
    assert belief.weights.sum() == pytest.approx(1)


def test_scores_prefer_the_true_plane(tissue):
    belief = model_for(phantom_atlas()).belief(tissue.grey, tissue.mask, SECTION_SIZE)
    true = example_plane()
    deeper = true.replace(origin=(true.origin + 500 * true.normal()).tolist())
    turned = true.after(Affine(matrix=((-1, 0, SECTION_SIZE[0]), (0, -1, SECTION_SIZE[1]))))
    scores = belief.score([true, deeper, turned])
    assert scores[0] > max(scores[1:]) + 1


def test_a_repacked_atlas_gets_answers_in_its_own_frame(tissue, repacked):
    phantom = phantom_atlas()
    original, found = (
        model_for(atlas).belief(tissue.grey, tissue.mask).planes[0] for atlas in (phantom, repacked)
    )
    matrix = original.array() / 25
    matrix[0] = (0, 0, 163) - matrix[0]
    assert miss_um(found, Plane.of(matrix[[2, 0, 1]]), tissue.mask, (300, 190)) < 0.5


def test_the_text_model_proposes_planes_that_hold_the_ticks(repacked):
    atlas, rng = repacked, np.random.default_rng(0)
    held = []
    for normal in random_normals(atlas, "any", rng, 30):
        visible = structures_cut(atlas, normal, normal @ atlas.centre_um, 0.005, 96)
        ticked = rng.permutation(visible)[:3].tolist()
        normals, offsets = model_for(atlas).text_proposals(Ticks(present=ticked), 4)
        cuts = [
            structures_cut(atlas, *plane, 0, 96) for plane in zip(normals, offsets, strict=True)
        ]
        held.append(any(set(ticked) <= set(cut) for cut in cuts))
    assert np.mean(held) >= 0.8


def test_nothing_to_go_by_gives_no_answer():
    model = model_for(phantom_atlas())
    belief = model.belief(np.zeros((50, 60), np.float32), np.zeros((50, 60), bool))
    assert belief.planes == ()
    assert belief.score([example_plane()]).tolist() == [-12]
    assert len(model.text_proposals(Ticks(), 3)[1]) == 0


@pytest.mark.parametrize("shape", [(1, 400), (400, 2), (6, 6), (200, 200)])
def test_odd_masks_give_finite_scores(shape):
    mask = np.ones(shape, bool)
    belief = model_for(phantom_atlas()).belief(np.zeros(shape, np.float32), mask)
    assert np.isfinite(belief.score([example_plane()])).all()


def test_finding_a_model_does_not_import_torch():
    code = "import sys, registra.core.workflows.atlas_training; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_allen_model_serves_the_allen_atlas_alone(shared_data):
    model = model_for(open_atlas(shared_data / "atlases/allen_mouse_50um"))
    assert model_for(open_atlas(shared_data / "atlases/embryo-grey/embryo.tif")) is None
    picture = open_image(shared_data / "sections/horizontal/horizontal.tiff")
    tissue = find_tissue(picture.read(max_side=400))
    belief = model.belief(tissue.grey, tissue.mask)
    plane = belief.planes[0]
    assert abs(plane.normal()[1]) > np.cos(np.radians(12))
    assert plane.forward(np.argwhere(tissue.mask)[:, ::-1])[:, 1].mean() == pytest.approx(
        2800, abs=500
    )

    mirrored = plane.array() * [[1], [1], [-1]] + np.outer((0, 0, 11390), (0, 0, 1))
    assert belief.score([Plane.of(mirrored)]) == pytest.approx(belief.score([plane]), abs=0.05)
