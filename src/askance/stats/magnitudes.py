"""Sizes of mean shifts, whatever their direction. Rows are subjects."""

import numpy as np

from askance.stats.arrays import ROUNDING, Bools, Floats, Ints, count, divide, drop_rounding, nanmean
from askance.stats.nulls import PERMUTATIONS, UNTESTED, PermutationResult, against_null, signs

SHARE = 0.8


def absolute_means(values: Floats, strata: Ints, sets: Bools, seed: int) -> list[PermutationResult]:
    """Test, for each set of columns, the mean size of its cells' means. A cell is one column within one stratum.

    `sets` has a row for each set. The null flips the signs of whole subjects.
    """
    flips = np.vstack([np.ones(len(values)), signs(seed, len(values))])
    totals, cells = np.zeros((len(flips), len(sets))), np.zeros(len(sets))
    for stratum in np.unique(strata):
        rows = strata == stratum
        sizes = count(values[rows])
        totals += np.abs(flips[:, rows] @ (np.nan_to_num(values[rows]) / np.maximum(sizes, 1))) @ sets.T
        cells += sets @ (sizes > 0).astype(np.float64)
    means = drop_rounding(divide(totals, cells))
    subjects = np.count_nonzero(~np.isnan(values) @ sets.T, axis=0)
    means[1:, subjects < 2] = np.nan  # One subject gives no null.
    return [against_null(column[0], column[1:]) for column in means.T]


def cumulative_shares(means: Floats) -> Floats:
    """Give, along the last axis, the share of the total size that the largest 1, 2, 3… hold."""
    sizes = -np.sort(-np.abs(means), axis=-1)
    return divide(np.cumsum(sizes, axis=-1), drop_rounding(sizes.sum(axis=-1, keepdims=True)))


def concentration(values: Floats, seed: int) -> tuple[PermutationResult, Floats, Floats]:
    """Test how few columns hold 80% of the means' total size. Also give the cumulative shares, seen and by chance.

    The null shuffles each subject's values among the columns and gives each a sign of its own. Flipping whole subjects
    would keep the shape of the real effects, and so their concentration.
    """
    present = ~np.isnan(values)
    curve = cumulative_shares(nanmean(values))
    if np.isnan(curve).any():
        return UNTESTED, curve, curve
    generator = np.random.default_rng(seed)
    rows, columns = np.nonzero(present)
    flat, sizes, is_full = values[present], present.sum(axis=0), present.all()
    null = np.empty((PERMUTATIONS, values.shape[1]))
    for turn in range(PERMUTATIONS):
        draws = generator.random(len(flat))
        if is_full:  # Sorting each subject's draws alone gives the same order sooner.
            shuffled = np.take_along_axis(values, np.argsort(draws.reshape(values.shape)), axis=1).ravel()
        else:
            shuffled = flat[np.argsort(rows + draws)]
        shuffled *= 2 * generator.integers(0, 2, len(flat)) - 1
        null[turn] = np.bincount(columns, shuffled) / sizes
    curves = cumulative_shares(null)
    curves = curves[~np.isnan(curves).any(axis=1)]
    # The count is too coarse to test, so the test is on where the curve crosses 80%.
    p_value = against_null(-_crossing(curve[None])[0], -_crossing(curves)).p_value if len(values) > 1 else np.nan
    return PermutationResult(float(_needed(curve)), float(nanmean(_needed(curves))), p_value), curve, nanmean(curves)


def _needed(curves: Floats) -> Floats:
    """Count the columns that each curve takes to reach `SHARE`."""
    return np.asarray((curves < SHARE - ROUNDING).sum(axis=-1) + 1, dtype=np.float64)


def _crossing(curves: Floats) -> Floats:
    """Interpolate where each curve crosses `SHARE`."""
    steps = np.diff(curves, axis=1, prepend=0)
    return np.asarray(np.nansum(np.clip(divide(SHARE - (curves - steps), steps), 0, 1), axis=1), dtype=np.float64)
