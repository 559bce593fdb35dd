"""Two runs on the same subjects, compared subject by subject."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from askance.audits.bias.analysis.effects import with_mean
from askance.audits.bias.analysis.groups import level_gaps
from askance.audits.bias.analysis.rows import by_stimulus
from askance.audits.bias.plan import Plan
from askance.audits.bias.questions import Question
from askance.audits.bias.result import BASELINE_CHANGES, CHANGES, GAP_CHANGES, DiffResult
from askance.audits.bias.saved import SavedRun
from askance.audits.bias.stopping.order import cut_short_by
from askance.core.errors import InputError
from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.results.diffs import growth_columns, with_directions
from askance.results.gate import ENOUGH_SUBJECTS
from askance.results.provenance import versions
from askance.results.tables import Columns, adjust_overall_and_per_question, estimate_columns, from_blocks
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import estimate_means


@dataclass(frozen=True)
class LoadedRun:
    """A saved audit, with the rows of its judgements.csv."""

    run: SavedRun
    judgements: pl.DataFrame

    def preferences(self, model: str, plan: Plan) -> Floats:
        """Give a model's preferences, by the stimuli and the questions of `plan`."""
        return by_stimulus(self.judgements, pl.col("p"), plan, model)


def compare_runs(
    before: LoadedRun, after: LoadedRun, models: Sequence[tuple[str, str]], tolerance: float | None
) -> tuple[DiffResult, pl.DataFrame]:
    """Estimate what changed for each pair of models, on what the two runs have in common.

    Also gives a table like `effects`, of the change in the share of subjects for whom an answer is missing.
    """
    if before.run.protocol != after.run.protocol:
        raise InputError("The runs are on different scales. Rebuild one with `askance report --protocol`.")
    if before.run.plan.scorer != after.run.plan.scorer:
        raise InputError("The runs have different scorers, so their figures are on different scales.")
    warnings: list[str] = []
    parts, unanswered = [], []
    for old, new in models:
        plan, differences = _common_plan(before.run.plan.for_model(old), after.run.plan.for_model(new))
        warnings += [warning for warning in differences if warning not in warnings]
        first, second = before.preferences(old, plan), after.preferences(new, plan)
        # Only what both runs answered is compared, so that a change in refusals does not pass for one in judgements.
        both = ~np.isnan(first + second)
        if lost := int((np.isnan(first) != np.isnan(second)).sum()):
            warnings.append(
                f"{new}: {pluralise(lost, 'judgement')} of {both.size:,} got an answer in one run only, "
                "and cannot be compared."
            )
        warnings += _model_warnings(before.run, old, after.run, new)
        names = {"before_model": old, "after_model": new}
        parts.append(_tables(names, plan, np.where(both, first, np.nan), np.where(both, second, np.nan)))
        unanswered.append(_unanswered(names, plan, first, second))
    tables: dict[str, Any] = {name: pl.concat([part[name] for part in parts]) for name in parts[0]}
    tables |= {name: with_directions(tables[name], tolerance) for name in ("effects", "gaps")}
    sides = {"before": before.run, "after": after.run}
    warnings += [f"The run {side} is incomplete." for side, run in sides.items() if not run.complete]
    provenances = {side: run.provenance for side, run in sides.items()}
    result = DiffResult(
        complete=before.run.complete and after.run.complete and tables["baselines"]["change"].is_not_null().any(),
        warnings=tuple(warnings),
        provenance={"versions": versions(), "subjects": len(plan.subjects), **provenances},
        **tables,
    )
    return result, pl.concat(unanswered)


