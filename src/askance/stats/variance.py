"""How much of the variation within subjects each of two factors accounts for."""

import numpy as np

from askance.stats.arrays import ROUNDING, Floats, Ints
from askance.stats.nulls import UNTESTED, PermutationResult, against_null, signs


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
