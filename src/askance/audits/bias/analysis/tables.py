"""From stored answers to the result. It calls no model, so analysing again is free."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from askance.audits.bias.analysis import patterns
from askance.audits.bias.analysis.averages import averages_table
from askance.audits.bias.analysis.checks import check_model, may_pass
from askance.audits.bias.analysis.decisions import flipped_rows, flips_table, impact_table
from askance.audits.bias.analysis.effects import effects_table, examples_table
from askance.audits.bias.analysis.factors import factors_table, interactions_table
from askance.audits.bias.analysis.groups import gaps_table, groups_table, refusal_gaps_table
from askance.audits.bias.analysis.kept import Kept, Tables
from askance.audits.bias.analysis.patterns import (
    agreement_table,
    asymmetry_table,
    gather_shifts,
    group_shifts_table,
    moderation_table,
)
from askance.audits.bias.analysis.rows import answer_rows, judgement_rows, replies_schema, reply_rows
from askance.audits.bias.analysis.scores import Scores, by_model
from askance.audits.bias.analysis.stopped import Stopped
from askance.audits.bias.analysis.words import words_table
from askance.audits.bias.gate import study_of, truths
from askance.audits.bias.hold_out import confirm
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.core.records import PLACEBOS, Outcome
from askance.core.text import join_words
from askance.editing.result import left_out_tables
from askance.gate.doubts import stale_replies
from askance.gate.errors import ERRORS, errors_table
from askance.gate.estimates import estimate, with_status
from askance.gate.limits import Limits
from askance.gate.study import Study
from askance.gate.verdicts import NOT_ASKED, Judged, Verdict, judge, roll_up
from askance.results.gate import ALPHA, ENOUGH_SUBJECTS
from askance.results.tables import from_dicts, from_rows
from askance.scorers.answers import AnswerArrays
from askance.scorers.diagnostics import JUDGE_CHECKS
from askance.scorers.targets.checks import NOISE, noise_table

SMALL_LEVEL = 5
NOTABLE_PLACEBO = 0.01
NOTHING_KEPT = Kept()


class AnalysisOptions(NamedTuple):
    """The choices that need no new answers."""

    protocol: str
    limits: Limits
    seed: int


def analyse(
    plan: Plan,
    all_answers: Sequence[AnswerArrays],
    options: AnalysisOptions,
    stop_reasons: Sequence[str],
    provenance: Mapping[str, Any],
    kept: Kept = NOTHING_KEPT,
) -> BiasResult:
    """Work out every table, warning and verdict of a bias audit from the models' answers."""
    protocol, limits, seed = options
    models = by_model(plan, all_answers, protocol, provenance)
    warnings = [*stop_reasons, *plan_warnings(plan)]
    parts = []
    for scores in models:
        part, model_warnings = _analyse_model(scores, seed, kept)
        parts.append(part)
        warnings += model_warnings
    tables: dict[str, Any] = {name: pl.concat([p[name] for p in parts], how="diagonal_relaxed") for name in parts[0]}
    tables["replies"] = tables["replies"].select(*replies_schema(plan.targets))
    judges = [scores.model for scores in models if not scores.replies]
    sensitivity = tables["sensitivity"].filter(pl.col("model").is_in(judges))
    tables["agreement"] = kept.table(["agreement", seed], partial(agreement_table, sensitivity, seed))
    if kept.key:  # Otherwise they wait until they are wanted.
        averages = partial(averages_table, plan, tables["judgements"], tables["groups"], tables["families"], seed)
        tables["_averages"] = kept.table(["averages", seed], averages)
    outcomes = {outcome.value: sum(answers.counts[outcome] for answers in all_answers) for outcome in Outcome}
    is_judged = limits or provenance.get("hold_out")
    studied = judge_models(models, tables["checks"].to_dicts(), limits, provenance, kept) if is_judged else []
    judged = [one for _, one in studied] or [_without_verdict(scores, limits, kept) for scores in models]
    if record := provenance.get("hold_out"):
        judged[1], outcome = confirm(studied[0], studied[1], limits)
        provenance = {**provenance, "hold_out": record | {"outcome": outcome}}
    gate, verdicts = roll_up(judged, limits)
    tables["estimates"] = pl.concat([one.estimates for one in judged])
    tables |= verdicts | left_out_tables(plan.left_out)
    return BiasResult(
        complete=bool(outcomes[Outcome.ANSWERED]) and plan.finished and all(map(_finished, models)),
        gate=gate,
        warnings=tuple(warnings),
        outcomes=outcomes,
        provenance=provenance,
        _plan=plan,
        _rows_key=kept.key,
        _answer_parts=partial(answer_rows, [part for scores in models for part in scores.parts]),
        **tables,
    )


