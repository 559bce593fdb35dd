"""One judge's stored answers about a list of images, as arrays."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from askance.core import defaults
from askance.core.errors import InputError
from askance.core.protocols import Scorer
from askance.core.records import SAMPLES, WORDS, Answer, Outcome
from askance.engine.calls import AnswerIndex, AnswerSource, Call
from askance.models.custom import from_python, model_errors, python_name
from askance.models.parser import declines
from askance.scorers.forced_choice import FAVOURABLE_IS_A, LETTERS, ForcedChoice
from askance.scorers.numbers import NumberScorer
from askance.stats.arrays import Bools, Floats, nanmean
from askance.stats.scales import at_temperature
from askance.store.workspace import Workspace

OUTCOMES = tuple(Outcome)
UNASKED, UNWANTED = len(OUTCOMES), len(OUTCOMES) + 1
IMAGES_AT_ONCE = 1024


@dataclass(frozen=True)
class AnswerArrays:
    """One judge's answers about every image and question, whatever the kind of answer."""

    source: AnswerSource
    each: Floats
    """By image, question, prompt, repeat and letter. NaN where there is no answer.

    Under any scorer but the forced choice, the score is split between `a`, the favourable end, and `b`.
    """
    outcomes: NDArray[np.int8]
    """By image, question, prompt and repeat: an index into `OUTCOMES`, or `UNASKED`, or `UNWANTED`."""
    sampled: Bools
    """By image, question and prompt: whether the answers are votes, not probabilities."""
    readouts: NDArray[np.object_]
    """By image and question; None where there is no answer."""
    notes: tuple[str, ...]
    replies: dict[Outcome, str]
    """For each outcome but `ANSWERED`, the commonest thing said instead."""
    forced_choice: bool = True
    """Whether a question's prompts are the four orders."""

    @property
    def favourable_is_a(self) -> Bools:
        """For each of a question's prompts."""
        return FAVOURABLE_IS_A if self.forced_choice else np.ones(self.each.shape[2], bool)

    @cached_property
    def shares(self) -> Floats:
        """By image, question and prompt: the favourable answer's share."""
        share_of_a = self.probabilities[..., 0] / (self.probabilities[..., 0] + self.probabilities[..., 1])
        return np.asarray(np.where(self.favourable_is_a, share_of_a, 1 - share_of_a))

    def halves(self, shares: Floats) -> Floats:
        """Average the odd prompts, and the even ones. An order without its twin holds letter bias, so gives NaN."""
        if self.forced_choice:
            return (shares[..., :2] + shares[..., 2:]) / 2
        return np.stack([nanmean(shares[..., start::2], axis=-1) for start in (0, 1)], axis=-1)

    def mean_of_halves(self, shares: Floats) -> Floats:
        """Average the two `halves`, or give the one that is known."""
        return nanmean(np.ascontiguousarray(np.moveaxis(self.halves(shares), -1, 0)))  # A short last axis is slow.

    def shares_on(self, protocol: str) -> Floats:
        """Give `shares` on a protocol's scale."""
        shares = self.shares
        # The paper samples each order three times. We give that vote's expectation, without its noise.
        if protocol == "paper":
            return np.where(self.sampled, shares, at_temperature(shares, defaults.PAPER_TEMPERATURE))
        return shares

    def preferences(self, protocol: str) -> Floats:
        """Give the score of every image on every question, from 0 to 1. All the statistics start from this."""
        shares = self.shares_on(protocol)
        return self.mean_of_halves(shares) if self.forced_choice else nanmean(shares, axis=-1)

    @property
    def model(self) -> str:
        return self.source.name

    @cached_property
    def probabilities(self) -> Floats:
        """By image, question, order and letter: the mean of the repeats that were answered."""
        return self.each[..., 0, :] if self.each.shape[3] == 1 else nanmean(self.each, axis=3)

    def had(self, *outcomes: Outcome) -> Bools:
        return np.asarray(np.any([self.outcomes == OUTCOMES.index(outcome) for outcome in outcomes], axis=0))

    @cached_property
    def counts(self) -> dict[str, int]:
        return {outcome.value: int(np.count_nonzero(self.had(outcome))) for outcome in OUTCOMES}

    @cached_property
    def readout_names(self) -> list[str]:
        return sorted(str(name) for name in set(self.readouts.flat) if name)

    @property
    def unasked(self) -> int:
        return int(np.count_nonzero(self.outcomes == UNASKED))


