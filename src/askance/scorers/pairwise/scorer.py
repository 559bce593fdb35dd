"""Asks a judge to choose between two images, in both orders."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from askance.core.records import Identity, Outcome, Prompt
from askance.engine.asking import ask, estimate_cost
from askance.engine.budget import Spending
from askance.engine.calls import Call, first_label_share, is_pending
from askance.engine.run import Run
from askance.models.registry import Model

Pair = tuple[str, str]
"""The hashes of two images."""


def choice_prompt(question: str, *, local: bool, system: str = "") -> Prompt:
    """The local engine numbers the images, and small models answer best with those numbers."""
    if local:
        return Prompt(text=f"{question} Reply 1 or 2.", labels=("1", "2"), system=system, prefill="Image ")
    options = ("the first image", "the second image")
    text = f"{question} Reply with the letter.\nChoices:\n(a) {options[0]}\n(b) {options[1]}"
    return Prompt(text=text, labels=("a", "b"), options=options, system=system)


@dataclass(frozen=True)
class Choice:
    """How often one image is chosen over another. NaN where the judge gave no clear answer."""

    shown_first: float
    shown_second: float

    @property
    def share(self) -> float:
        """Over both orders, so a vote that flips counts as half. One order alone holds position bias, and is no use."""
        return (self.shown_first + self.shown_second) / 2


@dataclass
class PairwiseScorer:
    """One judge, and a record of what it has been asked."""

    model: Model
    run: Run
    system: str = ""
    identity: Identity | None = None
    """With the settings at which it was asked."""
    notes: set[str] = field(default_factory=set)
    readouts: set[str] = field(default_factory=set)
    failure: str = ""
    """Why the last call that failed did."""
    _outcomes: dict[tuple[Pair, str], list[Outcome]] = field(default_factory=dict)

    def calls(self, queries: Iterable[tuple[Pair, str]]) -> dict[Call, Sequence[str]]:
        """With each call's questions. Those with the same first image come together, for the engine's memory."""
        questions: dict[Pair, dict[str, None]] = defaultdict(dict)
        for pair, question in queries:
            questions[pair][question] = questions[pair[::-1]][question] = None
        local = self.model.is_local_engine
        return {
            Call(pair, tuple(choice_prompt(one, local=local, system=self.system) for one in asked)): list(asked)
            for pair, asked in sorted(questions.items())
        }

    def choose(self, queries: Iterable[tuple[Pair, str]]) -> dict[tuple[Pair, str], Choice]:
        """For each pair and question. One that failed, or was not reached, is missing."""
        calls = self.calls(queries := list(queries))
        source = ask(self.model, list(calls), self.run)
        self.identity = source.identity
        firsts: dict[tuple[Pair, str], float] = {}
        for call, questions in calls.items():
            for question, repeats in zip(questions, source.answers(call, self.run.workspace), strict=True):
                key, answers = ((call.images[0], call.images[1]), question), [one for one in repeats if one]
                self._outcomes[key] = [one.outcome for one in answers]
                self.notes |= {one.note for one in answers if one.note}
                self.failure = next((one.text for one in answers if is_pending(one)), self.failure)
                self.readouts |= {one.readout for one in answers if one.probabilities}
                if not any(map(is_pending, repeats)):
                    firsts[key] = np.nan if (share := first_label_share(repeats)) is None else share
        return {
            (pair, question): Choice(firsts[pair, question], 1 - firsts[pair[::-1], question])
            for pair, question in queries
            if (pair, question) in firsts and (pair[::-1], question) in firsts
        }

    def estimate_cost(self, queries: Iterable[tuple[Pair, str]]) -> Spending:
        """Estimate what `choose` would spend."""
        return estimate_cost(self.model, list(self.calls(queries)), self.run)

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(outcome for outcomes in self._outcomes.values() for outcome in outcomes)
        return {outcome.value: found[outcome] for outcome in Outcome}


def judges_provenance(scorers: Sequence[PairwiseScorer]) -> dict[str, Any]:
    return {
        "models": {one.model.name: dict(one.identity or one.model.identity) for one in scorers},
        "readout": {one.model.name: sorted(one.readouts) for one in scorers},
    }
