import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.ndimage import map_coordinates

from registra.core.geometry.sheet import DenseWarp, Sheet, Spline
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import Transform

PLANE = Plane(origin=(900, 10, 20), across=(1, 0, -9), down=(2, 11, 0))


def spline(coefficients):
    return Spline.of(np.asarray(coefficients, float), (-10, 5), (20, 15), 0.01)


def curved(rng, size=2):
    x, y, height = (spline(rng.normal(0, scale, (7, 9))) for scale in (size, size, 100))
    stages = DenseWarp(x=x, y=y), Sheet.over(PLANE, height, PLANE.normal())
    return Transform(source="section_px", target="atlas_um", stages=stages)


def test_a_spline_agrees_with_scipy():
    row = np.array([3, -1, 4, 1, -5, 9, 2.0])
    x = np.linspace(0.5, 5.5, 40)
    ours = spline([row] * 3)(np.column_stack([x * 20 - 10, np.full(40, 20)]))
    np.testing.assert_allclose(ours, BSpline(np.arange(10) - 1.5, row, 2)(x), atol=1e-9)


@given(st.integers(0, 1000))
def test_a_sheet_inverts_and_survives_saving(seed):
    rng = np.random.default_rng(seed)
    transform, points = curved(rng), rng.uniform(-50, 200, (30, 2))
    np.testing.assert_allclose(transform.inverse()(transform(points)), points, atol=1e-4)
    assert Transform.model_validate_json(transform.model_dump_json()) == transform


def test_a_mirror_carries_the_relief_with_it():
    rng = np.random.default_rng(0)
    transform, points = curved(rng), rng.uniform(0, 100, (30, 2))
    mirror = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 500.0]])
    expected = transform(points) * (1, 1, -1) + (0, 0, 500)
    np.testing.assert_allclose(transform.mapped(mirror)(points), expected)


def test_a_dense_warp_knows_where_it_folds():
    assert not len(curved(np.random.default_rng(0)).folded_points((160, 100)))
    assert len(curved(np.random.default_rng(0), 30).folded_points((160, 100)))


def test_damaged_coefficients_are_refused():
    with pytest.raises(ValueError, match="damaged"):
        spline(np.eye(3)).replace(nodes=(4, 4))


def test_a_spline_is_scipys_quadratic_one_and_is_held_beyond_its_grid():
    rng = np.random.default_rng(0)
    nodes = rng.integers(-50, 50, (4, 7)).astype(float)
    points = rng.uniform(-60, 260, (500, 2))
    at = ((points - (20, 10)) / (25, 21)).clip(-1, (7, 4)).T[::-1] + 2
    expected = map_coordinates(np.pad(nodes, 2, "edge"), at, order=2, prefilter=False)
    assert Spline.of(nodes, (20, 10), (25, 21), 0.5)(points) == pytest.approx(expected)
