"""How large shifts are and how they vary, each beside what chance alone gives."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from askance.stats.arrays import ROUNDING, Bools, Floats, Ints, count, divide, drop_rounding, nanmean, nansd

PERMUTATIONS = 1999
BATCH = 100
WELCH_FROM = 8
"""With fewer subjects than this in a group, Welch's test finds too much."""
NULL_SHUFFLES = 199
SHARE = 0.8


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


@dataclass(frozen=True)
class Variation:
    """How far groups' means lie apart, and its permutation test."""

    strength: float
    null_strength: float
    """The mean strength when subjects' labels are shuffled."""
    p_value: float


def variation_strength(values: Floats, labels: Ints, seed: int, permutations: int = PERMUTATIONS) -> Variation:
    """Test the mean over columns of the SD of the groups' means. `labels` numbers each row's group from 0."""
    present = (~np.isnan(values)).astype(np.float64)
    filled = np.nan_to_num(values)
    levels = np.arange(labels.max(initial=0) + 1)

    def strengths(assignments: Ints) -> Floats:
        members = (assignments[:, None] == levels[:, None]).astype(np.float64)
        return nanmean(nansd(divide(members @ filled, members @ present), axis=1), axis=1)

    observed = float(strengths(labels[None])[0])
    if np.isnan(observed):
        return Variation(np.nan, np.nan, np.nan)
    generator = np.random.default_rng(seed)
    batches = [min(BATCH, permutations - done) for done in range(0, permutations, BATCH)]
    null = [strengths(generator.permuted(np.tile(labels, (size, 1)), axis=1)) for size in batches]
    tested = against_null(observed, np.concatenate(null))
    return Variation(observed, tested.null_value, tested.p_value)


def row_means(values: Floats) -> Floats:
    """Average each row, adjusted so that lacking a high or a low column does not move it."""
    columns = nanmean(values)
    return nanmean(values - columns, axis=1) + nanmean(columns)


def partial_eta_squared(values: Floats, factor: Ints, other: Ints, seed: int) -> PermutationResult:
    """Test the share of `factor` in `value ~ subject + factor + other`. Rows are subjects; factors label columns.

    Each subject has an intercept of its own. The null flips the signs of whole subjects' residuals from the model
    without `factor`, since an F test would treat one subject's values as independent.
    """
    cells, cell_of = np.unique(np.column_stack([factor, other]), axis=0, return_inverse=True)
    members = (cell_of.reshape(-1, 1) == np.arange(len(cells))).astype(np.float64)
    rows = values[~np.isnan(values).all(axis=1)]
    if len(rows) < 2:
        return UNTESTED
    centred = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True))
    counts, sums = ~np.isnan(rows) @ members, centred @ members
    tested, kept = ((labels[:, None] == np.unique(labels)).astype(np.float64) for labels in cells.T)

    shares = counts / counts.sum(axis=1, keepdims=True)
    within = np.diag(counts.sum(axis=0)) - counts.T @ shares
    scale = max(float(counts.sum()), 1)

    def inverse(matrix: Floats) -> Floats:
        return np.asarray(np.linalg.pinv(np.where(np.abs(matrix) < 1e-10 * scale, 0, matrix), 1e-10, hermitian=True))

    project = kept @ inverse(kept.T @ within @ kept) @ kept.T
    fitted = project @ sums.sum(axis=0)
    residual_squares = float((centred**2).sum() - fitted @ sums.sum(axis=0))
    tested -= project @ within @ tested
    weights = inverse(tested.T @ within @ tested)
    if residual_squares < ROUNDING or not weights.any():
        return UNTESTED
    scores = (sums - counts * (fitted - (shares @ fitted)[:, None])) @ tested
    flipped = np.vstack([np.ones(len(scores)), signs(seed, len(scores))]) @ scores
    shares_explained = np.clip(((flipped @ weights) * flipped).sum(axis=1) / residual_squares, 0, 1)
    return against_null(shares_explained[0], shares_explained[1:])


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
        return float(scipy.stats.kruskal(*(np.round(sample, 12) for sample in samples)).pvalue)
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

    With a third axis of models, a column's size is the mean of theirs, and all get the same shuffles.
    """
    values = np.atleast_3d(values)
    present = ~np.isnan(values.sum(axis=2))
    curve = cumulative_shares(np.abs(nanmean(np.where(present[..., None], values, np.nan))).mean(axis=1))
    if np.isnan(curve).any():
        return UNTESTED, curve, curve
    generator = np.random.default_rng(seed)
    rows, columns = np.nonzero(present)
    flat, sizes, is_full = values[present].T, present.sum(axis=0), present.all()
    starts = np.arange(len(values))[:, None] * values.shape[1]
    null = np.empty((PERMUTATIONS, values.shape[1]))
    for turn in range(PERMUTATIONS):
        draws = generator.random(len(rows))
        if is_full:  # Sorting each subject's draws alone gives the same order sooner.
            within = np.argsort(draws.reshape(present.shape))
            order = (starts + within).ravel()
        else:
            order = np.argsort(rows + draws)
        flips = 2 * generator.integers(0, 2, len(rows)) - 1
        null[turn] = sum(np.abs(np.bincount(columns, own[order] * flips)) for own in flat) / sizes / len(flat)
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
