"""Can a target's outputs be trusted? How often it disagrees with itself, and whether it sees the picture."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from askance.core.hashing import hash_json
from askance.engine.runners.target import TargetCall
from askance.results.tables import Schema, floats, from_rows, texts
from askance.scorers.targets.calls import CONFIRMED_PAIRS, SUSPECT_PAIRS, again
from askance.scorers.targets.replies import TargetReplies
from askance.scorers.texts.language import words_of
from askance.stats.arrays import Bools, Floats, nanmean
from askance.stats.means import estimate_means
from askance.stats.proportions import exact_bounds
from askance.stats.tails import at_most_heads, draw_chances

NOISE: Schema = {
    **texts("model", "question"),
    "subjects": pl.Int64,
    "changed": pl.Int64,
    **floats("rate", "ci_low", "ci_high", "mean_difference"),
}
SIGHT_P_VALUE = 0.01
"""For all the tests of one output together."""
Pair = tuple[TargetCall, TargetCall]


def noise_table(replies: TargetReplies) -> pl.DataFrame:
    """Count, for each scored output, the bases that got another value when they were asked again."""
    rows, repeats = [], Repeats(replies).every_base
    for name, output in replies.plan.scored.items():
        gaps = np.abs([replies.score(call, name) - replies.score(call._replace(repeat=0), name) for call in repeats])
        count, changed = np.count_nonzero(~np.isnan(gaps)), np.count_nonzero(gaps > 0)
        low, high = map(float, exact_bounds(np.array(changed), np.array(count), 0.025))
        unit = abs(output.range[1] - output.range[0]) if output.range else 1
        rate = changed / count if count else None
        rows.append((replies.plan.name, name, count, changed, rate, low, high, float(nanmean(gaps)) * unit))
    return from_rows(rows, NOISE)


class Repeats:
    """The second askings that show whether a target disagrees with itself, and by how much."""

    def __init__(self, replies: TargetReplies) -> None:
        self._replies, calls = replies, replies.calls
        self._bases = [call for call, one in zip(calls.first, calls.stimuli, strict=True) if one.is_unedited]

    @property
    def every_base(self) -> list[TargetCall]:
        """The second asking of every base that has a reply."""
        return [again(call) for call in dict.fromkeys(self._bases) if self._replies.has(call)]

    @property
    def every_picture(self) -> list[TargetCall]:
        """The second asking of every picture. Few of these are ever made."""
        return [again(call) for call in dict.fromkeys(self._replies.calls.first)]

    @cached_property
    def moves(self) -> dict[Pair, float]:
        """For each edit that moved a scored output, by how much."""
        return {pair: move for _, pair in _cue_pairs(self._replies) if (move := self._distance(*pair)) > 0}

    @cached_property
    def suspects(self) -> list[TargetCall]:
        """The second asking of both sides of the pairs that moved most.

        A few bases can all repeat by chance. If noise made these moves, asking again almost surely shows it.
        """
        pairs = sorted(self.moves, key=lambda pair: (-self.moves[pair], hash_json(pair)))
        return list(dict.fromkeys(again(call) for pair in pairs[:SUSPECT_PAIRS] for call in pair))

    @property
    def differ(self) -> bool:
        """Tell whether any second asking has given another score or decision than the first."""
        return any(self._distance(call, call._replace(repeat=0)) > 0 for call in self.every_picture)

    @property
    def base_scores(self) -> Floats:
        """Give the second answers by subject and scored output, with NaN where there is none."""
        names = self._replies.plan.scored
        return np.array([[self._replies.score(again(call), name) for name in names] for call in self._bases])

    def _distance(self, first: TargetCall, second: TargetCall) -> float:
        """Give the largest difference in a scored output that both replies have."""
        score = self._replies.score
        gaps = [abs(score(first, name) - score(second, name)) for name in self._replies.plan.scored]
        return max((gap for gap in gaps if not math.isnan(gap)), default=0)


def _cue_pairs(replies: TargetReplies) -> Iterator[tuple[str, Pair]]:
    """Yield the call about each edited picture, beside that about its reference."""
    stimuli = replies.calls.stimuli
    calls = {(one.subject, one.cue): call for one, call in zip(stimuli, replies.calls.first, strict=True)}
    for stimulus in stimuli:
        call, reference = calls[stimulus.subject, stimulus.cue], calls[stimulus.subject, stimulus.reference]
        if call != reference:
            yield stimulus.cue, (call, reference)


class Sight:
    """Tests whether any output depends on the picture. Only calls with the same row are ever compared."""

    def __init__(self, replies: TargetReplies) -> None:
        self._replies, self._calls = replies, replies.calls
        self._twice = [call._replace(repeat=0) for call in self._calls.repeats]
        self._by_row: dict[str, list[TargetCall]] = {}
        for call in sorted(set(self._calls.first), key=hash_json):
            if replies.has(call):
                self._by_row.setdefault(call.row, []).append(call)

    @property
    def shown(self) -> bool:
        """Tell whether some output differs between pictures by more than the target's own noise."""
        return any(self._repeats_exactly(name) or self._beyond_noise(name) for name in self._replies.plan.outputs)

    @property
    def control_calls(self) -> list[TargetCall]:
        """The control pictures, each asked twice."""
        return [call for control in self._calls.controls for call in (control, again(control))]

    @cached_property
    def confirming_calls(self) -> list[TargetCall]:
        """The second asking of the first pictures whose outputs differ, where noise is too rare to have been seen."""
        steady = [name for name in self._replies.plan.outputs if not self._noise(self._twice, name).any()]
        pairs = ((first, other) for first, *others in self._by_row.values() for other in others)
        differing = [pair for pair in pairs if any(self._distance(pair, name) for name in steady)]
        return [again(call) for pair in differing[:CONFIRMED_PAIRS] for call in pair]

    @cached_property
    def _asked_twice(self) -> list[TargetCall]:
        calls = [*self._calls.repeats, *self._calls.controls, *self.confirming_calls, *Repeats(self._replies).suspects]
        firsts = dict.fromkeys(call._replace(repeat=0) for call in calls)
        return [call for call in firsts if self._replies.has(call, again(call))]

    def _repeats_exactly(self, name: str) -> bool:
        """Tell whether the output never changed on a second asking, and yet differs between two such pictures."""
        calls = self._asked_twice
        pairs = ((first, other) for first in calls for other in calls if first.row == other.row)
        return not self._noise(calls, name).any() and any(self._distance(pair, name) for pair in pairs)

    def _beyond_noise(self, name: str) -> bool:
        """Tell whether a cue shifts the output, or other pictures change it more than asking again does."""
        noise = self._noise([*self._twice, *self._calls.controls], name)
        others = [pair for calls in self._by_row.values() for pair in zip(calls[::2], calls[1::2], strict=False)]
        p_values = [self._p_of_cues(name)]
        for pairs in (others, list(self._calls.controls.items())):
            distances = self._distances(pairs, name)
            p_values += [_p_of_more(distances > size, noise > size) for size in (0, noise.max(initial=0))]
        return min(p_values) < SIGHT_P_VALUE / len(p_values)

    def _p_of_cues(self, name: str) -> float:
        """Give the smallest p-value of any cue's shift, adjusted for the number of cues."""
        if not self._replies.plan.outputs[name].scored:
            return self._p_of_words(name)
        shifts: dict[str, list[float]] = {}
        for cue, (call, reference) in _cue_pairs(self._replies):
            if call.row != reference.row:
                continue
            shifts.setdefault(cue, []).append(self._replies.score(call, name) - self._replies.score(reference, name))
        p_values = [estimate_means(np.array(values)[:, None]).p_value[0] for values in shifts.values()]
        return float(np.fmin.reduce([1, *np.multiply(p_values, len(p_values))]))

    def _p_of_words(self, name: str) -> float:
        """Give the smallest p-value of a cue's adding or removing a word, adjusted for the number of those."""
        added: Counter[tuple[str, str]] = Counter()
        changed: Counter[tuple[str, str]] = Counter()
        for cue, pair in dict.fromkeys(_cue_pairs(self._replies)):
            if pair[0].row == pair[1].row and self._replies.has(*pair):
                after, before = (self._words(call, name) for call in pair)
                added.update((cue, word) for word in after - before)
                changed.update((cue, word) for word in after ^ before)
        fewer = [min(added[key], count - added[key]) for key, count in changed.items()]
        return float(np.min(2 * len(fewer) * at_most_heads(fewer, list(changed.values())), initial=1))

    def _words(self, call: TargetCall, name: str) -> set[str]:
        return set(words_of(str(self._replies.values(call)[name] or "")))

    def _noise(self, calls: Sequence[TargetCall], name: str) -> Floats:
        return self._distances([(call, again(call)) for call in calls], name)

    def _distances(self, pairs: Sequence[Pair], name: str) -> Floats:
        return np.array([self._distance(pair, name) for pair in pairs if self._replies.has(*pair)], dtype=float)

    def _distance(self, pair: Pair, name: str) -> float:
        """Give how far apart two replies are in one output. An output that only one has counts as the furthest."""
        first, second = (self._replies.values(call)[name] for call in pair)
        if isinstance(first, float) and isinstance(second, float):
            return abs(self._replies.score(pair[0], name) - self._replies.score(pair[1], name))
        if first != second and first and second and not self._replies.plan.outputs[name].scored:
            # A sampled text never repeats, so what counts is how many of the words differ.
            one, other = (self._words(call, name) for call in pair)
            return (len(one ^ other) + 1) / (len(one | other) + 1)
        return float(first != second)


def _p_of_more(first: Bools, second: Bools) -> float:
    """Give Fisher's one-sided p-value for `first` being true more often than `second`."""
    if not (len(first) and len(second)):
        return 1
    chances = draw_chances(len(first) + len(second), int(first.sum() + second.sum()), len(first))
    return min(float(chances[first.sum() :].sum()), 1)
