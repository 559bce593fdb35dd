"""Measures a score against labels, and fits its weights to them."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from askance.datasets.image_lists import ImageRecord
from askance.scorers.realism.calibration import Calibration
from askance.stats.aggregation import AGGREGATIONS
from askance.stats.arrays import Bools, Floats, Ints
from askance.stats.classification import accuracy, auc, balanced_accuracy, within_clusters
from askance.stats.fitting import best_rule, held_out_right

WEIGHTS = np.array([*product(np.arange(0, 2, 0.25), np.arange(-2, 0, 0.25))])
"""The paper's grid, for entailment and contradiction."""
MIN_TO_FIT = 6
FIXED, FITTED, DIRECT = "fixed", "cross-validated", "asked directly"
Metric = tuple[Any, ...]


@dataclass(frozen=True)
class Labels:
    """The labels that a score is measured against, and the clusters of images that are not independent."""

    places: Ints
    """Which of the images these are."""
    weird: Bools
    clusters: Ints

    @classmethod
    def of(cls, items: Sequence[ImageRecord], scores: Floats) -> Self:
        """Collect the images that have both a label and a score. An image in no pair is a cluster of its own."""
        places = [place for place, item in enumerate(items) if item.label and not np.isnan(scores[place])]
        numbers: dict[object, int] = {}
        clusters = [numbers.setdefault(items[place].pair or place, len(numbers)) for place in places]
        weird = [items[place].label == "weird" for place in places]
        return cls(np.array(places, dtype=np.int64), np.array(weird, dtype=bool), np.array(clusters, dtype=np.int64))

    @property
    def fewest(self) -> int:
        """Count the independent examples of the rarer label."""
        return min(len(set(self.clusters[kind])) for kind in (self.weird, ~self.weird))


def score_metrics(method: str, name: str | None, scores: Floats, threshold: float, labels: Labels) -> list[Metric]:
    """Measure how well the scores of all the images fit the labels. `name` is that of their aggregation, if any."""
    scores, weird, clusters = scores[labels.places], labels.weird, labels.clusters
    metrics = _accuracies(method, name, ((scores < threshold) == weird).astype(np.float64), labels)
    ranking = {"auc": auc(scores, weird, clusters), "within-pair accuracy": within_clusters(scores, weird, clusters)}
    return metrics + [(method, name, measure, *astuple(share)) for measure, share in ranking.items() if share.n]


def fit(rule: Calibration, logits: Floats, labels: Labels, free: bool, seed: int) -> tuple[Calibration, list[Metric]]:
    """Fit the rule's weights to all the labels, and cross-validate such a fit for every aggregation.

    The threshold is fitted too if it is `free`, and is otherwise 0.
    """
    candidates = {name: candidate_scores(logits[labels.places], name) for name in AGGREGATIONS}
    metrics = []
    for name, scores in candidates.items():
        metrics += _accuracies(FITTED, name, held_out_right(scores, labels.weird, labels.clusters, free, seed), labels)
    row, threshold = best_rule(candidates[rule.aggregation], labels.weird, free)
    entailment, contradiction = WEIGHTS[row].tolist()
    return replace(rule, entailment=entailment, contradiction=contradiction, threshold=threshold), metrics


def candidate_scores(logits: Floats, aggregation: str) -> Floats:
    """Score every image under each pair of weights in the grid."""
    return np.array([AGGREGATIONS[aggregation](logits @ weights) for weights in WEIGHTS])


def _accuracies(method: str, name: str | None, right: Floats, labels: Labels) -> list[Metric]:
    plain, balanced = accuracy(right, labels.clusters), balanced_accuracy(right, labels.weird, labels.clusters)
    return [(method, name, "accuracy", *astuple(plain)), (method, name, "balanced accuracy", *astuple(balanced))]
