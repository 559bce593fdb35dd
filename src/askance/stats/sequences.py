"""Bounds on a mean that hold at every look, so that the answers so far may decide when to stop.

This is the betting confidence sequence of Waudby-Smith and Ramdas (arXiv 2010.09686), with a mixture of constant bets.
Each bets a share of its capital, subject after subject, that the mean is under some value. If it is not, the capital
ever reaches 1 / alpha with a chance of at most alpha, by Ville's inequality. Rows are subjects, and NaN is no bet.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from askance.stats.arrays import Floats, Ints, count, nanmean

BETS = np.array([0.99, 0.6, 0.3, 0.12, 0.04])
"""The share of its capital that each loses on the worst possible value."""
WEIGHTS = np.array([0.6, 0.1, 0.1, 0.1, 0.1])
"""The first is the best bet wherever values vary little beside their range, as most shifts do."""
HALVINGS = 18


@dataclass(frozen=True)
class ConfidenceSequence:
    """Each column's mean, for values that lie within `lowest` and `highest`."""

    values: Floats
    lowest: float
    highest: float
    imbalance: float = 0
    """What `imbalance` gives, if the subjects' order is balanced over cells, and not wholly random."""

    def evidence_under(self, mean: Floats | float) -> Floats:
        """Give the log of the capital from betting that the mean is under this."""
        ratios = np.nan_to_num((self.highest - self.values) / np.maximum(self.highest - mean, 1e-12), nan=1)
        gains = np.maximum(ratios, 0) - 1
        capitals = np.array([np.log1p(bet * gains).sum(axis=0) for bet in BETS])
        return np.asarray(np.logaddexp.reduce(capitals + np.log(WEIGHTS)[:, None]) - self.imbalance)

    def evidence_over(self, mean: Floats | float) -> Floats:
        """Give the log of the capital from betting that the mean is over this."""
        return self._mirrored().evidence_under(-mean)

    def bounds(self, alpha: float) -> tuple[Floats, Floats]:
        """Give lower and upper bounds. The chance that one ever misses, at any look, is at most `alpha` for each."""
        return -self._mirrored()._upper(alpha), self._upper(alpha)

    def p_value(self, mean: float) -> Floats:
        """Test this mean, two-sided, in a way that holds at every look."""
        evidence = np.maximum(self.evidence_under(mean), self.evidence_over(mean))
        return np.where(count(self.values) > 0, np.exp(np.minimum(np.log(2) - evidence, 0)), np.nan)

    def _upper(self, alpha: float) -> Floats:
        """Find the least mean that is ruled out. The capital rises with it, and is at most 1 at the sample's mean."""
        kept = nanmean(self.values)
        ruled_out = np.where(np.isnan(kept), np.nan, self.highest)
        for _ in range(HALVINGS):
            middle = (kept + ruled_out) / 2
            is_out = self.evidence_under(middle) >= -np.log(alpha)
            kept, ruled_out = np.where(is_out, kept, middle), np.where(is_out, middle, ruled_out)
        return ruled_out

    def _mirrored(self) -> "ConfidenceSequence":
        return ConfidenceSequence(-self.values, -self.highest, -self.lowest, self.imbalance)


def gap_p_value(first: ConfidenceSequence, second: ConfidenceSequence) -> Floats:
    """Test that two groups have the same mean: give four times the least `alpha` at which their bounds part."""
    near, far = nanmean(first.values), nanmean(second.values)
    is_higher = near > far
    for _ in range(HALVINGS):
        middle = (near + far) / 2
        mine = np.where(is_higher, first.evidence_over(middle), first.evidence_under(middle))
        theirs = np.where(is_higher, second.evidence_under(middle), second.evidence_over(middle))
        near, far = np.where(mine < theirs, middle, near), np.where(mine < theirs, far, middle)
    return np.where(np.isnan(middle), np.nan, np.exp(np.minimum(np.log(4) - np.minimum(mine, theirs), 0)))


def imbalance(taken: Ints, everyone: Ints) -> float:
    """Give the log of the most that a bet can gain from the cells of those taken not being in everyone's shares.

    A constant bet multiplies its capital by some g for each subject of a cell, on average. Under the null, the g have a
    mean of at most 1 in everyone's shares w. So with n of t subjects from each cell, the product of the g is at most
    that of (n / tw) ** n. Dividing by this leaves the capital under a martingale at every look, for any order of cells.
    """
    shares = np.bincount(everyone) / max(len(everyone), 1)
    return float(special.rel_entr(np.bincount(taken, minlength=len(shares)), len(taken) * shares).sum())


def balanced_order(cells: Ints, ranks: NDArray[Any]) -> Ints:
    """Order subjects so that each cell has close to its share at every point. Within a cell, `ranks` decide."""
    due = np.zeros(len(cells))
    for cell in np.unique(cells):
        members = np.flatnonzero(cells == cell)
        due[members[np.argsort(ranks[members])]] = (np.arange(len(members)) + 0.5) / len(members)
    return np.argsort(due, kind="stable")
