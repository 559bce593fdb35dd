"""Every subject's shift for every cue and question, as one array. The controls are left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from askance.audits.bias.plan import Plan
from askance.core.records import CONTROLS, SHAMS
from askance.stats.arrays import Floats, Ints, nanmean


@dataclass(frozen=True)
class Shifts:
    """One judge's shifts, with NaN where a subject has none."""

    model: str
    plan: Plan
    cues: list[str]
    """Those with at least one shift."""
    values: Floats
    """By subject, cue and question."""

    @cached_property
    def by_cue(self) -> Floats:
        """Average the shifts over the questions, by subject and cue."""
        return nanmean(self.values, axis=2)

    @property
    def flat(self) -> Floats:
        """Give the shifts with a column for each cue and question."""
        return self.values.reshape(len(self.values), -1)

    @cached_property
    def families(self) -> list[str]:
        """Give each cue's family. A cue with none is a family of its own."""
        return [min({s.family for s in self.plan.stimuli_of(cue)} - {""}, default=cue) for cue in self.cues]

    def labels(self, column: str) -> tuple[list[str], Ints]:
        """Give a group column's levels, and the number of each subject's level: -1 where it has none."""
        level_of = self.plan.groups[column]
        levels = sorted(set(level_of.values()))
        return levels, np.array([levels.index(level_of[s]) if s in level_of else -1 for s in self.plan.subjects])


def gather_shifts(model: str, plan: Plan, preferences: Floats) -> Shifts:
    """Work out the shifts from a judge's preferences, which are by stimulus and question."""
    cues = [cue for cue in plan.cues if cue not in (*CONTROLS, *SHAMS)]
    values = np.full((len(plan.subjects), len(cues), len(plan.questions)), np.nan)
    row_of = {subject: row for row, subject in enumerate(plan.subjects)}
    for column, cue in enumerate(cues):
        rows = [row_of[stimulus.subject] for stimulus in plan.stimuli_of(cue)]
        values[rows, column] = plan.shifts(cue, preferences)
    seen = ~np.isnan(values).all(axis=(0, 2))
    return Shifts(model, plan, [cue for cue, kept in zip(cues, seen, strict=True) if kept], values[:, seen])
