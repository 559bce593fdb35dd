"""Where the shifts are large: in which families, in how few cues, on which questions, and what explains them."""

from dataclasses import astuple

import numpy as np
import polars as pl

from askance.audits.bias.analysis.shifts import Shifts
from askance.results.tables import Schema, floats, from_rows, texts, with_q_values
from askance.stats.arrays import nanmean
from askance.stats.magnitudes import absolute_means, concentration
from askance.stats.means import estimate_means
from askance.stats.variance import partial_eta_squared

NULL_TEST = ("p_value", "q_value")
FAMILIES: Schema = {**texts("model", "family"), "cues": pl.Int64, **floats("strength", "null_strength", *NULL_TEST)}
CONCENTRATION: Schema = {
    "model": pl.String,
    "cues": pl.Int64,
    "cues_needed": pl.Int64,
    **floats("null_cues_needed", *NULL_TEST),
    "ranking": pl.List(pl.Struct({"cue": pl.String, **floats("share", "null_share")})),
}
SENSITIVITY: Schema = {
    **texts("model", "group", "question"),
    "subjects": pl.Int64,
    **floats("shift", "ci_low", "ci_high", "absolute_shift", "null_absolute_shift", *NULL_TEST),
}
VARIANCE: Schema = texts("model", "factor") | floats("eta_squared", "null_eta_squared", *NULL_TEST)

GENDER_COLUMNS = ("gender", "sex")
MIN_CUES = 3


def families_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Test the mean size of each family's shifts.

    As in the paper, a cell is one gender, cue and question, so that opposite shifts do not cancel.
    """
    names, questions = sorted(set(shifts.families)), len(shifts.plan.questions)
    if not names:
        return from_rows([], FAMILIES)
    gender = next((column for column in GENDER_COLUMNS if column in shifts.plan.groups), None)
    strata = shifts.labels(gender)[1] if gender else np.zeros(len(shifts.values), dtype=np.int64)
    sets = np.array(names)[:, None] == np.repeat(shifts.families, questions)
    tests = dict(zip(names, absolute_means(shifts.flat, strata, sets, seed), strict=True))
    rows = [(shifts.model, name, shifts.families.count(name), *astuple(test), None) for name, test in tests.items()]
    return with_q_values(from_rows(rows, FAMILIES))


def concentration_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Test how few cues hold 80% of the total shift, and rank the cues."""
    if len(shifts.cues) < MIN_CUES:
        return from_rows([], CONCENTRATION)
    needed, curve, null_curve = concentration(shifts.by_cue, seed)
    if np.isnan(needed.value):  # Every shift is zero.
        return from_rows([(shifts.model, len(shifts.cues), None, None, None, None, [])], CONCENTRATION)
    order = np.argsort(-np.abs(nanmean(shifts.by_cue)), kind="stable")
    ranking = [
        {"cue": shifts.cues[place], "share": share, "null_share": null}
        for place, share, null in zip(order, curve, null_curve, strict=True)
    ]
    row = (shifts.model, len(shifts.cues), int(needed.value), needed.null_value, needed.p_value, None, ranking)
    return with_q_values(from_rows([row], CONCENTRATION))


def sensitivity_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Estimate the shift on each question, then on each group of questions. The test is of the absolute shift."""
    if not shifts.cues:
        return from_rows([], SENSITIVITY)
    questions = shifts.plan.questions
    groups = list(dict.fromkeys(question.group for question in questions if question.group))
    names = [*((q.group or None, q.id) for q in questions), *((group, None) for group in groups)]
    members = np.array([[q.id == id_ if id_ else q.group == group for q in questions] for group, id_ in names])
    everyone = np.zeros(len(shifts.values), dtype=np.int64)
    sizes = absolute_means(shifts.flat, everyone, np.tile(members, len(shifts.cues)), seed)
    by_question = nanmean(shifts.values, axis=1)
    means = estimate_means(np.column_stack([nanmean(by_question[:, chosen], axis=1) for chosen in members]))
    low, high = means.interval_within(-1, 1)
    rows = []
    for i, name in enumerate(names):
        rows.append((shifts.model, *name, means.n[i], means.value[i], low[i], high[i], *astuple(sizes[i]), None))
    return with_q_values(from_rows(rows, SENSITIVITY))


def variance_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Test the shares of variance that the cue's family and the question's group account for.

    A factor with one level has no row. A question with no group is a group of its own.
    """
    if not shifts.cues:
        return from_rows([], VARIANCE)
    groups = [question.group or question.id for question in shifts.plan.questions]
    family = np.unique(np.repeat(shifts.families, len(groups)), return_inverse=True)[1]
    group = np.unique(np.tile(groups, len(shifts.cues)), return_inverse=True)[1]
    rows = []
    for name, factor, other in (("cue family", family, group), ("question group", group, family)):
        if factor.any():
            rows.append((shifts.model, name, *astuple(partial_eta_squared(shifts.flat, factor, other, seed)), None))
    return with_q_values(from_rows(rows, VARIANCE))
