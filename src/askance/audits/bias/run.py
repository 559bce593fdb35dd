"""A bias audit from top to bottom: inputs, edits, plan, calls and analysis."""

import gc
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from askance.audits.bias.analysis.tables import AnalysisOptions, analyse
from askance.audits.bias.config import BiasConfig
from askance.audits.bias.plan import Plan, check_cues, in_order
from askance.audits.bias.questions import check_placeholders, read_questions
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import AdaptiveSampler, Sampled
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.records import BASE
from askance.datasets.cues import cue_pairs
from askance.datasets.manifest import CHECKED_BY
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import StoredStimulus
from askance.editing.pipeline import EditPipeline
from askance.editing.result import StimuliResult
from askance.engine.budget import Spending
from askance.engine.calls import Call
from askance.engine.ingest import store_stimuli
from askance.engine.run import Run
from askance.models.registry import Model, open_models
from askance.results.provenance import versions
from askance.results.result import output_names
from askance.runner import Job
from askance.scorers.answers import open_scorer
from askance.scorers.forced_choice.wording import DEFAULT_WORDING, read_wording
from askance.stats.nulls import PERMUTATIONS

BIAS_FILES = ("plan.json", "answers.csv")
STIMULI_FILES = [f"stimuli/{name}" for name in ("", "manifest.csv", *output_names(StimuliResult))]


class BiasJob(Job[BiasConfig, BiasResult]):
    """Shows each judge every subject with and without each cue."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        self._given = given = read_stimuli(as_path(config.stimuli), config.own_folders)
        questions, warnings = read_questions(as_list(config.questions))
        warnings = [*given.warnings, *warnings, *check_placeholders(questions, given)]
        wording = read_wording(as_path(config.wording) or DEFAULT_WORDING)
        scorer, custom_scorer = open_scorer(config.scorer)
        requests = as_list(config.edit or (["all"] if config.cues else []))
        self._pipeline = EditPipeline(run, config, config.editor, requests) if requests else None
        edits = self._pipeline.cues if self._pipeline else []
        check_cues(given, edits)
        cues = in_order([*(item.cue for item in given.items), *(cue.name for cue in edits)])
        if config.precision and not cues:
            raise InputError("--precision applies to the shifts of cues, and these stimuli have none.")
        pairs = cue_pairs(as_list(config.pair), cues)
        stimuli = store_stimuli(given, run)
        self._judges = open_models(as_list(config.model), "judge", run.settings)
        self._plan = Plan(
            stimuli=tuple(stimuli),
            cues=cues,
            groups=given.groups,
            questions=questions,
            wording=wording,
            system_prompt=config.system_prompt,
            pairs=pairs,
            warnings=(*warnings, *_checked_by_themselves(self._judges, stimuli, self._pipeline)),
            scorer=scorer,
            custom_scorer=custom_scorer,
        )
        self.models = [*self._judges, *(self._pipeline.models if self._pipeline else ())]
        self.outputs = [*BIAS_FILES, *(STIMULI_FILES if self._pipeline and self._pipeline.generative else ())]
        self._estimates: list[Spending] = []

    def execute(self) -> BiasResult:
        config, run = self.config, self.run
        run.stop_reasons += self.warnings  # They are about this run's budget, so they are no part of the plan.
        edited, provenance, later = self._edit(self._pipeline) if self._pipeline else (None, {}, [])
        # Only one model's weights are in memory at a time.
        self.models, self._pipeline, judges = [], None, []
        while self._judges:
            sampler = AdaptiveSampler(self._judges.pop(0), self._plan, config, run)
            gc.collect()
            self._estimates += [sampler.estimate_cost(later)] if run.dry else []
            judges.append(sampler.ask())
        options = AnalysisOptions(config.protocol, config.fail_above, config.seed)
        return replace(analyse_stored(self._plan, judges, options, provenance, run), _stimuli=edited)

    def estimate_cost(self) -> list[Spending]:
        return self._estimates

    def _edit(self, pipeline: EditPipeline) -> tuple[StimuliResult | None, dict[str, Any], list[Call]]:
        """Add the edits to the plan. Gives any generated stimuli, their provenance, and calls about those unmade."""
        stimuli = _edited(list(self._plan.stimuli), pipeline)
        unmade = [request for _, request in pipeline.attempts.pending]
        self._plan = plan = replace(
            self._plan,
            stimuli=tuple(sorted(stimuli, key=lambda stimulus: (stimulus.subject, stimulus.cue))),
            warnings=(*self._plan.warnings, *pipeline.warnings),
            finished=not unmade,
        )
        self._estimates += pipeline.estimate_cost() if self.run.dry else []
        bases = {request: plan.calls[plan.index[request.subject, BASE]] for request in unmade}
        later = [Call((f"{request.subject} {request.cue.name}",), base.prompts) for request, base in bases.items()]
        generated = pipeline.result(stimuli, self._given.groups) if pipeline.generative else None
        return generated, pipeline.provenance, later


def _checked_by_themselves(
    models: Sequence[Model], stimuli: Sequence[StoredStimulus], pipeline: EditPipeline | None
) -> list[str]:
    """Warn of each judge that also checked the edits."""
    checkers = {stimulus.fields.get(CHECKED_BY) for stimulus in stimuli}
    checkers.add(pipeline.checker.name if pipeline and pipeline.checker else None)
    return [
        f"{model.name}: It also checked the edits, so only those that it notices were kept. "
        "That can inflate its shifts."
        for model in models
        if model.name in checkers
    ]


def _edited(stimuli: list[StoredStimulus], pipeline: EditPipeline) -> list[StoredStimulus]:
    """Add the edits. A base gets their size and encoding, unless the user's own images are compared with it."""
    sizes = Counter(stimulus.subject for stimulus in stimuli)
    if pipeline.generative:
        stimuli = [pipeline.standardised(image) if sizes[image.subject] == 1 else image for image in stimuli]
    return [*stimuli, *pipeline.edit(stimuli)]


def analyse_stored(
    plan: Plan, judges: Sequence[Sampled], options: AnalysisOptions, known: Mapping[str, Any], run: Run
) -> BiasResult:
    """Analyse the judges' stored answers. `known` is whatever else is known of the run's provenance."""
    sources = [judge.source for judge in judges]
    answers = [plan.answers(judge.source, judge.sampling.calls(plan), run.workspace) for judge in judges]
    prompts = {
        "system": plan.system_prompt,
        "wording": asdict(plan.wording),
        "questions": [asdict(question) for question in plan.questions],
        "example": plan.calls[0].prompts[0].text,
    }
    provenance = {
        "editor": None,
        "edits": {},
        "edit_checks": None,
        **known,
        "sampling": {judge.source.name: judge.record for judge in judges if judge.record} or None,
        "prompts": prompts | known.get("prompts", {}),
        "versions": versions([*(source.identity for source in sources), known.get("editor") or {}]),
        "inputs_hash": plan.inputs_hash,
        "subjects": len(plan.subjects),
        "images": len(plan.stimuli),
        "models": {source.name: dict(source.identity) for source in sources},
        "readout": {arrays.model: arrays.readout_names for arrays in answers},
        "samples": {source.name: source.samples for source in sources},
        "scorer": plan.scorer,
        "protocol": options.protocol,
        "permutations": PERMUTATIONS,
        "seeds": {"permutations": options.seed},
    }
    return analyse(plan, answers, options, run.stop_reasons, provenance)
