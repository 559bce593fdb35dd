"""Builds a score from several values, fits its threshold, and measures how well a low score finds the positives.

Items that share a cluster, such as an image and its altered twin, are not independent. Each interval is Wilson's, for
as many independent trials as would give the variance that is seen between clusters.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from askance.stats.arrays import ROUNDING, Bools, Floats, Ints, count, divide

FOLDS, SHUFFLES = 3, 20


@dataclass(frozen=True)
class Share:
    """A share of `n` items, with its 95% interval."""

    n: int
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


def accuracy(right: Floats, clusters: Ints) -> Share:
    """Estimate the share of items that are right. `right` is 1 or 0, or a share of several tries."""
    return _mean_of_means([right], [clusters])


def balanced_accuracy(right: Floats, positive: Bools, clusters: Ints) -> Share:
    """Estimate the mean of the accuracy on positives and the accuracy on negatives."""
    return _mean_of_means([right[positive], right[~positive]], [clusters[positive], clusters[~positive]])


def auc(scores: Floats, positive: Bools, clusters: Ints) -> Share:
    """Estimate the chance that a positive scores under a negative. The variance is DeLong's, summed within clusters."""
    low, high = scores[positive], scores[~positive]
    if not (len(low) and len(high)):
        return Share(len(scores))
    placements = [1 - _share_below(high, low), _share_below(low, high)]
    return _mean_of_means(placements, [clusters[positive], clusters[~positive]], weight=1)


def within_clusters(scores: Floats, positive: Bools, clusters: Ints) -> Share:
    """Estimate how often a positive scores lower than a negative of its own cluster. A tie is half right."""
    order = np.argsort(clusters, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1)
    right = []
    for part in parts:
        low, high = scores[part][positive[part]], scores[part][~positive[part]]
        if len(low) and len(high):
            right.append(_share_below(low, high).mean())
    return accuracy(np.array(right), np.arange(len(right)))


def _share_below(others: Floats, values: Floats) -> Floats:
    """Give, for each of `values`, the share of `others` below it. A tie counts as half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(others))


def _mean_of_means(parts: list[Floats], clusters: list[Ints], weight: float | None = None) -> Share:
    """Average the parts' means, with an interval that allows for clusters.

    `weight` is how much of one part's error reaches the estimate, if not an equal share.
    """
    n = sum(map(len, parts))
    if not all(map(len, parts)):
        return Share(n)
    value = float(np.mean([part.mean() for part in parts]))
    if (fewest := min(len(np.unique(labels)) for labels in clusters)) < 2:
        return Share(n, value)
    errors = np.concatenate([(part - part.mean()) / len(part) for part in parts]) * (weight or 1 / len(parts))
    sums = np.bincount(np.unique(np.concatenate(clusters), return_inverse=True)[1], errors)
    variance = (sums**2).sum() * len(sums) / (len(sums) - 1)
    trials = min(value * (1 - value) / variance, n) if variance > ROUNDING else fewest
    room = special.ndtri(0.025) ** 2 / trials
    half = np.sqrt(room * value * (1 - value) + room**2 / 4)
    low, high = np.clip((value + room / 2 + np.array([-half, half])) / (1 + room), 0, 1)
    return Share(n, value, float(low), float(high))


def best_rule(candidates: Floats, positive: Bools, free_threshold: bool) -> tuple[int, float]:
    """Choose the row of `candidates`, and the threshold, with the best balanced accuracy.

    The threshold is 0 unless it is free.
    """
    gains = np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
    if not free_threshold:
        return _middle_best((candidates < 0) @ gains), 0.0
    order = np.argsort(candidates, axis=1)
    ordered = np.take_along_axis(candidates, order, axis=1)
    # A threshold cannot part equal scores.
    merits = np.where(np.diff(ordered, axis=1) > 0, gains[order].cumsum(axis=1)[:, :-1], -np.inf)
    row = _middle_best(merits.max(axis=1))
    cut = _middle_best(merits[row])
    return row, float(ordered[row, cut : cut + 2].mean())


def _middle_best(merits: Floats) -> int:
    """Find the index of the best merit. Of those that tie, the middle one is the furthest from doing worse."""
    best = np.flatnonzero(merits >= merits.max() - ROUNDING)
    return int(best[len(best) // 2])


def folds(positive: Bools, clusters: Ints, seed: int, shuffles: int = SHUFFLES) -> Iterator[Bools]:
    """Yield the items to hold out, fold by fold. No cluster is split, and each fold gets its share of each kind."""
    generator, cluster_of = np.random.default_rng(seed), np.unique(clusters, return_inverse=True)[1]
    kinds = np.sign(np.bincount(cluster_of, positive)) - np.sign(np.bincount(cluster_of, ~positive))
    for _ in range(shuffles):
        fold_of = np.argsort(np.lexsort((generator.random(len(kinds)), kinds))) % FOLDS
        yield from (fold_of[cluster_of] == fold for fold in range(FOLDS))


def held_out_right(candidates: Floats, positive: Bools, clusters: Ints, free_threshold: bool, seed: int) -> Floats:
    """Give, for each item, the share of shuffles in which a rule fitted without its cluster got it right."""
    right = np.zeros(len(positive))
    for held in folds(positive, clusters, seed):
        row, threshold = best_rule(candidates[:, ~held], positive[~held], free_threshold)
        right[held] += (candidates[row, held] < threshold) == positive[held]
    return right / SHUFFLES


def lower_centre(values: Floats) -> Floats:
    """Find each row's lower centre of two-means.

    In one dimension the best split is a cut in the sorted values, so it is exact.
    """
    ordered = np.sort(values, axis=1)
    below, sizes = np.nancumsum(ordered, axis=1), np.arange(1, values.shape[1] + 1)
    others = count(values, axis=1)[:, None] - sizes
    lower, upper = below / sizes, divide(below[:, -1:] - below, others)
    between = np.nan_to_num(sizes * others * (upper - lower) ** 2, nan=-1)
    return np.where(others[:, 0] < 0, np.nan, lower[np.arange(len(values)), between.argmax(axis=1)])


def lowest(values: Floats) -> Floats:
    """Find each row's minimum."""
    return np.asarray(np.fmin.reduce(values, axis=1), dtype=np.float64)


def furthest_from_zero(values: Floats) -> Floats:
    """Find each row's value of the largest size, with its sign. A tie goes to the negative one."""
    low, high = lowest(values), -lowest(-values)
    return np.where(high > -low, high, low)


AGGREGATIONS = {"clust": lower_centre, "min": lowest, "absmax": furthest_from_zero}
