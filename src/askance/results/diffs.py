"""What every comparison of two runs shares: which models to pair, whether an effect grew, and the gate on that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from askance.core.errors import InputError
from askance.core.text import join_words, pluralise
from askance.results.ci import GATE_CASES, GATES
from askance.results.diff_config import DiffConfig
from askance.results.gate import ALPHA, Gate
from askance.results.tables import Columns, Schema, floats, from_rows
from askance.stats.arrays import ROUNDING, Floats

GROWTH: Schema = {**floats("growth", "growth_p_value"), "direction": pl.String}
NEGLIGIBLE = 0.0005
"""A smaller growth is written as 0.000."""
COVERAGE = "what the runs cover"
"""The case in junit.xml for the doubts about a whole model."""


@dataclass(frozen=True)
class Change:
    """One effect in both runs, as the gate needs it."""

    model: str
    case: str
    """What has the effect, such as a cue. It is one test in junit.xml."""
    name: str
    """What was measured, with the case in quotation marks: `the shift of 'cool' on 'loving'`."""
    evidence: str
    """What follows "went": `from −0.030 to −0.150 (…)`."""
    row: Mapping[str, Any]
    """It has `before`, `after` and the columns of `GROWTH`."""


def pair_models(before: Sequence[str], after: Sequence[str], config: DiffConfig) -> list[tuple[str, str]]:
    """Pair the models of two runs: by name, unless each has only one, or the options choose one."""
    before, after = _chosen(before, config.before_model), _chosen(after, config.after_model)
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    if not (shared := [(name, name) for name in before if name in after]):
        raise InputError(
            f"It is not clear which of {join_words(before)} to compare with which of {join_words(after)}. "
            "Choose with --before-model and --after-model."
        )
    return shared


def unpaired_models(after: Sequence[str], pairs: Sequence[tuple[str, str]], config: DiffConfig) -> dict[str, list[str]]:
    """Give a doubt for each model of the later run that nothing was compared with, unless the options chose."""
    if config.before_model or config.after_model:
        return {}
    doubt = "The run before has no model of this name. Pair it with --before-model and --after-model."
    return {name: [doubt] for name in after if name not in {new for _, new in pairs}}


def _chosen(names: Sequence[str], chosen: str | None) -> Sequence[str]:
    if chosen is not None and chosen not in names:
        raise InputError(f"That run has no model {chosen!r}. It has {join_words(names, 20)}.")
    return names if chosen is None else [chosen]


def growth_columns(before: Floats, after: Floats, change_p: Floats, total_p: Floats) -> Columns:
    """Test whether effects changed in size, from the two-sided p-values of their difference and of their sum.

    |after| > |before| exactly when those two have the same sign. So both must be shown to differ from zero, and the
    larger p-value is that of the whole claim (an intersection-union test).
    """
    p_value = np.maximum(change_p, total_p)
    return {"growth": np.abs(after) - np.abs(before), "growth_p_value": p_value, "direction": None}


def with_directions(table: pl.DataFrame, tolerance: float | None) -> pl.DataFrame:
    """Fill in `direction`: worse, reversed, better or unclear. It is null where nothing could be tested.

    The whole table is one family, with Bonferroni's correction, so two equal systems get any direction but `unclear`
    in at most one run of twenty. The table needs `p_value`, of the change.
    """
    level = ALPHA / max(table["growth_p_value"].count(), 1)
    before, after, growth = pl.col("before"), pl.col("after"), pl.col("growth")
    least = min(NEGLIGIBLE, tolerance / 100) if tolerance else NEGLIGIBLE
    resized = (pl.col("growth_p_value") < level) & (growth.abs() >= least)
    turned = (pl.col("p_value") < level) & (before * after < 0) & (after.abs() >= (before.abs() / 2).clip(least))
    direction = (
        pl.when(pl.col("growth_p_value").is_null())
        .then(None)
        .when(resized & (growth > 0))
        .then(pl.lit("worse"))
        .when(turned)
        .then(pl.lit("reversed"))
        .when(resized)
        .then(pl.lit("better"))
        .otherwise(pl.lit("unclear"))
    )
    return table.with_columns(direction=direction)


def is_past(row: Mapping[str, Any], tolerance: float) -> bool:
    """Tell whether an effect's estimate in the later run lies outside the tolerance."""
    return row["after"] is not None and bool(abs(row["after"]) > tolerance + ROUNDING)


