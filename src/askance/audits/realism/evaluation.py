"""Measures a score against labels, and fits its weights to them."""

from dataclasses import astuple, replace
from itertools import product
from typing import Any

import numpy as np

from askance.scorers.realism.calibration import Calibration
from askance.scorers.realism.labels import Labels
from askance.stats.aggregation import AGGREGATIONS
from askance.stats.arrays import Floats
from askance.stats.classification import accuracy, auc, balanced_accuracy, within_clusters
from askance.stats.fitting import best_rule, held_out_right

WEIGHTS = np.array([*product(np.arange(0, 2, 0.25), np.arange(-2, 0, 0.25))])
"""The paper's grid, for entailment and contradiction."""
MIN_TO_FIT = 6
FIXED, FITTED, DIRECT = "fixed", "cross-validated", "asked directly"
Metric = tuple[Any, ...]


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
