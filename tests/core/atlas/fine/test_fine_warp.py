"""The fine warp on cuts of the synthetic embryo, whose every pixel has a known place."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from registra.core.atlas.fine.assembly import reassemble
from registra.core.atlas.fine.grid import Elasticity, Grid, area_scales, unfold
from registra.core.atlas.fine.neighbours import follow_neighbours
from registra.core.atlas.fine.warp import (
    assess_mapping,
    fit_warp,
    match_when_warped,
    start_fit,
    survey_section,
)
from registra.core.atlas.placing.doubts import shift_plane
from registra.core.atlas.synthetic import phantom
from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid, resizing, rotation
from registra.core.geometry.sheet import Spline
from registra.core.geometry.transform import flat_section

SIZE = (225, 190)
GRID = pixel_grid(SIZE)
PLANE = phantom.example_plane().after(resizing(SIZE, phantom.SECTION_SIZE))
START = flat_section(PLANE)
TRUTH = START(GRID + 3 * np.sin(GRID[..., ::-1] / 25))
TRUTH += 50 * np.cos(GRID[..., :1] / 30) * PLANE.normal()


@pytest.fixture(scope="module")
def atlas():
    return phantom.phantom_atlas()


@pytest.fixture(scope="module")
def tissue(atlas):
    """The bent cut, in a stain that gives each structure a level of its own."""
    levels = np.random.default_rng(0).uniform(0, 0.5, len(atlas.structures) + 1)
    grey, labels = atlas.nearest(atlas.grey, TRUTH) / 255, atlas.labels_at(TRUTH)
    return find_tissue(ndimage.gaussian_filter(grey + levels[labels] * (labels > 0), 0.7))


def errors(transform, tissue):
    return np.linalg.norm(transform(GRID) - TRUTH, axis=2)[tissue.mask]


@pytest.mark.parametrize("kept", ["both", "labels", "grey"])
def test_a_bent_section_is_laid_on_the_anatomy(atlas, tissue, kept):
    if kept == "labels":
        atlas = replace(atlas, grey=(atlas.labels > 0) * np.uint8(128), synthetic_grey=True)
    elif kept == "grey":
        atlas = replace(atlas, labels=None)
    found = fit_warp(tissue, atlas, START).transform
    assert np.median(errors(START, tissue)) > 50
    assert np.median(errors(found, tissue)) < 25  # one voxel
    assert not len(found.folded_points(SIZE, 150))
    assert len(found.model_dump_json()) < 10_000


def test_the_sheet_is_drawn_through_a_landmark(atlas, tissue):
    target = TRUTH[95, 112] + 80 * PLANE.normal()
    pair = Landmark(source=(112, 95), target=target.tolist())
    found = fit_warp(tissue, atlas, START, landmarks=[pair]).transform
    assert np.linalg.norm(found(pair.source) - target) < 15


def test_neighbours_hand_on_their_bends_but_not_their_depth(atlas, tissue):
    own = survey_section(tissue, atlas, START)
    bends = 40 * np.cos(np.indices((12, 14))[1])
    rests = []
    for height in (0, 100):
        sheet = own.sheet.replace(relief=Spline.of(bends + height, (-20, -20), (20, 20), 0.1))
        fit = start_fit(tissue, atlas, START, keep_tilt=True)
        follow_neighbours(fit, [replace(own, sheet=sheet)])
        rests.append(fit.finest.evaluate(fit.rest[2])[fit.raster.tissue] * fit.raster.unit_um)
    assert rests[0].std() > 5 and abs(rests[0].mean()) < 2
    np.testing.assert_allclose(*rests, atol=2)


def test_the_right_plane_matches_best_once_warped(atlas, tissue):
    right, *wrong = (
        match_when_warped(tissue, atlas, shift_plane(START, depth)) for depth in (0, -500, 500)
    )
    assert right > max(wrong) + 0.2


def test_tissue_that_is_mapped_elsewhere_is_doubtful(atlas, tissue):
    def true(pixels):
        x, y = pixels.round().astype(int).clip(0, np.subtract(SIZE, 1)).T
        return TRUTH[y, x]

    assert assess_mapping(tissue, atlas, PLANE, true).doubtful_share < 0.02
    astray = assess_mapping(tissue, atlas, PLANE, lambda p: true(p + (p[:, 1:] > 120) * [45, 0]))
    doubtful = astray.is_doubtful(GRID)
    assert doubtful[135:][tissue.mask[135:]].mean() > 0.7
    assert doubtful[:80][tissue.mask[:80]].mean() < 0.2
    assert astray.worst[1] > 120


def test_a_rind_that_swung_out_is_put_back():
    places = pixel_grid((300, 300)) - 150
    hinge = np.array([0, -75.0])
    before = (places - hinge) @ rotation(np.radians(-15)) + hinge

    def radius(points):
        return np.hypot(points[..., 0] / 1.15, points[..., 1])

    rind = (radius(before) > 50) & (radius(before) < 75) & (before[..., 0] > 0)
    rind &= before[..., 1] < 45
    cut_away = (radius(places) > 50) & (places[..., 0] > 0) & (places[..., 1] < 45)
    core = (radius(places) < 75) & ~cut_away
    assert reassemble(find_tissue((radius(places) < 75) * 1.0)) is None
    warp = reassemble(find_tissue((rind | core) * 1.0)).warp
    misses = warp.forward(places[rind] + 150) - 150 - before[rind]
    assert np.percentile(np.linalg.norm(misses, axis=1), 90) < 4
    assert np.abs(warp.forward(np.array([[100.0, 150]])) - (100, 150)).max() < 0.5


def test_one_step_solves_an_elastic_problem():
    rng = np.random.default_rng(0)
    grid = Grid((20, 31), 2, 9)
    elasticity = Elasticity(grid, rng.uniform(0.1, 1, grid.shape), 0.4, 30)
    true, weights = rng.normal(size=(3, *grid.shape)), rng.uniform(1, 2, (20, 31))
    slope = grid.gather(weights * grid.evaluate(true)) + elasticity.gradient(true)
    curvature = np.multiply.outer([1, 0, 0, 1, 0, 1], weights)
    found = grid.solve(curvature, slope, np.stack([elasticity.hessian] * 3))
    np.testing.assert_allclose(found, true, atol=0.02)


def test_a_tangled_grid_is_unfolded():
    tangled = np.random.default_rng(0).normal(0, 9, (2, 12, 15))
    assert area_scales(tangled, 9)[0].min() < 0 < area_scales(unfold(tangled, 9), 9)[0].min()
