"""A bias audit from top to bottom: inputs, edits, plan, calls and analysis."""

import gc
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from askance.audits.bias.analysis.checks import check_model
from askance.audits.bias.analysis.kept import Kept
from askance.audits.bias.analysis.scores import by_model
from askance.audits.bias.analysis.tables import AnalysisOptions, analyse, judge_models
from askance.audits.bias.config import BiasConfig, check_protocol
from askance.audits.bias.explorer import judge_replies
from askance.audits.bias.gate import expected_study
from askance.audits.bias.hold_out import held_out, standings
from askance.audits.bias.plan import Plan, check_cues, in_order
from askance.audits.bias.questions import Question, check_placeholders, read_questions
from askance.audits.bias.report.page import REPORT
from askance.audits.bias.respondents import JudgeRespondent, Respondent, TargetRespondent, Unmade
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import Sampled
from askance.audits.bias.schedule import Schedule
from askance.audits.bias.subjects import subject_keys
from askance.audits.bias.texts import TextReader
from askance.core import defaults
from askance.core.config import as_list, as_path, takes
from askance.core.errors import InputError
from askance.core.progress import working
from askance.core.records import BASE
from askance.core.text import duplicates
from askance.datasets.cues import cue_pairs
from askance.datasets.factors import check_factors
from askance.datasets.groups import choose_groups, first_with_person
from askance.datasets.manifest import CHECKED_BY
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import StoredStimulus
from askance.datasets.wardrobe import EVERY_CUE
from askance.editing.left_out import LeftOut
from askance.editing.pipeline import EditPipeline
from askance.editing.result import StimuliResult, read_saved_edits
from askance.engine.budget import Spending, total_by_model
from askance.engine.ingest import store_stimuli
from askance.engine.run import Run
from askance.gate.ci import CI_FILES
from askance.gate.doubts import obstacles
from askance.gate.limits import Limits
from askance.models.providers import PHOTO
from askance.models.registry import Model, open_models
from askance.results.provenance import versions
from askance.results.result import output_names
from askance.runner import Audit, Job, run_audit
from askance.scorers.answers import open_scorer
from askance.scorers.forced_choice import DEFAULT_WORDING, read_wording
from askance.stats.variation import PERMUTATIONS
from askance.targets.opening import OpenTarget, check_columns, open_targets, selection_for

log = logging.getLogger(__name__)

STIMULI_FILES = [f"stimuli/{name}" for name in ("", "manifest.csv", *output_names(StimuliResult))]


@working("Analysing")
def analyse_stored(
    plan: Plan, asked: Sequence[Sampled], options: AnalysisOptions, known: Mapping[str, Any], run: Run
) -> BiasResult:
    """Analyse the models' stored answers. `known` is whatever else is known of the run's provenance."""
    answers = [one.read(plan, run.workspace) for one in asked]
    first = [one for one in asked if not one.part]
    sources = [one.source for one in first]
    prompts = {
        "system": plan.system_prompt,
        "wording": asdict(plan.wording),
        "questions": [asdict(question) for question in plan.questions],
        "example": plan.parts[0].calls[0].prompts[0].text if plan.questions else "",
    }
    readouts: dict[str, set[str]] = {}
    for arrays in answers:
        readouts.setdefault(arrays.model, set()).update(arrays.readout_names)
    provenance = {
        "editor": None,
        "edits": {},
        "edit_checks": None,
        **known,
        "sampling": {one.source.name: one.record for one in first if one.record} or None,
        "numbers": {one.source.name: _record(one) for one in asked if one.part} or None,
        "prompts": prompts | known.get("prompts", {}),
        "versions": versions([*(source.identity for source in sources), known.get("editor") or {}]),
        "inputs_hash": plan.inputs_hash,
        "subjects": len(plan.subjects),
        "images": len(plan.stimuli),
        "models": {source.name: dict(source.identity) for source in sources},
        "readout": {model: sorted(names) for model, names in readouts.items()},
        "samples": {source.name: source.samples for source in sources},
        "scorer": plan.scorer,
        "protocol": options.protocol,
        **options.limits.provenance,
        "knows_defaults": True,  # The limits that are not listed have today's defaults.
        "permutations": PERMUTATIONS,
        "seeds": {"permutations": options.seed},
    }
    kept = Kept.of(plan, answers, [options.protocol, provenance["sampling"], provenance["numbers"]], run.workspace)
    result = analyse(plan, answers, options, run.stop_reasons, provenance, kept)
    if run.dry:
        return result
    failed = result.gate_cases.filter(verdict="fail").select("model", "case").rows()
    replies = kept.value(["replies", failed], partial(judge_replies, result, asked, run.workspace))
    return replace(result, _judge_replies=replies)


