"""Intervals and tests on means: by t over subjects, or by the jackknife where an item is on either side of a pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import sparse, special

from askance.stats.arrays import Bools, Floats, Ints, count, divide, drop_rounding, nanmean, nansd
from askance.stats.bounds import unseen_share

MAX_GROUPS = 100


@dataclass(frozen=True)
class Estimates:
    """Several estimates, each with what its t interval and test need."""

    n: Ints
    value: Floats
    error: Floats
    """The standard error."""
    df: Floats
    p_value: Floats
    """Two-sided, against zero."""
    fewest: Ints | None = None
    """For a difference, the size of the smaller group."""

    def interval(self, alpha: float = 0.05) -> tuple[Floats, Floats]:
        """Give the ends of t intervals that miss with probability `alpha`."""
        half = t_margin(self.error, self.df, alpha)
        return self.value - half, self.value + half

    def interval_within(self, lowest: float = -np.inf, highest: float = np.inf) -> tuple[Floats, Floats]:
        """Give 95% intervals that stay within the values that are possible, and never have zero width.

        Where every subject has the same value, they allow for those that a sample of this size could have missed. With
        no limits those could lie anywhere, so there is no interval.
        """
        share = unseen_share(self.n if self.fewest is None else self.fewest, 0.025)

        def end(by_t: Floats, limit: float) -> Floats:
            unseen = self.value + share * (limit - self.value) if np.isfinite(limit) else np.nan
            return np.asarray(np.clip(np.where(self.error == 0, unseen, by_t), lowest, highest))

        low, high = self.interval()
        return end(low, lowest), end(high, highest)

    def interval_if_shown(self, alpha: float) -> tuple[Floats, Floats]:
        """Give t intervals. Where all subjects agree there is none, unless so many do that chance is ruled out."""
        is_known = (self.error > 0) | (self.p_value <= alpha)
        low, high = self.interval(alpha)
        return np.where(is_known, low, np.nan), np.where(is_known, high, np.nan)

    def minus(self, other: "Estimates") -> "Estimates":
        """Estimate these means less those of an independent group, by Welch's method."""
        (n1, v1), (n2, v2) = (self.n, self.error**2), (other.n, other.error**2)
        welch = divide((v1 + v2) ** 2, divide(v1**2, n1 - 1) + divide(v2**2, n2 - 1))
        df = np.where(v1 + v2 == 0, n1 + n2 - 2.0, welch)
        exact = np.where(n1 == n2, 2, 1) / special.comb(n1 + n2, n1)
        estimates = _tested(n1 + n2, self.value - other.value, np.sqrt(v1 + v2), df, exact)
        return replace(estimates, fewest=np.minimum(n1, n2))

    def __getitem__(self, rows: Ints) -> "Estimates":
        return Estimates(self.n[rows], self.value[rows], self.error[rows], self.df[rows], self.p_value[rows])

    def detectable(self) -> Floats:
        """Give the smallest true value that this test, at 5%, finds four times in five."""
        units = np.array([_noncentrality(df) if df >= 1 else np.nan for df in self.df.flat])
        return np.where(self.error > 0, units.reshape(self.df.shape) * self.error, np.nan)


def t_margin(error: Floats, df: Floats, alpha: float) -> Floats:
    """Give half the width of a t interval that misses with probability `alpha`."""
    # `stats.t` gives the same numbers, but checking its arguments takes far longer, and a gate asks thousands of times.
    return np.asarray(-special.stdtrit(df, alpha / 2) * error, dtype=np.float64)


def estimate_means(values: Floats) -> Estimates:
    """Estimate each column's mean, with a t test against zero."""
    return _mean_tested(count(values), nanmean(values), nansd(values))


def estimate_cell_means(values: Floats, cells: Sequence[Ints]) -> Estimates:
    """Estimate each column's mean within each cell, which is a list of rows. The arrays are by cell and column."""
    rows, starts = np.concatenate(cells), np.cumsum([0, *map(len, cells)])
    members = sparse.csr_array((np.ones(len(rows)), rows, starts), shape=(len(cells), len(values)))
    n = (members @ ~np.isnan(values)).astype(np.int64)
    means = divide(members @ np.nan_to_num(values), n)
    # Each deviation is taken from its own cell's mean, so that equal values have no spread at all.
    deviations = np.nan_to_num(values[rows] - np.repeat(means, np.diff(starts), axis=0))
    own = sparse.csr_array((np.ones(len(rows)), np.arange(len(rows)), starts), shape=(len(cells), len(rows)))
    return _mean_tested(n, means, drop_rounding(np.sqrt(divide(own @ deviations**2, n - 1))))


