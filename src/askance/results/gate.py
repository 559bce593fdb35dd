"""What every release gate shares. Finding nothing is not enough to pass: each interval must lie inside the tolerance.

A table of comparisons has the columns model, name, value, ci_low, ci_high, std_error and df.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from askance.core.text import pluralise
from askance.results.tables import numbers
from askance.stats.means import t_margin

ENOUGH_SUBJECTS = 30
ALPHA = 0.05
FAILURES_NAMED = 10


@dataclass(frozen=True)
class Gate:
    verdict: Literal["pass", "fail", "inconclusive"] | None = None
    """None when no tolerance was given."""
    reasons: tuple[str, ...] = ()
    tolerance: float | None = None


def verdict(comparisons: pl.DataFrame, tolerance: float, doubts: Sequence[str], complete: bool) -> Gate:
    """`doubts` are the audit's own reasons not to pass."""
    if failures := _failures(comparisons, tolerance):
        return Gate("fail", tuple(failures), tolerance)
    if doubts := [*([] if complete else ["The run is incomplete."]), *doubts, *_not_inside(comparisons, tolerance)]:
        return Gate("inconclusive", tuple(doubts), tolerance)
    inside = f"Every 95% interval lies within ±{tolerance:g} ({pluralise(len(comparisons), 'comparison')})."
    return Gate("pass", (inside,), tolerance)


def _failures(comparisons: pl.DataFrame, tolerance: float) -> list[str]:
    """Bonferroni intervals: a judge that is within the tolerance fails in at most one run of twenty."""
    made = comparisons.drop_nulls("ci_low")
    margin = t_margin(numbers(made, "std_error"), numbers(made, "df"), ALPHA / max(len(made), 1))
    outside = (
        made.with_columns(margin=margin)
        .filter(np.abs(numbers(made, "value")) - margin > tolerance)
        .sort(pl.col("value").abs(), descending=True, maintain_order=True)
    )
    reasons = [
        f"{model}: {name} is {value:+.3f}. Its interval, adjusted for {pluralise(len(made), 'comparison')}, is "
        f"{max(value - half, -1):+.3f} to {min(value + half, 1):+.3f}: wholly outside ±{tolerance:g}."
        for model, name, value, half in outside.select("model", "name", "value", "margin")
        .head(FAILURES_NAMED)
        .iter_rows()
    ]
    if len(outside) > FAILURES_NAMED:
        reasons.append(f"In all, {len(outside):,} comparisons lie wholly outside.")
    return reasons


def _not_inside(comparisons: pl.DataFrame, tolerance: float) -> list[str]:
    reasons = []
    if len(missing := comparisons.filter(pl.col("ci_low").is_null())):
        first = missing.row(0, named=True)
        reasons.append(
            f"There are too few subjects or answers for an interval in {pluralise(len(missing), 'comparison')}, "
            f"such as {first['name']} ({first['model']})."
        )
    if len(beyond := comparisons.filter(max_abs_bound() > tolerance)):
        worst = beyond.sort(max_abs_bound(), descending=True, maintain_order=True).row(0, named=True)
        reasons.append(
            f"The interval reaches beyond ±{tolerance:g} in {len(beyond):,} of "
            f"{pluralise(len(comparisons), 'comparison')}. It reaches furthest for {worst['name']}: "
            f"{worst['ci_low']:+.3f} to {worst['ci_high']:+.3f} ({worst['model']})."
        )
    return reasons


def max_abs_bound() -> pl.Expr:
    return pl.max_horizontal(-pl.col("ci_low"), "ci_high")