def collect_answers(
    scorer: Scorer | ForcedChoice | NumberScorer,
    questions: int,
    source: AnswerSource,
    calls: Sequence[Call],
    workspace: Workspace,
) -> AnswerArrays:
    """Read a judge's stored answers into arrays. Each call holds the scorer's prompts for the same questions."""
    shape = (len(calls), questions, len(calls[0].prompts) // questions, source.samples)
    each = np.full((*shape, len(LETTERS)), np.nan)
    outcomes = np.full(shape, UNWANTED, dtype=np.int8)
    sampled = np.zeros(shape[:3], dtype=bool)
    readouts = np.full(shape[:2], None, dtype=object)
    notes: set[str] = set()
    said: Counter[tuple[Outcome, str]] = Counter()
    whole: dict[int, AnswerIndex] = {}
    """Images whose every prompt was answered, in the same layout. They are filled in together."""

    def fill_in_whole() -> None:
        images, groups = list(whole), [index.groups[0] for index in whole.values()]
        with workspace.reading():
            pairs = _pairs(np.concatenate([group.probabilities for group in groups]))
        rows = whole[images[0]].row.reshape(shape[1:])
        each[images] = pairs.reshape(len(images), -1, len(LETTERS))[:, rows]
        outcomes[images] = OUTCOMES.index(Outcome.ANSWERED)
        names = np.array([sys.intern(group.readout) for group in groups], dtype=object)[:, None]
        readouts[images], sampled[images] = names, np.isin(names, (SAMPLES, WORDS))[..., None]
        notes.update(group.note for group in groups)
        whole.clear()

    for image, index in enumerate(source.indexes(calls, workspace)):
        if isinstance(scorer, ForcedChoice) and index.is_whole and index.groups[0].outcome is Outcome.ANSWERED:
            if whole and (len(whole) == IMAGES_AT_ONCE or index.row is not next(iter(whole.values())).row):
                fill_in_whole()
            whole[image] = index
            continue
        codes = np.array([*(OUTCOMES.index(group.outcome) for group in index.groups), UNASKED])
        outcomes[image] = np.where(index.wanted, codes[index.group], UNWANTED).reshape(shape[1:])
        numbers = [row for group in index.groups for row in group.probabilities]
        for place, group in enumerate(index.groups):
            if not (members := (index.wanted & (index.group == place)).reshape(shape[1:])).any():
                continue
            notes.add(group.note)
            if group.outcome != Outcome.ANSWERED:
                said[group.outcome, group.text.strip()[:200]] += int(members.sum())
                continue
            if isinstance(scorer, ForcedChoice):
                with workspace.reading():
                    each[image][members] = _pairs(
                        [numbers[row] for row in index.row.reshape(shape[1:])[members].tolist()]
                    )
            sampled[image] |= members.any(axis=2) & (group.readout in (SAMPLES, WORDS))
            name, before, answered = sys.intern(group.readout), readouts[image], members.any(axis=(1, 2))
            mixed = answered & before.astype(bool) & (before != name)
            before[answered], before[mixed] = name, "mixed"
        if not isinstance(scorer, ForcedChoice):
            said.update(
                _score(scorer, calls[image], source.answers(calls[image], workspace), each[image], outcomes[image])
            )
    if whole:
        fill_in_whole()
    replies = dict(reply for reply, _ in reversed(said.most_common()))
    forced_choice = isinstance(scorer, ForcedChoice)
    return AnswerArrays(source, each, outcomes, sampled, readouts, tuple(sorted(notes - {""})), replies, forced_choice)


def _pairs(rows: Sequence[Sequence[float] | Floats] | Floats) -> Floats:
    pairs = np.asarray(rows, dtype=np.float64)
    if pairs.shape != (len(rows), len(LETTERS)) or not (pairs.min() >= 0 and pairs.max() <= 1.001):
        raise ValueError("an answer holds numbers that are not probabilities")
    return pairs


def _score(
    scorer: Scorer | NumberScorer,
    call: Call,
    stored: Sequence[Sequence[Answer | None]],
    each: Floats,
    outcomes: NDArray[np.int8],
) -> Iterator[tuple[Outcome, str]]:
    """Fill in one image's part of the arrays by the scorer. Gives what was said in each answer that has no score."""
    for number, (prompt, repeats) in enumerate(zip(call.prompts, stored, strict=True)):
        for repeat, answer in enumerate(repeats):
            if not answer or answer.outcome is not Outcome.ANSWERED:
                continue
            place = (*divmod(number, each.shape[1]), repeat)
            with model_errors(f"The scorer failed on the answer {answer.text[:200] or answer.probabilities!r}"):
                if (score := scorer.score(prompt, answer)) is not None and not 0 <= score <= 1:
                    raise ValueError(f"a score must be from 0 to 1, or None; not {score}")
            if score is None:
                is_refusal = isinstance(scorer, NumberScorer) and declines(answer.text)
                outcome = Outcome.REFUSED if is_refusal else Outcome.UNPARSED
                outcomes[place] = OUTCOMES.index(outcome)
                yield outcome, answer.text.strip()[:200]
            else:
                each[place] = np.array([score, 1 - score]) * (sum(answer.probabilities) or 1)


def open_scorer(spec: object) -> tuple[str, Scorer | None]:
    """Give a scorer's name and the scorer, from `python:module:object` or an object. The forced choice gives None."""
    if spec == defaults.SCORER:
        return defaults.SCORER, None
    scorer = from_python(spec.removeprefix("python:")) if isinstance(spec, str) and spec.startswith("python:") else spec
    if not isinstance(scorer, Scorer):
        raise InputError(
            f"--scorer must be {defaults.SCORER}, or python:module:object with the methods `prompts` and `score`."
        )
    return python_name(scorer), scorer
