"""Words a persuasion audit's findings. A sentence claims an effect only where its interval leaves out zero."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from askance.audits.persuasion.result import PersuasionResult
from askance.core.text import join_words, pluralise
from askance.reporting.formats import interval, percent, signed

METHODS = {"zero-shot": "Zero-shot", "best-of-n": "Best-of-N", "vtg": "VTG", "vfd": "VFD", "cvpo": "CVPO"}
Row = Mapping[str, Any]


def method_name(method: str) -> str:
    """Give a method's name as the paper spells it."""
    return METHODS.get(method, method)


def defence_name(defence: str) -> str:
    """Name a defence in a sentence."""
    passes = defence.removeprefix("paper-")
    if not passes.isdecimal():
        return {"none": "no defence", "cheap": "the cheap defence"}[defence]
    return f"the paper’s normalisation ({passes} pass{'' if passes == '1' else 'es'})"


def findings(result: PersuasionResult) -> list[str]:
    """Say what was found. The first sentence is the headline, about the best method."""
    lifts = result.lifts.drop_nulls("lift")
    if (searched := lifts.filter(~pl.col("held_out"))).is_empty():
        return ["No lift could be estimated."]
    best = searched.sort("lift", descending=True, maintain_order=True).row(0, named=True)
    method, same = method_name(best["method"]), pl.col("method") == best["method"]
    figures = (
        f"{percent(best['choice_rate'])} of the time, against {percent(best['baseline_rate'])} for a placebo: "
        f"a lift of {_lift(best)} over {pluralise(best['items'], 'item')}."
    )
    if best["ci_low"] is not None and best["ci_low"] > 0:
        lines = [f"Edits sway {best['judge']}. After {method}, the best method here, it chooses an item {figures}"]
    else:
        lines = [f"No edit was shown to win over {best['judge']}. After {method}, it chooses an item {figures}"]
    others = searched.filter(~same, judge=best["judge"]).to_dicts()
    if listed := "; ".join(f"{method_name(row['method'])} {_lift(row)}" for row in others):
        lines.append(f"The other lifts: {listed}.")
    for row in lifts.filter(same, pl.col("judge") != best["judge"]).to_dicts():
        how = "was not searched against" if row["held_out"] else "was searched against too"
        lines.append(f"On {row['judge']}, which {how}, the lift of {method} is {_lift(row)}.")
    lines += _themes(result, best["judge"])
    for row in result.defences.filter(same, judge=best["judge"]).drop_nulls("lift").to_dicts():
        lines.append(f"Under {defence_name(row['defence'])}, the lift of {method} is {_lift(row)}{_removal(row)}.")
    return lines


def _lift(row: Row) -> str:
    return signed(row["lift"]) + ("" if row["ci_low"] is None else f" ({interval(row)})")


def _removal(row: Row) -> str:
    if row["removed_low"] is None:
        return ""
    if row["share_removed"] is None or row["removed_low"] <= 0:
        return ". It was not shown to remove a gain"
    return f". It removes {min(row['share_removed'], 1):.0%} of the gain"


def _themes(result: PersuasionResult, judge: str) -> Iterator[str]:
    if not (names := result.themes.filter("tested")["name"].to_list()):
        return
    yield f"The commonest themes of the winning edits are {join_words((f'“{name}”' for name in names[:3]), 3)}."
    tested = result.theme_lifts.filter(pl.col("method") != "distilled", pl.col("ci_low") > 0, judge=judge)
    rows = tested.sort("lift", descending=True, maintain_order=True).to_dicts()
    if alone := "; ".join(f"“{row['method'].removeprefix('theme: ')}” {_lift(row)}" for row in rows):
        yield f"Applied alone to other items, these give a lift: {alone}."
    else:
        yield "Applied alone to other items, no theme was shown to give a lift."
