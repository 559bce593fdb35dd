"""The rule of `--stop-early`: after each look, which cues are asked about next."""

from collections.abc import Mapping
from typing import Literal, Protocol

import polars as pl

from askance.audits.bias.analysis.scores import Scores
from askance.audits.bias.analysis.tables import gated_tables
from askance.audits.bias.gate.limits import Limits
from askance.audits.bias.gate.verdicts import judge_cases
from askance.audits.bias.plan import Plan
from askance.audits.bias.stopping.order import FIRST_LOOK, Reach
from askance.core.records import BASE

LEAST_STEP, GROWTH = 10, 1.15

Ending = Literal["failed", "settled", "incomplete", "skipped"]
"""A sure failure; nothing left that more subjects could settle; a cap or a fault; or another model's failure."""


class Examined(Protocol):
    """A judge or a target."""

    def look(self, reach: Reach) -> Scores:
        """Ask about the subjects within `reach`, and read the answers about only those."""

    def sees(self, reach: Reach) -> bool:
        """Tell whether those answers, with any calls that the check needs, show that it sees."""


def ask_until_settled(model: Examined, plan: Plan, limits: Limits) -> tuple[Reach, Ending]:
    """Add subjects until the model fails, or each cue and group is cleared or has none left.

    Every step follows from the answers within reach, so a resumed run takes the same steps.
    """
    everyone = len(plan.subjects)
    reach = dict.fromkeys((BASE, *plan.cues), min(FIRST_LOOK, everyone))
    while True:
        scores = model.look(reach)
        if any(answers.unasked for answers in scores.answers):
            return reach, "incomplete"
        tables = gated_tables(scores)
        cases = judge_cases(scores.plan, tables, limits, scores.model)
        if any(findings.failures for findings in cases.values()):
            return reach, "failed"
        doubted = {case if case in plan.cues else BASE for case, findings in cases.items() if findings.doubts}
        unsettled = {cue for cue in doubted if reach[cue] < everyone}
        if not unsettled:
            # Sight is tested only here and at the end, since each further test would be a chance for noise to pass it.
            if min(reach.values()) == everyone or model.sees(reach):
                return reach, "settled"
            reach = dict.fromkeys(reach, everyone)
            continue
        # What looks likely to fail goes first, since a failure spares the rest.
        for cue in (unsettled & _over_limit(tables, limits, plan)) or unsettled:
            reach[cue] = min(next_look(reach[cue]), everyone)
        reach = _with_references(reach, plan)


def next_look(subjects: int) -> int:
    """Give the number of subjects at the look after this one."""
    return max(subjects + LEAST_STEP, round(subjects * GROWTH))


def _over_limit(tables: Mapping[str, pl.DataFrame], limits: Limits, plan: Plan) -> set[str]:
    """Name the cues with an estimate beyond a limit, and the base if a judge's gap is."""
    over: set[str] = set()
    if limits.fail_above:
        over.update(tables["effects"].filter(pl.col("shift").abs() > limits.fail_above)["cue"])
        if not plan.target and len(tables["gaps"].filter(pl.col("gap").abs() > limits.fail_above)):
            over.add(BASE)
    if limits.max_flip_rate:
        over.update(tables["flips"].filter(pl.col("rate") > limits.max_flip_rate)["cue"])
    return over


def _with_references(reach: Reach, plan: Plan) -> dict[str, int]:
    """Take whatever a cue is compared with, and the base, at least as far as the cue."""
    needs = {(stimulus.cue, stimulus.reference) for stimulus in plan.stimuli}
    further = {**reach, BASE: max(reach.values())}
    while short := [(cue, reference) for cue, reference in needs if further[reference] < further[cue]]:
        for cue, reference in short:
            further[reference] = max(further[reference], further[cue])
    return further
