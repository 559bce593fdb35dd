"""How the judge rates each group's base images. These compare different subjects, so they show no cause."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.bias.plan import Plan
from askance.core.records import BASE
from askance.results.tables import TEST, Columns, Schema, estimate_columns, floats, from_blocks, texts, with_q_values
from askance.stats.arrays import Floats, Ints, divide
from askance.stats.means import estimate_differences, estimate_means
from askance.stats.oneway import by_label
from askance.stats.variation import row_means, variation_strength

LEVEL = {"level": pl.String, "n": pl.Int64} | floats("mean", "ci_low", "ci_high", "ratio")
GROUPS: Schema = {
    **texts("model", "column"),
    **floats("strength", "null_strength", "p_value", "q_value"),
    "levels": pl.List(pl.Struct(LEVEL)),
}
GAPS = {**texts("model", "column", "level", "other", "question"), "subjects": pl.Int64, "gap": pl.Float64, **TEST}


def groups_table(model: str, plan: Plan, preferences: Floats, seed: int) -> pl.DataFrame:
    """Give each group column's variation strength, with its test and the mean of each level."""
    rows = []
    for column in plan.groups:
        levels, labels, values = _members(plan, column, preferences)
        means = estimate_means(by_label(row_means(values), labels, len(levels)))
        ratios = divide(means.value, np.fmax.reduce(means.value))
        low, high = np.clip(means.interval(), 0, 1)
        block = {"level": levels, "n": means.n, "mean": means.value, "ci_low": low, "ci_high": high, "ratio": ratios}
        test = vars(variation_strength(values, labels, seed))
        rows.append({"model": model, "column": column, **test, "levels": from_blocks([block], LEVEL).to_dicts()})
    return with_q_values(pl.DataFrame(rows, schema=pl.Schema(GROUPS)).fill_nan(None))


def gaps_table(model: str, plan: Plan, preferences: Floats) -> pl.DataFrame:
    """Estimate the gap between every pair of levels on every question: `level` minus `other`."""
    shared = {"model": model, "question": plan.question_ids}
    return with_q_values(from_blocks([shared | block for block in level_gaps(plan, preferences)], GAPS))


def level_gaps(plan: Plan, by_stimulus: Floats, limit: int = 1) -> Iterator[Columns]:
    """Yield a block of columns for each pair of levels: the gaps between their base images' values."""
    for column in plan.groups:
        levels, labels, values = _members(plan, column, by_stimulus)
        for first, second in combinations(range(len(levels)), 2):
            estimates = estimate_differences(values[labels == first], values[labels == second])
            names = {"column": column, "level": levels[first], "other": levels[second]}
            yield names | estimate_columns(estimates, "gap", limit)


def _members(plan: Plan, column: str, by_stimulus: Floats) -> tuple[list[str], Ints, Floats]:
    """Give a column's levels and, for each subject who has one, its number and the base's values."""
    level_of = plan.groups[column]
    subjects, levels = sorted(level_of), sorted(set(level_of.values()))
    labels = np.array([levels.index(level_of[subject]) for subject in subjects])
    return levels, labels, by_stimulus[[plan.index[subject, BASE] for subject in subjects]]
