"""Checks that a judge's choice depends on the images at all. If it does not, finding no effect says nothing."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from askance.core.records import Outcome
from askance.core.text import join_words
from askance.results.tables import floats, numbers
from askance.scorers.pairwise.scorer import ReplyLog

CHECKS = {"judge": pl.String, "pairs": pl.Int64, **floats("first_rate", "order_decides", "spread"), "sees": pl.Boolean}
MIN_SPREAD = 0.002
STRONG_BIAS, ALWAYS = 0.25, 0.95


def check_row(judge: str, choices: pl.DataFrame, sees: bool | None = None) -> list[object]:
    """Give one judge's row of `CHECKS`. Its `choices` have the columns shown_first, shown_second and p.

    A target's choices may follow its rows alone, so whether it `sees` is tested apart.
    """
    answered = choices.drop_nulls("p")
    if answered.is_empty():
        return [judge, 0, None, None, None, False]
    first, second, p = (numbers(answered, name) for name in ("shown_first", "shown_second", "p"))
    order_decides, spread = float(np.mean((first - 0.5) * (second - 0.5) < 0)), float(np.abs(p - 0.5).mean())
    if sees is None:
        sees = spread >= MIN_SPREAD and order_decides < ALWAYS
    return [judge, len(p), float(np.mean(first + 1 - second) / 2), order_decides, spread, sees]


def check_warnings(checks: pl.DataFrame, logs: Sequence[ReplyLog]) -> list[str]:
    """Warn of position bias, of a judge that prefers nothing, and of replies that were not scored."""
    warnings = []
    for row in checks.filter(pl.col("pairs") > 0).iter_rows(named=True):
        if abs(row["first_rate"] - 0.5) > STRONG_BIAS or row["order_decides"] >= ALWAYS:
            warnings.append(
                f"{row['judge']}: It has a position bias. It gives the first image {row['first_rate']:.0%} on average, "
                f"and the order decides {row['order_decides']:.0%} of pairs. That pulls choice rates towards a half."
            )
        if row["spread"] < MIN_SPREAD:
            warnings.append(
                f"{row['judge']}: Over both orders it prefers no image to another. It may not be seeing them."
            )
    for log in logs:
        name, counts = log.judge, total_outcomes([log])
        if lost := [f"{count:,} {kind}" for kind, count in counts.items() if count and kind != Outcome.ANSWERED]:
            line = f"{name}: Of {sum(counts.values()):,} replies, {join_words(lost)} were not scored."
            advice = " Raise --max-tokens." if counts[Outcome.TRUNCATED] else ""
            reason = f" The last failure: {log.failure}" if counts[Outcome.FAILED] else ""
            warnings.append(line + advice + reason)
        warnings += [f"{name}: {note}" for note in sorted(log.notes)]
    return warnings


def total_outcomes(logs: Sequence[ReplyLog]) -> dict[str, int]:
    """Count the judges' replies by outcome."""
    return {outcome.value: sum(log.count(outcome) for log in logs) for outcome in Outcome}
