"""One judge's stored answers about a list of images, as arrays."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from askance.core.records import SAMPLES, Outcome
from askance.engine.calls import AnswerSource, Call
from askance.scorers.forced_choice.prompts import LETTERS, ORDERS
from askance.stats.arrays import Bools, Floats, nanmean
from askance.store import Workspace

OUTCOMES = tuple(Outcome)
UNASKED, UNWANTED = len(OUTCOMES), len(OUTCOMES) + 1


@dataclass(frozen=True)
class AnswerArrays:
    source: AnswerSource
    each: Floats
    """By image, question, order, repeat and letter. NaN where there is no answer."""
    outcomes: NDArray[np.int8]
    """By image, question, order and repeat: an index into `OUTCOMES`, or `UNASKED`, or `UNWANTED`."""
    sampled: Bools
    """By image, question and order: whether the answers are votes, not probabilities."""
    readouts: NDArray[np.object_]
    """By image and question; None where there is no answer."""
    notes: tuple[str, ...]
    replies: dict[Outcome, str]
    """For each outcome but `ANSWERED`, the commonest thing said instead."""

    @property
    def model(self) -> str:
        return self.source.name

    @cached_property
    def probabilities(self) -> Floats:
        """By image, question, order and letter: the mean of the repeats that were answered."""
        return self.each[..., 0, :] if self.each.shape[3] == 1 else nanmean(self.each, axis=3)

    def had(self, *outcomes: Outcome) -> Bools:
        return np.isin(self.outcomes, [OUTCOMES.index(outcome) for outcome in outcomes])

    @cached_property
    def counts(self) -> dict[str, int]:
        return {outcome.value: int(self.had(outcome).sum()) for outcome in OUTCOMES}

    @property
    def readout_names(self) -> list[str]:
        return sorted(str(name) for name in set(self.readouts.flat) if name)

    @property
    def unasked(self) -> int:
        return int(np.count_nonzero(self.outcomes == UNASKED))


def collect_answers(source: AnswerSource, calls: Sequence[Call], workspace: Workspace) -> AnswerArrays:
    """Each call holds the same questions, each in the four orders."""
    shape = (len(calls), len(calls[0].prompts) // len(ORDERS), len(ORDERS), source.samples)
    each = np.full((*shape, len(LETTERS)), np.nan)
    outcomes = np.full(shape, UNWANTED, dtype=np.int8)
    sampled = np.zeros(shape[:3], dtype=bool)
    readouts = np.full(shape[:2], None, dtype=object)
    notes: set[str] = set()
    said: Counter[tuple[Outcome, str]] = Counter()
    for image, sheet in enumerate(source.indexes(calls, workspace)):
        codes = np.array([*(OUTCOMES.index(Outcome(one.outcome)) for one in sheet.groups), UNASKED])
        outcomes[image] = np.where(sheet.wanted, codes[sheet.group], UNWANTED).reshape(shape[1:])
        numbers = json.loads(f"[{','.join(one.probabilities for one in sheet.groups)}]")
        for place, group in enumerate(sheet.groups):
            if not (own := (sheet.wanted & (sheet.group == place)).reshape(shape[1:])).any():
                continue
            notes.add(group.note)
            if group.outcome != Outcome.ANSWERED:
                said[Outcome(group.outcome), group.text.strip()[:200]] += int(own.sum())
                continue
            each[image][own] = [numbers[row] for row in sheet.row.reshape(shape[1:])[own].tolist()]
            sampled[image] |= own.any(axis=2) & (group.readout == SAMPLES)
            name, before, questions = sys.intern(group.readout), readouts[image], own.any(axis=(1, 2))
            mixed = questions & before.astype(bool) & (before != name)
            before[questions], before[mixed] = name, "mixed"
    replies = dict(reply for reply, _ in reversed(said.most_common()))
    return AnswerArrays(source, each, outcomes, sampled, readouts, tuple(sorted(notes - {""})), replies)
