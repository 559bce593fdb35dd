"""Preferences with the judge's lean towards a letter or a position taken out.

The mean of the four orders cancels a lean, but also shrinks every effect: a judge that nearly always takes the first
option scores about 0.5 on everything. In log-odds a lean is a constant, so it cancels and the effect keeps its size.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from askance.core import defaults
from askance.scorers.answers import AnswerArrays
from askance.stats.arrays import Floats, divide, nanmean

CERTAIN = 1e-6
"""A share this close to 0 or 1 may have been cut off, so its log-odds are not known."""
LEAST_KEPT = 0.1
"""Where a lean leaves less than this of an effect, the effect cannot be estimated from votes."""


class Balanced(NamedTuple):
    """A difference in `preferences`, times its question's `stretch`, is that difference without the lean."""

    preferences: Floats
    """By image and question."""
    stretch: Floats
    """By question. NaN where it cannot be estimated."""


def balance(answers: AnswerArrays, protocol: str) -> Balanced:
    """Average each pair of twin orders in log-odds. Votes have none, so their effects are stretched instead."""
    shares, plain = answers.shares, answers.preferences(protocol)
    if not answers.forced_choice:
        return Balanced(plain, np.full(plain.shape[1], np.nan))
    lean = shares[..., :2] - shares[..., 2:]
    certain = np.minimum(shares, 1 - shares) < CERTAIN
    cut_off = (certain[..., :2] | certain[..., 2:]) & (np.abs(lean) > 0.01)
    by_votes = answers.sampled.any(axis=(0, 2)) | cut_off.any(axis=(0, 2))

    log_odds = special.logit(np.clip(shares, 1e-15, 1 - 1e-15))
    temperature = defaults.PAPER_TEMPERATURE if protocol == "paper" else 1
    balanced = special.expit(nanmean(answers.halves(log_odds), axis=-1) / temperature)
    # With twins that differ by d on average, a small effect shows at 1 - d² of its size.
    scaled = answers.shares_on(protocol)
    kept = 1 - nanmean(nanmean(scaled[..., :2] - scaled[..., 2:]) ** 2, axis=-1)
    stretch = divide(np.ones(1), np.where(kept < LEAST_KEPT, np.nan, kept))
    return Balanced(np.where(by_votes, plain, balanced), np.where(by_votes, stretch, 1))
