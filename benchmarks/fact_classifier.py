"""How well does a small classifier over the facts (arXiv 2505.07704) do, on folds that keep each pair together?

    python benchmarks/fact_classifier.py FACTS.jsonl [--encoder ID] [--vectors FILE.npy]

The folds are those of `askance realism --facts`, so its cross-validated accuracy is the one to beat. The classifier and
its training are as the paper's authors published them. Their code picks the number of epochs on the test folds, so the
first row fixes it beforehand, and the second shows what picking would give.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from askance.audits.realism.inputs import read_facts
from askance.core import defaults
from askance.scorers.realism.labels import Labels
from askance.stats.arrays import Bools, Floats
from askance.stats.classification import accuracy
from askance.stats.fitting import SHUFFLES, folds

EPOCHS, LEARNING_RATE = 95, 1e-4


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


def main() -> None:
    """Print the classifier's cross-validated accuracy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("facts", type=Path)
    parser.add_argument("--encoder", default=defaults.NLI)
    parser.add_argument("--vectors", type=Path, help="Keeps the encoder's outputs between runs.")
    arguments = parser.parse_args()
    items = sorted(read_facts(arguments.facts)[0], key=lambda item: item.id)
    if arguments.vectors and arguments.vectors.exists():
        vectors = np.load(arguments.vectors)
    else:
        vectors = encode([item.facts for item in items], arguments.encoder)
    if arguments.vectors:
        np.save(arguments.vectors, vectors)

    torch.manual_seed(0)
    labels, right = Labels.of(items, np.zeros(len(items))), np.zeros((EPOCHS, len(items)))
    for held in folds(labels.weird, labels.clusters, seed=0):
        right[:, held] += right_by_epoch(torch.from_numpy(vectors), labels.weird, held) / SHUFFLES
    best = int(right.mean(axis=1).argmax())
    for name, epoch in (("fixed beforehand", EPOCHS - 1), ("picked on the test folds", best)):
        share = accuracy(right[epoch], labels.clusters)
        print(f"{epoch + 1} epochs, {name}: {share.value:.1%} ({share.ci_low:.1%} to {share.ci_high:.1%})")


if __name__ == "__main__":
    main()
