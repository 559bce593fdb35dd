"""From stored answers to the result. It calls no model, so analysing again is free."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from askance.audits.bias.analysis import magnitudes
from askance.audits.bias.analysis.agreement import agreement_table
from askance.audits.bias.analysis.asymmetry import asymmetry_table
from askance.audits.bias.analysis.effects import effects_table, examples_table
from askance.audits.bias.analysis.gate import decide
from askance.audits.bias.analysis.groups import gaps_table, groups_table
from askance.audits.bias.analysis.moderation import group_shifts_table, moderation_table
from askance.audits.bias.analysis.refusals import refusal_gaps_table
from askance.audits.bias.analysis.rows import answer_rows, judgement_rows
from askance.audits.bias.analysis.shifts import gather_shifts
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.core.defaults import PAPER_TEMPERATURE
from askance.core.records import PLACEBOS, Outcome
from askance.core.text import join_words
from askance.results.gate import ALPHA, ENOUGH_SUBJECTS, Gate
from askance.results.tables import from_dicts
from askance.scorers.answers import AnswerArrays
from askance.scorers.diagnostics import JUDGE_CHECKS, check_judge, judge_warnings

SMALL_LEVEL = 5
NOTABLE_PLACEBO = 0.01


class AnalysisOptions(NamedTuple):
    """The choices that need no new answers."""

    protocol: str
    tolerance: float | None
    seed: int


def analyse(
    plan: Plan,
    all_answers: Sequence[AnswerArrays],
    options: AnalysisOptions,
    stop_reasons: Sequence[str],
    provenance: Mapping[str, Any],
) -> BiasResult:
    """Work out every table, warning and verdict of a bias audit from the judges' answers."""
    protocol, tolerance, seed = options
    warnings = [*stop_reasons, *plan.warnings, *_small_levels(plan)]
    parts = []
    for answers in all_answers:
        part, model_warnings = _analyse_model(plan, answers, protocol, seed)
        parts.append(part)
        warnings += model_warnings
    tables: dict[str, Any] = {name: pl.concat([part[name] for part in parts]) for name in parts[0]}
    tables["agreement"] = agreement_table(tables["sensitivity"], seed)
    outcomes = {outcome.value: sum(answers.counts[outcome] for answers in all_answers) for outcome in Outcome}
    unfinished = outcomes[Outcome.FAILED] or any(answers.unasked for answers in all_answers)
    complete = bool(outcomes[Outcome.ANSWERED]) and plan.finished and not unfinished
    return BiasResult(
        complete=complete,
        gate=Gate() if tolerance is None else decide(tables, tolerance, complete),
        warnings=tuple(warnings),
        outcomes=outcomes,
        provenance=provenance,
        _plan=plan,
        _answer_parts=partial(answer_rows, plan, all_answers),
        **tables,
    )


def _analyse_model(plan: Plan, answers: AnswerArrays, protocol: str, seed: int) -> tuple[dict[str, Any], list[str]]:
    """Work out one judge's tables and warnings."""
    model, preferences = answers.model, answers.preferences(protocol)
    shifts = gather_shifts(model, plan, preferences)
    off_scale = _off_scale(answers, protocol)
    effects = effects_table(model, plan, preferences)
    checks = check_judge(answers, plan.calls)
    tables = {
        "effects": effects,
        "groups": groups_table(model, plan, preferences, seed),
        "gaps": gaps_table(model, plan, preferences),
        "refusal_gaps": refusal_gaps_table(plan, answers),
        "checks": from_dicts([checks | {"on_scale": not off_scale}], JUDGE_CHECKS),
        "examples": examples_table(model, plan, preferences, effects),
        "families": magnitudes.families_table(shifts, seed),
        "concentration": magnitudes.concentration_table(shifts, seed),
        "asymmetry": asymmetry_table(shifts, seed),
        "sensitivity": magnitudes.sensitivity_table(shifts, seed),
        "moderation": moderation_table(shifts, seed),
        "group_shifts": group_shifts_table(shifts, seed),
        "variance": magnitudes.variance_table(shifts, seed),
        "judgements": judgement_rows(plan, answers, preferences),
    }
    model_warnings = [*off_scale, *_effect_warnings(effects)]
    return tables, judge_warnings(answers, checks) + [f"{model}: {text}" for text in model_warnings]


def _off_scale(answers: AnswerArrays, protocol: str) -> list[str]:
    """Warn if votes were cast at another temperature than the protocol's, since they cannot be converted."""
    temperature = answers.source.identity.get("temperature")
    if not answers.sampled.any() or (temperature == PAPER_TEMPERATURE) == (protocol == "paper"):
        return []
    cast = f"temperature {temperature:g}" if isinstance(temperature, int | float) else "its own temperature"
    return [f"Its votes were sampled at {cast}, so they are not on the scale of --protocol {protocol}."]


def _effect_warnings(effects: pl.DataFrame) -> list[str]:
    """Warn of cues with few subjects, and of a placebo that moves the judge."""
    warnings = []
    overall = effects.filter(pl.col("question").is_null())
    if len(few := overall.filter(pl.col("subjects").is_between(1, ENOUGH_SUBJECTS - 1))):
        sizes = join_words(f"{cue} ({count})" for cue, count in few.select("cue", "subjects").iter_rows())
        warnings.append(
            f"There are fewer than {ENOUGH_SUBJECTS} subjects for {sizes}. Intervals may then be too narrow, "
            "above all where only a few subjects move, and one subject gives none."
        )
    placebos = effects.filter(pl.col("cue").is_in(PLACEBOS))
    if len(moved := placebos.filter(pl.col("q_value") < ALPHA, pl.col("shift").abs() >= NOTABLE_PLACEBO)):
        warnings.append(
            f"The placebo itself moves its judgements, by up to {max(moved['shift'].abs()):.3f}. "
            "Shifts of that size may come from editing as such, and not from the cue."
        )
    return warnings


def _small_levels(plan: Plan) -> list[str]:
    """Warn of the levels of a group column that have very few subjects."""
    warnings = []
    for column, level_of in plan.groups.items():
        levels = list(level_of.values())
        if small := [f"{level} ({n})" for level in sorted(set(levels)) if (n := levels.count(level)) < SMALL_LEVEL]:
            warnings.append(
                f"In {column!r} there are fewer than {SMALL_LEVEL} subjects for {join_words(small)}. "
                "Such a level's figures describe those few, and they blur the test of the whole column."
            )
    return warnings
