"""Asks a judge to choose between two images, in both orders."""

from collections import defaultdict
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
Query = tuple[Pair, str]
"""Two images and a question."""


def choice_prompt(question: str, *, local: bool, system: str = "") -> Prompt:
    """Word the choice. The local engine numbers the images, and small models answer best with those numbers."""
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
        """The mean over both orders, so a vote that flips counts as half. One order alone holds position bias."""
        return (self.shown_first + self.shown_second) / 2


@dataclass
class ReplyLog:
    """How one judge has replied so far, apart from what it chose."""

    judge: str
    identity: Identity
    """With the settings at which it was asked."""
    notes: set[str] = field(default_factory=set)
    readouts: set[str] = field(default_factory=set)
    failure: str = ""
    """Why the last call that failed did."""
    outcomes: dict[Query, list[Outcome]] = field(default_factory=dict)

    def count(self, outcome: Outcome) -> int:
        """Count the replies with an outcome. A query that was asked again counts once."""
        return sum(repeats.count(outcome) for repeats in self.outcomes.values())


class PairwiseScorer:
    """Asks one judge to choose, and keeps a `log` of its replies."""

    def __init__(self, model: Model, run: Run, system: str = "") -> None:
        self._model, self._run, self._system = model, run, system
        self.log = ReplyLog(model.name, model.identity)

    def choose(self, queries: Iterable[Query]) -> dict[Query, Choice]:
        """Ask each query in both orders. One that failed, or was not reached, is missing from the result."""
        calls = self._calls(queries := list(queries))
        source, log = ask(self._model, list(calls), self._run), self.log
        log.identity = source.identity
        firsts: dict[Query, float] = {}
        for call, asked in calls.items():
            for query, repeats in zip(asked, source.answers(call, self._run.workspace), strict=True):
                answers = [answer for answer in repeats if answer]
                log.outcomes[query] = [answer.outcome for answer in answers]
                log.notes |= {answer.note for answer in answers if answer.note}
                log.failure = next((answer.text for answer in answers if is_pending(answer)), log.failure)
                log.readouts |= {answer.readout for answer in answers if answer.probabilities}
                if not any(map(is_pending, repeats)):
                    firsts[query] = np.nan if (share := first_label_share(repeats)) is None else share
        return {
            (pair, question): Choice(firsts[pair, question], 1 - firsts[pair[::-1], question])
            for pair, question in queries
            if (pair, question) in firsts and (pair[::-1], question) in firsts
        }

    def estimate_cost(self, queries: Iterable[Query]) -> Spending:
        """Estimate what `choose` would spend."""
        return estimate_cost(self._model, list(self._calls(queries)), self._run)

    def _calls(self, queries: Iterable[Query]) -> dict[Call, list[Query]]:
        """Plan a call for each ordered pair. Those with one first image come together, for the engine's memory."""
        prompts: dict[Pair, dict[Query, Prompt]] = defaultdict(dict)
        for pair, question in queries:
            prompt = choice_prompt(question, local=self._model.is_local_engine, system=self._system)
            for shown in (pair, pair[::-1]):
                prompts[shown][shown, question] = prompt
        return {Call(pair, tuple(asked.values())): list(asked) for pair, asked in sorted(prompts.items())}


def judges_provenance(logs: Sequence[ReplyLog]) -> dict[str, Any]:
    """Give each judge's identity and readouts."""
    return {
        "models": {log.judge: dict(log.identity) for log in logs},
        "readout": {log.judge: sorted(log.readouts) for log in logs},
    }