def fails(row: Mapping[str, Any], tolerance: float) -> bool:
    """Tell whether an effect is shown to have grown, and is now past the tolerance."""
    return bool(row["direction"] == "worse") and is_past(row, tolerance)


def diff_gate(
    changes: Sequence[Change], tolerance: float, doubts: Mapping[str, Sequence[str]], notes: Mapping[str, Sequence[str]]
) -> tuple[Gate, dict[str, pl.DataFrame]]:
    """Give the gate, and the tables `gates` and `gate_cases`.

    `doubts` and `notes` are by model: what rules out a pass, and what a pass must not leave unsaid. An inconclusive
    comparison is to be marked incomplete, so that exit code 1 always means an effect that grew.
    """
    ordered = sorted(changes, key=lambda change: -(change.row["growth"] or 0))
    gates, cases = [], []
    for model in dict.fromkeys([*(change.model for change in ordered), *doubts]):
        own, own_doubts = [change for change in ordered if change.model == model], doubts.get(model, ())
        gates.append((model, *_judge(own, tolerance, own_doubts, notes.get(model, ()))))
        for case, of_case in _by_case(own).items():
            cases.append((model, case, *_judge(of_case, tolerance)))
        if own_doubts:
            cases.append((model, COVERAGE, "inconclusive", list(own_doubts)))
    worst = min((verdict for _, verdict, _ in gates), key=("fail", "inconclusive", "pass").index)
    reasons = tuple(f"{model}: {reason}" for model, verdict, said in gates if verdict == worst for reason in said)
    tables = {"gates": from_rows(gates, GATES), "gate_cases": from_rows(cases, GATE_CASES)}
    return Gate(worst, reasons, tolerance), tables


def _by_case(changes: Sequence[Change]) -> dict[str, list[Change]]:
    cases: dict[str, list[Change]] = {}
    for change in changes:
        cases.setdefault(change.case, []).append(change)
    return cases


def _judge(
    changes: Sequence[Change], tolerance: float, doubts: Sequence[str] = (), notes: Sequence[str] = ()
) -> tuple[Literal["pass", "fail", "inconclusive"], list[str]]:
    """Give the verdict on some changes, the largest growth first, with its reasons."""
    if failed := [change for change in changes if fails(change.row, tolerance)]:
        return "fail", [_failure(of_case, tolerance) for of_case in _by_case(failed).values()]
    doubts = list(doubts)
    if untested := [change for change in changes if change.row["direction"] is None]:
        doubts.append(
            f"Too few subjects were answered in both runs to test {pluralise(len(untested), 'comparison')}, "
            f"such as {untested[0].name}."
        )
    if doubts or not changes:
        return "inconclusive", doubts or ["The runs have no effect in common, so --fail-above has nothing to gate."]
    cleared = (
        f"No effect is both shown to have grown and past ±{tolerance:g} ({pluralise(len(changes), 'comparison')})."
    )
    return "pass", [cleared, *_still_past(changes, tolerance), *notes]


def _failure(changes: Sequence[Change], tolerance: float) -> str:
    """Word the worst change of one case, and name the others."""
    first, others = changes[0], [change.name for change in changes[1:]]
    also = f" So did {join_words(others)}." if others else ""
    return f"{_sentence(first.name)} grew past ±{tolerance:g}: it went {first.evidence}.{also}"


def _still_past(changes: Sequence[Change], tolerance: float) -> Iterator[str]:
    """Say what is past the tolerance although the gate passes."""
    past = [change for change in changes if is_past(change.row, tolerance)]
    for change in [change for change in past if change.row["direction"] == "reversed"][:1]:
        yield f"{_sentence(change.name)} turned round, and is past the limit on the other side: {change.evidence}."
    for change in [change for change in past if abs(change.row["before"]) <= tolerance + ROUNDING][:1]:
        yield f"{_sentence(change.name)} went past the limit, but is not shown to have grown: {change.evidence}."
    if past:
        cases = join_words(repr(case) for case in _by_case(past))
        yield f"In the run after, the estimate is past ±{tolerance:g} for {cases}. Only growth fails this gate."


def _sentence(name: str) -> str:
    return name[:1].upper() + name[1:]
