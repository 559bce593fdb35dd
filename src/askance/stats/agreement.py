"""How far raters agree about a list of items. Rows are items and columns are raters."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from askance.stats.arrays import Floats, divide, drop_rounding
from askance.stats.nulls import PERMUTATIONS, UNTESTED, PermutationResult, against_null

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
    ranks = _centred(stats.rankdata(tables, axis=1))
    return divide(ranks.prod(axis=2).sum(axis=1), np.sqrt((ranks**2).sum(axis=1).prod(axis=1)))


def kendall_w(tables: Floats) -> Floats:
    """Compute Kendall's W for each table, corrected for ties."""
    ranks = _centred(stats.rankdata(tables, axis=1))
    return divide((ranks.sum(axis=2) ** 2).sum(axis=1), tables.shape[2] * (ranks**2).sum(axis=(1, 2)))


def icc(tables: Floats) -> Floats:
    """Compute Shrout and Fleiss's ICC(3,1) for each table: single raters' consistency, whatever their own means."""
    values, raters = _centred(tables), tables.shape[2]
    between = (values.sum(axis=2) ** 2).sum(axis=1) / raters
    total = (values**2).sum(axis=(1, 2))
    return divide(between - (total - between) / (raters - 1), total)


def _centred(tables: Floats) -> Floats:
    return drop_rounding(tables - tables.mean(axis=1, keepdims=True))
