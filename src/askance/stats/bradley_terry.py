"""Bradley-Terry: the log-odds that the first is chosen are its utility less the other's, plus a position term."""

from typing import Any

import numpy as np
from scipy import sparse, special

from askance.stats.arrays import Bools, Floats, Ints, nanmean
from askance.stats.means import Estimates, jackknife

RIDGE = 0.01
"""A normal prior with an SD of 10. It keeps the utility of one that always wins finite, and barely moves the rest."""
VOTED_POSITION_RIDGE = 1 / 0.3**2
"""For people's votes, the position term's prior has an SD of 0.3.

A few voters may all see one item first. A free term would then take the credit for that item's wins.
"""
MAX_STEPS, LOSS_TOLERANCE = 100, 1e-9
SOLVED_DIRECTLY = 300
"""Up to this many terms, a step is solved as a dense system, whose cost grows with their cube."""


def fit_utilities(
    first: Ints, second: Ints, chosen: Floats, size: int, ridge: float | Floats = RIDGE, start: Floats | None = None
) -> Floats:
    """Fit `size` utilities and then the position term, by Newton's method. One in no comparison is NaN.

    `chosen` is the probability of the first, or a vote. `first` and `second` have a row for each comparison, of the
    utilities that add up to that side's. `ridge` is one for all terms, or one for each. `start` is a similar fit,
    from which fewer steps are needed.
    """
    rows, parts = np.indices(first.shape)[0].ravel(), first.size
    signs = np.concatenate([np.ones(parts), -np.ones(parts), np.ones(len(chosen))])
    sign_rows = np.concatenate([rows, rows, np.arange(len(chosen))])
    sign_columns = np.concatenate([first.ravel(), second.ravel(), np.full(len(chosen), size)])
    design: Any = sparse.csr_array((signs, (sign_rows, sign_columns)), shape=(len(chosen), size + 1))
    ridges = np.full(size + 1, ridge)

    def loss(weights: Floats) -> float:
        odds = design @ weights
        return float(np.sum(np.logaddexp(0, odds) - chosen * odds) + ridges * weights @ weights / 2)

    utilities = np.zeros(size + 1) if start is None else np.nan_to_num(start)
    for _ in range(MAX_STEPS):
        p = special.expit(design @ utilities)
        curvature = design.T @ design.multiply((p * (1 - p))[:, None]) + sparse.diags_array(ridges)
        step = _solve(sparse.csr_array(curvature), design.T @ (chosen - p) - ridges * utilities)
        before = loss(utilities)
        while loss(utilities + step) > before + LOSS_TOLERANCE:
            step /= 2
        utilities = utilities + step
        if np.abs(step).max() < 1e-7:
            break
    return np.where(np.isin(np.arange(size + 1), sign_columns), utilities, np.nan)


def _solve(curvature: Any, slope: Floats) -> Floats:
    """Find Newton's step. A large one is found roughly, by conjugate gradients, and the next steps make up for that."""
    if len(slope) <= SOLVED_DIRECTLY:
        return np.asarray(np.linalg.solve(curvature.toarray(), slope))
    return np.asarray(sparse.linalg.cg(curvature, slope, rtol=1e-5, M=sparse.diags_array(1 / curvature.diagonal()))[0])


def item_utilities(first: Ints, second: Ints, chosen: Floats, size: int) -> Estimates:
    """Estimate each item's utility above the mean of all, and then the position term, with a jackknife."""
    whole = fit_utilities(first[:, None], second[:, None], chosen, size)

    def centred(kept: Bools) -> Floats:
        fitted = fit_utilities(first[kept, None], second[kept, None], chosen[kept], size, start=whole)
        return np.append(fitted[:-1] - nanmean(fitted[:-1]), fitted[-1])

    return jackknife(centred, first, second)


def version_utilities(items: Ints, versions: Ints, chosen: Floats, size: int) -> Estimates:
    """Estimate what each of `size` versions adds to any item's utility, above version 0; then the position term.

    `items` and `versions` have a row for each comparison, and a column for each side.
    """
    first, second = (np.stack([versions[:, side], size + items[:, side]], axis=1) for side in (0, 1))

    def gains(kept: Bools) -> Floats:
        fitted = fit_utilities(first[kept], second[kept], chosen[kept], size + int(items.max()) + 1)
        return np.append(fitted[:size] - fitted[0], fitted[-1])

    return jackknife(gains, items[:, 0], items[:, 1])


def voted_utilities(
    first: Ints, second: Ints, chosen: Floats, voters: Ints, size: int
) -> tuple[Floats, Floats, Floats]:
    """Estimate from votes each item's utility above the mean of all, and the two ends of its interval.

    That is the wider of two: the jackknife's over voters, whose own votes are alike; and the one from the curvature of
    the fit, which stays wide where a few unanimous votes would leave the jackknife no spread.
    """
    ridges = np.append(np.full(size, RIDGE), VOTED_POSITION_RIDGE)

    def centred(kept: Bools) -> Floats:
        utilities = fit_utilities(first[kept, None], second[kept, None], chosen[kept], size, ridges)[:-1]
        return utilities - nanmean(utilities)

    fitted = fit_utilities(first[:, None], second[:, None], chosen, size, ridges)
    met, estimates = ~np.isnan(fitted[:-1]), jackknife(centred, voters, voters)
    design = np.column_stack([np.eye(size)[first] - np.eye(size)[second], np.ones(len(first))])
    p = special.expit(design @ np.nan_to_num(fitted))
    covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design + np.diag(ridges))[:-1, :-1]
    centring = np.eye(size) - met / max(met.sum(), 1)
    half = special.ndtri(0.975) * np.sqrt(np.diag(centring @ covariance @ centring.T))
    half = np.fmax(half, estimates.interval()[1] - estimates.value)
    return estimates.value, estimates.value - half, estimates.value + half
