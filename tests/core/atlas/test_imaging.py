"""Crops, other views and hemispheres, cut from an atlas so that the right answer is known."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from registra.benchmarks.atlas_cases import distance_um
from registra.benchmarks.atlas_swings import swing_cortex
from registra.core.analysis.section_tissue import section_tissue
from registra.core.atlas.fine.warp import assess_mapping
from registra.core.atlas.matcher.labels import explained_by_labels
from registra.core.atlas.placing.placement import place_tissue
from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.synthetic import phantom
from registra.core.atlas.tissue.halves import complete_half
from registra.core.atlas.tissue.segmentation import find_tissue, is_one_body
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.stages import Affine
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section
from registra.core.workflows.sections import place, refine_from


@pytest.fixture(scope="module")
def allen(shared_data):
    return open_atlas(shared_data / "atlases" / "allen_mouse_50um")


def cut(atlas, view, distance, size, pixel_um, shift=(0, 0), **angles):
    plane = plane_at(Pose(standard_views(atlas)[view], distance, **angles), atlas, size, pixel_um)
    true = plane.after(Affine.of(np.column_stack([np.eye(2), shift]))).forward(pixel_grid(size))
    at = np.moveaxis(true / atlas.voxel_um, -1, 0)
    return ndimage.map_coordinates(atlas.grey, at, float, order=1) / 255, true


def saved(folder, pixels, **fields):
    Image.fromarray(np.uint8(255 * pixels)).save(folder / "section.png")
    return Section(id="s", source=Source(path=folder / "section.png"), **fields)


def test_a_crop_of_a_shrunken_brain_is_found_by_its_pixel_size(allen, tmp_path):
    grey, true = cut(allen, 0, 7600, (150, 130), 24, (-60, 50), pitch=3, roll=115)
    section = place(saved(tmp_path, 1 - 0.8 * grey, pixel_um=21.5), allen, None)
    assert (section.verdict().status, section.automatic.is_crop) == ("ok", True)
    assert distance_um(section.map(pixel_grid((150, 130))), true, allen) < 80
    refined = refine_from(section, allen, section.base.plane)
    assert distance_um(refined(pixel_grid((150, 130))), true, allen) < 80


def test_a_mirrored_round_crop_is_found_in_an_asymmetric_atlas(tmp_path):
    atlas = phantom.phantom_atlas()
    grey, true = cut(atlas, 1, 1100, (120, 120), 14, (20, -30), roll=50, mirrored=True)
    inside = np.linalg.norm(pixel_grid((120, 120)) - 59.5, axis=2) < 60
    section = place(saved(tmp_path, (0.2 + 0.8 * grey) * inside, pixel_um=14), atlas, "sagittal")
    misses = np.linalg.norm(section.map(pixel_grid((120, 120))) - true, axis=2)
    assert misses[inside].mean() < 40


def test_a_round_field_of_view_is_not_taken_for_a_small_section(allen, shared_data, tmp_path):
    path = shared_data / "sections" / "immunostain" / "641_2002_2568_NM01_s109.jpg"
    offsets = pixel_grid((260, 260)) - 129.5
    at = (318, 198) + offsets @ rotation(np.radians(32.9384))
    with Image.open(path) as whole:
        channels = np.moveaxis(np.asarray(whole) / 255, -1, 0)
    disc = np.dstack([ndimage.map_coordinates(each, at.T[::-1], order=1).T for each in channels])
    disc[np.linalg.norm(offsets, axis=2) > 130] = 0
    section = place(saved(tmp_path, disc, pixel_um=13.52), allen, None)
    assert section.map([[130, 130]])[0, 0] == pytest.approx(7740, abs=400)


def test_a_crop_with_no_pixel_size_asks_for_one(allen, tmp_path):
    grey, _ = cut(allen, 0, 7600, (120, 120), 24, (-60, 20))
    verdict = place(saved(tmp_path, grey), allen, "coronal").verdict()
    assert (verdict.status, "give its pixel size" in verdict.message) == ("check", True)


@pytest.mark.parametrize(("view", "distance"), [(1, 4300), (2, 3200)])
def test_other_views_are_found_without_being_named(allen, view, distance):
    grey, true = cut(allen, view, distance, (260, 260), 60, yaw=4, roll=70)
    placement = place_tissue(find_tissue(grey), allen)
    assert placement.verdict.status == "ok"
    found = placement.transform(pixel_grid((260, 260)))
    assert distance_um(found[grey > 0.1], true[grey > 0.1], allen) < 100


def test_a_hemisphere_is_completed_across_its_cut():
    x, y = np.moveaxis(pixel_grid((300, 240)) - (150, 120), -1, 0)
    across, along = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x
    oval = np.hypot(across / 110, along / 75) < 1
    whole, to_whole = complete_half(find_tissue(1.0 * (oval & (across > 0))))
    assert whole.mask.sum() == pytest.approx(oval.sum(), rel=0.04)
    centre = np.argwhere(whole.mask).mean(axis=0)[::-1]
    assert np.linalg.norm(to_whole.forward(np.array([[150, 120]])) - centre) < 3


def test_several_sections_in_one_picture_are_pointed_out(allen, tmp_path):
    row = np.hstack([cut(allen, 0, at, (130, 100), 95)[0] for at in (5000, 7000, 9000)])
    verdict = place(saved(tmp_path, row), allen, "coronal").verdict()
    assert (verdict.status, "seems to hold 3 sections" in verdict.message) == ("check", True)


def test_touching_sections_and_neighbours_at_the_edge_are_not_one_body():
    def disc(x, radius=45):
        return np.linalg.norm(pixel_grid((260, 140)) - (x, 70), axis=2) < radius

    assert is_one_body(find_tissue(1.0 * disc(70)))
    assert not is_one_body(find_tissue(1.0 * (disc(70) | disc(157))))
    assert not is_one_body(find_tissue(1.0 * (disc(70) | disc(262, 30) | disc(-8, 25))))


def test_a_picture_that_was_saved_again_is_read_again(tmp_path):
    square = np.zeros((90, 120))
    square[20:60, 20:50] = np.random.default_rng(0).uniform(0.6, 1, (40, 30))
    left, right = (section_tissue(saved(tmp_path, each)).mask for each in (square, square[:, ::-1]))
    assert left[40, 35] and right[40, -35] and not right[40, 35]


def test_the_tissue_beside_an_open_tear_is_doubtful(allen):
    size = (240, 180)
    grey, true = cut(allen, 0, 7300, size, 50)
    tissue = allen.labels_at(true) > 0
    swing = swing_cortex((grey * tissue)[..., None], tissue, true, allen, np.random.default_rng(4))
    torn = find_tissue(swing.pixels)
    plane = plane_at(Pose(standard_views(allen)[0], 7300), allen, torn.size, 50)
    trust = assess_mapping(torn, allen, plane, plane.forward)
    doubtful = trust.is_doubtful(pixel_grid(torn.size))
    assert doubtful[swing.turned].mean() > 0.8
    sides = np.sign(pixel_grid(torn.size)[..., 0] - torn.size[0] / 2)
    assert doubtful[swing.tissue & (sides == -np.median(sides[swing.turned]))].mean() < 0.25


def test_labels_explain_any_stain_only_in_its_own_plane():
    labels = phantom.phantom_atlas().labels
    voxels = np.argwhere(labels[:, :, 52] > 0)
    stain = np.random.default_rng(0).normal(size=labels.max() + 1)[labels[*voxels.T, 52]]
    stain = torch.tensor((stain - stain.mean()) / stain.std())
    planes = [np.column_stack([voxels, np.full(len(voxels), at)]).T for at in (52, 56, 64)]
    volume, cells = torch.tensor(labels.astype(int)), torch.tensor(np.array(planes, float))
    right, near, far = explained_by_labels(volume, cells, stain)
    assert right > 0.95 and right - 0.1 > near > far
