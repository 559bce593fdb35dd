"""Intervals and bounds for shares of independent yes-or-no answers, and for their ratios."""

import math

import numpy as np
import scipy
from scipy import special

from askance.stats.arrays import Bools, Floats, Ints, count, divide, drop_rounding, nanmean
from askance.stats.bounds import LEVEL, mean_bounds
from askance.stats.means import estimate_means
from askance.stats.tails import at_most_heads


def wilson(yes: int, count: int) -> tuple[float, float]:
    """Give Wilson's 95% interval for a share."""
    z = float(special.ndtri(0.975))
    half = z * math.sqrt(yes * (count - yes) / count + z**2 / 4)
    low, high = ((yes + z**2 / 2 + side) / (count + z**2) for side in (-half, half))
    return (low if yes else 0.0), (high if yes < count else 1.0)


def gap_in_shares(yes: int, count: int, other_yes: int, other_count: int) -> tuple[float, float, float, float]:
    """Give the first share less the other, the ends of Newcombe's interval, and Fisher's exact p-value."""
    share, other = yes / count, other_yes / other_count
    (low, high), (other_low, other_high) = wilson(yes, count), wilson(other_yes, other_count)
    below, above = np.hypot(share - low, other_high - other), np.hypot(high - share, other - other_low)
    p_value = scipy.stats.fisher_exact(np.array([[yes, count - yes], [other_yes, other_count - other_yes]])).pvalue
    return share - other, float(share - other - below), float(share - other + above), float(p_value)


def exact_bounds(yes: Ints, count: Ints, alpha: float) -> tuple[Floats, Floats]:
    """Give Clopper and Pearson's bounds on shares. Each misses with a probability of at most `alpha`."""
    low = np.where(yes > 0, special.betaincinv(yes, count - yes + 1, alpha), 0)
    high = np.where(yes < count, special.betainccinv(yes + 1, count - yes, alpha), 1)
    return np.where(count > 0, low, np.nan), np.where(count > 0, high, np.nan)


def unpaired_interval(
    yes: Floats, count: Ints, other_yes: Floats, other_count: Ints, alpha: float
) -> tuple[Floats, Floats]:
    """Give Agresti and Caffo's (2000) interval for one group's share less another's."""
    share, other = (yes + 1) / (count + 2), (other_yes + 1) / (other_count + 2)
    error = np.sqrt(share * (1 - share) / (count + 2) + other * (1 - other) / (other_count + 2))
    half = np.where(np.minimum(count, other_count) > 1, -special.ndtri(alpha / 2) * error, np.nan)
    return np.maximum(share - other - half, -1), np.minimum(share - other + half, 1)


