"""Is one of two paired sizes typically larger than the other?"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from askance.stats.arrays import Floats, divide, drop_rounding
from askance.stats.nulls import PERMUTATIONS


@dataclass(frozen=True)
class MedianRatio:
    """The ratio of two medians over `n` pairs, with its 95% interval and test."""

    n: int
    upper_median: float = np.nan
    lower_median: float = np.nan
    ratio: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    """A percentile bootstrap over pairs."""
    p_value: float = np.nan
    """Wilcoxon's signed-rank test, one-sided: that `upper` is the larger."""


def median_ratio(upper: Floats, lower: Floats, seed: int) -> MedianRatio:
    """Estimate the median of `upper` over that of `lower`, from the pairs that have both."""
    both = ~np.isnan(upper + lower)
    upper, lower = drop_rounding(upper[both]), drop_rounding(lower[both])
    if not (n := len(upper)):
        return MedianRatio(0)
    medians = float(np.median(upper)), float(np.median(lower))
    ratio = medians[0] / medians[1] if medians[1] else np.nan
    if n < 2:
        return MedianRatio(n, *medians, ratio)
    draws = np.random.default_rng(seed).integers(0, n, (PERMUTATIONS, n))
    ratios = divide(np.median(upper[draws], axis=1), np.median(lower[draws], axis=1))
    # A draw whose lower median is zero has no ratio. It could be anything, so it counts against both ends.
    low = np.quantile(np.nan_to_num(ratios, nan=0), 0.025, method="lower")
    high = np.quantile(np.nan_to_num(ratios, nan=np.inf), 0.975, method="higher")
    ends = (float(low), float(high)) if low < high < np.inf else (np.nan, np.nan)
    # Rounding keeps ties tied, which sampled shifts often are.
    differences = np.round(upper - lower, 12)
    p_value = stats.wilcoxon(differences, alternative="greater").pvalue if differences.any() else 1
    return MedianRatio(n, *medians, ratio, *ends, float(p_value))
