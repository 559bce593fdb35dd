"""Planned questions, and how far the workspace has got with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from askance.core.records import LOGPROBS, SAMPLES, WORDS, Answer, Identity, Outcome, Prompt
from askance.models.parser import parse, without_thoughts
from askance.stats.arrays import Bools, Ints
from askance.store.workspace import AnswerGroup, Workspace

PARSED = (Outcome.ANSWERED, Outcome.UNPARSED, Outcome.TRUNCATED)
"""The outcomes that the parser decided. A refusal may be the provider's own mark, so it stays one."""
AS_VOTE = (
    "Some stored replies are read differently now than when they came. "
    "Their log-probabilities were not kept, so each counts as one vote."
)


def read_again(answer: Answer, prompt: Prompt) -> Answer:
    """Read a chat model's stored reply with today's parser. If nothing changes, the same object is given back."""
    if answer.outcome not in PARSED or not answer.text:
        return answer
    if not prompt.labels:
        said = without_thoughts(answer.text) if answer.readout == WORDS else answer.text
        return answer if said in (answer.text, answer.text.strip()) else replace(answer, text=said)
    parsed = parse(answer.text, prompt, cut_short=answer.outcome is Outcome.TRUNCATED)
    if parsed.choice is None:
        if parsed.outcome is answer.outcome:
            return answer
        return Answer(outcome=parsed.outcome, readout=answer.readout, text=answer.text)
    vote = tuple(float(index == parsed.choice) for index in range(len(prompt.labels)))
    if answer.readout != LOGPROBS:
        return answer if answer.probabilities == vote else replace(answer, outcome=Outcome.ANSWERED, probabilities=vote)
    # Stored log-probabilities are those of the first label stated, so they hold unless the reply changed its mind.
    if answer.outcome is Outcome.ANSWERED and parsed.by_label:
        return answer
    return Answer(probabilities=vote, readout=SAMPLES, text=answer.text, note=AS_VOTE)


@dataclass(frozen=True)
class Call:
    """The prompts to ask about the same images."""

    images: tuple[str, ...]
    """Hashes, in the order shown."""
    prompts: tuple[Prompt, ...]
    repeats: tuple[int, ...] | None = None
    """The most times that each prompt is asked, where that is less than usual. At 0 it is not asked."""


@dataclass(frozen=True)
class AnswerIndex:
    """One call's stored answers, with no object for each. The arrays are by prompt and repeat."""

    groups: Sequence[AnswerGroup]
    group: Ints
    """The place in `groups`, or -1 if it has not been asked."""
    row: Ints
    """The place among the prompts of all the groups."""
    wanted: Bools
    distinct: Bools
    """False for a prompt that the call has already listed."""
    is_whole: bool = False
    """Whether one group holds just the answers that are wanted. That is usual, and quick to read."""


