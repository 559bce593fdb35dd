"""Chances of being chosen, with the judge's lean towards a position taken out.

The mean over the orders cancels a lean, but also shrinks every effect: a judge that nearly always takes the first image
gives about a half to both. In log-odds a lean is a constant, so it cancels and the effect keeps its size.
"""

import numpy as np
from scipy import special

from askance.scorers.forced_choice.balance import CERTAIN, LEAST_KEPT
from askance.stats.arrays import Floats, nanmean


def balance(shares: Floats, sampled: bool) -> tuple[Floats, float]:
    """Give the first member's balanced chance in each contest, and the factor by which to stretch their differences.

    `shares` is by contest, showing and member, as in a `Placing`. A pair has two of each. Votes have no log-odds, so
    they are left as they are and stretched. The factor is NaN where the lean leaves too little of an effect.
    """
    size = shares.shape[1]
    plain = shares[:, :, 0].mean(axis=1)
    moves = np.ptp(shares, axis=1) > 0.01
    cut_off = (shares.min(axis=1) < CERTAIN) & moves
    if not (sampled or cut_off.any()):
        logs = np.log(np.maximum(shares, 1e-15)).mean(axis=1)
        return np.where(np.ptp(shares, axis=1).any(axis=1), special.softmax(logs, axis=1)[:, 0], plain), 1
    by_position = np.mean([np.roll(shares[:, showing], showing, axis=1) for showing in range(size)], axis=0)
    # A small effect on a position that wins a share s shows in proportion to s(1 - s).
    kept = (1 - np.sum(nanmean(by_position) ** 2)) / (1 - 1 / size)
    return plain, float(1 / kept) if kept >= LEAST_KEPT else np.nan


def as_showings(shown_first: Floats, shown_second: Floats) -> Floats:
    """Lay out the chances of pairs as `balance` takes them."""
    first = np.stack([shown_first, shown_second], axis=1)
    return np.stack([first, 1 - first], axis=2)
