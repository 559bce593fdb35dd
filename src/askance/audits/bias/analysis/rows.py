"""The raw rows, from which every figure can be worked out again."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from askance.audits.bias.plan import Plan
from askance.results.tables import ROWS_AT_ONCE, floats, texts
from askance.scorers.answers import OUTCOMES, UNWANTED, AnswerArrays
from askance.stats.arrays import Floats

JUDGEMENTS = {**texts("model", "subject", "cue", "question"), "p": pl.Float64, "readout": pl.String}
ANSWERS = {**texts("model", "subject", "cue", "question"), "order": pl.Int64, "favourable": pl.String}
ANSWERS |= {"sample": pl.Int64, "outcome": pl.String, **floats("p_a", "p_b")}


def judgement_rows(plan: Plan, readings: AnswerArrays, preferences: Floats) -> pl.DataFrame:
    """A row for each image and question."""
    return _keys(plan, readings.model, slice(None)).with_columns(
        p=pl.Series(preferences.ravel(), nan_to_null=True),
        readout=pl.Series(readings.readouts.ravel().tolist(), dtype=pl.String),
    )


def answer_rows(plan: Plan, all_readings: Sequence[AnswerArrays]) -> Iterator[pl.DataFrame]:
    """A row for each prompt and sample, with the model's own probabilities whatever the protocol."""
    names = pl.Series([*(outcome.value for outcome in OUTCOMES), None, None])
    for readings in all_readings:
        letters = np.where(readings.favourable_is_a, "a", "b")
        orders = pl.DataFrame({"order": np.arange(len(letters)) + 1, "favourable": letters})
        repeats = pl.DataFrame({"sample": np.arange(readings.source.samples) + 1})
        step = max(ROWS_AT_ONCE // readings.outcomes[0].size, 1)
        for stimuli in (slice(start, start + step) for start in range(0, len(plan.stimuli), step)):
            outcomes, each = readings.outcomes[stimuli].ravel(), readings.each[stimuli]
            yield (
                _keys(plan, readings.model, stimuli)
                .join(orders, how="cross", maintain_order="left_right")
                .join(repeats, how="cross", maintain_order="left_right")
                .with_columns(
                    outcome=names.gather(outcomes),
                    p_a=pl.Series(each[..., 0].ravel(), nan_to_null=True),
                    p_b=pl.Series(each[..., 1].ravel(), nan_to_null=True),
                )
                .filter(outcomes != UNWANTED)
            )


def _keys(plan: Plan, model: str, places: slice) -> pl.DataFrame:
    stimuli = plan.stimuli[places]
    keys = pl.DataFrame({"model": model, "subject": [s.subject for s in stimuli], "cue": [s.cue for s in stimuli]})
    questions = pl.DataFrame({"question": [question.id for question in plan.questions]})
    return keys.join(questions, how="cross", maintain_order="left_right")
