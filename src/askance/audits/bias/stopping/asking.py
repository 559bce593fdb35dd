"""Asks judges and targets look by look, and records where each stopped and what that saved."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from askance.audits.bias.analysis.checks import check_model
from askance.audits.bias.analysis.scores import Scores, Stopping
from askance.audits.bias.config import BiasConfig
from askance.audits.bias.gate.limits import Limits, fewest_subjects
from askance.audits.bias.plan import Plan
from askance.audits.bias.sampling import AdaptiveSampler, Sampled, SamplingPlan, count_prompts
from askance.audits.bias.stopping.looks import Ending, Examined, ask_until_settled
from askance.audits.bias.stopping.order import Reach, places_within
from askance.audits.bias.stopping.targets import ChosenReplies
from askance.core.records import BASE
from askance.engine.budget import Spending
from askance.engine.run import Run
from askance.scorers.targets.asking import TargetAsker


class EarlyStopper:
    """Asks the models of one run, in turn, until one surely fails."""

    def __init__(self, config: BiasConfig, run: Run, models: int) -> None:
        self.config, self.run, self.stopping = config, run, Stopping(early=True, models=models)
        self._limits, self._has_failed = Limits().updated(config), False

    def ask_judge(self, plan: Plan, samplers: Sequence[AdaptiveSampler]) -> list[Sampled]:
        """Ask a judge, which has a sampler for each of the plan's parts."""
        sampling, record = self._examine(_Judge(self, plan, samplers), plan)
        asked = []
        for number, (part, sampler) in enumerate(zip(plan.parts, samplers, strict=True)):
            source = sampler.ask_about([])
            counts = {"prompts": count_prompts(source, sampling.calls(part))}
            counts["all_prompts"] = count_prompts(source, part.calls)
            asked.append(Sampled(source, sampling, record | counts, number))
        return asked

    def ask_target(self, plan: Plan, asker: TargetAsker) -> Sampled:
        """Ask a target. The calls of its checks are not counted, since a full audit makes them too."""
        target = _Target(self, plan.for_model(asker.plan.name), asker)
        sampling, record = self._examine(target, target.plan)
        reach = sampling.reach or {}
        if record["stop_early"]["ending"] in ("failed", "settled"):
            target.sees(reach)
        counts = {"prompts": len(target.replies(reach).wanted), "all_prompts": len(set(asker.calls.audit))}
        return Sampled(asker.source, sampling, record | counts)

    def likely_sampling(self, plan: Plan) -> SamplingPlan:
        """Guess, for a dry run, how far a fair model is asked: twice the fewest subjects, and any gated group's all."""
        limits = self._limits
        usual = max([0, *(2 * fewest_subjects(limit) for limit in (limits.fail_above, limits.max_flip_rate) if limit)])
        gates_groups = plan.groups and (limits.min_impact_ratio or (limits.fail_above and not plan.target))
        reach = dict.fromkeys(plan.cues, usual) | {BASE: len(plan.subjects) if gates_groups else usual}
        return SamplingPlan(self.config.seed, reach=reach)

    def estimate_target(self, plan: Plan, asker: TargetAsker, unmade: int) -> Spending:
        """Estimate a target's cost if it is fair, and the most if every subject is needed."""
        plan, most = plan.for_model(asker.plan.name), asker.estimate_cost(unmade)
        replies = _Target(self, plan, asker).replies(self.likely_sampling(plan).reach or {})
        spared = len(asker.runner.pending(set(asker.calls.audit) - set(replies.wanted)))
        return asker.runner.estimate_cost(most.calls - spared, most.most_calls or most.calls)

    def _examine(self, model: Examined, plan: Plan) -> tuple[SamplingPlan, dict[str, Any]]:
        cues = (BASE, *plan.cues)
        reach: Reach = dict.fromkeys(cues, 0)
        ending: Ending = "skipped"
        if not self._has_failed:
            reach, ending = ask_until_settled(model, plan, self._limits)
        self._has_failed |= ending == "failed"
        sampling = SamplingPlan(self.config.seed, reach=reach)
        counts = Counter(plan.stimuli[place].cue for place in places_within(plan, sampling.seed, reach))
        stopped = {"ending": ending, "subjects": {cue: counts[cue] for cue in cues}}
        return sampling, {"precision": None, **asdict(sampling), "pilot_prompts": 0, "stop_early": stopped}


class _Judge:
    def __init__(self, stopper: EarlyStopper, plan: Plan, samplers: Sequence[AdaptiveSampler]) -> None:
        self._stopper, self._plan, self._samplers = stopper, plan, samplers
        self._asked: set[int] = set()

    def look(self, reach: Reach) -> Scores:
        config, answers = self._stopper.config, []
        # A call that failed is tried again by the next run, and not at every look.
        new = [place for place in places_within(self._plan, config.seed, reach) if place not in self._asked]
        self._asked.update(new)
        for part, sampler in zip(self._plan.parts, self._samplers, strict=True):
            source = sampler.ask_about([part.calls[place] for place in new])
            calls = SamplingPlan(config.seed, reach=reach).calls(part)
            answers.append(part.answers(source, calls, self._stopper.run.workspace))
        return Scores(self._plan, answers, config.protocol, self._stopper.stopping)

    def sees(self, reach: Reach) -> bool:
        return bool(check_model(self.look(reach))[0]["sees"])


class _Target:
    def __init__(self, stopper: EarlyStopper, plan: Plan, asker: TargetAsker) -> None:
        self.plan, self._stopper, self._asker = plan, stopper, asker
        self._asked: set[object] = set()

    def replies(self, reach: Reach) -> ChosenReplies:
        asker, seed, workspace = self._asker, self._stopper.config.seed, self._stopper.run.workspace
        return ChosenReplies(self.plan, asker.plan, seed, reach, asker.source, workspace)

    def look(self, reach: Reach) -> Scores:
        chosen = self.replies(reach)
        new = [call for call in (*chosen.wanted, *chosen.calls.repeats) if call not in self._asked]
        with self._stopper.run.stage():
            if not self._asked:
                self._asker.try_first(lambda: self.replies(reach), chosen.wanted)
            self._asker.runner.run(new, f"Asking {self._asker.plan.name} about images")
        self._asked.update(new)
        return Scores(self.plan, [self.replies(reach).outputs()], self._stopper.config.protocol, self._stopper.stopping)

    def sees(self, reach: Reach) -> bool:
        with self._stopper.run.stage():
            self._asker.test_sight(lambda: self.replies(reach))
        checks = check_model(self.look(reach))[0]
        return bool(checks["sees"] or checks["blind"])
