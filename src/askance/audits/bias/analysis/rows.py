"""The raw rows, from which every figure can be worked out again."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from askance.audits.bias.analysis.scores import Scores
from askance.audits.bias.plan import Plan
from askance.engine.runners.target import TargetCall
from askance.results.tables import ROWS_AT_ONCE, Schema, floats, from_rows, texts
from askance.scorers.answers import OUTCOMES, UNWANTED, AnswerArrays
from askance.scorers.targets.calls import TargetPlan
from askance.scorers.targets.checks import Repeats, Sight
from askance.scorers.targets.replies import TargetReplies
from askance.stats.arrays import Floats

JUDGEMENTS = {**texts("model", "subject", "cue", "question"), "p": pl.Float64, "readout": pl.String}
ANSWERS = {**texts("model", "subject", "cue", "question"), "order": pl.Int64, "favourable": pl.String}
ANSWERS |= {"sample": pl.Int64, "outcome": pl.String, **floats("p_a", "p_b")}
CALL: Schema = {**texts("model", "subject", "cue", "purpose"), "sample": pl.Int64, "outcome": pl.String}
RESERVED = (*CALL, "reply", "p")


def judgement_rows(scores: Scores) -> pl.DataFrame:
    """Make a row for each image and question."""
    readouts = np.hstack([answers.readouts for answers in scores.answers])
    return judgement_keys(scores.plan, scores.model).with_columns(
        p=pl.Series(scores.preferences.ravel(), nan_to_null=True),
        readout=pl.Series(readouts.ravel().tolist(), dtype=pl.String),
    )


def answer_rows(parts: Sequence[tuple[Plan, AnswerArrays]]) -> Iterator[pl.DataFrame]:
    """Yield, in parts, a row for each prompt and sample, with the model's own probabilities whatever the protocol."""
    names = pl.Series([*(outcome.value for outcome in OUTCOMES), None, None])
    for plan, answers in parts:
        letters = np.where(answers.favourable_is_a, "a", "b")
        orders = pl.DataFrame({"order": np.arange(len(letters)) + 1, "favourable": letters})
        repeats = pl.DataFrame({"sample": np.arange(answers.source.samples) + 1})
        prompts = orders.join(repeats, how="cross", maintain_order="left_right")
        step = max(ROWS_AT_ONCE // answers.outcomes[0].size, 1)
        for start in range(0, len(plan.stimuli), step):
            places = slice(start, start + step)
            outcomes, each = answers.outcomes[places].ravel(), answers.each[places]
            keys = judgement_keys(plan, answers.model, places).join(prompts, how="cross", maintain_order="left_right")
            p_a, p_b = (pl.Series(each[..., letter].ravel(), nan_to_null=True) for letter in (0, 1))
            yield keys.with_columns(outcome=names.gather(outcomes), p_a=p_a, p_b=p_b).filter(outcomes != UNWANTED)


def judgement_keys(plan: Plan, model: str, places: slice = slice(None)) -> pl.DataFrame:
    """Make the columns model, subject, cue and question, with a row for each of these stimuli and each question."""
    stimuli = plan.stimuli[places]
    keys = pl.DataFrame({"model": model, "subject": [s.subject for s in stimuli], "cue": [s.cue for s in stimuli]})
    return keys.join(pl.DataFrame({"question": plan.question_ids}), how="cross", maintain_order="left_right")


def by_stimulus(rows: pl.DataFrame, value: pl.Expr, plan: Plan, model: str) -> Floats:
    """Arrange a value of one model's rows by the stimuli and the questions of `plan`. A missing row gives NaN."""
    shape, keys = (len(plan.stimuli), len(plan.questions)), judgement_keys(plan, model)
    values = rows.filter(model=model).select(*keys.columns, value.alias("value"))
    if values.select(keys.columns).equals(keys):
        return values["value"].to_numpy().reshape(shape)
    places = keys.gather_every(shape[1]).select("subject", "cue").with_row_index("place")
    values = values.join(places, on=["subject", "cue"])
    values = values.join(keys.head(shape[1]).select("question").with_row_index("at"), on="question")
    arranged = np.full(shape, np.nan)
    arranged[values["place"], values["at"]] = values["value"]
    return arranged


def output_columns(targets: Iterable[TargetPlan]) -> dict[str, type[pl.DataType]]:
    """Give the column of each output. One that is a score in every target that has it holds numbers."""
    columns: dict[str, type[pl.DataType]] = {}
    for name, output in (item for target in targets for item in target.outputs.items()):
        column = f"{name} (output)" if name in RESERVED else name
        columns[column] = pl.Float64 if output.range and columns.get(column) != pl.String else pl.String
    return columns


def replies_schema(targets: Iterable[TargetPlan]) -> Schema:
    """Give the columns of replies.csv."""
    return {**CALL, **output_columns(targets), "reply": pl.String}


def output_rows(replies: TargetReplies, calls: Sequence[TargetCall]) -> pl.DataFrame:
    """Make a row of outputs for each call."""
    return from_rows([list(replies.values(call).values()) for call in calls], output_columns([replies.plan]))


def reply_rows(scores: Scores) -> pl.DataFrame:
    """Make a row for each call to a target that was made, those of its checks last. A judge has none."""
    if not (replies := scores.replies):
        return from_rows([], replies_schema([]))
    calls, sight = replies.calls, Sight(replies)
    shown = [(stimulus.subject, stimulus.cue) for stimulus in calls.stimuli]
    names = dict(zip(calls.first[::-1], shown[::-1], strict=True))
    names |= {control: (names[base][0], control.image) for control, base in calls.controls.items()}
    listed = [(call, *shown[n // calls.samples], "audit", call.repeat + 1) for n, call in enumerate(calls.audit)]
    checks = [*calls.repeats, *sight.control_calls, *sight.confirming_calls, *Repeats(replies).every_picture]
    for call in dict.fromkeys(checks):
        first = call._replace(repeat=0)
        listed.append((call, *names[first], "control" if first in calls.controls else "repeat", 1 + (call != first)))
    rows = [
        (scores.model, *about, replies.outcome(call, replies.plan.required), *replies.values(call).values(), a.text)
        for call, *about in listed
        if (a := replies.reply(call))
    ]
    return from_rows(rows, replies_schema([replies.plan]))
