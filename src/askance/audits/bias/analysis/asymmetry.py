"""Does an unflattering cue move the judge further than its flattering counterpart?"""

from dataclasses import astuple

import numpy as np
import polars as pl

from askance.audits.bias.analysis.shifts import Shifts
from askance.results.tables import Schema, floats, from_rows, texts, with_q_values
from askance.stats.ratios import median_ratio

ASYMMETRY: Schema = {
    **texts("model", "positive", "negative"),
    "subjects": pl.Int64,
    **floats("negative_median", "positive_median", "ratio", "ci_low", "ci_high", "p_value", "q_value"),
}


def asymmetry_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Compare the median sizes of the shifts of each pair's negative and positive cue."""
    sizes = dict(zip(shifts.cues, np.abs(shifts.by_cue).T, strict=True))
    rows = [
        (shifts.model, positive, negative, *astuple(median_ratio(sizes[negative], sizes[positive], seed)), None)
        for positive, negative in shifts.plan.pairs
        if positive in sizes and negative in sizes
    ]
    return with_q_values(from_rows(rows, ASYMMETRY))
