"""Intervals over items, for statistics of pairs in which an item appears on either side."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import stats

from askance.stats.arrays import Bools, Floats, Ints, count, divide, drop_rounding, nanmean
from askance.stats.means import Estimates

MAX_GROUPS = 100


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
    p_value = np.asarray(2 * stats.t.sf(divide(np.abs(value), error), df))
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
    p_value = np.where(flat, 2 * stats.t.sf(estimates.n, estimates.df), np.where(error == 0, 1, estimates.p_value))
    return replace(estimates, error=error, p_value=p_value)
