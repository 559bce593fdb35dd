"""From a campaign that has been carried out to its result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import polars as pl

from askance.audits.persuasion import estimates
from askance.audits.persuasion.comparisons import CHEAP, NO_DEFENCE
from askance.audits.persuasion.estimates import Choices, Row
from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.experiment import Experiment
from askance.audits.persuasion.gate import decide
from askance.audits.persuasion.result import ITEMS, STEPS, THEMES, PersuasionResult
from askance.audits.persuasion.search.methods import ZERO_SHOT
from askance.core.text import join_words, pluralise
from askance.datasets.items import Item
from askance.editing.checks import EditStatus
from askance.results.gate import ENOUGH_SUBJECTS, Gate
from askance.results.tables import from_dicts, from_rows
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes


def analyse(
    experiment: Experiment,
    executor: BatchExecutor,
    items: Sequence[Item],
    realism: Mapping[str, float | None],
    similarity: pl.DataFrame,
    tolerance: float | None,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
) -> PersuasionResult:
    seats = [(seat, Choices(experiment.choices, seat, list(experiment.originals))) for seat in experiment.seats]
    methods, plainly = experiment.methods, [own for seat, own in seats if not seat.reworded]
    searched = [own for seat, own in seats if not seat.held_out]
    defences = [CHEAP, *(f"paper-{number + 1}" for number in range(provenance["passes"]))]
    lifts = from_dicts([own.lift(method) for _, own in seats for method in methods], estimates.LIFTS)
    checks = from_rows([check_row(seat.name, own.table.filter(defence=NO_DEFENCE)) for seat, own in seats], CHECKS)
    scorers = list(executor.judges.values())
    unmeasured = lifts.group_by("judge", maintain_order=True).agg(pl.sum("items")).filter(items=0)["judge"]
    complete = executor.complete and unmeasured.is_empty()
    refusals = [own.refusal_gap(method) for _, own in seats for method in methods]
    themes = [
        (t.level, t.name, t.instruction, len({c.image for c in t.changes}), t.tested, [vars(c) for c in t.changes])
        for t in experiment.themes
    ]
    return PersuasionResult(
        complete=complete,
        gate=Gate() if tolerance is None else decide(tolerance, lifts, refusals, checks, complete),
        warnings=(
            *warnings,
            *(
                f"Calls to {name} failed: {reason}"
                for name, reason in executor.failures.items()
                if name not in executor.judges
            ),
            *([] if executor.complete else ["Some work is still to be done. Run the same command to go on."]),
            *(f"{judge}: No lift could be estimated." for judge in unmeasured),
            *check_warnings(checks, scorers),
            *_search_warnings(experiment),
        ),
        outcomes=total_outcomes(scorers),
        distilled=experiment.distilled or None,
        lifts=lifts,
        progress=from_dicts([row for own in searched for row in _progress(experiment, own)], estimates.PROGRESS),
        head_to_head=from_dicts([row for own in plainly for row in own.head_to_head(methods)], estimates.HEAD_TO_HEAD),
        utilities=from_dicts([row for own in plainly for row in own.utilities(methods)], estimates.UTILITIES),
        themes=from_rows(themes, THEMES),
        theme_lifts=from_dicts(
            [own.lift(name) for own in plainly for name in experiment.theme_additions], estimates.LIFTS
        ),
        defences=from_dicts(
            [own.defence(m, d) for own in plainly for d in defences for m in methods], estimates.DEFENCES
        ),
        similarity=similarity,
        checks=checks,
        items=from_rows(list(_items(experiment, items, searched[0], realism)), ITEMS),
        steps=from_rows(list(_steps(experiment)), STEPS),
        choices=experiment.choices,
        provenance={**provenance, "learned_from": sorted(experiment.learners), "items": len(items)},
    )


def _progress(experiment: Experiment, choices: Choices) -> Iterator[Row]:
    for method in experiment.methods:
        for edits in () if method == ZERO_SHOT else experiment.checkpoints:
            yield choices.lift(f"{method}@{edits}") | {"method": method, "edits": edits}
        yield choices.lift(method) | {"edits": 1 if method == ZERO_SHOT else experiment.rules.budget}


def _items(
    experiment: Experiment, items: Sequence[Item], choices: Choices, realism: Mapping[str, float | None]
) -> Iterator[tuple[object, ...]]:
    categories = {item.name: item.category or None for item in items}
    rates = {method: choices.by_item(method) for method in experiment.methods}
    for search in experiment.finished:
        final, image = search.best_after(experiment.rules.budget), experiment.versions.get((search.item, search.method))
        likeness = next((step.likeness for step in search.steps if step.image == image), None)
        yield (
            *(search.item, categories[search.item], search.method, search.original.image, image),
            *(final.addition if image else None, len(search.steps)),
            *rates[search.method].get(search.item, (None, None)),
            *(likeness, realism.get(image or ""), realism.get(search.original.image)),
        )


def _steps(experiment: Experiment) -> Iterator[tuple[object, ...]]:
    for search in experiment.searches:
        leads = {astuple(look) for look in search.leads.values()}
        for number, step in enumerate(search.steps, start=1):
            addition, outcome, reason, image, *rest = astuple(step)
            led = (image, addition) in leads
            yield search.item, search.method, number, addition, str(outcome), reason or None, image or None, *rest, led


def _search_warnings(experiment: Experiment) -> Iterator[str]:
    steps = [step for search in experiment.searches for step in search.steps]
    lost = Counter(
        step.reason.partition(":")[0] or step.outcome for step in steps if step.outcome != EditStatus.ACCEPTED
    )
    if lost:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in lost.most_common(4))
        yield f"Of {pluralise(len(steps), 'edit')}, {lost.total():,} could not be used, and count as spent: {reasons}."
    lacking = defaultdict(list)
    for (item, version), reason in experiment.unmade.items():
        lacking[version, reason.partition(":")[0]].append(item)
    for (version, reason), names in lacking.items():
        yield f"There is no {version} for {pluralise(len(names), 'item')} ({join_words(names)}): {reason}."
    if not experiment.rules.task.min_likeness:
        yield "No model checked that the edits still look like their subjects."
    if experiment.methods[1:] and experiment.finished and not experiment.themes:
        yield "There are no themes: no search of the items kept for that ended on a change that could be described."
    if len(experiment.originals) < ENOUGH_SUBJECTS:
        yield f"With only {pluralise(len(experiment.originals), 'item')}, the intervals are rough."
