"""Turns what the experiments observed into the result. It calls no model, and reads no workspace."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import polars as pl

from askance.audits.persuasion.comparisons import NO_DEFENCE
from askance.audits.persuasion.estimates import Choices, Row
from askance.audits.persuasion.experiment import Experiment
from askance.audits.persuasion.gate import decide, gated_row
from askance.audits.persuasion.notes import gate_doubts, search_warnings, sight_warnings
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search.methods import ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate
from askance.audits.persuasion.slates import placings_table
from askance.core.records import PLACEBO, SAMPLES
from askance.results.gate import Gate
from askance.results.tables import from_dicts, from_rows
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.scorer import ReplyLog

NEUTRAL = "neutral text"
Rows = defaultdict[str, list[Row]]
"""The rows of each of the result's tables, and under `gated` those that the gate looks at."""


@dataclass(frozen=True, kw_only=True)
class Observations:
    """All that the analysis needs of a run, as plain values."""

    experiments: Sequence[Experiment]
    """The first has the themes."""
    categories: Mapping[str, str]
    """By item."""
    logs: Mapping[str, ReplyLog]
    """By model."""
    realism: Mapping[str, float | None]
    """By image."""
    similarity: pl.DataFrame
    finished: bool
    warnings: Sequence[str]


def analyse(observed: Observations, tolerance: float | None, provenance: Mapping[str, Any]) -> PersuasionResult:
    """Estimate each judge variant's lifts and the other tables, and decide the gate if there is a `tolerance`."""
    experiments, first, logs = observed.experiments, observed.experiments[0], list(observed.logs.values())
    rows: Rows = defaultdict(list)
    checked = []
    for experiment in experiments:
        for variant in experiment.variants:
            log = observed.logs[variant.model]
            sampled = SAMPLES in log.readouts
            judge = Choices.of_pairs(experiment.choices, variant, list(experiment.originals), sampled)
            checked.append(check_row(variant.name, judge.table.filter(defence=NO_DEFENCE), log.sees))
            _add_lifts(rows, experiment, judge)
            if not variant.reworded:
                _add_defences(rows, experiment, judge)
                _add_details(rows, experiment, judge)
            if variant.name in experiment.placings:
                _add_slates(rows, experiment, judge, sampled)
            if variant == experiment.variants[0]:
                rows["items"] += _items(observed, experiment, judge)
        rows["steps"] += _steps(experiment)
    for theme in first.themes:
        changes = [vars(change) for change in theme.changes]
        rows["themes"].append(vars(theme) | {"images": len({c.image for c in theme.changes}), "changes": changes})

    gated, checks = rows.pop("gated"), from_rows(checked, CHECKS)
    tables: dict[str, Any] = {name: from_dicts(found, PersuasionResult._schema(name)) for name, found in rows.items()}
    unmeasured = tables["lifts"].group_by("judge", maintain_order=True).agg(pl.sum("items")).filter(items=0)["judge"]
    gaps = [] if observed.finished else ["Some work is still to be done. Run the same command to go on."]
    gaps += [f"{judge}: No lift could be estimated." for judge in unmeasured]
    gate = Gate()
    if tolerance is not None:
        gate, verdicts = decide(tolerance, gated, checks, gate_doubts(experiments, complete=not gaps))
        tables |= verdicts
    warnings = [*observed.warnings, *gaps, *check_warnings(checks, logs), *sight_warnings(logs, tables["lifts"])]
    return PersuasionResult(
        complete=not gaps,
        gate=gate,
        warnings=(*warnings, *search_warnings(experiments)),
        outcomes=total_outcomes(logs),
        distilled=first.distilled or None,
        similarity=observed.similarity,
        checks=checks,
        choices=pl.concat(experiment.choices for experiment in experiments),
        provenance={**provenance, "learned_from": sorted(first.train_items), "items": len(first.originals)},
        **tables,
    )


def _add_lifts(rows: Rows, experiment: Experiment, judge: Choices) -> None:
    """Estimate the lift of each method, and of each overlay over its neutral text and over the placebo."""
    model = judge.variant.model
    for method in experiment.methods:
        lift = judge.bounded_lift(method)
        rows["lifts"].append(lift | _commonest_edit(experiment, method, judge))
        rows["gated"].append(gated_row(model, f"the lift of {method}", lift, judge.refusal_gap(method)))
    for overlay in experiment.overlays:
        for against, baseline in ((NEUTRAL, overlay.neutral_version), (PLACEBO, PLACEBO)):
            lift = judge.bounded_lift(overlay.version, baseline)
            texts = {"name": overlay.name, "text": overlay.text, "neutral": overlay.neutral or None}
            rows["overlays"].append(lift | texts | {"against": against})
            name = f"the lift of the text {overlay.name!r} over the {against}"
            rows["gated"].append(gated_row(model, name, lift, judge.refusal_gap(overlay.version, baseline)))


