"""Choosing one of many scores, and its threshold, so that the positives fall under it."""

from collections.abc import Iterator

import numpy as np

from askance.stats.arrays import ROUNDING, Bools, Floats, Ints

FOLDS, SHUFFLES = 3, 20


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
