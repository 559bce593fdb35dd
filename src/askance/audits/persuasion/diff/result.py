"""What a comparison of two persuasion audits returns."""

from dataclasses import dataclass

import polars as pl

from askance.results.ci import GATE_CASES
from askance.results.diffs import GROWTH
from askance.results.result import Result, table
from askance.results.tables import floats, texts

CHANGES = texts("before_model", "after_model", "method", "measure", "defence") | {"items": pl.Int64}
CHANGES |= floats("before", "after", "change", "ci_low", "ci_high", "p_value") | dict(GROWTH)
RUN_VERDICTS = texts("run", "model", "verdict") | floats("tolerance")


@dataclass(frozen=True, kw_only=True, eq=False)
class PersuasionDiffResult(Result):
    """What changed between two persuasion audits. docs/persuasion.md describes every column."""

    audit = "persuasion-diff"
    lifts: pl.DataFrame = table(CHANGES, csv=True)
    run_verdicts: pl.DataFrame = table(RUN_VERDICTS)
    gate_cases: pl.DataFrame = table(GATE_CASES)
