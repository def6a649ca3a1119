import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.base.errors import FitError
from registra.core.geometry.landmarks import (
    Landmark,
    bend_through,
    fit_to_landmarks,
    imply_mirror,
    radii_in_force,
)
from registra.core.geometry.pixels import rotation
from registra.core.geometry.stages import Affine, LandmarkWarp, Plane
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
        bend_through(base, pairs(sources, targets), SIZE)(sources), targets, atol=0.1
    )


def test_a_landmark_acts_locally_and_not_at_all_when_off():
    (landmark,) = pairs(PLACES[:1], SCAN(PLACES[:1]) + 6)
    np.testing.assert_array_equal(bend_through(SCAN, [landmark], SIZE)(PLACES[1]), SCAN(PLACES[1]))
    assert bend_through(SCAN, [landmark.replace(active=False)], SIZE) == SCAN


@pytest.mark.parametrize(
    ("count", "linear"),
    [(1, [[1, 0], [0, 1]]), (2, [[0.8, -0.9], [0.9, 0.8]]), (3, [[-1.2, 0.3], [0.1, 0.7]])],
)
def test_landmarks_alone_give_a_shift_a_similarity_or_an_affine_map(count, linear):
    def move(points):
        return points @ np.transpose(linear) + (12, -7)

    for base, truth in ((SCAN, move(SCAN(PLACES))), (SECTION, SECTION(move(PLACES)))):
        result = fit_to_landmarks(base, pairs(PLACES[:count], truth[:count]), SIZE)
        np.testing.assert_allclose(result(PLACES), truth, atol=1e-6)


@pytest.mark.parametrize(
    ("sources", "message"),
    [([], "Add a pair"), ([(5, 5), (5, 5)], "one point"), ([(0, 0), (9, 9), (20, 20)], "one line")],
)
def test_degenerate_landmarks_get_a_message(sources, message):
    with pytest.raises(FitError, match=message):
        fit_to_landmarks(SCAN, pairs(sources, PLACES[: len(sources)]), SIZE)


def moved_um(landmarks, pixels):
    return np.linalg.norm(bend_through(SECTION, landmarks, SIZE)(pixels) - SECTION(pixels), axis=-1)


def test_a_short_drag_on_a_section_leaves_tissue_a_millimetre_away_alone():
    (drag,) = pairs([(200, 60)], SECTION([(200 + 170 / 9.06, 60)]))
    millimetre_away = (200 - 1000 / 9.06, 60)
    assert moved_um([drag], drag.source) == pytest.approx(170, abs=1)
    assert moved_um([drag], millimetre_away) == 0
    assert moved_um([drag.replace(radius=3000)], millimetre_away) > 50


def test_each_landmark_keeps_the_radius_that_it_was_given():
    sources = np.array([(100.0, 60), (400, 60)])
    left, right = pairs(sources, SECTION(sources + 3))
    landmarks = [left.replace(radius=300), right.replace(radius=900)]
    bent = bend_through(SECTION, landmarks, SIZE)
    np.testing.assert_allclose(radii_in_force(bent, landmarks), [300, 900])
    aside = moved_um(landmarks, np.add(sources, (0, 320 / SECTION.plane.pixel_um())))
    assert aside[0] == 0 < aside[1]


def test_many_landmarks_map_as_the_sum_of_their_bumps():
    rng = np.random.default_rng(0)
    sources, points = rng.uniform((0, 0), SIZE, (2, 300, 2))
    points[0] = np.nan
    warp = LandmarkWarp.through(sources, sources + np.sin(sources / 40), rng.uniform(20, 30, 300))
    bumps = [
        LandmarkWarp(centres=[centre], weights=[weight], reach=reach).forward(points) - points
        for centre, weight, reach in zip(warp.centres, warp.weights, warp.reach, strict=True)
    ]
    np.testing.assert_allclose(warp.forward(points), points + sum(bumps))


def test_two_landmarks_may_share_a_point_only_if_they_agree():
    one, other = pairs(PLACES[[0, 0]], SECTION(PLACES[0] + [(2, 0), (0, 2)]))
    np.testing.assert_allclose(bend_through(SECTION, [one, one], SIZE)(one.source), one.target)
    with pytest.raises(FitError, match="end apart"):
        bend_through(SECTION, [one, other], SIZE)


def test_only_mirrored_pairs_off_one_line_imply_a_mirror():
    rng = np.random.default_rng(0)
    base = flat_section(Plane(origin=(900, 0, 0), across=(0, 0, 10), down=(0, 12, 0)))

    def implied(sources, matrix):
        targets = base(sources @ matrix.T + rng.normal(0, 8, sources.shape))
        ends = zip(sources.tolist(), targets.tolist(), strict=True)
        return imply_mirror(base, [Landmark(source=s, target=t) for s, t in ends])

    for angle in rng.uniform(0, 2 * np.pi, 30):
        triangle = np.array([(0, 0), (400, 50), (150, 300)]) + rng.normal(0, 30, (3, 2))
        line = np.array([(0, 0), (200, 3), (400, 0.0)])
        assert not implied(triangle, rotation(angle))
        assert implied(triangle, rotation(angle) * (-1, 1))
        assert not implied(triangle[:2], rotation(angle) * (-1, 1))
        assert not implied(line, rotation(angle) * (-1, 1))
