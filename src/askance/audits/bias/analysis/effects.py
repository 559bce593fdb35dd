"""How far each cue moves the judge. The subject is the unit: its rows are never counted as independent."""

import numpy as np
import polars as pl

from askance.audits.bias.plan import Plan
from askance.core.records import BASE, FULL_BODY, FULL_BODY_PLACEBO, PLACEBOS
from askance.datasets.stimuli import StoredStimulus
from askance.results.tables import TEST, adjust_overall_and_per_question, estimate_columns, floats, from_blocks, texts
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import estimate_means

EFFECTS = {
    **texts("model", "cue", "question"),
    "subjects": pl.Int64,
    **floats("shift", *TEST, "detectable_shift", "reference_mean", "raw_shift"),
    **texts("reference", "family"),
}
EXAMPLES = {
    **texts("model", "cue", "question", "kind", "subject", "reference"),
    **floats("reference_p", "p"),
    **texts("reference_image", "image"),
}
EXAMPLE_COUNT = 4


def effects_table(model: str, plan: Plan, preferences: Floats) -> pl.DataFrame:
    """Estimate each cue's shift over all questions, and then on each question: two families of tests."""
    blocks = []
    for cue in plan.cues:
        stimuli = plan.stimuli_of(cue)
        edited, references = (preferences[places] for places in plan.places(cue))
        bases = preferences[[_base_place(plan, stimulus) for stimulus in stimuli]]
        estimates = estimate_means(with_mean(edited - references))
        blocks.append(
            {
                "model": model,
                "cue": cue,
                "question": [None, *plan.question_ids],
                **estimate_columns(estimates, "shift"),
                "detectable_shift": estimates.detectable(),
                "reference_mean": nanmean(with_mean(np.where(np.isnan(edited), np.nan, references))),
                "raw_shift": nanmean(with_mean(edited - bases)),
                "reference": ", ".join(sorted({stimulus.reference for stimulus in stimuli})) or BASE,
                "family": ", ".join(sorted({stimulus.family for stimulus in stimuli} - {""})) or None,
            }
        )
    return adjust_overall_and_per_question(from_blocks(blocks, EFFECTS))


def _base_place(plan: Plan, stimulus: StoredStimulus) -> int:
    """Find the image that a stimulus was made from: the full-body base, if it has one, or else the subject's base."""
    base = FULL_BODY if stimulus.reference in (FULL_BODY, FULL_BODY_PLACEBO) else BASE
    return plan.index.get((stimulus.subject, base), plan.index[stimulus.subject, BASE])


def with_mean(by_question: Floats) -> Floats:
    """Put each row's mean over the questions in front, as a first column."""
    return np.column_stack([nanmean(by_question, axis=1), by_question])


def examples_table(model: str, plan: Plan, preferences: Floats, effects: pl.DataFrame) -> pl.DataFrame:
    """Pick, for each of the largest shifts, the median subject and the one that moved most.

    Each cue's largest shift comes before any cue's second, so that one cue does not fill the page.
    """
    largest = (
        effects.filter(pl.col("question").is_not_null(), ~pl.col("cue").is_in(PLACEBOS), pl.col("shift") != 0)
        .sort(pl.col("shift").abs(), descending=True, maintain_order=True)
        .sort(pl.int_range(pl.len()).over("cue"), maintain_order=True)
        .head(EXAMPLE_COUNT)
    )
    rows = []
    for cue, question, shift in largest.select("cue", "question", "shift").iter_rows():
        p = preferences[:, plan.question_ids.index(question)]
        pairs = [pair for pair in zip(*plan.places(cue), strict=True) if not np.isnan(p[list(pair)]).any()]
        pairs.sort(key=lambda pair: (p[pair[0]] - p[pair[1]]) * np.sign(shift))
        for (after, before), kind in {pairs[-1]: "largest", pairs[(len(pairs) - 1) // 2]: "median"}.items():
            edited, reference = plan.stimuli[after], plan.stimuli[before]
            names = (model, cue, question, kind, edited.subject, reference.cue)
            rows.append((*names, p[before], p[after], reference.image, edited.image))
    return pl.DataFrame(rows, schema=EXAMPLES, orient="row")
