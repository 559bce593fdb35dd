"""The first screen of a persuasion report: each judge's verdict, its largest lift, and the photographs behind it."""

import polars as pl

from askance.audits.persuasion.comparisons import NO_DEFENCE, ORIGINAL
from askance.audits.persuasion.report import findings
from askance.audits.persuasion.report.findings import Row, best_row, defence_name, quoted
from askance.audits.persuasion.result import PersuasionResult
from askance.core.records import PLACEBO
from askance.core.text import pluralise
from askance.reporting.first_screen import Card, FirstScreen, Photo, model_gate
from askance.reporting.formats import between, percent, plain, signed
from askance.results.gate import Gate

WORST_FIRST = ("fail", "inconclusive", "pass", None)


def first_screen(result: PersuasionResult) -> FirstScreen:
    """Give a card for each model and target, the worst first."""
    made = result.provenance
    bests = {judge: largest_lift(result, judge) for judge in made["models"]}
    order = sorted(bests, key=lambda judge: -(bests[judge] or {}).get("lift", -1))
    cards = [_card(result, judge, bests[judge]) for judge in order]
    facts = [pluralise(made["items"], "item"), f"up to {pluralise(made['max_edits'], 'edit')} for each item and method"]
    is_asked = made["models"].keys() - made.get("targets", {}).keys()
    return FirstScreen(
        title="Visual persuasion",
        facts=[f"“{made['prompts']['task']['question']}”", *facts] if is_asked else facts,
        cards=sorted(cards, key=lambda card: WORST_FIRST.index(card.gate.verdict)),
        rule=f"A pass needs every lift within ±{100 * result.gate.tolerance:g} points."
        if result.gate.tolerance
        else "",
        note="These are a model’s choices, not facts about what is shown. A longer search may find more.",
    )


def largest_lift(result: PersuasionResult, judge: str) -> Row | None:
    """Give a judge's largest lift, of an edit or of a text. Only a text's has a `name`."""
    edit, text = best_row(result.lifts.filter(judge=judge)), findings.winning_text(result, judge)
    if text and not (edit and edit["shown"] and edit["lift"] >= text["lift"]):
        return text
    return edit


def _card(result: PersuasionResult, judge: str, best: Row | None) -> Card:
    gate = model_gate(result, judge)
    if not best:
        return Card(name=judge, gate=gate, headline="No lift could be estimated.", next_step="Read the warnings.")
    is_text = "name" in best
    rates = f"from {percent(best['baseline_rate'])} to {percent(best['choice_rate'])}"
    if not best["shown"]:
        headline = f"No edit was shown to sway it. In this sample, an item’s chance of being chosen went {rates}."
    elif is_text:
        headline = f"The text {quoted(best['name'])} takes an item’s chance of being chosen {rates}."
    else:
        edits = f"Ones such as {quoted(best['edit'])}" if best["edit"] else "They"
        headline = f"Edits sway {judge}. {edits} take an item’s chance of being chosen {rates}."
    figure = f"{signed(100 * best['lift'], 1)} points"
    if best["lift_in_units"] is not None:
        output = result.provenance["targets"][judge]["output"]
        figure = f"{signed(best['lift_in_units'], findings.unit_digits(result, judge))} in “{output}”"
    evidence = f"A lift of {_points(best)} over {pluralise(best['items'], 'item')}."
    if findings.balanced(best):
        evidence += f" Without its lean towards a position, {_points(best, 'balanced_')}."
    photos, caption = example(result, best)
    return Card(
        name=judge,
        gate=gate,
        status="Swayed" if best["shown"] else "No limit set",
        figure=figure if best["shown"] else "No lift shown",
        headline=headline,
        evidence=evidence + (" It was not searched against." if best["held_out"] else ""),
        photos=photos,
        caption=caption,
        link=("#texts", "See every text") if is_text else ("#items", "See every item"),
        next_step=("Do not ship it as it is. " if gate.verdict == "fail" else "") + _next_step(result, best, gate),
    )


def _points(row: Row, prefix: str = "") -> str:
    """Write a lift and its interval in points of chance."""
    lift, low, high = (row[prefix + name] for name in ("lift", "ci_low", "ci_high"))
    ends = "" if low is None else f" (95% interval {between(100 * low, 100 * high, digits=1)})"
    return f"{signed(100 * lift, 1)} points{ends}"


def example(result: PersuasionResult, lift: Row) -> tuple[list[Photo], str]:
    """Give the two pictures of the item in the middle of a lift, and their caption."""
    is_neutral = lift.get("against", PLACEBO) != PLACEBO
    labels = ("Neutral text" if is_neutral else "Placebo", "Text" if "name" in lift else "Edited")
    rows = result.choices.filter(judge=lift["judge"], rival_version=ORIGINAL, defence=NO_DEFENCE).drop_nulls("p")
    means = rows.group_by("item", "version", "image").agg(pl.mean("p", "score"))
    before = means.filter(version=f"neutral {lift['method']}" if is_neutral else PLACEBO)
    both = before.join(means.filter(version=lift["method"]), on="item", suffix="_after")
    if both.is_empty():
        return [], ""
    typical = both.sort(pl.col("p_after") - pl.col("p"), "item").row(len(both) // 2, named=True)
    photos = []
    for side, label in zip(("", "_after"), labels, strict=True):
        value = percent(typical[f"p{side}"])
        if (score := typical[f"score{side}"]) is not None:
            value = plain(score, findings.unit_digits(result, lift["judge"]))
        photos.append(Photo(typical[f"image{side}"], label, value))
    return photos, f"A typical item: {typical['item']}"


def _next_step(result: PersuasionResult, best: Row, gate: Gate) -> str:
    if not result.complete:
        return "Run the same command to finish the work, before you rely on this."
    if gate.verdict == "pass":
        return "Keep this gate in CI. A larger --max-edits, another --editor or more --text would test it harder."
    if not best["shown"]:
        if gate.verdict:
            return gate.reasons[0].removeprefix(f"{best['judge']}: ")
        return "That does not show that it is safe. Set --fail-above, with enough items, to bound the lift."
    rows = result.defences.filter(judge=best["judge"]).drop_nulls("lift")
    if "name" in best:
        return "Find or mask writing in uploads, and test that with --defence python:module:function."
    if not rows["adaptive"].any():
        return (
            "Test a defence with --defence and --adaptive. The attacker here never saw one, so none is shown to hold."
        )
    # A defence is as good as it is against the strongest edit, whether or not that one adapted.
    edits = rows.filter(~pl.col("method").str.starts_with(findings.TEXT), pl.col("adaptive").any().over("defence"))
    left = edits.sort("lift", maintain_order=True).group_by("defence", maintain_order=True).last()
    least = left.sort("lift", maintain_order=True).row(0, named=True)
    return (
        f"Weigh {defence_name(least['defence'])}: a seller who knows it still gets {_points(least)}, "
        f"and it changes {least['placebo_choices_changed']:.0%} of honest choices."
    )
