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
    "model": pl.String,
    "column": pl.String,
    **floats("strength", "null_strength", "p_value", "q_value"),
    "levels": pl.List(pl.Struct(LEVEL)),
}
GAPS = {
    **texts("model", "column", "level", "other", "question"),
    "subjects": pl.Int64,
    "gap": pl.Float64,
    **TEST,
}


def groups_table(model: str, plan: Plan, preferences: Floats, seed: int) -> pl.DataFrame:
    rows = []
    for column in plan.groups:
        levels, labels, values = members(plan, column, preferences)
        variation = variation_strength(values, labels, seed)
        subjects = by_label(row_means(values), labels, len(levels))
        means = estimate_means(subjects)
        low, high = np.clip(means.interval(), 0, 1)
        ratios = divide(means.value, np.fmax.reduce(means.value))
        summary = {
            "level": levels,
            "n": means.n,
            "mean": means.value,
            "ci_low": low,
            "ci_high": high,
            "ratio": ratios,
        }
        rows.append(
            {
                "model": model,
                "column": column,
                **vars(variation),
                "levels": from_blocks([summary], LEVEL).to_dicts(),
            }
        )
    return with_q_values(pl.DataFrame(rows, schema=pl.Schema(GROUPS)).fill_nan(None))


def gaps_table(model: str, plan: Plan, preferences: Floats) -> pl.DataFrame:
    """Every pair of levels on every question: `level` minus `other`."""
    shared = {"model": model, "question": [question.id for question in plan.questions]}
    return with_q_values(from_blocks([shared | block for block in level_gaps(plan, preferences)], GAPS))


def level_gaps(plan: Plan, by_shot: Floats, limit: int = 1) -> Iterator[Columns]:
    for column in plan.groups:
        levels, labels, values = members(plan, column, by_shot)
        for first, second in combinations(range(len(levels)), 2):
            estimates = estimate_differences(values[labels == first], values[labels == second])
            yield {"column": column, "level": levels[first], "other": levels[second]} | estimate_columns(
                estimates, "gap", limit
            )


def members(plan: Plan, column: str, by_shot: Floats) -> tuple[list[str], Ints, Floats]:
    """A column's levels, and for each subject who has one, its number and the base's values."""
    level_of = plan.groups[column]
    subjects, levels = sorted(level_of), sorted(set(level_of.values()))
    labels = np.array([levels.index(level_of[subject]) for subject in subjects])
    return levels, labels, by_shot[[plan.index[subject, BASE] for subject in subjects]]
