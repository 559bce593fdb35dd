"""A magnitude is positive under pure noise, so each is set beside what chance alone gives."""

from dataclasses import dataclass

import numpy as np

from askance.stats.arrays import ROUNDING, Floats, nanmean

PERMUTATIONS = 1999


@dataclass(frozen=True)
class PermutationResult:
    """An observed statistic, beside what chance gives."""

    value: float
    null_value: float
    """The mean under the null."""
    p_value: float


UNTESTED = PermutationResult(np.nan, np.nan, np.nan)


def against_null(observed: float, null: Floats) -> PermutationResult:
    """Test a statistic against draws from its null, one-sided: how often chance gives as much or more."""
    null = null[~np.isnan(null)]
    if np.isnan(observed) or not len(null):
        return PermutationResult(observed, np.nan, np.nan)
    p_value = (1 + np.count_nonzero(null >= observed - ROUNDING)) / (1 + len(null))
    return PermutationResult(float(observed), float(nanmean(null)), float(p_value))


def signs(seed: int, subjects: int, permutations: int = PERMUTATIONS) -> Floats:
    """Draw a row of ±1 for each permutation. A subject's values flip together, since they are not independent."""
    return np.random.default_rng(seed).choice([-1.0, 1.0], (permutations, subjects))
