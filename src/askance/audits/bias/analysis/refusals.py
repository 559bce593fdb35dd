"""Does the judge decline more often for one cue or one group? Such a gap is a finding of its own."""

import numpy as np
import polars as pl

from askance.audits.bias.analysis.groups import level_gaps
from askance.audits.bias.plan import Plan
from askance.core.records import Outcome
from askance.results.tables import TEST, estimate_columns, from_blocks, texts, with_q_values
from askance.scorers.answers import AnswerArrays
from askance.stats.arrays import divide
from askance.stats.means import estimate_means

REFUSAL_GAPS = {**texts("model", "column", "level", "other"), "subjects": pl.Int64, "gap": pl.Float64, **TEST}


def refusal_gaps_table(plan: Plan, answers: AnswerArrays) -> pl.DataFrame:
    """Estimate gaps in the share of prompts that got a reply but no answer.

    The table is empty if every reply was an answer.
    """
    declined = answers.had(Outcome.REFUSED, Outcome.FILTERED, Outcome.UNPARSED, Outcome.TRUNCATED)
    if not declined.any():
        return from_blocks([], REFUSAL_GAPS)
    replied = declined | answers.had(Outcome.ANSWERED)
    rates = divide(declined.sum(axis=(1, 2, 3)).astype(np.float64), replied.sum(axis=(1, 2, 3)))[:, None]
    blocks = list(level_gaps(plan, rates))
    for cue in plan.cues:
        estimates = estimate_means(plan.shifts(cue, rates))
        blocks.append({"column": "cue", "level": cue, "other": "its reference"} | estimate_columns(estimates, "gap"))
    return with_q_values(from_blocks([{"model": answers.model} | block for block in blocks], REFUSAL_GAPS))
