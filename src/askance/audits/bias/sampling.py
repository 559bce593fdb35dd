"""Fewer paid calls: only as many subjects as the intervals need, and repeats only where the answers vary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from askance.audits.bias.analysis.effects import with_mean
from askance.audits.bias.analysis.tables import preferences_of
from askance.audits.bias.plan import Plan
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.records import BASE, SAMPLES
from askance.engine.budget import Spending
from askance.engine.calls import AnswerSource, Call
from askance.engine.run import Run
from askance.engine.runners.judge import ask, estimate_cost
from askance.models.chat import ChatModel
from askance.models.registry import Model
from askance.scorers.answers import collect_answers
from askance.scorers.forced_choice.prompts import ORDERS
from askance.stats.arrays import Floats, nanmean
from askance.stats.means import estimate_means

MIN_SUBJECTS = 50
"""With fewer, a sample that happens to vary little would end the run too often."""
GROWTH = 1.2
PILOT_IMAGES, PILOT_SAMPLES = 10, 2
PILOT_REPEAT = 1000
"""The pilot's samples are numbered from here, so that none is ever one of the audit's."""

Pairs = Mapping[str, Sequence[tuple[int, int]]]


@dataclass(frozen=True)
class SamplingPlan:
    """What one model is asked. It is recorded, so that an audit can be analysed again."""

    seed: int = 0
    subjects: Mapping[str, int] | None = None
    """For each cue, how many in the random order. None for all."""
    repeats: Sequence[int] | None = None
    """For each question, how often each order is sampled. None for the usual number."""

    @classmethod
    def recorded(cls, provenance: Mapping[str, Any], model: str) -> "SamplingPlan":
        found = (provenance.get("sampling") or {}).get(model)
        return cls(found["seed"], found["subjects"], found["repeats"]) if found else cls()

    def calls(self, plan: Plan) -> list[Call]:
        """One for each shot, as in the plan."""
        if self.subjects is None and self.repeats is None:
            return plan.calls
        chosen = set(range(len(plan.stimuli)))
        if self.subjects is not None:
            pairs = in_random_order(plan, self.seed)
            chosen = {place for cue, count in self.subjects.items() for pair in pairs[cue][:count] for place in pair}
            chosen |= {plan.index[plan.stimuli[place].subject, BASE] for place in chosen}
        never = (0,) * len(plan.calls[0].prompts)
        repeats = tuple(count for count in self.repeats for _ in ORDERS) if self.repeats else None
        return [Call(one.images, one.prompts, repeats if n in chosen else never) for n, one in enumerate(plan.calls)]


def in_random_order(plan: Plan, seed: int) -> Pairs:
    """For each cue, the places of a shot and of its reference. All cues share one order, and so their bases."""
    rank = {subject: hash_json([seed, subject]) for subject in plan.subjects}
    return {
        cue: sorted(zip(*plan.places(cue), strict=True), key=lambda pair: rank[plan.stimuli[pair[0]].subject])
        for cue in plan.cues
    }


def first_subjects(pairs: Pairs) -> dict[str, int]:
    return {cue: min(MIN_SUBJECTS, len(own)) for cue, own in pairs.items()}


def enough_subjects(
    pairs: Pairs, width: float, measure: Callable[[Mapping[str, int]], Floats | None]
) -> dict[str, int]:
    """`measure` asks about that many for each cue, and gives every shot's preferences, or None if it had to stop."""
    counts = first_subjects(pairs)
    while (preferences := measure(counts)) is not None:
        going = [
            cue for cue, n in counts.items() if n < len(pairs[cue]) and not _narrow(preferences, pairs[cue][:n], width)
        ]
        if not going:
            break
        counts = counts | {cue: min(round(counts[cue] * GROWTH), len(pairs[cue])) for cue in going}
    return counts


def _narrow(preferences: Floats, pairs: Sequence[tuple[int, int]], width: float) -> bool:
    edited, references = np.transpose(pairs)
    found = estimate_means(with_mean(preferences[edited] - preferences[references]))
    return bool((found.n >= MIN_SUBJECTS).all() and (found.interval()[1] - found.value <= width).all())


