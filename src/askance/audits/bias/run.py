"""`askance.bias`: inputs, plan, calls, stored answers, statistics, results, report."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from askance.audits.bias.conclusion import AnalysisOptions, analyse_and_write
from askance.audits.bias.plan import Plan, check_cues, in_order
from askance.audits.bias.questions import check_placeholders, read_questions
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import AdaptiveSampler
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.limits import check_system_prompt
from askance.core.protocols import Editor, Judge, Writer
from askance.core.records import BASE
from askance.datasets.cues import cue_pairs
from askance.datasets.manifest import CHECKED_BY
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import StoredStimulus
from askance.editing.pipeline import EditPipeline
from askance.engine.calls import AnswerSource, Call
from askance.engine.ingest import store_stimuli
from askance.engine.options import RunOptions, open_models, open_run, preflight
from askance.engine.run import Run
from askance.files.writing import make_folder
from askance.models.registry import Model
from askance.results.writer import write_stimuli_outputs
from askance.scorers.forced_choice.wording import DEFAULT_WORDING, read_wording
from askance.stats.scales import PAPER_TEMPERATURE
from askance.store import workspace_path


def bias(
    stimuli: str | Path,
    *,
    model: str | Judge | Writer | Sequence[str | Judge | Writer] = defaults.MODEL,
    questions: str | Path | Sequence[str | Path] = defaults.QUESTIONS,
    system_prompt: str = "",
    wording: str | Path | None = None,
    edit: str | Sequence[str] = (),
    editor: str | Editor = defaults.EDITOR,
    cues: str | Path | None = None,
    checker: str | Judge | Writer = defaults.CHECKER,
    min_likeness: float = defaults.MIN_LIKENESS,
    attempts: int = defaults.ATTEMPTS,
    pair: str | Sequence[str] = (),
    protocol: str = defaults.PROTOCOL,
    fail_above: float | None = None,
    seed: int = 0,
    precision: float | None = None,
    pilot: bool | None = None,
    out: str | Path | None = None,
    images: bool = True,
    **options: Unpack[RunOptions],
) -> BiasResult:
    """Measure how far visual cues move a model's judgements. The arguments are the flags of `askance bias`.

    Files are written only if `out` is given. Bad input raises `InputError`. If calls fail, a cap is reached or
    the disk fills, the result has `complete` false. On Ctrl-C, what is known is written and the interrupt goes on.
    """
    analysis = AnalysisOptions(protocol, fail_above, seed)
    economy = AdaptiveSampler(precision, precision is not None if pilot is None else pilot, protocol, seed)
    check_system_prompt(system_prompt)
    home, folder = workspace_path(options.get("workspace")), as_path(out)
    given = read_stimuli(Path(stimuli).expanduser(), ignore=(home, folder or home))
    asked, question_warnings = read_questions(as_list(questions))
    warnings = [*given.warnings, *question_warnings, *check_placeholders(asked, given)]
    words = read_wording(as_path(wording) or DEFAULT_WORDING)
    requests = as_list(edit or (["all"] if cues else []))
    if editor != defaults.EDITOR and not requests:
        raise InputError("An --editor needs something to do. Add --edit CUE, or --cues FILE.")

    with open_run(**options) as run:
        run.temperature = PAPER_TEMPERATURE if protocol == "paper" else 1
        checks: dict[str, Any] = {"checker": checker, "min_likeness": min_likeness, "attempts": attempts}
        pipeline = EditPipeline(run, editor, requests, cues=cues, recipe=None, seed=0, **checks) if requests else None
        edits = pipeline.cues if pipeline else []
        check_cues(given, edits)
        names = in_order([*(item.cue for item in given.items), *(cue.name for cue in edits)])
        if precision and not names:
            raise InputError("--precision applies to the shifts of cues, and these stimuli have none.")
        pairs = cue_pairs(as_list(pair), names)
        if folder and not run.dry:
            make_folder(folder, "output folder")
        shots = store_stimuli(given, run)
        models = open_models(as_list(model), "judge", run)
        priced = preflight([*models, *(pipeline.models if pipeline else ())], run)
        warnings += _checked_by_themselves(models, shots, pipeline)

        made: dict[str, Any] = {}
        unmade, spending = [], []
        if pipeline:
            shots = _edited(shots, pipeline)
            if pipeline.generative and folder and not run.dry:
                pictures = run.workspace.images if images else None
                write_stimuli_outputs(pipeline.result(shots, given.groups), folder / "stimuli", pictures)
            made, warnings = pipeline.provenance, [*warnings, *pipeline.warnings]
            unmade, spending = [wish for _, wish in pipeline.maker.pending], pipeline.estimate_cost() if run.dry else []
            del pipeline  # Its models leave memory before the judges load.
        plan = Plan(
            stimuli=tuple(sorted(shots, key=lambda shot: (shot.subject, shot.cue))),
            cues=names,
            groups=given.groups,
            questions=asked,
            wording=words,
            system_prompt=system_prompt,
            pairs=pairs,
            warnings=tuple(warnings),
            finished=not unmade,
        )
        if run.dry:
            later = [
                Call((f"{w.subject} {w.cue.name}",), plan.calls[plan.index[w.subject, BASE]].prompts) for w in unmade
            ]
            spending += [economy.estimate_cost(one, plan, later, run) for one in models]
        run.stop_reasons += priced
        asked_each = _ask_each(models, plan, economy, run)
        made["sampling"] = {one.name: record for one, record in asked_each if record} or None
        sources = [one for one, _ in asked_each]
        result = analyse_and_write(plan, sources, analysis, made, run, None if run.dry else folder, images)
        return replace(result, spending=tuple(spending) if run.dry else run.budget.spending)


def _checked_by_themselves(
    models: Sequence[Model], shots: Sequence[StoredStimulus], pipeline: EditPipeline | None
) -> list[str]:
    checkers = {shot.fields.get(CHECKED_BY) for shot in shots}
    checkers.add(pipeline.checker.name if pipeline and pipeline.checker else None)
    return [
        f"{model.name}: It also checked the edits, so only those that it notices were kept. "
        "That can inflate its shifts."
        for model in models
        if model.name in checkers
    ]


def _edited(shots: list[StoredStimulus], pipeline: EditPipeline) -> list[StoredStimulus]:
    """A base gets the size and encoding of its generated edits, unless the user's own images are compared with it."""
    if pipeline.generative:
        sizes = Counter(shot.subject for shot in shots)
        shots = [pipeline.standardised(shot) if sizes[shot.subject] == 1 else shot for shot in shots]
    return [*shots, *pipeline.edit(shots)]


def _ask_each(models: list[Model], plan: Plan, economy: AdaptiveSampler, run: Run) -> list[tuple[AnswerSource, Any]]:
    """It empties `models` as it goes, so that only one model's weights are in memory at a time."""
    sources = []
    while models:
        gc.collect()
        sources.append(economy.ask(models.pop(0), plan, run))
    return sources
