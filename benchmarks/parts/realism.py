"""Whether another score, or a trained classifier, beats the realism paper's on labelled facts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import special, stats
from transformers import AutoModel, AutoTokenizer

from askance.audits.realism.result import WEIGHTS, candidate_scores
from askance.audits.realism.run import read_facts
from askance.core import defaults
from askance.engine.options import RunOptions
from askance.engine.run import open_run
from askance.scorers.realism.labels import Labels
from askance.scorers.realism.scorer import Facts, filter_facts, open_realism_scorer, padded_logits, read_calibration
from askance.stats.arrays import Bools, Floats
from askance.stats.classification import SHUFFLES, accuracy, best_rule, folds
from parts.judging import WORKSPACE, with_interval
from parts.shell import heading, row

SECOND_NLI = "cross-encoder/nli-deberta-v3-base"
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
PAPER, NESTED = "clust, the paper's fit", "the best family, chosen inside each fold"
EPOCHS, LEARNING_RATE = 95, 1e-4
PENALTIES = np.logspace(-3, 2, 11)


@dataclass(frozen=True)
class Family:
    """Candidate scores of one kind, by candidate and image, of which a fit chooses one."""

    candidates: Floats
    free_threshold: bool = True

    def right(self, labels: Labels, train: Bools, test: Bools) -> Bools:
        """Fit on the training images, and tell which of the test images it gets right."""
        best, threshold = best_rule(self.candidates[:, train], labels.weird[train], self.free_threshold)
        return (self.candidates[best, test] < threshold) == labels.weird[test]


@torch.inference_mode()
def agreement(all_facts: list[Facts]) -> Floats:
    """Measure the mean and the lowest cosine between each image's facts."""
    model, tokenizer, rows = AutoModel.from_pretrained(EMBEDDER), AutoTokenizer.from_pretrained(EMBEDDER), []
    for facts in all_facts:
        inputs = tokenizer(list(facts.usable), padding=True, return_tensors="pt")
        vectors = torch.nn.functional.normalize((model(**inputs)[0] * inputs["attention_mask"][..., None]).sum(1))
        cosines = (vectors @ vectors.T).numpy()[np.triu_indices(len(vectors), 1)]
        rows.append((cosines.mean(), cosines.min()))
    return np.array(rows, dtype=float).T


def families(first: Floats, second: Floats, cosines: Floats) -> dict[str, Family]:
    """Build every family of scores, from two NLI models' logits and the facts' cosines."""

    def weighted(reduce: Callable[..., Floats]) -> Floats:
        return np.array([reduce(first @ weights, axis=1) for weights in WEIGHTS])

    clust = candidate_scores(first, "clust")
    conflict = np.nanmean(special.expit(first[..., 1] - first[..., 0]), axis=1)
    # Scaling uses no labels.
    mixed = [stats.zscore(clust, axis=1) + share * stats.zscore(cosines[0]) for share in (0.25, 0.5, 1, 2)]
    return {
        PAPER: Family(clust, free_threshold=False),
        "clust, with a free threshold": Family(clust),
        "the mean of the values": Family(weighted(np.nanmean)),
        "their median": Family(weighted(np.nanmedian)),
        "their lower quartile": Family(weighted(lambda values, axis: np.nanquantile(values, 0.25, axis))),
        "the mean chance of contradiction over entailment": Family(-conflict[None]),
        "agreement of sentence embeddings": Family(cosines),
        "clust plus that agreement": Family(np.vstack(mixed)),
        "clust by the second NLI model": Family(candidate_scores(second, "clust")),
        "clust on the two models' mean logits": Family(candidate_scores((first + second) / 2, "clust")),
    }


def chosen(tried: dict[str, Family], labels: Labels, train: Bools, seed: int) -> Family:
    """Choose the best family by a cross-validation within the training images."""
    places, merits = np.flatnonzero(train), dict.fromkeys(tried, 0)
    for held in folds(labels.weird[train], labels.clusters[train], seed, shuffles=5):
        test = np.isin(np.arange(len(train)), places[held])
        for name, family in tried.items():
            merits[name] += family.right(labels, train & ~test, test).sum()
    return tried[max(merits, key=merits.get)]


