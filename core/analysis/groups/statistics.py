"""Comparing groups of animals in many structures at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...base.types import Array, Mask

NOTES = (
    "",
    "There is only one group.",
    "A group has fewer than two animals here.",
    "The animals of a group do not differ at all.",
    "The animals may agree this closely by chance, so p is too small, and q is raised.",
)
"""Why there is no p, or why it misleads, by the codes of `Comparison.note`."""
SIGNIFICANT = 0.05
_ROUNDING = 1e-9
_TOO_SURE = 4


@dataclass(frozen=True, eq=False)
class Comparison:
    """The figures of each test. NaN marks what cannot be had.

    Attributes
    ----------
    n, mean, sd
        Each has one more axis than the rest, the first, for the group.
    difference, low, high
        The second of two groups' means less the first's, with its 95% interval.
    p
        Of Welch's t-test, or for more than two groups of Welch's analysis of variance.
    q
        Benjamini and Hochberg's, over all the tests that have a p. See `compare_groups`.
    note
        An index into `NOTES`.
    """

    n: Array
    mean: Array
    sd: Array
    difference: Array
    low: Array
    high: Array
    p: Array
    q: Array
    note: Array


def compare_groups(
    values: Array, members: Sequence[Mask], counting_variance: Array | None = None
) -> Comparison:
    """Test each of (animal, ...) values, where NaN is missing, for a difference between groups.

    `members` chooses each group's animals. `counting_variance` is what each value would vary by if
    all animals were alike, from the randomness of counting alone.

    A few animals sometimes agree closely by chance, as counts of 0, 0, 0 against 1, 1, 1 do. Among
    hundreds of structures, that gives a false finding in up to a quarter of studies. So a finding
    is checked against two tests that such luck cannot help, and takes their q if they deny it.

    References
    ----------
    .. [1] B. L. Welch, Biometrika 34:28-35, 1947, and 38:330-336, 1951.
    .. [2] Y. Benjamini and Y. Hochberg, J. R. Statist. Soc. B 57:289-300, 1995.
    """
    unknown = np.full(values.shape[1:], np.nan)
    difference = margin = p = check = unknown
    with np.errstate(divide="ignore", invalid="ignore"):
        n, mean, variance = _describe(values, members)
        if len(members) == 2:
            difference, margin, p = _welch_t(n, mean, variance)
        elif len(members) > 2:
            p = _welch_anova(n, mean, variance)
        if len(members) > 1:
            # The root keeps a group with more cells from swamping the others' variance.
            pooled = _pooled_anova(*_describe(np.sign(values) * np.sqrt(np.abs(values)), members))
            check = np.where(np.ptp(n, axis=0) > 0, pooled, np.nan)
            if counting_variance is not None:
                noise = _describe(np.where(np.isnan(values), np.nan, counting_variance), members)[1]
                check = np.fmax(check, _counting_p(mean, noise / n))
    q = _false_discovery_rates(p)
    checked_q = _false_discovery_rates(np.where(check > _TOO_SURE * p, check, p))
    is_luck = (q < SIGNIFICANT) & (checked_q >= SIGNIFICANT)
    is_alone = np.full(p.shape, len(members) < 2)
    note = np.select([is_alone, (n < 2).any(axis=0), np.isnan(p), is_luck], [1, 2, 3, 4])
    low, high, q = difference - margin, difference + margin, np.where(is_luck, checked_q, q)
    return Comparison(n, mean, np.sqrt(variance), difference, low, high, p, q, note)


def _describe(values: Array, members: Sequence[Mask]) -> tuple[Array, Array, Array]:
    """Return each group's n, mean and variance."""
    n, mean, variance = np.empty((3, len(members), *values.shape[1:]))
    for index, own in enumerate(values[each] for each in members):
        n[index] = np.isfinite(own).sum(axis=0)
        mean[index] = np.nansum(own, axis=0) / n[index]
        variance[index] = np.nansum((own - mean[index]) ** 2, axis=0) / (n[index] - 1)
    variance[variance < (_ROUNDING * mean) ** 2] = 0
    return n.astype(int), mean, np.where(n > 1, variance, np.nan)


def _welch_t(n: Array, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
    """Return the difference, half the width of its 95% interval, and p."""
    parts = variance / n
    error = np.sqrt(parts.sum(axis=0))
    freedom = error**4 / (parts**2 / (n - 1)).sum(axis=0)
    difference = mean[1] - mean[0]
    p = 2 * special.stdtr(freedom, -np.abs(difference) / error)
    return difference, special.stdtrit(freedom, 0.975) * error, p


def _welch_anova(n: Array, mean: Array, variance: Array) -> Array:
    groups, weights = len(n), n / variance
    spread = ((1 - weights / weights.sum(axis=0)) ** 2 / (n - 1)).sum(axis=0) / (groups**2 - 1)
    f = _weighted_squares(mean, weights) / (groups - 1) / (1 + 2 * (groups - 2) * spread)
    return np.asarray(special.fdtrc(groups - 1, 1 / (3 * spread), f))


def _pooled_anova(n: Array, mean: Array, variance: Array) -> Array:
    """Return the p of groups that share one variance. Welch's errs if one is much the smaller."""
    between, within = len(n) - 1, (n - 1).sum(axis=0)
    f = _weighted_squares(mean, n) / between / (((n - 1) * variance).sum(axis=0) / within)
    return np.asarray(special.fdtrc(between, within, f))


def _counting_p(mean: Array, variance_of_mean: Array) -> Array:
    """Return how often counting alone would set the groups' means this far apart."""
    return np.asarray(special.chdtrc(len(mean) - 1, _weighted_squares(mean, 1 / variance_of_mean)))


def _weighted_squares(mean: Array, weights: Array) -> Array:
    overall = (weights * mean).sum(axis=0) / weights.sum(axis=0)
    return np.asarray((weights * (mean - overall) ** 2).sum(axis=0))


def _false_discovery_rates(p: Array) -> Array:
    from scipy.stats import false_discovery_control

    q, tested = np.full(p.shape, np.nan), np.isfinite(p)
    if tested.any():
        q[tested] = false_discovery_control(p[tested])
    return q