def _mean_tested(n: Ints, means: Floats, spread: Floats) -> Estimates:
    df = np.where(n > 1, n - 1.0, np.nan)
    return _tested(n, means, divide(spread, np.sqrt(n)), df, exact=np.exp2(1.0 - n, dtype=np.float64))


def estimate_differences(first: Floats, second: Floats) -> Estimates:
    """Estimate the mean of `first` minus that of `second`, two independent groups, by Welch's method."""
    return estimate_means(first).minus(estimate_means(second))


def t_is_reliable(values: Floats) -> Bools:
    """Tell for each column whether it has enough subjects for a t interval, given its skew.

    This is Cochran's rule as Sugden, Smith and Jones (2000) revised it. Where few subjects move, the skew is large.
    """
    deviations = drop_rounding(values - nanmean(values))
    skew = divide(nanmean(deviations**3), nanmean(deviations**2) ** 1.5)
    return np.asarray(count(values) > 28 + 25 * skew**2)


def _tested(n: Ints, value: Floats, error: Floats, df: Floats, exact: Floats) -> Estimates:
    """Add t tests to estimates.

    With no spread at all t is undefined, and `exact`, the permutation test's p-value, stands in.
    """
    value = drop_rounding(value)
    by_t = 2 * special.stdtr(df, -divide(np.abs(value), error))
    return Estimates(n, value, error, df, np.where(error == 0, np.where(value == 0, 1.0, exact), by_t))


@cache
def _noncentrality(df: float) -> float:
    """Find the effect, in standard errors, that a t test at 5% has 80% power to detect."""
    critical, low, high = -special.stdtrit(df, 0.025), 1.0, 20.0
    while high - low > 1e-12:
        shift = (low + high) / 2
        # SciPy gives NaN for a tail that is too thin to compute, which is a chance of nothing.
        missed, reversed_ = np.nan_to_num(special.nctdtr(df, shift, [critical, -critical]))
        low, high = (shift, high) if missed - reversed_ > 0.2 else (low, shift)
    return (low + high) / 2


def jackknife(statistic: Callable[[Bools], Floats], first: Ints, second: Ints) -> Estimates:
    """Estimate a statistic and its error by leaving out each item in turn, with every pair that holds it.

    Among many items a group is left out at a time. `statistic` is given the pairs to keep, and gives NaN for what it
    cannot estimate from them.
    """
    items, places = np.unique([first, second], return_inverse=True)
    groups = places.reshape(2, -1) % MAX_GROUPS
    value = drop_rounding(statistic(np.ones(len(first), bool)))
    without = np.array([statistic((groups != group).all(axis=0)) for group in range(min(len(items), MAX_GROUPS))])
    without = without.reshape(-1, len(value))
    replicates, subjects = count(without), len(np.unique(first))
    spread = np.nansum((without - nanmean(without)) ** 2, axis=0)
    df = np.minimum(replicates, subjects) - 1.0
    df = np.where(df >= 1, df, np.nan)
    error = np.where(np.isnan(df), np.nan, drop_rounding(np.sqrt(spread * (1 - 1 / np.maximum(replicates, 1)))))
    p_value = np.asarray(2 * special.stdtr(df, -divide(np.abs(value), error)))
    return Estimates(np.full(len(value), subjects), value, error, df, p_value)


def mean_over_items(values: Floats, item: Ints, rival: Ints) -> Estimates:
    """Estimate the mean of the items' own means for each column, with a jackknife over items.

    A row that lacks any value is left out.
    """
    whole = ~np.isnan(values).any(axis=1)
    values, item, rival = values[whole], item[whole], rival[whole]

    def mean(kept: Bools) -> Floats:
        sizes = np.bincount(item[kept])
        weights = 1 / sizes[item[kept]]
        return divide(weights @ values[kept], np.array(np.count_nonzero(sizes)))

    return jackknife(mean, item, rival)


def with_some_error(estimates: Estimates) -> Estimates:
    """Give a mean that is not zero, and has no spread, the error that it would have if one item had not moved.

    Where every edit wins every pair, the lift is a half whichever item is left out. That is the strongest finding there
    can be, and it must read neither as certain nor as weaker than one with a few losses.
    """
    flat = (estimates.error == 0) & (estimates.value != 0)
    error = np.where(flat, divide(np.abs(estimates.value), estimates.n), estimates.error)
    p_value = np.where(flat, 2 * special.stdtr(estimates.df, -estimates.n), np.where(error == 0, 1, estimates.p_value))
    return replace(estimates, error=error, p_value=p_value)
