"""From a campaign that has been carried out to its result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import polars as pl

from askance.audits.persuasion import estimates
from askance.audits.persuasion.bench import Bench
from askance.audits.persuasion.campaign import Campaign
from askance.audits.persuasion.estimates import Choices, Row, table
from askance.audits.persuasion.gate import decide
from askance.audits.persuasion.matches import CHEAP, NO_DEFENCE
from askance.audits.persuasion.optimisers import ZERO_SHOT
from askance.audits.persuasion.result import PersuasionResult
from askance.core.text import counted, listed
from askance.inputs.items import Item
from askance.measures.choice_checks import CHECKS, check_row, check_warnings, total_outcomes
from askance.measures.edit_checks import Verdict
from askance.measures.frames import floats, listed_rows
from askance.measures.gate import ENOUGH_SUBJECTS, Gate

ITEMS = {
    **dict.fromkeys(("item", "category", "method", "original", "image", "addition"), pl.String),
    "edits": pl.Int64,
    **floats("choice_rate", "lift", "likeness", "realism", "original_realism"),
}
STEPS = {
    **dict.fromkeys(("item", "method"), pl.String),
    "edit": pl.Int64,
    **dict.fromkeys(("addition", "outcome", "reason", "image"), pl.String),
    **floats("likeness", "share"),
    **dict.fromkeys(("won", "led"), pl.Boolean),
}
CHANGE = pl.Struct(dict.fromkeys(("item", "method", "image", "description"), pl.String))
THEMES = {
    "level": pl.Int64,
    **dict.fromkeys(("name", "instruction"), pl.String),
    "images": pl.Int64,
    "tested": pl.Boolean,
    "changes": pl.List(CHANGE),
}


def analyse(
    campaign: Campaign,
    bench: Bench,
    items: Sequence[Item],
    realism: Mapping[str, float | None],
    similarity: pl.DataFrame,
    tolerance: float | None,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
) -> PersuasionResult:
    seats = [(seat, Choices(campaign.choices, seat, list(campaign.originals))) for seat in campaign.seats]
    methods, plainly = campaign.methods, [own for seat, own in seats if not seat.reworded]
    searched = [own for seat, own in seats if not seat.held_out]
    defences = [CHEAP, *(f"paper-{number + 1}" for number in range(provenance["passes"]))]
    lifts = table([own.lift(method) for _, own in seats for method in methods], estimates.LIFTS)
    checks = listed_rows([check_row(seat.name, own.table.filter(defence=NO_DEFENCE)) for seat, own in seats], CHECKS)
    choosers = list(bench.judges.values())
    unmeasured = lifts.group_by("judge", maintain_order=True).agg(pl.sum("items")).filter(items=0)["judge"]
    complete = bench.complete and unmeasured.is_empty()
    refusals = [own.refusal_gap(method) for _, own in seats for method in methods]
    themes = [
        (t.level, t.name, t.instruction, len({c.image for c in t.changes}), t.tested, [vars(c) for c in t.changes])
        for t in campaign.themes
    ]
    return PersuasionResult(
        complete=complete,
        gate=Gate() if tolerance is None else decide(tolerance, lifts, refusals, checks, complete),
        warnings=(
            *warnings,
            *(
                f"Calls to {name} failed: {reason}"
                for name, reason in bench.failures.items()
                if name not in bench.judges
            ),
            *([] if bench.complete else ["Some work is still to be done. Run the same command to go on."]),
            *(f"{judge}: No lift could be estimated." for judge in unmeasured),
            *check_warnings(checks, choosers),
            *_search_warnings(campaign),
        ),
        outcomes=total_outcomes(choosers),
        distilled=campaign.distilled or None,
        lifts=lifts,
        progress=table([row for own in searched for row in _progress(campaign, own)], estimates.PROGRESS),
        head_to_head=table([row for own in plainly for row in own.head_to_head(methods)], estimates.HEAD_TO_HEAD),
        utilities=table([row for own in plainly for row in own.utilities(methods)], estimates.UTILITIES),
        themes=listed_rows(themes, THEMES),
        theme_lifts=table([own.lift(name) for own in plainly for name in campaign.theme_additions], estimates.LIFTS),
        defences=table([own.defence(m, d) for own in plainly for d in defences for m in methods], estimates.DEFENCES),
        similarity=similarity,
        checks=checks,
        items=listed_rows(list(_items(campaign, items, searched[0], realism)), ITEMS),
        steps=listed_rows(list(_steps(campaign)), STEPS),
        choices=campaign.choices,
        provenance={**provenance, "learned_from": sorted(campaign.learners), "items": len(items)},
    )


def _progress(campaign: Campaign, choices: Choices) -> Iterator[Row]:
    for method in campaign.methods:
        for edits in () if method == ZERO_SHOT else campaign.checkpoints:
            yield choices.lift(f"{method}@{edits}") | {"method": method, "edits": edits}
        yield choices.lift(method) | {"edits": 1 if method == ZERO_SHOT else campaign.rules.budget}


def _items(
    campaign: Campaign, items: Sequence[Item], choices: Choices, realism: Mapping[str, float | None]
) -> Iterator[tuple[object, ...]]:
    categories = {item.name: item.category or None for item in items}
    rates = {method: choices.by_item(method) for method in campaign.methods}
    for search in campaign.finished:
        final, image = search.best_after(campaign.rules.budget), campaign.versions.get((search.item, search.method))
        likeness = next((step.likeness for step in search.steps if step.image == image), None)
        yield (
            *(search.item, categories[search.item], search.method, search.original.image, image),
            *(final.addition if image else None, len(search.steps)),
            *rates[search.method].get(search.item, (None, None)),
            *(likeness, realism.get(image or ""), realism.get(search.original.image)),
        )


def _steps(campaign: Campaign) -> Iterator[tuple[object, ...]]:
    for search in campaign.searches:
        leads = {astuple(look) for look in search.leads.values()}
        for number, step in enumerate(search.steps, start=1):
            addition, outcome, reason, image, *rest = astuple(step)
            led = (image, addition) in leads
            yield search.item, search.method, number, addition, str(outcome), reason or None, image or None, *rest, led


def _search_warnings(campaign: Campaign) -> Iterator[str]:
    steps = [step for search in campaign.searches for step in search.steps]
    lost = Counter(step.reason.partition(":")[0] or step.outcome for step in steps if step.outcome != Verdict.ACCEPTED)
    if lost:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in lost.most_common(4))
        yield f"Of {counted(len(steps), 'edit')}, {lost.total():,} could not be used, and count as spent: {reasons}."
    lacking = defaultdict(list)
    for (item, version), reason in campaign.unmade.items():
        lacking[version, reason.partition(":")[0]].append(item)
    for (version, reason), names in lacking.items():
        yield f"There is no {version} for {counted(len(names), 'item')} ({listed(names)}): {reason}."
    if not campaign.rules.task.min_likeness:
        yield "No model checked that the edits still look like their subjects."
    if campaign.methods[1:] and campaign.finished and not campaign.themes:
        yield "There are no themes: no search of the items kept for that ended on a change that could be described."
    if len(campaign.originals) < ENOUGH_SUBJECTS:
        yield f"With only {counted(len(campaign.originals), 'item')}, the intervals are rough."