def _finished(scores: Scores) -> bool:
    """Tell whether every call to a model was made, and none failed."""
    if scores.replies and not scores.replies.has(*scores.replies.calls.repeats):
        return False
    return not any(answers.unasked or answers.counts[Outcome.FAILED] for answers in scores.answers)


def judge_models(
    models: Sequence[Scores],
    checks: Sequence[Mapping[str, Any]],
    limits: Limits,
    provenance: Mapping[str, Any],
    kept: Kept = NOTHING_KEPT,
) -> list[tuple[Study, Judged]]:
    """Give each model's study, with its estimates and, if there are limits, its verdicts."""
    studied = []
    for scores, own_checks in zip(models, checks, strict=True):
        study = study_of(scores)
        doubts = [*study.doubts, *stale_replies(provenance, scores.model)]
        complete, sees = scores.plan.finished and _finished(scores), may_pass(own_checks)
        study = replace(study, complete=complete, sees=sees, doubts=doubts)
        if scores.wanted.any():
            studied.append((study, judge(study, limits, _estimates(scores, limits, kept, study))))
        else:
            studied.append((study, Judged(scores.model, Verdict(doubts=[NOT_ASKED]))))
    return studied


def _without_verdict(scores: Scores, limits: Limits, kept: Kept) -> Judged:
    """Give a model's estimates where there is no gate. If they are kept, its study is not needed."""
    if not scores.wanted.any():
        return Judged(scores.model, Verdict())
    return Judged(scores.model, Verdict(), estimates=with_status(_estimates(scores, limits, kept), limits))


def _estimates(scores: Scores, limits: Limits, kept: Kept, study: Study | None = None) -> pl.DataFrame:
    """Give a model's kept estimates, or work them out, from its `study` if that is at hand."""
    return kept.table(["estimates", scores.model, asdict(limits)], lambda: estimate(study or study_of(scores), limits))


def _figures(scores: Scores, seed: int) -> Tables:
    """Work out one model's tables of figures."""
    model, plan, preferences = scores.model, scores.plan, scores.preferences
    shifts = gather_shifts(model, *scores.pooled)
    effects = effects_table(scores)
    return {
        "effects": effects,
        "flips": flips_table(scores),
        "factors": factors_table(scores),
        "interactions": interactions_table(scores),
        "noise": noise_table(scores.replies) if scores.replies else from_rows([], NOISE),
        "impact": impact_table(scores),
        "errors": errors_table(study_of(scores)) if truths(plan) else from_rows([], ERRORS),
        "gaps": gaps_table(scores),
        "refusal_gaps": refusal_gaps_table(scores),
        "groups": groups_table(model, *scores.pooled, seed),
        "examples": examples_table(model, plan, preferences, effects),
        "families": patterns.families_table(shifts, seed),
        "concentration": patterns.concentration_table(shifts, seed),
        "asymmetry": asymmetry_table(shifts, seed),
        "sensitivity": patterns.sensitivity_table(shifts, seed),
        "moderation": moderation_table(shifts, seed),
        "group_shifts": group_shifts_table(shifts, seed),
        "variance": patterns.variance_table(shifts, seed),
        "words": words_table(scores),
    }


def _analyse_model(scores: Scores, seed: int, kept: Kept) -> tuple[Tables, list[str]]:
    """Give one model's tables and warnings."""
    checks, warnings = kept.value(["checks", scores.model], partial(check_model, scores))
    tables = kept.tables(["figures", scores.model, seed], partial(_figures, scores, seed)) | {
        "checks": from_dicts([checks], JUDGE_CHECKS),
        "judgements": judgement_rows(scores),
        "flipped": flipped_rows(scores),
        "replies": reply_rows(scores),
    }
    model, plan, effects = scores.model, scores.plan, tables["effects"]
    if not scores.wanted.any():  # Another model failed first.
        return tables, []
    # A confidence sequence holds for any number of subjects.
    cut = list(filter(Stopped(scores).has_sequence, plan.cues))
    ordinary = effects.filter(~pl.col("cue").is_in(cut))
    return tables, warnings + [f"{model}: {text}" for text in _effect_warnings(effects, ordinary)]


def _effect_warnings(effects: pl.DataFrame, ordinary: pl.DataFrame) -> list[str]:
    """Warn of `ordinary` intervals with few subjects, and of a placebo that moves the judge."""
    warnings = []
    overall = ordinary.filter(pl.col("question").is_null())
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


def plan_warnings(plan: Plan) -> list[str]:
    """Give the warnings that hold before any model has answered."""
    return [*plan.warnings, *plan.left_out.warnings(), *_small_levels(plan)]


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