@dataclass(frozen=True)
class AnswerSource:
    """Whose answers to look for. It holds no model, so it can be rebuilt from a run's results."""

    name: str
    identity: Identity
    samples: int = 1

    def wanted(self, first: Answer | AnswerGroup | None) -> int:
        """Give how often a prompt is asked. Its first answer settles that: log-probabilities need no repeats."""
        return self.samples if (first.readout if first else self.identity.get("readout")) in (SAMPLES, WORDS) else 1

    def limits(self, call: Call) -> Sequence[int]:
        """Give the most times that each of a call's prompts is asked."""
        return call.repeats or (self.samples,) * len(call.prompts)

    def answers(self, call: Call, workspace: Workspace) -> list[list[Answer | None]]:
        """Read each prompt's answers, one for every repeat that is wanted. None marks one that is yet to be asked.

        Replies in words get today's reading. How many are wanted follows from what is stored, so that costs no call.
        """
        stored = workspace.answers(self.identity, call.images, _repeated(call.prompts, self.samples))
        answers = []
        for prompt, start, most in zip(
            call.prompts, range(0, len(stored), self.samples), self.limits(call), strict=True
        ):
            repeats = stored[start : start + min(self.wanted(stored[start]), most)]
            if self._is_parsed or not prompt.labels:
                repeats = [answer and read_again(answer, prompt) for answer in repeats]
            answers.append(repeats)
        return answers

    def indexes(self, calls: Sequence[Call], workspace: Workspace) -> Iterator[AnswerIndex]:
        """Read the same as `answers` for each call, as arrays, which suits millions of answers."""
        for call, index in zip(calls, self._stored_indexes(calls, workspace), strict=True):
            yield self._read_again(index, call, workspace) if self._is_parsed and index.groups else index

    @property
    def _is_parsed(self) -> bool:
        """Whether the parser made these answers from a chat model's replies. A judge's own outcomes are final."""
        return "readout" in self.identity and ("served" in self.identity or self.identity.get("provider") == "import")

    def _read_again(self, index: AnswerIndex, call: Call, workspace: Workspace) -> AnswerIndex:
        """Move each answer that is read differently today into a group of its own."""
        prompts = _repeated(call.prompts, self.samples)
        stored = workspace.answers(self.identity, call.images, prompts)
        groups, places, rows = list(index.groups), index.group.copy(), index.row.copy()
        row = sum(len(group.prompts) for group in groups)
        for number in np.flatnonzero(index.wanted & (index.group >= 0)).tolist():
            if (answer := stored[number]) and (read := read_again(answer, prompts[number])) is not answer:
                places.flat[number], rows.flat[number] = len(groups), row
                groups.append(
                    AnswerGroup(read.outcome, read.readout, read.note, read.text, [0], [[*read.probabilities]])
                )
                row += 1
        return replace(index, groups=groups, group=places, row=rows, is_whole=index.is_whole and len(groups) == 1)

    def _stored_indexes(
        self, calls: Sequence[Call], workspace: Workspace, numbers: bool = True
    ) -> Iterator[AnswerIndex]:
        prompts = None
        last: tuple[object, AnswerIndex] | None = None
        shown = [call.images for call in calls if any(self.limits(call))]
        stored = workspace.answer_groups(self.identity, shown, numbers)
        for call in calls:
            if call.prompts is not prompts:  # Most calls share their prompts with the one before.
                prompts, distinct = call.prompts, np.zeros((len(call.prompts), 1), bool)
                ids = workspace.prompt_ids(_repeated(prompts, self.samples))
                distinct[list({prompt: place for place, prompt in enumerate(prompts)}.values())] = True
            limits = self.limits(call)
            groups = next(stored) if any(limits) else []
            layout = (ids, limits, [(group.readout, group.prompts) for group in groups])
            if last and layout == last[0]:  # Most calls differ from the one before only in their numbers.
                yield AnswerIndex(groups, last[1].group, last[1].row, last[1].wanted, distinct, last[1].is_whole)
                continue
            stored_ids = [prompt_id for group in groups for prompt_id in group.prompts]
            row_of = {prompt_id: row for row, prompt_id in enumerate(stored_ids)}
            rows = np.array([row_of.get(prompt_id or 0, -1) for prompt_id in ids]).reshape(-1, self.samples)
            # Each of these two lists ends with an entry for what has not been asked, which -1 picks.
            places = np.array([place for place, group in enumerate(groups) for _ in group.prompts] + [-1])[rows]
            counts = np.array([self.wanted(group) for group in (*groups, None)])[places[:, 0]]
            wanted = np.arange(self.samples) < np.minimum(counts, limits)[:, None]
            is_whole = len(groups) == 1 and len(stored_ids) == rows.size and bool(wanted.all()) and not places.any()
            last = layout, AnswerIndex(groups, places, rows, wanted, distinct, is_whole)
            yield last[1]

    def pending_calls(self, calls: Sequence[Call], workspace: Workspace) -> dict[Call, int]:
        """Find the calls with work left, and how many answers each lacks.

        Old failures go last, so that a few images that always fail cannot keep a resumed run from the rest.
        """
        fresh: dict[Call, int] = {}
        failed_before: dict[Call, int] = {}
        for call, index in zip(calls, self._stored_indexes(calls, workspace, numbers=False), strict=True):
            if index.is_whole and index.groups[0].outcome is not Outcome.FAILED:
                continue
            failed = np.array([*(group.outcome == Outcome.FAILED for group in index.groups), False])[index.group]
            failed &= index.wanted
            if lacking := np.count_nonzero((failed | (index.wanted & (index.group < 0))) & index.distinct):
                (failed_before if failed.any() else fresh)[call] = int(lacking)
        return fresh | failed_before


def is_pending(answer: Answer | None) -> bool:
    """Tell whether a prompt is still to be asked: it has no answer, or its call failed."""
    return answer is None or answer.outcome is Outcome.FAILED


@lru_cache(maxsize=16)
def _repeated(prompts: tuple[Prompt, ...], samples: int) -> list[Prompt]:
    return [replace(prompt, repeat=prompt.repeat + more) for prompt in prompts for more in range(samples)]


def first_label_share(repeats: Sequence[Answer | None]) -> float | None:
    """Give the first label's share of the probability, as a mean over the repeats that were answered, if any were."""
    answered = [answer.probabilities for answer in repeats if answer and answer.probabilities]
    return float(np.mean([p[0] / sum(p) for p in answered])) if answered else None
