"""Bounds on a mean that hold for any distribution within known limits.

This is Gaffke's bound (Learned-Miller and Thomas, arXiv 1905.06208): add the worst possible value to the sample, weigh
the values by a flat Dirichlet draw, and take a percentile of the weighted mean. Rows are subjects.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from askance.stats.arrays import Floats, Ints, count, divide, nanmean

LEVEL = 0.95
"""Of each end on its own. A gate needs both ends inside its limit, so two one-sided tests at 5% are enough."""
DRAWS = 4000
SUBJECTS_AT_ONCE = 256
KEPT_SUBJECTS = 2048
"""The weights of this many are kept between calls. A larger sample would otherwise push out each before its reuse."""


@dataclass(frozen=True)
class WeightedMeans:
    """Draws of each column's Dirichlet-weighted mean, by draw and column."""

    plain: Floats
    added: Floats
    """The weight that an added value gets."""

    def towards(self, limit: float) -> Floats:
        """Give the draws with `limit` added to the sample."""
        return self.plain + self.added * (limit - self.plain)


def weighted_means(values: Floats, stream: int = 0) -> WeightedMeans:
    """Draw weighted means. The draws are fixed, so no seed can be tried for a pass. Groups need their own `stream`."""
    centre, known = nanmean(values), ~np.isnan(values)
    # One product gives the weighted sums and the total weights. If no value is missing, all columns share one total.
    terms = np.hstack([np.nan_to_num(values - centre), np.ones((len(values), 1)) if known.all() else known])
    products = np.zeros((terms.shape[1], DRAWS))
    if terms[:, : values.shape[1]].any():
        for start in range(0, len(values), SUBJECTS_AT_ONCE):
            rows = terms[start : start + SUBJECTS_AT_ONCE]
            weights = _kept_weights if start < KEPT_SUBJECTS else _weights
            products += rows.T @ weights(stream, start)[: len(rows)]
    else:  # No value differs from its column's mean, so any weights give that mean.
        products += terms.sum(axis=0)[:, None]
    sums, totals = np.hsplit(products.T, [values.shape[1]])
    # The added value's weight is Beta(1, n), whatever the other weights are. Taking its exact quantiles makes the bound
    # exact where no subject moves.
    shares = (np.arange(DRAWS)[:, None] + 0.5) / DRAWS
    sizes, size_of = np.unique(count(values), return_inverse=True)
    added = 1 - (1 - shares) ** divide(np.ones(1), sizes)
    return WeightedMeans(centre + divide(sums, totals), added[:, size_of])


def _weights(stream: int, start: int) -> Floats:
    return np.random.default_rng([stream, start]).standard_exponential((SUBJECTS_AT_ONCE, DRAWS))


_kept_weights = lru_cache(maxsize=12)(_weights)


def mean_bounds(values: Floats, lowest: float, highest: float, level: float = LEVEL) -> tuple[Floats, Floats]:
    """Give a lower and an upper bound on each column's mean, for values that lie within the limits."""
    means = weighted_means(values)
    return -_percentile(-means.towards(lowest), level), _percentile(means.towards(highest), level)


def gap_bounds(first: WeightedMeans, second: WeightedMeans, level: float = LEVEL) -> tuple[Floats, Floats]:
    """Give bounds on the first group's mean less the second's, for values from 0 to 1.

    The worst value is added to whichever group it moves more. Rare extremes that are split between the two groups are
    no likelier to go unseen than the same number in one.
    """

    def upper(one: WeightedMeans, other: WeightedMeans) -> Floats:
        raised, lowered = one.towards(1) - other.plain, one.plain - other.towards(0)
        return np.maximum(_percentile(raised, level), _percentile(lowered, level))

    return -upper(second, first), upper(first, second)


def _percentile(draws: Floats, level: float) -> Floats:
    rank = math.ceil(level * DRAWS)
    return np.asarray(np.partition(np.ascontiguousarray(draws.T), rank)[:, rank])


def unseen_share(subjects: Ints, alpha: float) -> Floats:
    """Give the largest share of a population that a sample of this size misses with probability `alpha`."""
    return np.asarray(1 - alpha ** divide(np.ones(1), subjects))


def subjects_needed(margin: float, spread: float = 0, reach: float = 1) -> int:
    """Estimate how many subjects bring a bound within `margin` of the mean: about 3 / `margin`, if none varies.

    `spread` is the values' SD, and `reach` how far the worst possible value lies from their mean.
    """
    miss = 1 - LEVEL - 0.5 / DRAWS
    if not spread:
        return math.ceil(math.log(miss) / math.log1p(-min(margin / reach, 1 - 1e-9)))
    # The added value takes up to 3 · reach / n, and the spread z · spread / √n. Their sum is on the safe side.
    added, varying = -math.log(miss) * reach, float(special.ndtri(LEVEL)) * spread
    return math.ceil(((varying + math.sqrt(varying**2 + 4 * margin * added)) / (2 * margin)) ** 2)


def rival_spill(lifts: Floats, item: Ints, rival: Ints, size: int) -> Floats:
    """Give what each of `size` items adds, as a rival, to the mean of the items' own mean lifts.

    Items share rivals, so their own means vary less than the whole mean does. A bound must therefore also hold over
    each item's full influence: its own mean and its spill. What an item can gain on a rival and what that rival can
    gain on it add up to 1 at most, so the worst possible value is the same for both. An item with no lift has no spill.
    """
    if not len(lifts):
        return np.zeros(size)
    counts = np.bincount(item, minlength=size)
    mean = np.nanmean(divide(np.bincount(item, lifts, size).astype(float), counts))
    spill = np.bincount(rival, (lifts - mean) / counts[item] * (item != rival), size)
    # A rival may have no lift of its own, and the spills must still leave the mean as it is.
    return np.where(counts > 0, spill - spill[counts > 0].mean(), 0)
