"""Building the result's tables, where a value that cannot be estimated is null."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from askance.stats.arrays import Floats
from askance.stats.means import Estimates
from askance.stats.multiplicity import q_values

Schema = Mapping[str, Any]
Columns = dict[str, Any]


def floats(*names: str) -> Schema:
    return dict.fromkeys(names, pl.Float64)


TEST = floats("ci_low", "ci_high", "p_value", "q_value", "std_error", "df")


def estimate_columns(estimates: Estimates, name: str, limit: int = 1) -> Columns:
    """A difference between two shares cannot lie beyond ±1, nor one between two such differences beyond ±2."""
    low, high = np.clip(estimates.interval(), -limit, limit)
    return {
        "subjects": estimates.n,
        name: estimates.value,
        "ci_low": low,
        "ci_high": high,
        "p_value": estimates.p_value,
        "q_value": None,
        "std_error": estimates.error,
        "df": estimates.df,
    }


def from_blocks(blocks: Sequence[Columns], schema: Schema) -> pl.DataFrame:
    """In each block, a single value stands for its whole column."""
    parts = [pl.DataFrame(block, strict=False).select(*schema).cast(pl.Schema(schema)) for block in blocks]
    return pl.concat([pl.DataFrame(schema=pl.Schema(schema)), *parts]).fill_nan(None)


def from_rows(rows: Sequence[Sequence[Any]], schema: Schema) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=pl.Schema(schema), orient="row").fill_nan(None)


def adjust_overall_and_per_question(table: pl.DataFrame) -> pl.DataFrame:
    """The rows over all questions come first, and are one family of tests. Those on single questions are another."""
    overall = pl.col("question").is_null()
    return pl.concat([with_q_values(table.filter(overall)), with_q_values(table.filter(~overall))])


def with_q_values(table: pl.DataFrame) -> pl.DataFrame:
    """Treats the whole table as one family of tests."""
    return table.with_columns(q_value=pl.Series(q_values(numbers(table, "p_value")), nan_to_null=True))


def numbers(table: pl.DataFrame, column: str) -> Floats:
    return table[column].cast(pl.Float64).to_numpy()
