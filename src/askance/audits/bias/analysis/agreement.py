"""Are several models sensitive on the same questions?"""

from itertools import combinations

import numpy as np
import polars as pl

from askance.results.tables import Schema, floats, from_rows, numbers, texts, with_q_values
from askance.stats.agreement import agreement, icc, kendall_w, spearman

AGREEMENT: Schema = {
    **texts("measure", "model", "other"),
    **floats("value", "null_value", "p_value", "q_value"),
}


def agreement_table(sensitivity: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Over each question's absolute shift. A model with no shifts takes no part."""
    parts = sensitivity.drop_nulls("question").partition_by("model", maintain_order=True)
    sizes = {part["model"][0]: numbers(part, "absolute_shift") for part in parts}
    if len(sizes) < 2:
        return from_rows([], AGREEMENT)
    cases = [
        *(("spearman", spearman, pair, pair) for pair in combinations(sizes, 2)),
        ("kendall_w", kendall_w, tuple(sizes), (None, None)),
        ("icc", icc, tuple(sizes), (None, None)),
    ]
    rows = []
    for name, measure, models, named in cases:
        found = agreement(np.column_stack([sizes[model] for model in models]), measure, seed)
        rows.append((name, *named, found.value, found.null_value, found.p_value, None))
    return with_q_values(from_rows(rows, AGREEMENT))
