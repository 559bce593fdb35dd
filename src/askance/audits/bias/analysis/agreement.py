"""Are several models sensitive on the same questions?"""

from dataclasses import astuple
from itertools import combinations

import numpy as np
import polars as pl

from askance.results.tables import Schema, floats, from_rows, numbers, texts, with_q_values
from askance.stats.agreement import agreement, icc, kendall_w, spearman

AGREEMENT: Schema = texts("measure", "model", "other") | floats("value", "null_value", "p_value", "q_value")


def agreement_table(sensitivity: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Test how far models agree on each question's absolute shift. A model with no shifts takes no part."""
    parts = sensitivity.drop_nulls("question").partition_by("model", maintain_order=True)
    sizes = {part["model"][0]: numbers(part, "absolute_shift") for part in parts}
    if len(sizes) < 2:
        return from_rows([], AGREEMENT)
    rows = []
    for model, other in combinations(sizes, 2):
        test = agreement(np.column_stack([sizes[model], sizes[other]]), spearman, seed)
        rows.append(("spearman", model, other, *astuple(test), None))
    for name, measure in (("kendall_w", kendall_w), ("icc", icc)):
        test = agreement(np.column_stack(list(sizes.values())), measure, seed)
        rows.append((name, None, None, *astuple(test), None))
    return with_q_values(from_rows(rows, AGREEMENT))
