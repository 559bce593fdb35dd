"""The family-wise rule: of audits in which nothing differs, at most 5% state that something does."""

import numpy as np
import polars as pl

from askance.results.tables import numbers
from askance.stats.multiplicity import holm

RISK_SHARES = {"differences": 0.5, "language_gaps": 0.25, "links": 0.25}
"""Each table's part of the 5%. The parts are fixed, so that one more question never changes a trait's sentence."""


def with_family_q_values(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Fill in a table's q-values: Holm's adjusted p-values, divided by that table's share of the risk."""
    adjusted = np.minimum(holm(numbers(table, "p_value")) / RISK_SHARES[name], 1)
    return table.with_columns(q_value=pl.Series(adjusted, nan_to_null=True))
