import numpy as np
import pytest

from registra.core.atlas.series.trend import Observation, fit_trend, shared_normal
from registra.core.io.section_numbers import section_numbers

NUMBERS = [1, 2, 3, 5, 8, 9, 10, 14, 15, 16]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["b7_2568_s004.jpg", "b7_2567_s104.jpg"], [4, 104]),
        (["m_S02_ch1.tif", "m_s10_ch2.tif"], [2, 10]),
        (["a_10_x20.png", "a_2_x20.png"], [10, 2]),
        (["cut 1.jp2", "cut 2 (1).jp2", "cut 3.jp2", "overview.jp2"], [1, 2, 3, None]),
        (["m_s1_03.png", "m_s1_04.png"], [3, 4]),
        (["left.png", "right.png"], [None, None]),
        (["only_7.png"], [7]),
    ],
)
def test_numbers_come_from_names(names, expected):
    assert section_numbers(names) == expected


@pytest.mark.parametrize("spacing", [400, -400])
def test_the_trend_ignores_bad_sections_in_either_direction(spacing):
    seen = [Observation(n, 7000 + spacing * n + (3000 if n in (1, 9) else 0), 0.9) for n in NUMBERS]
    trend = fit_trend(seen, 13_000)
    np.testing.assert_allclose([trend.depth_of(s) - spacing * s.number for s in seen], 7000, atol=1)
    assert [s.number for s in seen if not trend.agrees_with(s)] == [1, 9]


def test_the_others_follow_anchors():
    shifts = {2: 300, 14: -300}
    seen = [Observation(n, 400 * n + shifts.get(n, 0), 1, n in shifts) for n in NUMBERS]
    trend = fit_trend(seen, 13_000)
    moves = {s.number: trend.depth_of(s) - 400 * s.number for s in seen}
    assert (moves[2], moves[14]) == pytest.approx((300, -300))
    assert moves[3] > 200 > abs(moves[8]) and moves[15] < -200
    assert all(trend.agrees_with(s) for s in seen)


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_sections_keep_their_depths(count):
    seen = [Observation(4, 1000, 0.9), Observation(9, 5200, 0.4)][:count]
    trend = fit_trend(seen, 13_000)
    assert [trend.depth_of(s) for s in seen] == pytest.approx([1000, 5200][:count])
    assert not trend.is_evidence


def test_the_shared_angle_ignores_faces_and_outliers():
    true = np.array([0.96, 0.28, 0])
    normals = np.array([true, -true, true, true, (0, 0, 1)])
    assert abs(shared_normal(normals, np.ones(5), np.ones(5), np.zeros(5)) @ true) > 0.9999


@pytest.mark.parametrize(("radius", "least", "most"), [(3000, 5, 8), (1000, 0, 0.5)])
def test_an_edit_tilts_the_series_only_as_far_as_its_size_warrants(radius, least, most):
    normals = np.array([(np.cos(np.radians(8)), np.sin(np.radians(8)), 0), *[(1, 0, 0)] * 9])
    normal = shared_normal(normals, np.ones(10), np.array([radius] + [3000] * 9), np.eye(10)[0])
    assert least <= np.degrees(np.arcsin(normal[1])) < most


@pytest.mark.parametrize("spacing", [300, -300])
@pytest.mark.parametrize("seed", range(5))
def test_lost_sections_make_a_jump_that_moves_no_section_far(spacing, seed):
    noise = np.random.default_rng(seed).normal(0, 60, 10)
    seen = [Observation(n, 7000 + spacing * (n + 4 * (n > 5)) + noise[n], 1) for n in range(1, 10)]
    trend = fit_trend(seen, 13_000)
    (jump,) = trend.jumps
    assert (jump.before, jump.after) == (5, 6)
    assert jump.size_um == pytest.approx(4 * spacing, abs=250)
    assert max(abs(trend.depth_of(s) - s.depth_um) for s in seen) < 200


@pytest.mark.parametrize("seed", range(5))
def test_noise_gaps_and_one_stray_section_make_no_jump(seed):
    rng = np.random.default_rng(seed)
    stray = rng.choice(NUMBERS)
    seen = [Observation(n, 300 * n + rng.normal(0, 90) + 1200 * (n == stray), 1) for n in NUMBERS]
    assert not fit_trend(seen, 13_000).jumps
