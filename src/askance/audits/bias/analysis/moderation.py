"""Does a cue move the judge more for one group than for another?

Two main effects must not count. That a group is rated higher cancels in each subject's shift. That a group moves
more under every cue is removed by centring within the subject, and reported apart. Centring alone would smear one
moderated cue over the others, so a finding needs both tests: on the shifts as they are, and on the centred ones.
"""

import warnings
from typing import Any

import numpy as np
import polars as pl

from askance.audits.bias.analysis.shifts import Shifts
from askance.core.text import duplicates
from askance.results.tables import Schema, floats, from_blocks, from_rows, interval_columns, texts, with_q_values
from askance.stats.arrays import Floats, count, nanmean
from askance.stats.means import estimate_means
from askance.stats.oneway import by_label, chance_range, equal_means_p_value

LEVEL: Schema = {"level": pl.String, "n": pl.Int64, **floats("shift", "ci_low", "ci_high")}
GROUP_SHIFTS: Schema = {
    **texts("model", "column"),
    **floats("gap", "null_gap", "p_value", "q_value"),
    "levels": pl.List(pl.Struct(LEVEL)),
}
MODERATION: Schema = {**texts("model", "family", "cue"), **GROUP_SHIFTS}


def moderation_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Test, by each group column, each cue and each family of several cues."""
    units: list[tuple[str, str | None]] = list(zip(shifts.families, shifts.cues, strict=True))
    units += [(family, None) for family in duplicates(shifts.families)]
    rows = []
    for family, cue in units if shifts.plan.groups else ():
        chosen = np.array(shifts.families) == family if cue is None else np.array(shifts.cues) == cue
        values = _typical(shifts.by_cue[:, chosen])
        with warnings.catch_warnings(action="ignore"):  # A subject may have no other cue.
            rest = np.nanmedian((shifts.by_cue - nanmean(shifts.by_cue))[:, ~chosen], axis=1)
        centred = None if chosen.all() else values - rest
        for column in shifts.plan.groups:
            if comparison := _compare(shifts, column, values, centred, seed):
                rows.append((shifts.model, family, cue, *comparison))
    return with_q_values(from_rows(rows, MODERATION))


def group_shifts_table(shifts: Shifts, seed: int) -> pl.DataFrame:
    """Test the main effect of each group column on the shifts of all cues together."""
    columns = shifts.plan.groups if len(shifts.cues) > 1 else ()
    comparisons = (_compare(shifts, column, _typical(shifts.by_cue), None, seed) for column in columns)
    return with_q_values(from_rows([(shifts.model, *row) for row in comparisons if row], GROUP_SHIFTS))


def _typical(by_cue: Floats) -> Floats:
    """Give each subject's mean, adjusted so that a cue which only one group is given makes no gap."""
    means = nanmean(by_cue)
    return nanmean(by_cue - means, axis=1) + nanmean(means)


def _compare(shifts: Shifts, column: str, values: Floats, centred: Floats | None, seed: int) -> tuple[Any, ...] | None:
    """Compare a column's levels on a value for each subject. Give a row of `GROUP_SHIFTS`, without the model.

    Levels with fewer than two subjects are left out, and it is None if fewer than two levels remain.
    """
    levels, labels = shifts.labels(column)
    groups = by_label(values, labels, len(levels))
    if (usable := count(groups) > 1).sum() < 2:
        return None
    groups = groups[:, usable]
    p_value = equal_means_p_value(groups)
    if centred is not None:
        others = by_label(centred, labels, len(levels))
        p_value = float(np.maximum(p_value, equal_means_p_value(others[:, count(others) > 1])))
    means = estimate_means(groups)
    block = {"level": np.array(levels)[usable], "n": means.n, "shift": means.value, **interval_columns(means)}
    by_level = from_blocks([block], LEVEL).to_dicts()
    return column, np.ptp(means.value), chance_range(groups, seed), p_value, None, by_level
