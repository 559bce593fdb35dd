"""How realistic images are, after arXiv 2503.15948: a model that describes an impossible one contradicts itself.

Any audit can use a `RealismScorer`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from askance.core.records import WORDS, Identity, Prompt
from askance.engine.asking import ask, estimate_cost
from askance.engine.budget import Spending
from askance.engine.calls import Call
from askance.engine.run import Run
from askance.engine.runners.nli import Logits, Pair, run_nli
from askance.models.registry import Model, open_model
from askance.scorers.realism.calibration import Calibration
from askance.scorers.realism.facts import Facts, filter_facts
from askance.stats.aggregation import AGGREGATIONS
from askance.stats.arrays import Floats


@dataclass(frozen=True)
class FactLogits:
    facts: Facts
    logits: dict[Pair, Logits]
    """Of every ordered pair of usable facts; empty until all are known."""

    @property
    def finished(self) -> bool:
        return self.facts.finished and (bool(self.logits) or len(self.facts.usable) < 2)


@dataclass
class RealismScorer:
    run: Run
    writer: Model | None
    """None if the facts were made elsewhere."""
    entailer: Model
    calibration: Calibration
    notes: set[str] = field(default_factory=set)
    writer_identity: Identity | None = None
    """With the settings at which it was asked."""

    def measure(self, images: Sequence[str]) -> dict[str, float | None]:
        """The score of each stored image: None for too few facts, and missing if the run stopped first."""
        evidence = self.run_nli(self.describe(images))
        scored = zip(images, evidence, self.scores(evidence).tolist(), strict=True)
        return {image: score if one.logits else None for image, one, score in scored if one.finished}

    def describe(self, images: Sequence[str]) -> list[Facts]:
        assert self.writer
        calls = self._calls(images)
        source = ask(self.writer, calls, self.run, self.calibration.statements)
        statements = [source.answers(call, self.run.workspace)[0] for call in calls]
        self.notes |= {answer.note for answers in statements for answer in answers if answer and answer.note}
        self.writer_identity = source.identity
        return [filter_facts(answers) for answers in statements]

    def run_nli(self, facts: Sequence[Facts]) -> list[FactLogits]:
        """An image with a statement missing gets no score, since the next run would give it another."""
        pairs = [list(permutations(one.usable, 2)) if one.finished else [] for one in facts]
        known = run_nli(self.entailer, (pair for own in pairs for pair in own), self.run)
        return [
            FactLogits(one, {pair: known[pair] for pair in own} if all(pair in known for pair in own) else {})
            for one, own in zip(facts, pairs, strict=True)
        ]

    def scores(self, evidence: Sequence[FactLogits]) -> Floats:
        """Higher is more realistic. NaN where there are fewer than two usable facts."""
        rule = self.calibration
        return AGGREGATIONS[rule.aggregation](padded_logits(evidence) @ [rule.entailment, rule.contradiction])

    def estimate_cost(self, images: Sequence[str]) -> list[Spending]:
        count = self.calibration.statements
        return [estimate_cost(self.writer, self._calls(images), self.run, count)] if self.writer else []

    @property
    def models(self) -> tuple[str, str]:
        """What a calibration calls the two. Devices and library versions do not matter to it."""
        return _called(self.writer) if self.writer else "", _called(self.entailer)

    @property
    def provenance(self) -> dict[str, Any]:
        writers = {self.writer.name: dict(self.writer_identity or self.writer.identity)} if self.writer else {}
        return {
            "models": writers | {self.entailer.name: dict(self.entailer.identity)},
            "readout": {name: [WORDS] for name in writers},
            "calibration": {key: value for key, value in vars(self.calibration).items() if key != "fitted_on"},
        }

    def mismatch(self, given: Calibration) -> str | None:
        """Why the threshold of `given` does not hold for this meter, if it does not."""
        (writer, nli), used = self.models, self.calibration
        differences = {
            f"facts by {given.model or 'an unknown model'}, not {writer}": writer and writer != given.model,
            f"the NLI model {given.nli}, not {nli}": nli != given.nli,
            "another prompt or number of statements": (used.prompt, used.statements)
            != (given.prompt, given.statements),
            f"the aggregation {given.aggregation}": given.fitted_on and used.aggregation != given.aggregation,
        }
        found = [text for text, differs in differences.items() if differs]
        return f"its weights and threshold were set for {', and for '.join(found)}" if found else None

    def _calls(self, images: Sequence[str]) -> list[Call]:
        prompts = (Prompt(text=self.calibration.prompt, labels=()),)
        return [Call((image,), prompts) for image in images]


def open_realism_scorer(run: Run, writer: Model | None, nli: object, calibration: Calibration) -> RealismScorer:
    """Open the NLI model, and pair it with the model that writes the facts, which may be a judge."""
    return RealismScorer(run, writer and writer.as_writer(), open_model(nli, "entailer", run.settings), calibration)


def padded_logits(evidence: Sequence[FactLogits]) -> Floats:
    """By image, pair, and entailment or contradiction."""
    table = np.full((len(evidence), max([1, *(len(one.logits) for one in evidence)]), 2), np.nan)
    for row, one in zip(table, evidence, strict=True):
        row[: len(one.logits)] = np.reshape(list(one.logits.values()), (-1, 2))
    return table


def _called(model: Model) -> str:
    if not model.is_local_engine:
        return model.name
    return str(model.identity["model"] or f"a folder whose hash is {str(model.identity['revision'])[:12]}")
