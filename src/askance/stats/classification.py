"""How well a score finds the positives, with intervals. A low score means positive.

Items that share a cluster, such as an image and its altered twin, are not independent. Each interval is Wilson's, for
as many independent trials as would give the variance that is seen between clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from askance.stats.arrays import ROUNDING, Bools, Floats, Ints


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
    room = stats.norm.isf(0.025) ** 2 / trials
    half = np.sqrt(room * value * (1 - value) + room**2 / 4)
    low, high = np.clip((value + room / 2 + np.array([-half, half])) / (1 + room), 0, 1)
    return Share(n, value, float(low), float(high))