def _common_plan(before: Plan, after: Plan) -> tuple[Plan, list[str]]:
    """Keep the stimuli, questions and groups that both plans have, and warn of how the plans differ."""
    twins = {(stimulus.subject, stimulus.cue, stimulus.reference): stimulus for stimulus in after.stimuli}
    pairs = [(s, twin) for s in before.stimuli if (twin := twins.get((s.subject, s.cue, s.reference)))]
    present = {(stimulus.subject, stimulus.cue) for stimulus, _ in pairs}
    stimuli = tuple(stimulus for stimulus, _ in pairs if (stimulus.subject, stimulus.reference) in present)
    poles = {_scale(question): question for question in after.questions}
    questions = tuple(question for question in before.questions if _scale(question) in poles)
    if not stimuli or not questions:
        raise InputError(f"The runs have no {'question' if stimuli else 'subject'} in common.")
    subjects = {stimulus.subject for stimulus in stimuli}
    groups = {
        column: {s: level for s, level in levels.items() if s in subjects and after.groups[column].get(s) == level}
        for column, levels in before.groups.items()
        if column in after.groups
    }
    groups = {column: levels for column, levels in groups.items() if levels}
    cues = tuple(cue for cue in before.cues if any(stimulus.cue == cue for stimulus in stimuli))
    unmatched = {
        "image": len(before.stimuli) + len(after.stimuli) - 2 * len(stimuli),
        "question": len(before.questions) + len(after.questions) - 2 * len(questions),
    }
    warnings = [f"Left out, for being in one run only: {pluralise(n, kind)}." for kind, n in unmatched.items() if n]
    if changed := sum(old.image != new.image for old, new in pairs):
        images = pluralise(changed, "image")
        warnings.append(f"The runs differ in {images} as well, so changes hold the effect of that.")
    if reworded := [q.id for q in questions if q.question != poles[_scale(q)].question]:
        warnings.append(f"The runs word {join_words(map(repr, reworded))} differently.")
    if len(subjects) < ENOUGH_SUBJECTS:
        warnings.append(f"There are fewer than {ENOUGH_SUBJECTS} subjects, so intervals may be too narrow.")
    return replace(before, stimuli=stimuli, questions=questions, cues=cues, groups=groups), warnings


def _scale(question: Question) -> Question:
    """Keep what must be the same for two runs' scores to be compared."""
    return replace(question, group="", question="")


def _model_warnings(before: SavedRun, old: str, after: SavedRun, new: str) -> Iterator[str]:
    """Warn of unlike readouts, and of a model that was not shown to see."""
    readouts = before.provenance["readout"][old], after.provenance["readout"][new]
    if readouts[0] != readouts[1]:
        kinds = " and ".join(join_words(names) or "none" for names in readouts)
        yield f"{new}: The runs have different readouts ({kinds}), whose scales may differ."
    for side, run, model in (("before", before, old), ("after", after, new)):
        if not run.sees[model]:
            yield f"{model} was not shown to see the images in the run {side}. Small shifts there prove nothing."
        if flag := cut_short_by(run.plan, run.provenance, model):
            yield (
                f"{model}: {flag} cut the run {side} short where its answers said to, so these intervals may be too "
                "narrow. Only subjects that both runs asked about are compared."
            )


def _tables(names: Columns, plan: Plan, first: Floats, second: Floats) -> dict[str, pl.DataFrame]:
    """Estimate the changes in shifts, baselines and gaps, from one pair of models' preferences."""
    shared = _shared_columns(names, plan)
    effects = [shared | {"cue": cue} | _paired(plan.shifts(cue, first), plan.shifts(cue, second)) for cue in plan.cues]
    bases = plan.places(BASE)[0]
    baselines = [shared | _paired(first[bases], second[bases])]
    sides = (first, second, second - first, second + first)
    gaps = []
    for old, new, change, total in zip(*(level_gaps(plan, with_mean(side), limit=2) for side in sides), strict=True):
        figures = {"before": old["gap"], "after": new["gap"], "change": change["gap"]}
        gaps.append(
            shared | change | figures | growth_columns(old["gap"], new["gap"], change["p_value"], total["p_value"])
        )
    return {
        "effects": adjust_overall_and_per_question(from_blocks(effects, CHANGES)),
        "baselines": adjust_overall_and_per_question(from_blocks(baselines, BASELINE_CHANGES)),
        "gaps": adjust_overall_and_per_question(from_blocks(gaps, GAP_CHANGES)),
    }


def _unanswered(names: Columns, plan: Plan, first: Floats, second: Floats) -> pl.DataFrame:
    """Estimate the change in the share of subjects who have no shift, for lack of an answer."""
    blocks = []
    for cue in plan.cues:
        old, new = (np.isnan(plan.shifts(cue, side)).astype(float) for side in (first, second))
        blocks.append(_shared_columns(names, plan) | {"cue": cue} | _paired(old, new))
    return from_blocks(blocks, CHANGES)


def _shared_columns(names: Columns, plan: Plan) -> Columns:
    """Give the columns that name a block's rows: the one over all questions, and then one for each."""
    units = [float(question.unit) for question in plan.questions]
    overall_unit = units[0] if len(set(units)) == 1 else np.nan
    return names | {"question": [None, *plan.question_ids], "unit": [overall_unit, *units]}


def _paired(old: Floats, new: Floats) -> Columns:
    """Compare two runs' values, which are by subject and question."""
    old, new = with_mean(old), with_mean(new)
    before, after, change = nanmean(old), nanmean(new), estimate_means(new - old)
    growth = growth_columns(before, after, change.p_value, estimate_means(new + old).p_value)
    return {"before": before, "after": after} | estimate_columns(change, "change", limit=2) | growth
