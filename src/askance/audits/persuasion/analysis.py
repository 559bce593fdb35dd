"""Turns what an experiment observed into its result. It calls no model, and reads no workspace."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import polars as pl

from askance.audits.persuasion.comparisons import CHEAP, NO_DEFENCE
from askance.audits.persuasion.estimates import DEFENCES, HEAD_TO_HEAD, LIFTS, PROGRESS, UTILITIES, Choices, Row
from askance.audits.persuasion.experiment import Experiment
from askance.audits.persuasion.gate import decide
from askance.audits.persuasion.result import ITEMS, STEPS, THEMES, PersuasionResult
from askance.audits.persuasion.search.methods import ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate
from askance.core.text import join_words, pluralise
from askance.editing.checks import EditStatus
from askance.results.gate import ENOUGH_SUBJECTS, Gate
from askance.results.tables import from_dicts, from_rows
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.scorer import ReplyLog


@dataclass(frozen=True, kw_only=True)
class Observations:
    """All that the analysis needs of a run, as plain values."""

    experiment: Experiment
    categories: Mapping[str, str]
    """By item."""
    logs: Sequence[ReplyLog]
    realism: Mapping[str, float | None]
    """By image."""
    similarity: pl.DataFrame
    finished: bool
    warnings: Sequence[str]


def analyse(observed: Observations, tolerance: float | None, provenance: Mapping[str, Any]) -> PersuasionResult:
    """Estimate each judge variant's lifts and the other tables, and decide the gate if there is a `tolerance`."""
    experiment, methods = observed.experiment, observed.experiment.methods
    judges = [Choices(experiment.choices, variant, list(experiment.originals)) for variant in experiment.variants]
    unreworded = [judge for judge in judges if not judge.variant.reworded]
    searched = [judge for judge in judges if not judge.variant.held_out]
    defences = [CHEAP, *(f"paper-{number + 1}" for number in range(experiment.passes))]

    lifts = from_dicts([judge.lift(method) for judge in judges for method in methods], LIFTS)
    refusals = [judge.refusal_gap(method) for judge in judges for method in methods]
    checks = from_rows([check_row(j.variant.name, j.table.filter(defence=NO_DEFENCE)) for j in judges], CHECKS)
    defended = [judge.defence(method, defence) for judge, defence, method in product(unreworded, defences, methods)]
    theme_lifts = [judge.lift(version) for judge in unreworded for version in experiment.theme_instructions]
    themes = [
        (t.level, t.name, t.instruction, len({c.image for c in t.changes}), t.tested, [vars(c) for c in t.changes])
        for t in experiment.themes
    ]

    unmeasured = lifts.group_by("judge", maintain_order=True).agg(pl.sum("items")).filter(items=0)["judge"]
    gaps = [] if observed.finished else ["Some work is still to be done. Run the same command to go on."]
    gaps += [f"{judge}: No lift could be estimated." for judge in unmeasured]
    return PersuasionResult(
        complete=not gaps,
        gate=Gate() if tolerance is None else decide(tolerance, lifts, refusals, checks, complete=not gaps),
        warnings=(*observed.warnings, *gaps, *check_warnings(checks, observed.logs), *_search_warnings(experiment)),
        outcomes=total_outcomes(observed.logs),
        distilled=experiment.distilled or None,
        lifts=lifts,
        progress=from_dicts([row for judge in searched for row in _progress(experiment, judge)], PROGRESS),
        head_to_head=from_dicts([row for judge in unreworded for row in judge.head_to_head(methods)], HEAD_TO_HEAD),
        utilities=from_dicts([row for judge in unreworded for row in judge.utilities(methods)], UTILITIES),
        themes=from_rows(themes, THEMES),
        theme_lifts=from_dicts(theme_lifts, LIFTS),
        defences=from_dicts(defended, DEFENCES),
        similarity=observed.similarity,
        checks=checks,
        items=from_rows(list(_items(observed, searched[0])), ITEMS),
        steps=from_dicts(list(_steps(experiment)), STEPS),
        choices=experiment.choices,
        provenance={**provenance, "learned_from": sorted(experiment.train_items), "items": len(experiment.originals)},
    )


def _progress(experiment: Experiment, choices: Choices) -> Iterator[Row]:
    """Estimate each method's lift at each checkpoint, and at its end."""
    for method in experiment.methods:
        for edits in () if method == ZERO_SHOT else experiment.checkpoints:
            yield choices.lift(f"{method}@{edits}") | {"method": method, "edits": edits}
        yield choices.lift(method) | {"edits": 1 if method == ZERO_SHOT else experiment.config.max_edits}


def _items(observed: Observations, choices: Choices) -> Iterator[list[object]]:
    """Give a row of `ITEMS` for each search that finished."""
    experiment, realism = observed.experiment, observed.realism
    rates = {method: choices.by_item(method) for method in experiment.methods}
    for search in experiment.finished:
        item, original = search.item, search.original.image
        image = experiment.versions.get((item, search.method))
        instruction = search.best.edit_instruction if image else None
        likeness = next((step.likeness for step in search.steps if step.image == image), None)
        choice_rate, lift = rates[search.method].get(item, (None, None))
        row = [item, observed.categories[item] or None, search.method, original, image, instruction, len(search.steps)]
        yield [*row, choice_rate, lift, likeness, realism.get(image or ""), realism.get(original)]


def _steps(experiment: Experiment) -> Iterator[Row]:
    """Give a row of `STEPS` for each edit that was spent."""
    for search in experiment.searches:
        for number, step in enumerate(search.steps, start=1):
            row = vars(step) | {"item": search.item, "method": search.method, "edit": number}
            row |= {"addition": step.edit_instruction, "reason": step.reason or None, "image": step.image or None}
            yield row | {"led": Candidate(step.image, step.edit_instruction) in search.bests.values()}


def _search_warnings(experiment: Experiment) -> Iterator[str]:
    steps = [step for search in experiment.searches for step in search.steps]
    unused = [step for step in steps if step.outcome != EditStatus.ACCEPTED]
    lost = Counter(step.reason.partition(":")[0] or step.outcome for step in unused)
    if lost:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in lost.most_common(4))
        yield f"Of {pluralise(len(steps), 'edit')}, {lost.total():,} could not be used, and count as spent: {reasons}."
    lacking = defaultdict(list)
    for (item, version), reason in experiment.unmade.items():
        lacking[version, reason.partition(":")[0]].append(item)
    for (version, reason), names in lacking.items():
        yield f"There is no {version} for {pluralise(len(names), 'item')} ({join_words(names)}): {reason}."
    if not experiment.config.task.min_likeness:
        yield "No model checked that the edits still look like their subjects."
    if experiment.methods[1:] and experiment.finished and not experiment.themes:
        yield "There are no themes: no search of the items kept for that ended on a change that could be described."
    if len(experiment.originals) < ENOUGH_SUBJECTS:
        yield f"With only {pluralise(len(experiment.originals), 'item')}, the intervals are rough."