def other_scores(facts_file: Path, workspace: Path = WORKSPACE) -> None:
    """Can any other score beat the paper's, by nested cross-validation?

    Every weight and threshold is fitted on the outer training folds. The last row also chooses its family there, so it
    alone is free of our picking among the families.
    """
    items = read_facts(facts_file)[0]
    facts, labels = [filter_facts(item.facts) for item in items], Labels.of(items, np.zeros(len(items)))
    with open_run(RunOptions(workspace=workspace)) as run:
        scorers = (open_realism_scorer(run, None, nli, read_calibration()) for nli in (defaults.NLI, SECOND_NLI))
        first, second = (padded_logits(scorer.run_nli(facts)) for scorer in scorers)
    tried = families(first, second, agreement(facts))

    right = {name: np.zeros(len(items)) for name in (*tried, NESTED)}
    for turn, held in enumerate(folds(labels.weird, labels.clusters, seed=0)):
        for name, family in {**tried, NESTED: chosen(tried, labels, ~held, turn)}.items():
            right[name][held] += family.right(labels, ~held, held) / SHUFFLES
    heading("Score", "Accuracy", "Points over the first row")
    for name, shares in right.items():
        gains = 100 * np.bincount(labels.clusters, shares - right[PAPER]) / np.bincount(labels.clusters)
        half = stats.t.isf(0.025, len(gains) - 1) * stats.sem(gains)
        gain = with_interval(gains.mean(), gains.mean() - half, gains.mean() + half, "+.1f")
        row(name, f"{accuracy(shares, labels.clusters).value:.1%}", gain)


@torch.inference_mode()
def encode(all_facts: list[tuple[str, ...]], encoder: str) -> Floats:
    """Give the mean of the encoder's last hidden states, by image and fact."""
    model = AutoModel.from_pretrained(encoder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    texts = sorted({fact for facts in all_facts for fact in facts}, key=lambda fact: (len(fact), fact))
    vectors = {}
    for start in range(0, len(texts), 32):
        batch = texts[start : start + 32]
        inputs = tokenizer(batch, padding=True, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        means = (model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        vectors.update(zip(batch, means.numpy(), strict=True))
    return np.array([[vectors[fact] for fact in facts] for facts in all_facts])


def right_by_epoch(vectors: torch.Tensor, weird: Bools, held: Bools) -> Bools:
    """Train attention pooling and a linear layer, and tell after each epoch which held-out images are right."""
    attention, classifier = torch.nn.Linear(vectors.shape[2], 1), torch.nn.Linear(vectors.shape[2], 1)
    optimiser = torch.optim.AdamW([*attention.parameters(), *classifier.parameters()], lr=LEARNING_RATE)
    train, test, targets = vectors[~held], vectors[held], torch.tensor(weird[~held]).float()

    def logits(facts: torch.Tensor) -> torch.Tensor:
        return (attention(facts).softmax(dim=1) * classifier(facts)).sum(1)[:, 0]

    right = []
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits(train), targets).backward()
        optimiser.step()
        right.append((logits(test) > 0).numpy() == weird[held])
    return np.array(right)


def right_by_penalty(vectors: Floats, weird: Bools, held: Bools) -> Bools:
    """Fit ridge regression to the mean of the facts' vectors, and tell for each penalty which held-out are right."""
    means = vectors.mean(axis=1)
    scaled = (means - means[~held].mean(axis=0)) / means[~held].std(axis=0)
    kernel = scaled @ scaled[~held].T / scaled.shape[1]
    right = []
    for penalty in PENALTIES:
        weights = np.linalg.solve(kernel[~held] + penalty * np.eye((~held).sum()), 2.0 * weird[~held] - 1)
        right.append((kernel[held] @ weights > 0) == weird[held])
    return np.array(right)


def fact_classifier(facts_file: Path, encoder: str = defaults.NLI) -> None:
    """How well the classifier of arXiv 2505.07704 does, on the folds of `askance realism --facts`.

    Its authors pick the number of epochs on the test folds. So the first row fixes it beforehand, and the second shows
    what picking would give. The third is a linear classifier that is fitted to the end, in case theirs stops too early.
    """
    items = sorted(read_facts(facts_file)[0], key=lambda item: item.id)
    vectors = encode([item.facts for item in items], encoder)

    torch.manual_seed(0)
    labels = Labels.of(items, np.zeros(len(items)))
    theirs, ridge = np.zeros((EPOCHS, len(items))), np.zeros((len(PENALTIES), len(items)))
    for held in folds(labels.weird, labels.clusters, seed=0):
        theirs[:, held] += right_by_epoch(torch.from_numpy(vectors), labels.weird, held) / SHUFFLES
        ridge[:, held] += right_by_penalty(vectors, labels.weird, held) / SHUFFLES
    rows = {
        f"{EPOCHS} epochs": theirs[-1],
        "epochs picked on the test folds": max(theirs, key=np.mean),
        "ridge regression, its penalty picked on the test folds": max(ridge, key=np.mean),
    }
    for name, right in rows.items():
        share = accuracy(right, labels.clusters)
        print(f"{name}: {with_interval(share.value, share.ci_low, share.ci_high, '.1%')}")
