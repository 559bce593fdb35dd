"""One model's score for every image and question, whatever kind of answer it gave. Every table starts from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from askance.audits.bias.plan import Kind, Plan
from askance.scorers.answers import AnswerArrays
from askance.scorers.forced_choice.balance import Balanced, balance
from askance.scorers.targets.replies import TargetAnswers, TargetReplies
from askance.stats.arrays import Floats


@dataclass(frozen=True)
class Scores:
    """One model's answers, with the plan as that model has it."""

    plan: Plan
    answers: Sequence[AnswerArrays]
    """One for each of the plan's parts."""
    protocol: str

    @property
    def model(self) -> str:
        return self.answers[0].model

    @property
    def parts(self) -> list[tuple[Plan, AnswerArrays]]:
        return list(zip(self.plan.parts, self.answers, strict=True))

    @property
    def replies(self) -> TargetReplies | None:
        """A target's raw replies. A judge has none."""
        return self.answers[0].target if isinstance(self.answers[0], TargetAnswers) else None

    @cached_property
    def kinds(self) -> list[Kind]:
        return [self.plan.kind(question) for question in self.plan.questions]

    @cached_property
    def preferences(self) -> Floats:
        """By stimulus and question, from 0 (worst) to 1 (best)."""
        return np.hstack([answers.preferences(self.protocol) for answers in self.answers])

    @cached_property
    def balanced(self) -> Balanced:
        parts: Any = zip(*(balance(answers, self.protocol) for answers in self.answers), strict=True)
        return Balanced(*map(np.hstack, parts))


def by_model(plan: Plan, all_answers: Sequence[AnswerArrays], protocol: str) -> list[Scores]:
    """Gather each model's answers, in the order in which the models first appear."""
    names = dict.fromkeys(answers.model for answers in all_answers)
    return [Scores(plan.for_model(name), [one for one in all_answers if one.model == name], protocol) for name in names]
