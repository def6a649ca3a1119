import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.base.errors import FitError
from registra.core.geometry.landmarks import Landmark, fitted, refined
from registra.core.geometry.stages import Affine, Plane
from registra.core.geometry.transform import Transform, flat_section

SIZE = (512, 128)
SCAN = Transform(
    source="scan_px", target="fundus_px", stages=(Affine(matrix=((1, 0, 50), (0, -4, 700))),)
)
SECTION = flat_section(Plane(origin=(900, 10, 20), across=(1, 0, -9), down=(2, 11, 0)))
PLACES = np.array([(30.0, 20), (480, 35), (200, 110), (330, 70)])


def pairs(sources, targets):
    return [Landmark(source=s, target=t) for s, t in zip(sources, targets.tolist(), strict=True)]


@pytest.mark.parametrize("base", [SCAN, SECTION])
@given(seed=st.integers(0, 1000), count=st.integers(1, 50))
def test_the_result_passes_through_its_landmarks(base, seed, count):
    rng = np.random.default_rng(seed)
    sources = rng.uniform((0, 0), SIZE, (count, 2))
    targets = base(sources + rng.normal(0, 2, sources.shape))
    np.testing.assert_allclose(
        refined(base, pairs(sources, targets), SIZE)(sources), targets, atol=0.1
    )


def test_a_landmark_acts_locally_and_not_at_all_when_off():
    (landmark,) = pairs(PLACES[:1], SCAN(PLACES[:1]) + 6)
    np.testing.assert_array_equal(refined(SCAN, [landmark], SIZE)(PLACES[1]), SCAN(PLACES[1]))
    assert refined(SCAN, [landmark.replace(active=False)], SIZE) == SCAN


@pytest.mark.parametrize(
    ("count", "linear"),
    [(1, [[1, 0], [0, 1]]), (2, [[0.8, -0.9], [0.9, 0.8]]), (3, [[-1.2, 0.3], [0.1, 0.7]])],
)
def test_landmarks_alone_give_a_shift_a_similarity_or_an_affine_map(count, linear):
    def move(points):
        return points @ np.transpose(linear) + (12, -7)

    for base, truth in ((SCAN, move(SCAN(PLACES))), (SECTION, SECTION(move(PLACES)))):
        result = fitted(base, pairs(PLACES[:count], truth[:count]), SIZE)
        np.testing.assert_allclose(result(PLACES), truth, atol=1e-6)


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "Add a pair"), ([(5, 5), (5, 5)], "one point"), ([(0, 0), (9, 9), (20, 20)], "one line")],
)
def test_degenerate_landmarks_get_a_message(sources, message):
    with pytest.raises(FitError, match=message):
        fitted(SCAN, pairs(sources, PLACES[: len(sources)]), SIZE)
