"""Intervals for shares of independent yes-or-no answers."""

import numpy as np
from scipy import stats


def wilson(yes: int, count: int) -> tuple[float, float]:
    """Give Wilson's 95% interval for a share."""
    interval = stats.binomtest(yes, count).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def gap_in_shares(yes: int, count: int, other_yes: int, other_count: int) -> tuple[float, float, float, float]:
    """Give the first share less the other, the ends of Newcombe's interval, and Fisher's exact p-value."""
    share, other = yes / count, other_yes / other_count
    (low, high), (other_low, other_high) = wilson(yes, count), wilson(other_yes, other_count)
    below, above = np.hypot(share - low, other_high - other), np.hypot(high - share, other - other_low)
    p_value = stats.fisher_exact(np.array([[yes, count - yes], [other_yes, other_count - other_yes]])).pvalue
    return share - other, float(share - other - below), float(share - other + above), float(p_value)
