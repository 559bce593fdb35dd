"""With labels: how well the score does, beside asking directly, and what fitting its weights would give."""

from collections.abc import Iterator, Sequence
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
    places: Ints
    """Which of the images these are."""
    weird: Bools
    clusters: Ints

    @classmethod
    def of(cls, items: Sequence[ImageRecord], scores: Floats) -> Self:
        """Of the images that have both a label and a score. An image in no pair is a cluster of its own."""
        places = [place for place, item in enumerate(items) if item.label and not np.isnan(scores[place])]
        numbers: dict[object, int] = {}
        return cls(
            np.array(places, dtype=np.int64),
            np.array([items[place].label == "weird" for place in places], dtype=bool),
            np.array([numbers.setdefault(items[p].pair or p, len(numbers)) for p in places], dtype=np.int64),
        )

    @property
    def fewest(self) -> int:
        """The independent examples of the rarer label."""
        return min(len(set(self.clusters[kind])) for kind in (self.weird, ~self.weird))


def score_metrics(
    method: str, aggregation: str | None, scores: Floats, threshold: float, truth: Labels
) -> list[Metric]:
    own, labels = scores[truth.places], (truth.weird, truth.clusters)
    ranking = {"auc": auc(own, *labels), "within-pair accuracy": within_clusters(own, *labels)}
    return [
        *_accuracies(method, aggregation, ((own < threshold) == truth.weird).astype(np.float64), truth),
        *((method, aggregation, name, *astuple(share)) for name, share in ranking.items() if share.n),
    ]


def fitted_metrics(logits: Floats, truth: Labels, free_threshold: bool, seed: int) -> Iterator[Metric]:
    for name in AGGREGATIONS:
        candidates = candidate_scores(logits[truth.places], name)
        right = held_out_right(candidates, truth.weird, truth.clusters, free_threshold, seed)
        yield from _accuracies(FITTED, name, right, truth)


def fitted(rule: Calibration, logits: Floats, truth: Labels, free_threshold: bool) -> Calibration:
    row, threshold = best_rule(candidate_scores(logits[truth.places], rule.aggregation), truth.weird, free_threshold)
    entailment, contradiction = WEIGHTS[row].tolist()
    return replace(rule, entailment=entailment, contradiction=contradiction, threshold=threshold)


def candidate_scores(logits: Floats, aggregation: str) -> Floats:
    return np.array([AGGREGATIONS[aggregation](logits @ weights) for weights in WEIGHTS])


def _accuracies(method: str, aggregation: str | None, right: Floats, truth: Labels) -> list[Metric]:
    return [
        (method, aggregation, "accuracy", *astuple(accuracy(right, truth.clusters))),
        (method, aggregation, "balanced accuracy", *astuple(balanced_accuracy(right, truth.weird, truth.clusters))),
    ]