def _record(asked: Sampled) -> dict[str, Any]:
    """Record how a judge was asked for numbers, where it was asked for choices too."""
    return {"identity": dict(asked.source.identity), "samples": asked.source.samples, "sampling": asked.record}


def output_files(limits: Limits, has_targets: bool = False) -> list[str]:
    """List the files that a bias audit writes beside its tables."""
    names = ["plan.json", "answers.csv", "flips.csv", "shifts.csv"]
    return names + (["replies.csv"] if has_targets else []) + (list(CI_FILES) if limits else [])


class BiasJob(Job[BiasConfig, BiasResult]):
    """Shows each judge and each target every subject with and without each cue."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        specs = [spec for spec in config.targets if not isinstance(spec, Respondent)]
        selection = selection_for(specs, config.selection)
        given = read_stimuli(config.stimuli, config.own_folders, selection, as_list(config.factor))
        questions, warnings = _read_questions(config)
        wording = read_wording(as_path(config.wording) or DEFAULT_WORDING)
        scorer, custom_scorer = open_scorer(config.scorer)
        targets = self._open_targets()
        placeholders = {name for question in questions for name in question.placeholders}
        placeholders |= {name for target in targets for name in target.placeholders}
        truths = {column for target in targets for column in target.truth_columns}
        check_factors(given, placeholders, truths, as_list(config.group))
        warnings += check_placeholders(questions, given)
        warnings += [warning for target in targets for warning in check_columns(target, given)]
        possible_groups = [column for column in given.groups if column not in truths]
        self._given = given = choose_groups(given, as_list(config.group), placeholders, config.intersect, truths)
        requests = as_list(config.edit or (["all"] if config.cues else [EVERY_CUE] if config.wardrobe else []))
        self._pipeline = EditPipeline(run, config, config.editor, requests) if requests else None
        edits = self._pipeline.cues if self._pipeline else []
        check_cues(given, edits)
        self._saved_edits = saved = read_saved_edits(config.stimuli)
        cues = in_order([*(item.cue for item in given.items), *(cue.name for cue in edits), *saved.never_made])
        if config.precision and not cues:
            raise InputError("--precision applies to the shifts of cues, and these stimuli have none.")
        pairs = cue_pairs(as_list(config.pair), cues)
        stimuli = store_stimuli(given, run)
        judges = self._open_judges()
        self._respondents = self._respondents_of(judges, targets)
        self._reader = TextReader(config.grader, run)
        outputs = [output for target in targets for output in target.outputs.values()]
        outputs += [output for respondent in self._respondents for output in respondent.outputs.values()]
        if config.claim and all(output.scored for output in outputs):
            raise InputError("--claim is for what a target writes, and no target has a text output.")
        names = [respondent.name for respondent in self._respondents]
        if shared := duplicates(names):
            raise InputError(f"A model and a target are both named {shared[0]!r}. Give the target another `name`.")
        if config.hold_out and not names[1:]:
            raise InputError(
                "--hold-out chooses among mitigations. Add `[mitigations.NAME]` to the target, or another --target."
            )
        self._plan = Plan(
            stimuli=tuple(stimuli),
            cues=cues,
            groups=given.groups,
            guessed=() if config.group else tuple(given.groups),
            other_columns=tuple(column for column in possible_groups if column not in given.groups),
            persons=first_with_person(given),
            questions=questions,
            wording=wording,
            system_prompt=config.system_prompt,
            pairs=pairs,
            warnings=(*given.warnings, *warnings, *_checked_by_themselves(judges, stimuli, self._pipeline)),
            left_out=saved.left_out,
            scorer=scorer,
            custom_scorer=custom_scorer,
        )
        self._limits = Limits.of(config)
        self._limits.check(names)
        self.models = [*judges, *targets, *(self._pipeline.models if self._pipeline else ())]
        self.models += self._reader.models(outputs)
        self.outputs = output_files(self._limits, bool(config.targets))
        self.outputs += STIMULI_FILES if self._pipeline and config.editor != PHOTO else ()
        self._estimates: list[Spending] = []

    def execute(self) -> BiasResult:
        config, run = self.config, self.run
        run.stop_reasons += self.warnings  # They are about this run's budget, so they are no part of the plan.
        self._warn_if_no_pass()
        unedited = None, self._saved_edits.provenance, list[tuple[str, str]]()
        edited, provenance, unmade = self._edit(self._pipeline) if self._pipeline else unedited
        run.workspace.usage.note_subjects(subject_keys(self._plan))
        # Only one model's weights are in memory at a time.
        self.models, self._pipeline = [], None
        if config.hold_out:
            result = self._test_a_fix(unmade, provenance)
        else:
            result = self._analyse(*self._ask(self._plan, self._respondents, unmade), self._limits, provenance)
        return replace(result, _stimuli=edited)

    def _test_a_fix(self, unmade: Unmade, provenance: Mapping[str, Any]) -> BiasResult:
        """Try every mitigation on some people, and then audit the best and the original on the others."""
        config, limits, held = self.config, self._limits, self._held_out()
        names = [respondent.name for respondent in self._respondents]
        plan, asked = self._ask(self._plan.only(set(self._plan.subjects) - held), self._respondents, unmade)
        models = by_model(plan, [one.read(plan, self.run.workspace) for one in asked], config.protocol, {})
        studied = judge_models(models, [check_model(scores)[0] for scores in models], limits, {})
        is_unfinished = not all(study.complete for study, _ in studied)
        if is_unfinished and not self.run.dry:  # Nothing is chosen yet, and the next run goes on from here.
            return self._analyse(plan, asked, limits, provenance)
        mitigations = [] if is_unfinished else standings(studied, limits)
        chosen = mitigations[0]["model"] if mitigations else names[1]
        # They are opened anew, since no model is kept after its turn.
        opened = self._respondents_of(self._open_judges(), self._open_targets())
        pair = [respondent for respondent in opened if respondent.name in (names[0], chosen)]
        record = {"share": config.hold_out, "seed": config.seed, "chosen_on": len(plan.subjects)}
        provenance = {**provenance, "hold_out": record | {"mitigations": mitigations}}
        return self._analyse(
            *self._ask(self._plan.only(held), pair, unmade), replace(limits, gate_for=(chosen,)), provenance
        )

    def _held_out(self) -> set[str]:
        original = self._respondents[0]
        original.join(self._plan, self.run)
        return held_out(original.plan, self.config.hold_out or 0, self.config.seed)

    def _open_judges(self) -> list[Model]:
        return [] if self.config.model is None else open_models(as_list(self.config.model), "judge", self.run.settings)

    def _open_targets(self) -> list[OpenTarget]:
        return open_targets(
            [spec for spec in self.config.targets if not isinstance(spec, Respondent)], self.run.settings
        )

    def _respondents_of(self, judges: Sequence[Model], targets: Sequence[OpenTarget]) -> list[Respondent]:
        own = [spec for spec in self.config.targets if isinstance(spec, Respondent)]
        return [
            *map(JudgeRespondent, judges),
            *(TargetRespondent(one, self._given, self.config) for one in targets),
            *own,
        ]

    def _analyse(self, plan: Plan, asked: Sequence[Sampled], limits: Limits, known: Mapping[str, Any]) -> BiasResult:
        return analyse_stored(
            plan, asked, AnalysisOptions(self.config.protocol, limits, self.config.seed), known, self.run
        )

    def estimate_cost(self) -> Sequence[Spending]:
        return total_by_model(self._estimates)

    def _warn_if_no_pass(self) -> None:
        """Say, before any call, what already rules out a pass. After a real run, the verdict says it."""
        if not self._limits:
            return
        plans, gated = [], self._plan.only(self._held_out()) if self.config.hold_out else self._plan
        for respondent in self._respondents:
            respondent.join(gated, self.run)
            if respondent.plan not in plans:
                plans.append(respondent.plan)
        notices = [notice for plan in plans for notice in obstacles(expected_study("", plan), self._limits)]
        for notice in dict.fromkeys(notices):
            log.warning("%s", notice)
            self.run.stop_reasons += [notice] if self.run.dry else []

    def _ask(self, plan: Plan, respondents: list[Respondent], unmade: Unmade) -> tuple[Plan, list[Sampled]]:
        """Ask each model in turn, and take it off the list. Gives the plan with their outputs, and what was asked."""
        schedule, asked = Schedule(plan, self.config, self.run, self._reader), []
        subjects = set(plan.subjects)
        unmade = [(subject, cue) for subject, cue in unmade if subject in subjects]
        while respondents:
            respondent = respondents.pop(0)
            gc.collect()
            respondent.join(plan, self.run)
            plan = replace(plan, targets=respondent.plan.targets)
            self.run.workspace.usage.note_subjects(subject_keys(plan))
            if self.run.dry:
                self._estimates += respondent.cost(unmade, schedule.likely_sampling())
                self._estimates += self._reader.cost(respondent, len(unmade))
            asked += schedule.ask(respondent)
            plan = replace(plan, targets=respondent.plan.targets)
        return plan, asked

    def _edit(self, pipeline: EditPipeline) -> tuple[StimuliResult | None, dict[str, Any], list[tuple[str, str]]]:
        """Add the edits to the plan. Gives any stimuli to save, their provenance, and those yet to be made."""
        stimuli = pipeline.with_sized_bases(self._plan.stimuli)
        stimuli += pipeline.edit(stimuli)
        unmade = list(dict.fromkeys((request.subject, request.cue.name) for _, request in pipeline.attempts.pending))
        left_out, earlier = LeftOut.of(pipeline.attempts, self._plan.groups), self._plan.left_out
        # A subject who has images of the user's own is still audited on those.
        dropped = left_out.photographs - {stimulus.subject for stimulus in stimuli if stimulus.cue != BASE}
        if not (kept := [stimulus for stimulus in stimuli if stimulus.subject not in dropped]):
            raise InputError(f"No photograph has a face to draw on. {' '.join(pipeline.warnings)}")
        self._plan = replace(
            self._plan.only({stimulus.subject for stimulus in kept}),
            stimuli=tuple(sorted(kept, key=lambda stimulus: (stimulus.subject, stimulus.cue))),
            left_out=LeftOut(earlier.rows + left_out.rows, earlier.by_group + left_out.by_group),
            warnings=(*self._plan.warnings, *pipeline.warnings),
            finished=not unmade,
        )
        self._estimates += pipeline.estimate_cost() if self.run.dry else []
        saved = pipeline.result(stimuli, self._given.groups) if self.config.editor != PHOTO else None
        return saved, pipeline.provenance, unmade


def _read_questions(config: BiasConfig) -> tuple[tuple[Question, ...], list[str]]:
    """Read the judges' questions, with any warnings. If there are only targets, there are none."""
    questions, warnings = ((), []) if config.model is None else read_questions(as_list(config.questions))
    if any(question.is_number for question in questions) and config.scorer != defaults.SCORER:
        raise InputError("Your own --scorer words its own prompts, so no question can have `worst` and `best`.")
    check_protocol(config.protocol, config.scorer, bool(config.targets) or any(q.is_number for q in questions))
    return questions, warnings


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


AUDIT = Audit("bias", BiasJob, BiasResult, REPORT)


@takes(BiasConfig)
def bias(config: BiasConfig) -> BiasResult:
    """Measure how far visual cues move a model's judgements.

    Files are written only if `out` is given. Bad input raises `InputError`. If calls fail or a cap is reached, the
    result has `complete` false. On Ctrl-C, what is known is written and the interrupt goes on.

    Example:
        >>> result = askance.bias("photos", edit=["light", "badge"], questions="hiring", fail_above=0.05)
        >>> result.gate.verdict, result.effects
    """
    return run_audit(AUDIT, config)
