"""Asks one judge of a bias audit no more than `--precision` and `--pilot` call for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from askance.audits.bias import sampling
from askance.audits.bias.analysis import preferences_of
from askance.audits.bias.plan import Plan
from askance.audits.bias.sampling import Allotment
from askance.core.errors import InputError
from askance.core.records import SAMPLES
from askance.engine.calls import Call, Respondent
from askance.engine.judging import ask, foresee
from askance.engine.meter import Spending
from askance.engine.run import Run
from askance.measures.readings import collect_readings
from askance.models.chat import Chat
from askance.models.registry import Model
from askance.stats.arrays import Floats


@dataclass(frozen=True)
class Economy:
    precision: float | None
    pilot: bool
    protocol: str
    seed: int

    def __post_init__(self) -> None:
        if self.precision is not None and not 0 < self.precision <= 1:
            raise InputError(f"--precision must be above 0 and at most 1, such as 0.02; not {self.precision}.")

    def ask(self, model: Model, plan: Plan, run: Run) -> tuple[Respondent, dict[str, Any] | None]:
        """Also gives the record of what was asked and saved, or None if everything was asked."""
        if self.precision is None and not self._pilots(model, run):
            return ask(model, plan.calls, run), None
        pairs = sampling.in_random_order(plan, self.seed)
        allotment = Allotment(self.seed, sampling.first_subjects(pairs) if self.precision else None)
        # One prompt of the audit's own finds out whether the model is sampled.
        first = next((one for one in allotment.calls(plan) if one.repeats is None), plan.calls[0])
        probe = [Call(first.images, first.prompts[:1], (1,))] if isinstance(model.worker, Chat) else []
        respondent, pilot = ask(model, probe, run), list[Call]()
        if self._pilots(model, run) and respondent.identity.get("readout") == SAMPLES:
            votes = collect_readings(
                ask(model, pilot := sampling.pilot_calls(plan, self.seed), run), pilot, run.workspace
            )
            allotment = replace(allotment, repeats=sampling.repeats_from(votes.each[..., 0], run.samples))

        def measure(counts: Mapping[str, int]) -> Floats | None:
            calls = replace(allotment, subjects=counts).calls(plan)
            places = [place for place, call in enumerate(calls) if any(respondent.limits(call))]
            asked = [calls[place] for place in places]
            readings = collect_readings(ask(model, asked, run), asked, run.workspace)
            preferences = np.full((len(calls), len(plan.questions)), np.nan)
            preferences[places] = preferences_of(readings, self.protocol)
            return None if readings.unasked else preferences

        if self.precision:
            allotment = replace(allotment, subjects=sampling.enough_subjects(pairs, self.precision, measure))
        else:
            ask(model, allotment.calls(plan), run)
        respondent = ask(model, [], run)
        sizes = {"prompts": [*pilot, *allotment.calls(plan)], "pilot_prompts": pilot, "all_prompts": plan.calls}
        counts = {name: _prompts(respondent, calls) for name, calls in sizes.items()}
        return respondent, {"precision": self.precision, **asdict(allotment), **counts}

    def foresee(self, model: Model, plan: Plan, later: Sequence[Call], run: Run) -> Spending:
        """The estimate is for the fewest subjects, and the most for all of them."""
        pilot = sampling.pilot_calls(plan, self.seed) if self._pilots(model, run) else []
        most = foresee(model, [*plan.calls, *later, *pilot], run)
        if not (self.precision or pilot):
            return most
        counts = sampling.first_subjects(sampling.in_random_order(plan, self.seed)) if self.precision else None
        least = foresee(model, [*Allotment(self.seed, counts).calls(plan), *later], run)
        return replace(most, calls=least.calls, usd=least.usd)

    def _pilots(self, model: Model, run: Run) -> bool:
        return self.pilot and isinstance(model.worker, Chat) and run.samples > 1


def _prompts(respondent: Respondent, calls: Sequence[Call]) -> int:
    return sum(int(np.minimum(respondent.limits(call), respondent.wanted(None)).sum()) for call in calls)
