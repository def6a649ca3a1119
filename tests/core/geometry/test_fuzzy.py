import numpy as np
import pytest

from registra.core.base.errors import FitError
from registra.core.geometry.fuzzy import FuzzyWarp, Rules, cmeans_memberships, fuzzy_cmeans


def wave(points):
    return points + 4 * np.sin(points[:, ::-1] / 70)


def test_memberships_follow_the_inverse_squared_distance():
    memberships = cmeans_memberships(np.array([[1.0, 0]]), np.array([[0.0, 0], [3, 0]]))
    np.testing.assert_allclose(memberships, [[0.8, 0.2]])


def test_cmeans_finds_separate_clusters():
    centres = np.array([(0, 0), (40, 5), (90, 60)])
    points = (centres + np.random.default_rng(0).normal(size=(200, 3, 2))).reshape(-1, 2)
    found = fuzzy_cmeans(points, 3)
    np.testing.assert_allclose(found[found[:, 0].argsort()], centres, atol=0.3)
    with pytest.raises(FitError):
        fuzzy_cmeans(points[:2], 3)


@pytest.mark.parametrize(("shape", "tolerance"), [("gaussian", 0.1), ("cmeans", 0.3)])
def test_warp_recovers_a_known_one_at_unseen_points_and_fades_far_away(shape, tolerance):
    seen, unseen = np.random.default_rng(1).uniform((0, 0), (400, 250), (2, 600, 2))
    warp = FuzzyWarp.fit(Rules.covering(seen, 16, shape), seen, wave(seen), ridge=0.001)
    assert np.linalg.norm(warp.forward(unseen) - wave(unseen), axis=1).mean() < tolerance
    far = np.array([(-400.0, 100), (900, 700)])
    np.testing.assert_allclose(warp.forward(far), far, atol=1e-6)


def test_a_heavy_penalty_leaves_the_global_placement():
    points = np.random.default_rng(2).uniform(0, 300, (100, 2))
    warp = FuzzyWarp.fit(Rules.covering(points, 5), points, wave(points), ridge=1e8)
    np.testing.assert_allclose(warp.forward(points), points, atol=1e-3)
