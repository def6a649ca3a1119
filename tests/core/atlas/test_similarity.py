from dataclasses import replace

import numpy as np
import pytest

from registra.core.atlas.display.cut import cut_through
from registra.core.atlas.display.similarity import Comparison
from registra.core.atlas.pose import pose_of
from registra.core.atlas.synthetic.phantom import SECTION_SIZE, example_plane, phantom_atlas
from registra.core.atlas.volume import Atlas
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section

TRUTH = flat_section(example_plane())
STAINS = {
    "same": lambda grey: grey,
    "inverted": lambda grey: 1 - grey,
    "folded": lambda grey: np.abs(grey - 0.55) * 1.8,
}


def true_cut():
    return cut_through(phantom_atlas(), TRUTH, SECTION_SIZE)


def similarity(grey, mask, ignored=None, atlas=None):
    comparison = Comparison(grey, mask, SECTION_SIZE, ignored)
    atlas = atlas or phantom_atlas()
    return comparison.to(cut_through(atlas, TRUTH, SECTION_SIZE, comparison.samples))


@pytest.mark.parametrize("stain", STAINS)
def test_the_curve_peaks_at_the_true_distance_under_any_stain(stain):
    atlas, cut = phantom_atlas(), true_cut()
    pose = pose_of(TRUTH.plane, atlas)
    comparison = Comparison(STAINS[stain](cut.grey / 255), cut.tissue, SECTION_SIZE)
    distances, scores = comparison.by_distance(atlas, TRUTH, steps=16)
    assert distances[scores.argmax()] == pytest.approx(pose.distance)
    assert scores.max() > 3 * scores[np.abs(distances - pose.distance) > 250].max()


def test_polarity_does_not_change_the_score():
    cut = true_cut()
    grey = cut.grey / 255
    score = similarity(grey, cut.tissue).score
    assert score > 0.85
    assert similarity(1 - grey, cut.tissue).score == pytest.approx(score, abs=0.02)
    light = replace(phantom_atlas(), grey=255 - phantom_atlas().grey)
    assert similarity(grey, cut.tissue, atlas=light).score == pytest.approx(score, abs=0.02)


def test_noise_and_an_empty_slide_score_low_and_background_is_not_scored():
    cut = true_cut()
    noise = np.random.default_rng(0).random(cut.grey.shape)
    found = similarity(noise, np.ones_like(cut.tissue))
    assert found.score < 0.1
    blank = similarity(noise * 0, np.zeros_like(cut.tissue))
    assert blank.score == 0
    assert np.isnan(blank.map[0, 0])


def test_a_plane_that_only_grazes_the_specimen_scores_low():
    # Restaining then turns the whole section as black as the empty atlas around the graze.
    grey, labels = np.zeros((3, 100, 100), np.uint8), np.zeros((3, 100, 100), np.uint16)
    labels[:, 45:55, 45:55] = 1
    atlas = Atlas("graze", grey, "graze", labels=labels)
    plane = Plane(origin=(1, 0, 0), across=(0, 0, 1), down=(0, 1, 0))
    texture = np.random.default_rng(0).random((100, 100))
    comparison = Comparison(texture, np.ones((100, 100), bool), (100, 100))
    cut = cut_through(atlas, flat_section(plane), (100, 100), comparison.samples)
    assert comparison.to(cut).score < 0.02


def test_damage_is_left_out():
    cut = true_cut()
    torn = np.zeros_like(cut.tissue)
    torn[:, : torn.shape[1] // 2] = True
    grey, mask = cut.grey / 255 * ~torn, cut.tissue & ~torn
    assert similarity(grey, mask).score == pytest.approx(mask.sum() / cut.tissue.sum(), abs=0.1)
    painted_out = similarity(grey, mask, torn)
    assert painted_out.score > 0.85
    assert np.isnan(painted_out.map[:, : painted_out.map.shape[1] // 2 - 1]).all()
