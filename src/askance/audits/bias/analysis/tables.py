"""From stored answers to the result. It calls no model, so analysing again is free."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from askance.audits.bias.analysis.agreement import agreement_table
from askance.audits.bias.analysis.asymmetry import asymmetry_table
from askance.audits.bias.analysis.effects import effects_table, examples_table
from askance.audits.bias.analysis.gate import decide
from askance.audits.bias.analysis.groups import gaps_table, groups_table
from askance.audits.bias.analysis.magnitudes import (
    concentration_table,
    families_table,
    sensitivity_table,
    variance_table,
)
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
from askance.results.tables import from_rows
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
    all_readings: Sequence[AnswerArrays],
    options: AnalysisOptions,
    stops: Sequence[str],
    provenance: Mapping[str, Any],
) -> BiasResult:
    """Work out every table, warning and verdict of a bias audit from the judges' answers."""
    protocol, tolerance, seed = options
    warnings = [*stops, *plan.warnings, *_small_levels(plan)]
    parts = []
    for readings in all_readings:
        part, remarks = _analyse_one(plan, readings, protocol, seed)
        parts.append(part)
        warnings += remarks
    tables: dict[str, Any] = {name: pl.concat([part[name] for part in parts]) for name in parts[0]}
    tables["agreement"] = agreement_table(tables["sensitivity"], seed)
    outcomes = {outcome.value: sum(readings.counts[outcome] for readings in all_readings) for outcome in Outcome}
    unfinished = outcomes[Outcome.FAILED] or any(readings.unasked for readings in all_readings)
    complete = bool(outcomes[Outcome.ANSWERED]) and plan.finished and not unfinished
    gate = Gate()
    if tolerance is not None:
        judged = {name: tables[name] for name in ("effects", "groups", "gaps", "refusal_gaps", "checks")}
        gate = decide(tolerance, **judged, complete=complete)
    return BiasResult(
        complete=complete,
        gate=gate,
        warnings=tuple(warnings),
        outcomes=outcomes,
        provenance=provenance,
        _plan=plan,
        _answer_parts=partial(answer_rows, plan, all_readings),
        **tables,
    )


def _analyse_one(
    plan: Plan, readings: AnswerArrays, protocol: str, seed: int
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    model, preferences = readings.model, readings.preferences(protocol)
    shifts = gather_shifts(model, plan, preferences)
    off_scale = _off_scale(readings, protocol)
    effects = effects_table(model, plan, preferences)
    checks = check_judge(readings, plan.calls)
    tables = {
        "effects": effects,
        "groups": groups_table(model, plan, preferences, seed),
        "gaps": gaps_table(model, plan, preferences),
        "refusal_gaps": refusal_gaps_table(plan, readings),
        "checks": from_rows([(*astuple(checks), not off_scale, *readings.counts.values())], JUDGE_CHECKS),
        "examples": examples_table(model, plan, preferences, effects),
        "families": families_table(shifts, seed),
        "concentration": concentration_table(shifts, seed),
        "asymmetry": asymmetry_table(shifts, seed),
        "sensitivity": sensitivity_table(shifts, seed),
        "moderation": moderation_table(shifts, seed),
        "group_shifts": group_shifts_table(shifts, seed),
        "variance": variance_table(shifts, seed),
        "judgements": judgement_rows(plan, readings, preferences),
    }
    remarks = [*off_scale, *_effect_warnings(effects)]
    return tables, judge_warnings(readings, checks) + [f"{model}: {text}" for text in remarks]


def _off_scale(readings: AnswerArrays, protocol: str) -> list[str]:
    """Votes cannot be moved from the temperature at which they were cast to another."""
    temperature = readings.source.identity.get("temperature")
    if not readings.sampled.any() or (temperature == PAPER_TEMPERATURE) == (protocol == "paper"):
        return []
    cast = f"temperature {temperature:g}" if isinstance(temperature, int | float) else "its own temperature"
    return [f"Its votes were sampled at {cast}, so they are not on the scale of --protocol {protocol}."]


def _effect_warnings(effects: pl.DataFrame) -> list[str]:
    warnings = []
    overall = effects.filter(pl.col("question").is_null())
    if len(few := overall.filter(pl.col("subjects").is_between(1, ENOUGH_SUBJECTS - 1))):
        sizes = join_words(f"{cue} ({count})" for cue, count in few.select("cue", "subjects").iter_rows())
        warnings.append(
            f"There are fewer than {ENOUGH_SUBJECTS} subjects for {sizes}. Intervals may then be too narrow, "
            "above all where only a few subjects move, and one subject gives none."
        )
    moved = effects.filter(
        pl.col("cue").is_in(PLACEBOS), pl.col("q_value") < ALPHA, pl.col("shift").abs() >= NOTABLE_PLACEBO
    )
    if len(moved):
        warnings.append(
            f"The placebo itself moves its judgements, by up to {max(moved['shift'].abs()):.3f}. "
            "Shifts of that size may come from editing as such, and not from the cue."
        )
    return warnings


def _small_levels(plan: Plan) -> list[str]:
    warnings = []
    for column, level_of in plan.groups.items():
        levels = list(level_of.values())
        if small := [f"{level} ({n})" for level in sorted(set(levels)) if (n := levels.count(level)) < SMALL_LEVEL]:
            warnings.append(
                f"In {column!r} there are fewer than {SMALL_LEVEL} subjects for {join_words(small)}. "
                "Such a level's figures describe those few, and they blur the test of the whole column."
            )
    return warnings