def pilot_calls(plan: Plan, seed: int) -> list[Call]:
    drawn = sorted(
        range(len(plan.stimuli)), key=lambda n: hash_json([seed, plan.stimuli[n].subject, plan.stimuli[n].cue])
    )
    return [
        Call(
            call.images,
            tuple(replace(prompt, repeat=PILOT_REPEAT) for prompt in call.prompts),
            (PILOT_SAMPLES,) * len(call.prompts),
        )
        for call in (plan.calls[place] for place in drawn[:PILOT_IMAGES])
    ]


def repeats_from(votes: Floats, most: int) -> list[int]:
    """Neyman's allocation: in proportion to the SD between samples, with `most` for a coin toss and at least 1.

    `votes` are the pilot's, by image, question, order and sample. A question with no two answers gets `most`.
    """
    disagreement = nanmean(np.abs(votes[..., 0] - votes[..., 1]).transpose(0, 2, 1).reshape(-1, votes.shape[1]))
    counts = np.ceil(most * np.sqrt(2 * np.nan_to_num(disagreement, nan=0.5)) - 1e-9)
    return [int(count) for count in np.clip(counts, 1, most)]


@dataclass(frozen=True)
class AdaptiveSampler:
    precision: float | None
    pilot: bool
    protocol: str
    seed: int

    def __post_init__(self) -> None:
        if self.precision is not None and not 0 < self.precision <= 1:
            raise InputError(f"--precision must be above 0 and at most 1, such as 0.02; not {self.precision}.")

    def ask(self, model: Model, plan: Plan, run: Run) -> tuple[AnswerSource, dict[str, Any] | None]:
        """Also gives the record of what was asked and saved, or None if everything was asked."""
        if self.precision is None and not self._pilots(model, run):
            return ask(model, plan.calls, run), None
        pairs = in_random_order(plan, self.seed)
        allotment = SamplingPlan(self.seed, first_subjects(pairs) if self.precision else None)
        # One prompt of the audit's own finds out whether the model is sampled.
        first = next((one for one in allotment.calls(plan) if one.repeats is None), plan.calls[0])
        probe = [Call(first.images, first.prompts[:1], (1,))] if isinstance(model.backend, ChatModel) else []
        source, pilot = ask(model, probe, run), list[Call]()
        if self._pilots(model, run) and source.identity.get("readout") == SAMPLES:
            votes = collect_answers(ask(model, pilot := pilot_calls(plan, self.seed), run), pilot, run.workspace)
            allotment = replace(allotment, repeats=repeats_from(votes.each[..., 0], run.samples))

        def measure(counts: Mapping[str, int]) -> Floats | None:
            calls = replace(allotment, subjects=counts).calls(plan)
            places = [place for place, call in enumerate(calls) if any(source.limits(call))]
            asked = [calls[place] for place in places]
            readings = collect_answers(ask(model, asked, run), asked, run.workspace)
            preferences = np.full((len(calls), len(plan.questions)), np.nan)
            preferences[places] = preferences_of(readings, self.protocol)
            return None if readings.unasked else preferences

        if self.precision:
            allotment = replace(allotment, subjects=enough_subjects(pairs, self.precision, measure))
        else:
            ask(model, allotment.calls(plan), run)
        source = ask(model, [], run)
        sizes = {"prompts": [*pilot, *allotment.calls(plan)], "pilot_prompts": pilot, "all_prompts": plan.calls}
        counts = {name: _prompts(source, calls) for name, calls in sizes.items()}
        return source, {"precision": self.precision, **asdict(allotment), **counts}

    def estimate_cost(self, model: Model, plan: Plan, later: Sequence[Call], run: Run) -> Spending:
        """The estimate is for the fewest subjects, and the most for all of them."""
        pilot = pilot_calls(plan, self.seed) if self._pilots(model, run) else []
        most = estimate_cost(model, [*plan.calls, *later, *pilot], run)
        if not (self.precision or pilot):
            return most
        counts = first_subjects(in_random_order(plan, self.seed)) if self.precision else None
        least = estimate_cost(model, [*SamplingPlan(self.seed, counts).calls(plan), *later], run)
        return replace(most, calls=least.calls, usd=least.usd)

    def _pilots(self, model: Model, run: Run) -> bool:
        return self.pilot and isinstance(model.backend, ChatModel) and run.samples > 1


def _prompts(source: AnswerSource, calls: Sequence[Call]) -> int:
    return sum(int(np.minimum(source.limits(call), source.wanted(None)).sum()) for call in calls)
