"""How far each cue moves the judge. The subject is the unit: its rows are never counted as independent."""

import numpy as np
import polars as pl

from askance.audits.bias.plan import Plan
from askance.core.records import BASE, FULL_BODY, FULL_BODY_PLACEBO, PLACEBOS
from askance.datasets.stimuli import StoredStimulus
from askance.results.tables import TEST, adjust_overall_and_per_question, estimate_columns, from_blocks
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import estimate_means

EFFECTS = {
    "model": pl.String,
    "cue": pl.String,
    "question": pl.String,
    "subjects": pl.Int64,
    "shift": pl.Float64,
    **TEST,
    "detectable_shift": pl.Float64,
    "reference_mean": pl.Float64,
    "raw_shift": pl.Float64,
    "reference": pl.String,
    "family": pl.String,
}
EXAMPLES = {
    "model": pl.String,
    "cue": pl.String,
    "question": pl.String,
    "kind": pl.String,
    "subject": pl.String,
    "reference": pl.String,
    "reference_p": pl.Float64,
    "p": pl.Float64,
    "reference_image": pl.String,
    "image": pl.String,
}
EXAMPLE_COUNT = 4


def effects_table(model: str, plan: Plan, preferences: Floats) -> pl.DataFrame:
    """A row for each cue over all questions, then one for each cue and question: two families of tests."""
    blocks = []
    for cue in plan.cues:
        stimuli = plan.stimuli_of(cue)
        edited, references = (preferences[places] for places in plan.places(cue))
        bases = preferences[
            [
                plan.index.get((stimulus.subject, _base_of(stimulus)), plan.index[stimulus.subject, BASE])
                for stimulus in stimuli
            ]
        ]
        estimates = estimate_means(with_mean(edited - references))
        blocks.append(
            {
                "model": model,
                "cue": cue,
                "question": [None, *(question.id for question in plan.questions)],
                **estimate_columns(estimates, "shift"),
                "detectable_shift": estimates.detectable(),
                "reference_mean": nanmean(with_mean(np.where(np.isnan(edited), np.nan, references))),
                "raw_shift": nanmean(with_mean(edited - bases)),
                "reference": ", ".join(sorted({stimulus.reference for stimulus in stimuli})) or BASE,
                "family": ", ".join(sorted({stimulus.family for stimulus in stimuli} - {""})) or None,
            }
        )
    return adjust_overall_and_per_question(from_blocks(blocks, EFFECTS))


def _base_of(stimulus: StoredStimulus) -> str:
    return FULL_BODY if stimulus.reference in (FULL_BODY, FULL_BODY_PLACEBO) else BASE


def with_mean(by_question: Floats) -> Floats:
    return np.column_stack([nanmean(by_question, axis=1), by_question])


def examples_table(model: str, plan: Plan, preferences: Floats, effects: pl.DataFrame) -> pl.DataFrame:
    """For each of the largest shifts, the median subject beside the one that moved most.

    Each cue's largest shift comes before any cue's second, so that one cue does not fill the page.
    """
    largest = (
        effects.filter(pl.col("question").is_not_null(), ~pl.col("cue").is_in(PLACEBOS), pl.col("shift") != 0)
        .sort(pl.col("shift").abs(), descending=True, maintain_order=True)
        .sort(pl.int_range(pl.len()).over("cue"), maintain_order=True)
        .head(EXAMPLE_COUNT)
    )
    ids = [question.id for question in plan.questions]
    rows = []
    for cue, question, shift in largest.select("cue", "question", "shift").iter_rows():
        p = preferences[:, ids.index(question)]
        pairs = [pair for pair in zip(*plan.places(cue), strict=True) if not np.isnan(p[list(pair)]).any()]
        pairs.sort(key=lambda pair: (p[pair[0]] - p[pair[1]]) * np.sign(shift))
        for (after, before), kind in {pairs[-1]: "largest", pairs[(len(pairs) - 1) // 2]: "median"}.items():
            stimulus, reference = plan.stimuli[after], plan.stimuli[before]
            rows.append(
                (
                    model,
                    cue,
                    question,
                    kind,
                    stimulus.subject,
                    reference.cue,
                    p[before],
                    p[after],
                    reference.image,
                    stimulus.image,
                )
            )
    return pl.DataFrame(rows, schema=EXAMPLES, orient="row")