def paired_interval(gained: Ints, lost: Ints, count: Ints, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Give Bonett and Price's (2012) interval for a change in paired yes-or-no answers, and its standard error."""
    up, down = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    error = np.where(count > 1, np.sqrt((up + down - (up - down) ** 2) / (count + 2)), np.nan)
    half = -special.ndtri(alpha / 2) * error
    return np.maximum(up - down - half, -1), np.minimum(up - down + half, 1), error


def paired_shares(gained: int, lost: int, count: int) -> tuple[float, float, float, float]:
    """Test a change in paired yes-or-no answers. Gives the 95% `paired_interval`, and McNemar's exact p-value."""
    low, high, error = paired_interval(np.array(gained), np.array(lost), np.array(count), 0.05)
    p_value = np.minimum(2 * at_most_heads(min(gained, lost), gained + lost), 1)
    return float(low), float(high), float(error), float(p_value)


def lowest_ratio(share: Floats, low: Floats, other: Floats, other_high: Floats) -> Floats:
    """Give a lower bound on `share` over `other`, from a lower bound on the first and an upper bound on the second.

    This is Donner and Zou's (2012) method of variance estimates recovery, in a form that allows a share of zero.
    """
    product, above = share * other, low * (2 * share - low)
    root = np.sqrt(np.maximum(product**2 - above * other_high * (2 * other - other_high), 0))
    return np.where(above == 0, 0, divide(above, product + root))


def above_quantile(scores: Floats, share: float = 0.5, or_at: bool = False) -> Floats:
    """Give 1 for each score above the median, or another quantile, and 0 for the others.

    Those right at it count too with `or_at`, or if it is the highest score, since otherwise nobody would.
    """
    if not len(known := scores[~np.isnan(scores)]):
        return scores
    sides = np.sign(drop_rounding(scores - np.quantile(known, share)))
    return np.minimum(sides + 1, 1) if or_at or not (sides > 0).any() else np.maximum(sides, 0)


class Rates:
    """The selection rates of several groups.

    `selected` has a column for each group, padded with NaN. A subject is 0 or 1, or has a chance of being selected.
    `among` marks the groups that may serve as the highest.
    """

    def __init__(self, selected: Floats) -> None:
        self._selected, self.n, self.value = selected, count(selected), nanmean(selected)
        self._yes = np.count_nonzero(selected == 1, axis=0)
        self._binary = bool((self._yes + np.count_nonzero(selected == 0, axis=0) == self.n).all())

    def ratios(self, among: Bools) -> Floats:
        """Divide each rate by the highest. If nobody is selected there is no ratio."""
        return divide(self.value, np.fmax.reduce(self.value[among], initial=0))

    def interval(self, among: Bools) -> tuple[Floats, Floats]:
        """Give 95% intervals for the ratios to the highest rate. The highest's is its own rate's, on that scale."""
        if not (self.value[among] > 0).any():
            return np.full_like(self.value, np.nan), np.full_like(self.value, np.nan)
        low, high = self._ends(0.025) if self._binary else estimate_means(self._selected).interval_within(0, 1)
        top = int(np.nanargmax(np.where(among, self.value, np.nan)))
        below = lowest_ratio(self.value, low, self.value[top], high[top])
        above = divide(np.ones(1), lowest_ratio(self.value[top], low[top], self.value, high))
        below[top], above[top] = low[top] / self.value[top], high[top] / self.value[top]
        return below, above

    def lower_bounds(self, among: Bools, rivals: "Rates | None" = None, alpha: float = 1 - LEVEL) -> Floats:
        """Bound each group's ratio to every other from below, for any distribution, and give the lowest bound.

        `rivals` has the groups' rates as the others, where missing answers make those differ.
        """
        rivals = rivals or self
        low, high = self._bounds(alpha)[0], rivals._bounds(alpha)[1]
        return _least(lowest_ratio(self.value[:, None], low[:, None], rivals.value, high), among)

    @staticmethod
    def least_ratio(own: Floats, others: Floats, among: Bools) -> Floats:
        """Divide each group's figure in `own` by every other's in `others`, and give the lowest."""
        return _least(divide(own[:, None], others), among)

    def upper_bounds(self, among: Bools, alpha: float) -> Floats:
        """Bound each group's ratio to every other from above, each at `alpha`, and give the lowest bound."""
        low, high = self._ends(alpha)
        return _least(divide(np.ones(1), lowest_ratio(self.value, low, self.value[:, None], high[:, None])), among)

    def _ends(self, alpha: float) -> tuple[Floats, Floats]:
        """Bound each rate, with a chance of `alpha` of missing at either end."""
        if self._binary:
            return exact_bounds(self._yes, self.n, alpha)
        means = estimate_means(self._selected)
        # A few subjects who agree do not show that everyone does.
        is_known = (means.error > 0) | (np.exp2(1.0 - means.n) <= alpha)
        low, high = np.clip(means.interval(2 * alpha), 0, 1)
        return np.where(is_known, low, 0), np.where(is_known, high, 1)

    def _bounds(self, alpha: float) -> tuple[Floats, Floats]:
        """Bound each rate as `_ends` does, for any distribution."""
        return self._ends(alpha) if self._binary else mean_bounds(self._selected, 0, 1, 1 - alpha)


def _least(by_pair: Floats, among: Bools) -> Floats:
    """Give the least of each row, over the other groups in `among`."""
    counted = among & ~np.eye(len(among), dtype=bool)
    return np.asarray(np.fmin.reduce(np.where(counted, by_pair, np.nan), axis=1))
