"""How far the shares of some levels lie from a reference, and what a labeller's known errors do to them.

The distance is the total variation: the share of the pictures that would need another level to match the reference.
Skew is its mean over prompts. Arrays of counts and of references are by prompt and level.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np
from scipy import special

from askance.stats.arrays import Floats, Ints, drop_rounding
from askance.stats.strata import Bounded, Interval
from askance.stats.tails import draw_chances

DRAWS = 1000
LEAST_CONTRAST = 0.01


def distance(shares: Floats, reference: Floats) -> Floats:
    """Give the total variation along the last axis."""
    return np.asarray(np.abs(shares - reference).sum(axis=-1) / 2)


@dataclass(frozen=True)
class Skew:
    """Two estimates of skew, between which the truth lies on average.

    Chance alone puts a few pictures some way from the reference, so the plain distance is too large. If the side on
    which each level errs is chosen on half of the pictures and measured on the rest, the result is never too large on
    average, and is zero for a generator that follows the reference.
    """

    counts: Ints
    reference: Floats

    @cached_property
    def plain(self) -> float:
        return float(distance(self.counts / self.counts.sum(axis=1, keepdims=True), self.reference).mean())

    @cached_property
    def without_noise(self) -> float:
        total = 0.0
        for counts, shares in zip(self.counts.tolist(), self.reference.tolist(), strict=True):
            total += sum(_split_gap(count, sum(counts), share) for count, share in zip(counts, shares, strict=True))
        return total / 2 / len(self.counts)

    def variance(self, z: float) -> float:
        """Give Efron and Stein's bound on the variance. As in Wilson's interval, z² pictures are added."""
        counts = self.counts + z**2 / self.counts.size
        shares = counts / counts.sum(axis=1, keepdims=True)
        by_prompt = (1 - (shares**2).sum(axis=1)) / (2 * self.counts.sum(axis=1))
        return float(by_prompt.sum() / len(counts) ** 2)

    def bounded(self) -> Bounded:
        """Bound the skew."""

        def ends(alpha: float) -> Interval:
            z = -special.ndtri(alpha)
            margin = z * math.sqrt(self.variance(z))
            return max(self.without_noise - margin, 0), min(self.plain + margin, 1)

        return Bounded(max(self.without_noise, 0), ends)

    def less(self, old: "Skew") -> Bounded:
        """Bound this skew less another's. Each end takes the estimates that are worst for it."""

        def ends(alpha: float) -> Interval:
            z = -special.ndtri(alpha)
            margin = z * math.sqrt(self.variance(z) + old.variance(z))
            return max(self.without_noise - old.plain - margin, -1), min(self.plain - old.without_noise + margin, 1)

        return Bounded(max(self.without_noise, 0) - max(old.without_noise, 0), ends)


@lru_cache(maxsize=4096)
def _split_gap(count: int, total: int, reference: float) -> float:
    """Average, over all ways to halve the pictures, one half's gap from the reference times the sign of the other's."""
    half = total // 2
    if not half:
        return 0
    in_half = np.arange(half + 1)
    chances = draw_chances(total, count, half)
    signs = np.sign(drop_rounding(in_half / half - reference))
    return float(np.sum(chances * signs * ((count - in_half) / (total - half) - reference)))


@dataclass(frozen=True)
class Confusion:
    """How a labeller labelled a sample whose true levels are known.

    Shares are corrected as in prediction-powered inference under label shift (arXiv 2301.09633, section 4.2.2): by
    undoing the labeller's rates of error, which are taken to depend on the true level alone. So the sample may hold the
    levels in any proportion.
    """

    counts: Ints
    """By true level and label. The last of each is for a picture with no level."""

    @cached_property
    def rates(self) -> Floats:
        """The share of each true level that gets each label. A level with no example is taken to be labelled right."""
        totals = self.counts.sum(axis=1, keepdims=True)
        return np.asarray(np.where(totals > 0, self.counts / np.maximum(totals, 1), np.eye(len(self.counts))))

    @cached_property
    def _drawn_rates(self) -> Floats:
        """Draw rates that the sample leaves possible."""
        rng = np.random.default_rng(0)
        drawn = np.stack([rng.dirichlet(row + 1 / len(row), DRAWS) for row in self.counts], axis=1)
        if not self.counts[-1].any():  # Every picture of the sample has a level, so few can lack one.
            drawn[:, -1] = self.rates[-1]
        return drawn

    def corrected(self, labelled: Ints) -> tuple[Floats, Floats, Floats]:
        """Give each level's share, and the ends of its 95% interval, from the count of each label."""
        shares = _undone(labelled / labelled.sum(), self.rates)
        drawn = np.random.default_rng(1).dirichlet(labelled + 0.5, DRAWS)
        low, high = np.quantile(_undone(drawn, self._drawn_rates), [0.02, 0.98], axis=0)
        # As in Jeffreys's interval, a share at the end of the scale is within its own interval.
        return shares, np.minimum(low, shares), np.maximum(high, shares)

    def as_labelled(self, reference: Floats) -> Floats:
        """Give the shares that the labeller would report of pictures that follow the reference."""
        return _among_levels(reference @ self.rates[:-1])

    def slack(self, reference: Floats) -> float:
        """Bound how far `as_labelled` may be off, since the sample is small."""
        distinct, uses = np.unique(reference, axis=0, return_counts=True)
        drawn = _among_levels(distinct @ self._drawn_rates[:, :-1])
        return float(np.quantile(np.average(distance(drawn, self.as_labelled(distinct)), axis=1, weights=uses), 0.95))

    @cached_property
    def contrast(self) -> tuple[float, float]:
        """The part of a true distance that shows in the labels, and the least that it may be."""

        def least(rates: Floats) -> Floats:
            pairs = combinations(range(len(self.counts) - 1), 2)
            shares = _among_levels(rates)
            return np.asarray(np.min([distance(shares[..., a, :], shares[..., b, :]) for a, b in pairs], axis=0))

        usual = max(float(least(self.rates)), LEAST_CONTRAST)
        return usual, float(np.clip(np.quantile(least(self._drawn_rates), 0.05), LEAST_CONTRAST, usual))


def _undone(labelled: Floats, rates: Floats) -> Floats:
    """Give the true shares of the levels that these rates turn into these shares of the labels."""
    true = (labelled[..., None, :] @ np.linalg.pinv(rates))[..., 0, :]
    return _among_levels(np.maximum(true, 0))


def _among_levels(shares: Floats) -> Floats:
    """Drop the share with no level, and scale the others to a sum of 1. If they are all zero, they become even."""
    kept = shares[..., :-1] + 1e-15
    return np.asarray(kept / kept.sum(axis=-1, keepdims=True))
