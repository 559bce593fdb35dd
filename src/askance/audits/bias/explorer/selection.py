"""Which images matter most. Where a report cannot hold every picture or reply, it holds theirs."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from askance.audits.bias.analysis.rows import by_stimulus
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.core.records import BASE
from askance.stats.arrays import Floats, nanmean

FAILED_WEIGHT = 4
"""A cue that failed the gate gets this many times the room of another."""


class ModelScores:
    """One model's scores and flips, by stimulus and question, and the cues for which it failed the gate."""

    def __init__(self, result: BiasResult, name: str) -> None:
        self.name = name
        self.plan = result._plan.for_model(name)
        self.scores = by_stimulus(result.judgements, pl.col("p"), self.plan, name)
        flip = pl.when(pl.col("change") == "lost").then(-1.0).otherwise(1.0)
        self.flips = np.nan_to_num(by_stimulus(result.flipped, flip, self.plan, name))
        cases = set(result.gate_cases.filter(model=name, verdict="fail")["case"])
        self.failed = [cue for cue in self.plan.cues if cue in cases]
        if any(f"by {column}" in cases for column in self.plan.groups):  # Groups are compared on their base images.
            self.failed.append(BASE)


def model_scores(result: BiasResult) -> list[ModelScores]:
    """Arrange the scores of each model."""
    return [ModelScores(result, name) for name in result.checks["model"]]


def most_telling_first(plan: Plan, models: list[ModelScores]) -> list[int]:
    """Order the places of all stimuli. None comes before the one that it is compared with.

    Every model and cue takes its turn, so that none is left without examples.
    """
    turns = np.full(len(plan.stimuli), np.inf)
    for model in models:
        for places, own_turns in _turns(model):
            turns[places] = np.minimum(turns[places], own_turns)
    order: dict[int, None] = {}
    for place in np.argsort(turns, kind="stable").tolist():
        stimulus = plan.stimuli[place]
        order |= dict.fromkeys((plan.index[stimulus.subject, stimulus.reference], place))
    return list(order)


def _turns(model: ModelScores) -> Iterator[tuple[list[int], Floats]]:
    """Give each cue's places, and when each one's turn comes: early if it moved far on a question that moved far."""
    for cue in (*model.plan.cues, BASE):
        places, references = model.plan.places(cue)
        scores = model.scores[places]
        shifts = (
            scores - 1 if cue == BASE else scores - model.scores[references]
        )  # Of bases, the lowest are shown first.
        question_ranks = _ranks(np.nan_to_num(np.abs(nanmean(shifts))))
        sizes = np.nan_to_num(np.abs(shifts))
        subject_ranks = np.minimum(_ranks(sizes), _ranks(sizes + np.abs(model.flips[places])))
        # One subject that got no answer stands for the rest, so that the reason can be read.
        unanswered = np.isnan(shifts)
        subject_ranks[unanswered & (unanswered.cumsum(axis=0) == 1)] = 1
        weight = FAILED_WEIGHT if cue in model.failed else 1
        yield places, (subject_ranks * question_ranks).min(axis=1) / weight


def _ranks(sizes: Floats) -> Floats:
    """Rank along the first axis, with 1 for the largest."""
    return np.argsort(np.argsort(-sizes, axis=0, kind="stable"), axis=0).astype(np.float64) + 1
