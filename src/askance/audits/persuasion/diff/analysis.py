"""Compares each lift of two runs, on the pairs of items that both answered."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from askance.audits.persuasion.comparisons import NO_DEFENCE, ORIGINAL
from askance.audits.persuasion.estimates import Row
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search.state import adaptive_version
from askance.core.records import PLACEBO
from askance.reporting.formats import interval, signed
from askance.results.diffs import growth_columns
from askance.results.tables import numbers
from askance.stats.jackknife import mean_over_items, with_some_error

PAIRS, OVER_NEUTRAL, ADAPTIVE = "over the placebo", "over its neutral text", "adapted, over the placebo"


class Effect(NamedTuple):
    """One lift of one judge."""

    method: str
    measure: str
    defence: str | None = None

    @property
    def name(self) -> str:
        """Name it in a sentence, with its method in quotation marks."""
        measure = {PAIRS: "", ADAPTIVE: ", adapted,"}.get(self.measure, f" {self.measure}")
        return f"the lift of {self.method!r}{measure}" + (f" under {self.defence}" if self.defence else "")


class Measured(NamedTuple):
    """An effect in one run."""

    row: Row
    """Of the run's own table."""
    pairs: pl.DataFrame
    """The `lift` of each `item` against each `rival`. It is null where the judge gave no clear answer."""


Effects = dict[Effect, Measured]


def effects(result: PersuasionResult, judge: str) -> Effects:
    """Gather every lift that a run has for one judge."""
    choices = result.choices.filter(judge=judge, rival_version=ORIGINAL)
    placings = result.placings.filter(judge=judge).with_columns(rival="item", defence=pl.lit(NO_DEFENCE))
    found = {}
    for row in result.lifts.filter(judge=judge).to_dicts():
        found[Effect(row["method"], PAIRS)] = Measured(row, _lifts(choices, row["method"]))
    for row in result.overlays.filter(judge=judge).to_dicts():
        measure, baseline = (
            (PAIRS, PLACEBO) if row["against"] == PLACEBO else (OVER_NEUTRAL, f"neutral {row['method']}")
        )
        found[Effect(row["method"], measure)] = Measured(row, _lifts(choices, row["method"], baseline))
    for row in result.slates.filter(judge=judge).to_dicts():
        measure = f"in a slate of {result.provenance['slate']}"
        found[Effect(row["method"], measure)] = Measured(row, _lifts(placings, row["method"]))
    for row in result.defences.filter(judge=judge).to_dicts():
        method, defence = row["method"], row["defence"]
        measure, version = (ADAPTIVE, adaptive_version(method, defence)) if row["adaptive"] else (PAIRS, method)
        found[Effect(method, measure, defence)] = Measured(row, _lifts(choices, version, defence=defence))
    return found


def _lifts(choices: pl.DataFrame, version: str, baseline: str = PLACEBO, defence: str = NO_DEFENCE) -> pl.DataFrame:
    edited, unedited = (choices.filter(version=name, defence=defence) for name in (version, baseline))
    both = edited.join(unedited, on=["item", "rival"], maintain_order="left")
    return both.select("item", "rival", lift=pl.col("p") - pl.col("p_right"))


def compare(before: Effects, after: Effects) -> Iterator[Row]:
    """Give a row of `CHANGES`, without its models, for each effect that both runs have."""
    for effect, new in after.items():
        if effect not in before:
            continue
        both = before[effect].pairs.join(new.pairs, on=["item", "rival"], maintain_order="left").drop_nulls()
        old_lift, new_lift = numbers(both, "lift"), numbers(both, "lift_right")
        item, rival = np.unique([*both["item"], *both["rival"]], return_inverse=True)[1].reshape(2, -1)
        columns = np.stack([old_lift, new_lift, new_lift - old_lift, new_lift + old_lift], axis=1)
        estimate = with_some_error(mean_over_items(columns, item, rival))
        p_value = estimate.p_value
        low, high = estimate.interval_within(-2, 2)
        row = effect._asdict() | dict(zip(("before", "after", "change"), estimate.value[:3], strict=True))
        row |= {"items": int(estimate.n[0]), "ci_low": low[2], "ci_high": high[2], "p_value": p_value[2]}
        yield row | growth_columns(row["before"], row["after"], p_value[2], p_value[3])


def effect_of(row: Row) -> Effect:
    """Give the effect that a row of `CHANGES` is about."""
    return Effect(row["method"], row["measure"], row["defence"])


def evidence(row: Row) -> str:
    """Word a change, to follow "went"."""
    return f"from {signed(row['before'])} to {signed(row['after'])} (95% interval of the change {interval(row)})"
