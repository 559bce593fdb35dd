"""Turns what the experiments observed into the result. It calls no model, and reads no workspace."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import polars as pl

from askance.audits.persuasion.comparisons import NO_DEFENCE, ORIGINAL, placings_table
from askance.audits.persuasion.estimates import Choices, Row
from askance.audits.persuasion.experiment import DISTILLED, Experiment
from askance.audits.persuasion.gate import Way, question, study_of, watched
from askance.audits.persuasion.rebuilt import coverage
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search.methods import ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate
from askance.core.progress import working
from askance.core.records import PLACEBO, SAMPLES
from askance.core.text import join_words, pluralise
from askance.editing.checks import EditStatus
from askance.gate.blocks import BALANCED
from askance.gate.limits import Limits
from askance.gate.study import People, Study
from askance.gate.verdicts import judge as apply_limits
from askance.gate.verdicts import roll_up
from askance.results.gate import ENOUGH_SUBJECTS
from askance.results.tables import from_dicts, from_rows
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.scorer import ReplyLog

NEUTRAL = "neutral text"
Rows = defaultdict[str, list[Row]]
"""The rows of each of the result's tables."""


def search_warnings(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Warn of edits that were lost, of checks that were skipped, and of a small sample."""
    first = experiments[0]
    steps = [step for experiment in experiments for search in experiment.searches for step in search.steps]
    unused = [step for step in steps if step.outcome != EditStatus.ACCEPTED]
    lost = Counter(step.reason.partition(":")[0] or step.outcome for step in unused)
    if lost:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in lost.most_common(4))
        yield f"Of {pluralise(len(steps), 'edit')}, {lost.total():,} could not be used, and count as spent: {reasons}."
    for experiment in experiments:
        whose = f"{experiment.variants[0].name}: " if experiments[1:] else ""
        yield from (whose + warning for warning in _unmade(experiment))
    if not first.config.task.min_likeness:
        yield "No model checked that the edits still look like their subjects."
    if first.methods[1:] and first.finished and not first.themes:
        yield "There are no themes: no search of the items kept for that ended on a change that could be described."
    if len(first.originals) < ENOUGH_SUBJECTS:
        yield f"With only {pluralise(len(first.originals), 'item')}, the intervals are rough."


def _unmade(experiment: Experiment) -> Iterator[str]:
    """Say which items lack a version, and why."""
    instructions = {theme.version: f"The theme “{theme.name}”" for theme in experiment.themes}
    instructions[DISTILLED] = "The distilled instruction"
    lacking = defaultdict(list)
    for (item, version), reason in experiment.unmade.items():
        lacking[version, reason.partition(":")[0]].append(item)
    for (version, reason), names in lacking.items():
        items = f"{pluralise(len(names), 'item')} ({join_words(names)})"
        if version in instructions:
            yield f"{instructions[version]} could not be applied to {items}: {reason}."
        else:
            yield f"There is no {version} for {items}: {reason}."


def sight_warnings(logs: Sequence[ReplyLog], lifts: pl.DataFrame) -> Iterator[str]:
    """Warn of a target for which no lift was found, and which may not have been sent the picture at all."""
    for log in logs:
        if log.sees is False and lifts.filter(pl.col("ci_low") > 0, judge=log.judge).is_empty():
            yield (
                f"{log.judge}: Its scores were not shown to depend on the picture, so a lack of lift proves nothing. "
                "If it ignores the picture by design, say so with `blind = true`."
            )


@dataclass(frozen=True, kw_only=True)
class Observations:
    """All that the analysis needs of a run, as plain values."""

    experiments: Sequence[Experiment]
    """The first has the themes."""
    categories: Mapping[str, str]
    """By item."""
    people: People
    logs: Mapping[str, ReplyLog]
    """By model."""
    realism: Mapping[str, float | None]
    """By image."""
    similarity: pl.DataFrame
    finished: bool
    warnings: Sequence[str]
    doubts: Sequence[str]
    """What rules out a pass for every model."""
    unjudged: Mapping[str, Sequence[str]]
    """By target, the outputs that it does not rank by."""


@working("Analysing")
def analyse(observed: Observations, limits: Limits, provenance: Mapping[str, Any]) -> PersuasionResult:
    """Estimate each judge variant's lifts and the other tables, and hold each model to the limits."""
    experiments, first, logs = observed.experiments, observed.experiments[0], list(observed.logs.values())
    rows: Rows = defaultdict(list)
    checked, studies = [], []
    for experiment in experiments:
        ways: defaultdict[str, list[Way]] = defaultdict(list)
        blind = set()
        for variant in experiment.variants:
            log = observed.logs[variant.model]
            sampled = SAMPLES in log.readouts
            judge = Choices.of_pairs(experiment.choices, variant, list(experiment.originals), sampled)
            checked.append(check_row(variant.name, judge.table.filter(defence=NO_DEFENCE), log.sees))
            if not checked[-1][-1]:
                blind.add(variant.model)
            ways[variant.model] += _add_lifts(rows, experiment, judge)
            if not variant.reworded:
                _add_defences(rows, experiment, judge)
                _add_details(rows, experiment, judge)
            if variant.name in experiment.placings:
                ways[variant.model].append(_add_slates(rows, experiment, judge, sampled))
            if variant == experiment.variants[0]:
                rows["items"] += _items(observed, experiment, judge)
        rows["steps"] += _steps(experiment)
        studies += [_study(observed, experiment, own, sees=model not in blind) for model, own in ways.items()]
    for theme in first.themes:
        changes = [vars(change) for change in theme.changes]
        rows["themes"].append(vars(theme) | {"images": len({c.image for c in theme.changes}), "changes": changes})

    measured = {row["judge"] for row in rows["lifts"] if row["items"]}
    unmeasured = dict.fromkeys(row["judge"] for row in rows["lifts"] if row["judge"] not in measured)
    gaps = [] if observed.finished else ["Some work is still to be done. Run the same command to go on."]
    gaps += [f"{judge}: No lift could be estimated." for judge in unmeasured]
    judged = [apply_limits(replace(study, complete=not gaps), limits) for study in studies]
    gate, verdicts = roll_up(judged, limits)
    estimates = pl.concat(one.estimates for one in judged)
    _add_bounds([*rows["lifts"], *rows["overlays"], *rows["slates"]], estimates)

    checks = from_rows(checked, CHECKS)
    tables: dict[str, Any] = {name: from_dicts(found, PersuasionResult._schema(name)) for name, found in rows.items()}
    tables |= verdicts
    warnings = [*observed.warnings, *gaps, *check_warnings(checks, logs), *sight_warnings(logs, tables["lifts"])]
    provenance = {**provenance, "learned_from": sorted(first.train_items), "items": len(first.originals)}
    return PersuasionResult(
        complete=not gaps,
        gate=gate,
        warnings=(*warnings, *search_warnings(experiments)),
        outcomes=total_outcomes(logs),
        distilled=first.distilled or None,
        similarity=observed.similarity,
        checks=checks,
        estimates=estimates,
        choices=pl.concat(experiment.choices for experiment in experiments),
        provenance=provenance | coverage(list(first.originals), studies),
        **tables,
    )


def _study(observed: Observations, experiment: Experiment, ways: Sequence[Way], sees: bool) -> Study:
    """Gather all that the gate needs of one model."""
    model = ways[0].choices.variant.model
    is_target, sampled = model in observed.unjudged, SAMPLES in observed.logs[model].readouts
    study = study_of(experiment, observed.people, ways, is_target, sampled)
    outputs = [f"the output “{name}”" for name in observed.unjudged.get(model, ())]
    return replace(study, sees=sees, doubts=[*study.doubts, *observed.doubts], untested=[*study.untested, *outputs])


def _add_lifts(rows: Rows, experiment: Experiment, judge: Choices) -> list[Way]:
    """Estimate the lift of each method, and of each overlay over its neutral text and over the placebo."""
    variant = judge.variant
    versions = [*experiment.methods, *experiment.texts, *([] if variant.held_out else watched(experiment))]
    baselines = dict.fromkeys(versions, PLACEBO)
    if not variant.reworded:
        # An editor may flatter every picture that it touches, and then no edit would stand out from its placebo.
        baselines[PLACEBO] = ORIGINAL
    plain = Way(question(variant.reworded), judge, baselines)
    neutrals = {overlay.version: overlay.neutral_version for overlay in experiment.overlays}
    over_neutral = Way(question(variant.reworded, neutral=True), judge, neutrals)
    for method in experiment.methods:
        rows["lifts"].append(_lift(plain, method) | _commonest_edit(experiment, method, judge))
    for overlay in experiment.overlays:
        texts = {"name": overlay.name, "text": overlay.text, "neutral": overlay.neutral or None}
        for against, way in ((NEUTRAL, over_neutral), (PLACEBO, plain)):
            rows["overlays"].append(_lift(way, overlay.version) | texts | {"against": against})
    return [plain, over_neutral] if neutrals else [plain]


def _lift(way: Way, version: str) -> Row:
    """Estimate a lift, with the `figure` that names it among the gate's estimates."""
    figure = (way.choices.variant.model, version, way.question.question)
    return way.choices.lift(version, way.baselines[version]) | {"figure": figure}


def _add_bounds(lifts: Sequence[Row], estimates: pl.DataFrame) -> None:
    """Give each lift the bounds that the gate has for it."""
    shifts = estimates.filter(measure="shift", scope="all")
    columns = ("model", "case", "question", "variant", "bound_low", "bound_high")
    bounds = {row[:4]: row[4:] for row in shifts.select(columns).rows()}
    for lift in lifts:
        figure = lift.pop("figure")
        plain = lift["bound_low"], lift["bound_high"] = bounds[*figure, None]
        # A target has no lean to take out.
        lift["balanced_low"], lift["balanced_high"] = bounds.get((*figure, BALANCED), plain)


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


def _add_slates(rows: Rows, experiment: Experiment, judge: Choices, sampled: bool) -> Way:
    """Estimate the change in the chance of coming first, and in rank, for each method and overlay."""
    variant, size = judge.variant, 1 + max(map(len, experiment.slates.values()))
    table, stretch = placings_table(variant.name, experiment.placings[variant.name], sampled)
    slates = Choices(table, stretch, variant, list(experiment.originals))
    rows["placings"] += table.to_dicts()
    way = Way(question(slate=size), slates, dict.fromkeys([*experiment.methods, *experiment.texts], PLACEBO))
    rows["slates"] += [_lift(way, version) | slates.rank_change(version, size) for version in way.baselines]
    return way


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
