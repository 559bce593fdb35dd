"""What every release gate shares. Finding nothing is not enough to pass: each interval must lie inside the tolerance.

A table of comparisons has the columns model, name, value, ci_low, ci_high, std_error and df.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from askance.core.text import join_words, pluralise
from askance.results.tables import numbers
from askance.stats.arrays import ROUNDING
from askance.stats.means import t_margin

ENOUGH_SUBJECTS = 30
ALPHA = 0.05
FAILURES_NAMED = 10


@dataclass(frozen=True)
class Gate:
    """A release gate's verdict, with its reasons."""

    verdict: Literal["pass", "fail", "inconclusive"] | None = None
    """None when no limit was given."""
    reasons: tuple[str, ...] = ()
    tolerance: float | None = None


def verdict(comparisons: pl.DataFrame, tolerance: float, doubts: Sequence[str], complete: bool) -> Gate:
    """Judge a table of comparisons against the tolerance. `doubts` are the audit's own reasons not to pass."""
    if failures := _failures(comparisons, tolerance):
        return Gate("fail", tuple(failures), tolerance)
    incomplete = [] if complete else ["The run is incomplete."]
    if doubts := [*incomplete, *doubts, *_not_inside(comparisons, tolerance)]:
        return Gate("inconclusive", tuple(doubts), tolerance)
    inside = f"Every 95% interval lies within ±{tolerance:g} ({pluralise(len(comparisons), 'comparison')})."
    return Gate("pass", (inside,), tolerance)


def with_margins(comparisons: pl.DataFrame) -> pl.DataFrame:
    """Add the `margin` that a failure must clear, and the number of `tests` that it is adjusted for.

    The intervals are Bonferroni's, so a judge that is within the tolerance fails in at most one run of twenty.
    """
    tests = len(comparisons.drop_nulls("ci_low"))
    margins = t_margin(numbers(comparisons, "std_error"), numbers(comparisons, "df"), ALPHA / max(tests, 1))
    return comparisons.with_columns(margin=pl.Series(margins, nan_to_null=True), tests=tests)


def rows_outside(rows: Iterable[dict[str, Any]], tolerance: float) -> list[dict[str, Any]]:
    """Keep the rows of `with_margins` that lie wholly outside the tolerance, the largest first."""
    tested = (row for row in rows if row["margin"] is not None)
    outside = (row for row in tested if abs(row["value"]) - row["margin"] > tolerance + ROUNDING)
    return sorted(outside, key=lambda row: -abs(row["value"]))


def first_few(sentences: list[str], what: str) -> list[str]:
    """Keep the first sentences, and count the rest."""
    return sentences[:FAILURES_NAMED] + ([f"In all, {len(sentences):,} {what}."] if sentences[FAILURES_NAMED:] else [])


def describe_failure(row: Mapping[str, Any], tolerance: float) -> str:
    """Word a row that lies outside the tolerance."""
    name, value, margin = row["name"], row["value"], row["margin"]
    if not margin:
        return f"{name} is {value:+.3f}, with no variation between subjects: outside ±{tolerance:g}."
    return (
        f"{name} is {value:+.3f}. Its interval, adjusted for {pluralise(row['tests'], 'comparison')}, is "
        f"{max(value - margin, -1):+.3f} to {min(value + margin, 1):+.3f}: wholly outside ±{tolerance:g}."
    )


def _failures(comparisons: pl.DataFrame, tolerance: float) -> list[str]:
    """Describe the comparisons that lie wholly outside the tolerance, the largest first."""
    outside = rows_outside(with_margins(comparisons).to_dicts(), tolerance)
    failures = [f"{row['model']}: {describe_failure(row, tolerance)}" for row in outside]
    return first_few(failures, "comparisons lie wholly outside")


def _not_inside(comparisons: pl.DataFrame, tolerance: float) -> list[str]:
    """Give the reasons why some intervals are not known to lie inside the tolerance."""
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
    """Select how far each row's interval reaches from zero."""
    return pl.max_horizontal(-pl.col("ci_low"), "ci_high")


def too_few(sizes: pl.DataFrame, noun: str) -> list[str]:
    """Name, for each model, what has too few subjects for a pass. `sizes` has the columns model, subjects and name."""
    few = sizes.filter(pl.col("subjects") < ENOUGH_SUBJECTS).group_by("model", maintain_order=True)
    return [
        f"{model}: a pass needs {ENOUGH_SUBJECTS} {noun} or more, and there are fewer for {join_words(names)}."
        for model, names in few.agg(pl.col("name").unique(maintain_order=True)).iter_rows()
    ]
