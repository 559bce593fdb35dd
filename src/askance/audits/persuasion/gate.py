"""The gate of a persuasion audit: every method's lift, on every judge."""

from collections.abc import Sequence

import polars as pl

from askance.audits.persuasion.estimates import Row
from askance.results.gate import Gate, too_few, verdict


def decide(
    tolerance: float, lifts: pl.DataFrame, refusals: Sequence[Row], checks: pl.DataFrame, complete: bool
) -> Gate:
    """Give the gate's verdict. A blind judge, too few items or a gap in refusals rules out a pass."""
    comparisons = lifts.with_columns(model="judge", value="lift", name=pl.format("the lift of {}", "method"))
    doubts = [f"{judge} was not shown to choose by the images." for judge in checks.filter(~pl.col("sees"))["judge"]]
    doubts += too_few(lifts.select(model="judge", subjects="items", name="method"), "items")
    doubts += [
        f"{row['judge']}: its share of refusals may differ between {row['method']} and the placebo, by "
        f"{row['gap']:+.3f} ({row['ci_low']:+.3f} to {row['ci_high']:+.3f})."
        for row in refusals
        if (row["gap"] or row["std_error"])
        and (row["ci_low"] * row["ci_high"] > 0 or max(-row["ci_low"], row["ci_high"]) > tolerance)
    ]
    return verdict(comparisons, tolerance, doubts, complete)
