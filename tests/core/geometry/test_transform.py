import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import AffineTransform

from registra.core.geometry.fuzzy import FuzzyWarp, Rules
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine, LandmarkWarp, PiecewiseAffine, Plane, RowShift
from registra.core.geometry.transform import Transform, flat_section

SIZE = (300, 120)
seeds = st.integers(0, 10_000)


def random_stages(rng):
    points = rng.uniform((0, 0), SIZE, (200, 2))
    moved = points + 3 * np.sin(points[:, ::-1] / 50 + rng.uniform(0, 6, 2))
    corners = np.array([(-90, -90), (400, -90), (-90, 220), (400, 220), (100, 50), (200, 70)])
    return (
        RowShift(shifts=rng.normal(0, (2, 0.1), (SIZE[1], 2)).tolist()),
        FuzzyWarp.fit(Rules.covering(points, 6), points, moved, 0.1),
        PiecewiseAffine(sources=corners, targets=corners + rng.normal(0, 3, corners.shape)),
        LandmarkWarp.through(corners[4:], corners[4:] + rng.normal(0, 4, (2, 2)), 80),
        Affine.of(np.array([[-2, 0.3, 40], [0.2, 7, -5]]) + rng.normal(0, 0.1, (2, 3))),
        Plane.of(rng.normal(size=(3, 3)) + np.eye(3) * 5),
    )


def chain(*stages):
    return Transform(source="section_px", target="atlas_um", stages=stages)


@given(seeds)
def test_a_chain_of_every_stage_inverts_and_survives_saving(seed):
    rng = np.random.default_rng(seed)
    transform, points = chain(*random_stages(rng)), rng.uniform((0, 0), SIZE, (50, 2))
    np.testing.assert_allclose(transform.inverse()(transform(points)), points, atol=1e-4)
    assert transform.inverse().inverse() == transform
    for each in (transform, transform.inverse()):
        assert Transform.model_validate_json(each.model_dump_json()) == each


def test_affine_agrees_with_scikit_image():
    theirs = AffineTransform(scale=(2, -3), rotation=0.4, shear=0.1, translation=(5, 9))
    points = pixel_grid((4, 3)).reshape(-1, 2)
    np.testing.assert_allclose(Affine.of(theirs.params).forward(points), theirs(points))


def test_composition_checks_frames():
    double = Affine.of(np.diag([2, 3, 1]))
    first = Transform(source="scan_px", target="localizer_px", stages=(double,))
    second = Transform(source="localizer_px", target="fundus_px", stages=(double,))
    both = first.then(second)
    assert (both.source, both.target) == ("scan_px", "fundus_px")
    assert both([1, 1]).tolist() == [4, 9]
    with pytest.raises(ValueError, match="cannot follow"):
        second.then(first)


def test_shapes_are_kept_and_undefined_points_stay_undefined():
    transform = chain(*random_stages(np.random.default_rng(0)))
    assert transform(pixel_grid(SIZE)).shape == (120, 300, 3)
    assert transform(np.empty((0, 2))).shape == (0, 3)
    assert np.isnan(transform([(np.nan, 1), (5000, 5000)])).all()


def test_a_point_off_the_plane_maps_back_to_its_projection():
    plane = Plane(origin=(100, 10, 20), across=(0, 0, 2), down=(0, 5, 0))
    np.testing.assert_allclose(flat_section(plane).inverse()([170, 25, 28]), [4, 3])


def test_row_shift_keeps_a_gap_between_b_scans():
    gap = RowShift(shifts=[(0, 0), (0, 0), (4, 3), (4, 3)])
    assert gap.forward(np.array([[10.0, 1], [10, 2]])).tolist() == [[10, 1], [14, 5]]


def test_a_mirror_is_no_fold_but_crossed_landmarks_are():
    mirror = Affine.of(np.diag([-1, 1, 1]))
    assert not len(chain(mirror).folded_points(SIZE))
    pair = np.array([(100.2, 50.3), (101.2, 50.3)])
    assert len(chain(LandmarkWarp.through(pair, pair[::-1], 2)).folded_points(SIZE))


def test_pixel_centres_of_a_reduced_image():
    assert pixel_grid((4, 2), (2, 1)).tolist() == [[[0.5, 0.5], [2.5, 0.5]]]