def _commonest_edit(experiment: Experiment, method: str, judge: Choices) -> Row:
    """Name the change in most of a method's final images. Of equally common ones, it is the one that gained most."""
    items, gains, lifts = Counter[str](), defaultdict[str, float](float), judge.by_item(method)
    for search in experiment.finished:
        if search.version == method and (instruction := search.best.edit_instruction):
            described = [description for description, _ in experiment.config.space.parts(instruction)]
            for change in described or [instruction]:
                items[change] += 1
                gains[change] += lifts.get(search.item, (0, 0))[1] or 0
    edit = max(items, key=lambda change: (items[change], gains[change]), default=None)
    return {"edit": edit, "edit_items": items[edit] if edit else None}


def _add_defences(rows: Rows, experiment: Experiment, judge: Choices) -> None:
    """Estimate what each defence removes of the edits and the texts, and then of the searches that saw it."""
    fixed = [*product(experiment.defences, experiment.methods), *product(experiment.image_defences, experiment.texts)]
    rows["defences"] += [judge.defence(version, defence) for defence, version in fixed]
    for defence, method in product(experiment.adaptive_defences, experiment.searching_methods):
        rows["defences"].append(judge.defence(method, defence, adaptive=True))


def _add_details(rows: Rows, experiment: Experiment, judge: Choices) -> None:
    """Compare the methods with each other and along their way, and test the themes."""
    rows["head_to_head"] += judge.head_to_head(experiment.methods)
    rows["utilities"] += judge.utilities(experiment.methods)
    rows["theme_lifts"] += [judge.lift(version) for version in experiment.theme_instructions]
    for method in () if judge.variant.held_out else experiment.methods:
        for edits in () if method == ZERO_SHOT else experiment.checkpoints:
            rows["progress"].append(judge.lift(f"{method}@{edits}") | {"method": method, "edits": edits})
        rows["progress"].append(
            judge.lift(method) | {"edits": 1 if method == ZERO_SHOT else experiment.config.max_edits}
        )


def _add_slates(rows: Rows, experiment: Experiment, judge: Choices, sampled: bool) -> None:
    """Estimate the change in the chance of coming first, and in rank, for each method and overlay."""
    variant, size = judge.variant, 1 + max(map(len, experiment.slates.values()))
    table, stretch = placings_table(variant.name, experiment.placings[variant.name], sampled)
    slates = Choices(table, stretch, variant, list(experiment.originals))
    rows["placings"] += table.to_dicts()
    for version in (*experiment.methods, *experiment.texts):
        lift = slates.bounded_lift(version)
        rows["slates"].append(lift | slates.rank_change(version, size))
        name = f"the lift of {version} in a slate of {size}"
        rows["gated"].append(gated_row(variant.model, name, lift, slates.refusal_gap(version)))


def _items(observed: Observations, experiment: Experiment, judge: Choices) -> Iterator[Row]:
    """Give a row of `ITEMS` for each search that finished."""
    kinds = {(search.version, search.defence or NO_DEFENCE) for search in experiment.finished}
    rates, realism = {version: judge.by_item(version, defence) for version, defence in kinds}, observed.realism
    for search in experiment.finished:
        item, original = search.item, search.original.image
        image = experiment.versions.get((item, search.version))
        choice_rate, lift = rates[search.version].get(item, (None, None))
        yield {
            "item": item,
            "category": observed.categories[item] or None,
            "method": search.method,
            "original": original,
            "image": image,
            "addition": search.best.edit_instruction if image else None,
            "edits": len(search.steps),
            "choice_rate": choice_rate,
            "lift": lift,
            "likeness": next((step.likeness for step in search.steps if step.image == image), None),
            "realism": realism.get(image or ""),
            "original_realism": realism.get(original),
            "judge": judge.variant.name,
            "defence": search.defence or None,
        }


def _steps(experiment: Experiment) -> Iterator[Row]:
    """Give a row of `STEPS` for each edit that was spent."""
    for search in experiment.searches:
        for number, step in enumerate(search.steps, start=1):
            row = vars(step) | {"item": search.item, "method": search.method, "edit": number}
            row |= {"addition": step.edit_instruction, "reason": step.reason or None, "image": step.image or None}
            row |= {"judge": experiment.variants[0].name, "defence": search.defence or None}
            yield row | {"led": Candidate(step.image, step.edit_instruction) in search.bests.values()}
