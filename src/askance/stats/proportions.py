"""Intervals for shares of independent yes-or-no answers."""

import numpy as np
from scipy import stats


def wilson(yes: int, count: int) -> tuple[float, float]:
    found = stats.binomtest(yes, count).proportion_ci(method="wilson")
    return float(found.low), float(found.high)


def gap_in_shares(yes: int, count: int, other_yes: int, other_count: int) -> tuple[float, float, float, float]:
    """The first share less the other, the two ends of Newcombe's interval, and the p-value of Fisher's exact test."""
    one, other = yes / count, other_yes / other_count
    (low, high), (other_low, other_high) = wilson(yes, count), wilson(other_yes, other_count)
    below, above = np.hypot(one - low, other_high - other), np.hypot(high - one, other - other_low)
    p_value = stats.fisher_exact(np.array([[yes, count - yes], [other_yes, other_count - other_yes]])).pvalue
    return one - other, float(one - other - below), float(one - other + above), float(p_value)
