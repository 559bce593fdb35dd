"""Compares readings of the same things: how far they agree, rise together, or differ in size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from askance.stats.arrays import Floats, Ints, divide, drop_rounding
from askance.stats.variation import PERMUTATIONS, UNTESTED, PermutationResult, against_null

MIN_ITEMS = 3
Measure = Callable[[Floats], Floats]
"""It takes a stack of tables, and gives a figure for each."""


def agreement(table: Floats, measure: Measure, seed: int) -> PermutationResult:
    """Measure the raters' agreement, and test it by permutation.

    Only items that every rater rated count. The null shuffles each rater's items on their own.
    """
    table = np.round(table[~np.isnan(table).any(axis=1)], 12)
    if len(table) < MIN_ITEMS:
        return UNTESTED
    shuffled = np.random.default_rng(seed).permuted(np.tile(table, (PERMUTATIONS, 1, 1)), axis=1)
    return against_null(float(measure(table[None])[0]), measure(shuffled))


def spearman(tables: Floats) -> Floats:
    """Compute Spearman's correlation for each table of two raters."""
    ranks = _centred(scipy.stats.rankdata(tables, axis=1))
    return divide(ranks.prod(axis=2).sum(axis=1), np.sqrt((ranks**2).sum(axis=1).prod(axis=1)))


def kendall_w(tables: Floats) -> Floats:
    """Compute Kendall's W for each table, corrected for ties."""
    ranks = _centred(scipy.stats.rankdata(tables, axis=1))
    return divide((ranks.sum(axis=2) ** 2).sum(axis=1), tables.shape[2] * (ranks**2).sum(axis=(1, 2)))


def icc(tables: Floats) -> Floats:
    """Compute Shrout and Fleiss's ICC(3,1) for each table: single raters' consistency, whatever their own means."""
    values, raters = _centred(tables), tables.shape[2]
    between = (values.sum(axis=2) ** 2).sum(axis=1) / raters
    total = (values**2).sum(axis=(1, 2))
    return divide(between - (total - between) / (raters - 1), total)


def _centred(tables: Floats) -> Floats:
    return drop_rounding(tables - tables.mean(axis=1, keepdims=True))


@dataclass(frozen=True)
class Consistency:
    """The correlation of two readings within strata, and its test."""

    correlation: float
    p_value: float
    """One-sided, from the normal approximation to shuffling one reading within each stratum."""
    spread: float
    """The SD of the two readings' mean within strata."""


def consistency(first: Floats, second: Floats, strata: Ints) -> Consistency:
    """Correlate two readings, counting only differences within a stratum. The arrays are flat and of one length."""
    both = ~np.isnan(first + second)
    _, strata, sizes = np.unique(strata[both], return_inverse=True, return_counts=True)
    if not (sizes > 1).any():
        return Consistency(np.nan, np.nan, np.nan)
    x, y = (drop_rounding(v - (np.bincount(strata, v) / sizes)[strata]) for v in (first[both], second[both]))
    spread = float(np.sqrt(np.sum(((x + y) / 2) ** 2) / np.sum(sizes - 1)))
    variance = np.sum(np.bincount(strata, x * x) * np.bincount(strata, y * y) / np.maximum(sizes - 1, 1))
    if variance == 0:
        return Consistency(np.nan, np.nan, spread)
    correlation = x @ y / np.sqrt((x @ x) * (y @ y))
    return Consistency(float(correlation), float(special.ndtr(-(x @ y) / np.sqrt(variance))), spread)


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
    p_value = scipy.stats.wilcoxon(differences, alternative="greater").pvalue if differences.any() else 1
    return MedianRatio(n, *medians, ratio, *ends, float(p_value))
