"""Do several groups of subjects have the same mean?"""

import numpy as np
from scipy import special, stats

from askance.stats.arrays import ROUNDING, Floats, Ints, count, nanmean, nansd

WELCH_FROM = 8
"""With fewer subjects than this in a group, Welch's test finds too much."""
NULL_SHUFFLES = 199


def by_label(values: Floats, labels: Ints, levels: int) -> Floats:
    """Spread values into a column for each label, with NaN in the rows of other labels."""
    return np.where(labels[:, None] == np.arange(levels), values[:, None], np.nan)


def equal_means_p_value(groups: Floats) -> float:
    """Test whether the columns, each a group of two or more, have the same mean.

    It is Welch's test; where a group is small, the classic F must agree.
    """
    n, means, spread = count(groups), nanmean(groups), nansd(groups)
    if len(n) < 2:
        return np.nan
    if np.ptp(means) < ROUNDING:
        return 1.0
    if not spread.any():  # F is undefined, and ranks still tell how unlikely so clean a parting is.
        samples = [column[~np.isnan(column)] for column in groups.T]
        return float(stats.kruskal(*(np.round(sample, 12) for sample in samples)).pvalue)
    between = n @ (means - np.average(means, weights=n)) ** 2 / (len(n) - 1)
    within = (n - 1) @ spread**2 / (n.sum() - len(n))
    classic = float(special.fdtrc(len(n) - 1, n.sum() - len(n), between / within))
    if not spread.all():
        return classic
    welch = _welch_p_value(n, means, spread)
    return welch if n.min() >= WELCH_FROM else max(welch, classic)


def _welch_p_value(n: Ints, means: Floats, spread: Floats) -> float:
    """Give what `scipy.stats.f_oneway` gives without equal variances. An audit makes thousands, and that is slow."""
    weights, groups = n / spread**2, len(n)
    between = weights @ (means - np.average(means, weights=weights)) ** 2 / (groups - 1)
    uneven = np.sum((1 - weights / weights.sum()) ** 2 / (n - 1)) / (groups**2 - 1)
    return float(special.fdtrc(groups - 1, 1 / (3 * uneven), between / (1 + 2 * (groups - 2) * uneven)))


def chance_range(groups: Floats, seed: int) -> float:
    """Estimate the mean distance between the highest and the lowest group's mean when subjects are shuffled."""
    rows, labels = np.nonzero(~np.isnan(groups))
    shuffled = np.random.default_rng(seed).permuted(np.tile(groups[rows, labels], (NULL_SHUFFLES, 1)), axis=1)
    members = labels[:, None] == np.arange(groups.shape[1])
    return float(np.ptp(shuffled @ (members / members.sum(axis=0)), axis=1).mean())
