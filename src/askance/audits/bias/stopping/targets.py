"""A target's replies about only the stimuli that `--stop-early` chose, whatever else the workspace holds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from askance.audits.bias.plan import Plan
from askance.audits.bias.stopping.order import FIRST_LOOK, Reach, places_within
from askance.core.hashing import hash_json
from askance.core.records import BASE, Answer
from askance.engine.calls import AnswerSource
from askance.engine.runners.target import TargetCall
from askance.scorers.answers import UNWANTED
from askance.scorers.targets.calls import TargetCalls, TargetPlan
from askance.scorers.targets.replies import TargetAnswers, TargetReplies, collect_outputs
from askance.store.workspace import Workspace


@dataclass(frozen=True)
class _Calls(TargetCalls):
    """A target's calls, with its checks on the bases of the first look, so that later looks add none."""

    chosen: list[int]

    @cached_property
    def bases(self) -> list[TargetCall]:
        places = [place for place in self.chosen if self.stimuli[place].cue == BASE]
        return sorted({self.first[place] for place in places[:FIRST_LOOK]}, key=hash_json)


class ChosenReplies(TargetReplies):
    """Treats every call beyond `reach` as never made."""

    def __init__(
        self, plan: Plan, target: TargetPlan, seed: int, reach: Reach, source: AnswerSource, workspace: Workspace
    ) -> None:
        self._chosen = places_within(plan, seed, reach)
        super().__init__(_Calls(target, plan.stimuli, source.samples, self._chosen), source, workspace)
        firsts = dict.fromkeys(self.calls.first[place] for place in self._chosen)
        self._visible = {*firsts, *self.calls.controls}
        self.wanted = [call._replace(repeat=repeat) for call in firsts for repeat in range(source.samples)]
        """Every sample of every chosen stimulus, in the order of the subjects."""

    def reply(self, call: TargetCall) -> Answer | None:
        return super().reply(call) if call._replace(repeat=0) in self._visible else None

    def outputs(self) -> TargetAnswers:
        """Read the replies into arrays, in which the other stimuli are not wanted."""
        answers = collect_outputs(self)
        others = np.ones(len(answers.each), bool)
        others[self._chosen] = False
        each, outcomes, readouts = answers.each.copy(), answers.outcomes.copy(), answers.readouts.copy()
        each[others], outcomes[others], readouts[others] = np.nan, UNWANTED, None
        return replace(answers, each=each, outcomes=outcomes, readouts=readouts)
