import numpy as np
import pytest
from scipy import stats

from registra.core.analysis.groups.statistics import NOTES, compare_groups


def split(*sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return [labels == group for group in range(len(sizes))]


def test_two_groups_get_scipys_answers_with_missing_animals_left_out():
    rng = np.random.default_rng(0)
    values = rng.normal(100, 10, (11, 60))
    values[5:, :10] += 60
    values[rng.integers(11, size=60), np.arange(60)] = np.nan
    found = compare_groups(values, split(5, 6))
    right = stats.ttest_ind(values[5:], values[:5], equal_var=False, nan_policy="omit")
    np.testing.assert_allclose(found.p, right.pvalue)
    np.testing.assert_allclose([found.low, found.high], right.confidence_interval())
    np.testing.assert_allclose(found.q, stats.false_discovery_control(right.pvalue))
    np.testing.assert_allclose(found.sd[0], np.nanstd(values[:5], axis=0, ddof=1))
    assert (found.n.sum(axis=0) == 10).all() and (found.q[:10] < 0.05).all()


def test_three_groups_get_welchs_analysis_of_variance():
    values = np.random.default_rng(1).normal(0, [[1]] * 4 + [[3]] * 8, (12, 20))
    right = stats.f_oneway(values[:4], values[4:7], values[7:], equal_var=False)
    found = compare_groups(values, split(4, 3, 5))
    np.testing.assert_allclose(found.p, right.pvalue)
    assert np.isnan(found.difference).all()


@pytest.mark.parametrize(
    ("values", "sizes", "reason"),
    [
        ([1, np.nan, 5, 6], (2, 2), "fewer than two"),
        ([np.nan, np.nan, 5, 6], (2, 2), "fewer than two"),
        ([0.3, 0.1 + 0.2, 5, 5], (2, 2), "do not differ"),
        ([1, 2, 3], (3,), "only one group"),
    ],
)
def test_what_cannot_be_tested_has_no_p_and_says_why(values, sizes, reason):
    found = compare_groups(np.array(values, float)[:, None], split(*sizes))
    assert np.isnan([found.p, found.q, found.low]).all() and reason in NOTES[found.note[0]]


def test_one_cell_in_each_animal_against_none_is_no_finding():
    area = np.array([1, 1, 1, 1, 1.01, 0.99])[:, None]
    counts = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 0, 40, 40, 40]]).T
    found = compare_groups(counts / area, split(3, 3), counts.mean(axis=0) / area)
    assert (found.p < 1e-4).all() and found.q[0] > 0.05 > found.q[1]
    assert "by chance" in NOTES[found.note[0]] and not found.note[1]


@pytest.mark.parametrize(("sizes", "spread"), [((3, 3), 0), ((2, 6), 0.25), ((5, 5), 0.25)])
def test_with_no_effect_few_studies_find_one(sizes, spread):
    rng, findings = np.random.default_rng(2), 0
    for _ in range(100):
        area = rng.lognormal(0, 2, 100) * rng.lognormal(0, 0.03, (sum(sizes), 100))
        counts = rng.poisson(10 * area * rng.lognormal(0, spread, area.shape))
        noise = counts.sum(axis=0) / area.sum(axis=0) / area
        findings += (compare_groups(counts / area, split(*sizes), noise).q < 0.05).any()
    assert findings <= 5
