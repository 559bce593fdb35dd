"""Do two independent readings of the same things rise and fall together?"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from askance.stats.arrays import Floats, Ints, drop_rounding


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
    return Consistency(float(correlation), float(stats.norm.sf(x @ y / np.sqrt(variance))), spread)
