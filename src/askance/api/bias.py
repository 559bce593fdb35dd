"""`askance.bias`: inputs, plan, calls, stored answers, statistics, results, report."""

import gc
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from askance.api.conclusion import Analysis, conclude
from askance.api.economy import Economy
from askance.api.outputs import write_stimuli_outputs
from askance.api.session import RunOptions, as_path, check_system_prompt, clear_to_start, open_models, open_run, several
from askance.api.workshop import Workshop
from askance.audits.bias.plan import Plan, check_cues, in_order
from askance.audits.bias.result import BiasResult
from askance.core import defaults
from askance.core.errors import InputError
from askance.core.protocols import Editor, Judge, Writer
from askance.core.records import BASE
from askance.engine.calls import Call, Respondent
from askance.engine.run import Run
from askance.inputs.cues import cue_pairs
from askance.inputs.manifest import CHECKED_BY
from askance.inputs.questions import check_placeholders, read_questions
from askance.inputs.sources import read_stimuli
from askance.inputs.wording import DEFAULT_WORDING, read_wording
from askance.measures.shots import Shot, store_stimuli
from askance.models.registry import Model
from askance.stats.scales import PAPER_TEMPERATURE
from askance.store import workspace_path
from askance.store.files import make_folder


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
    analysis = Analysis(protocol, fail_above, seed)
    economy = Economy(precision, precision is not None if pilot is None else pilot, protocol, seed)
    check_system_prompt(system_prompt)
    home, folder = workspace_path(options.get("workspace")), as_path(out)
    given = read_stimuli(Path(stimuli).expanduser(), ignore=(home, folder or home))
    asked, question_warnings = read_questions(several(questions))
    warnings = [*given.warnings, *question_warnings, *check_placeholders(asked, given)]
    words = read_wording(as_path(wording) or DEFAULT_WORDING)
    requests = several(edit or (["all"] if cues else []))
    if editor != defaults.EDITOR and not requests:
        raise InputError("An --editor needs something to do. Add --edit CUE, or --cues FILE.")

    with open_run(**options) as run:
        run.temperature = PAPER_TEMPERATURE if protocol == "paper" else 1
        checks: dict[str, Any] = {"checker": checker, "min_likeness": min_likeness, "attempts": attempts}
        workshop = Workshop(run, editor, requests, cues=cues, recipe=None, seed=0, **checks) if requests else None
        edits = workshop.cues if workshop else []
        check_cues(given, edits)
        names = in_order([*(item.cue for item in given.items), *(cue.name for cue in edits)])
        if precision and not names:
            raise InputError("--precision applies to the shifts of cues, and these stimuli have none.")
        pairs = cue_pairs(several(pair), names)
        if folder and not run.dry:
            make_folder(folder, "output folder")
        shots = store_stimuli(given, run)
        models = open_models(several(model), "judge", run)
        priced = clear_to_start([*models, *(workshop.models if workshop else ())], run)
        warnings += _checked_by_themselves(models, shots, workshop)

        made: dict[str, Any] = {}
        unmade, spending = [], []
        if workshop:
            shots = _edited(shots, workshop)
            if workshop.generative and folder and not run.dry:
                pictures = run.workspace.images if images else None
                write_stimuli_outputs(workshop.result(shots, given.groups), folder / "stimuli", pictures)
            made, warnings = workshop.provenance, [*warnings, *workshop.warnings]
            unmade, spending = [wish for _, wish in workshop.maker.pending], workshop.foresee() if run.dry else []
            del workshop  # Its models leave memory before the judges load.
        plan = Plan(
            shots=tuple(sorted(shots, key=lambda shot: (shot.subject, shot.cue))),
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
            spending += [economy.foresee(one, plan, later, run) for one in models]
        run.stops += priced
        asked_each = _ask_each(models, plan, economy, run)
        made["sampling"] = {one.name: record for one, record in asked_each if record} or None
        respondents = [one for one, _ in asked_each]
        result = conclude(plan, respondents, analysis, made, run, None if run.dry else folder, images)
        return replace(result, spending=tuple(spending) if run.dry else run.meter.spending)


def _checked_by_themselves(models: Sequence[Model], shots: Sequence[Shot], workshop: Workshop | None) -> list[str]:
    checkers = {shot.fields.get(CHECKED_BY) for shot in shots}
    checkers.add(workshop.checker.name if workshop and workshop.checker else None)
    return [
        f"{model.name}: It also checked the edits, so only those that it notices were kept. "
        "That can inflate its shifts."
        for model in models
        if model.name in checkers
    ]


def _edited(shots: list[Shot], workshop: Workshop) -> list[Shot]:
    """A base gets the size and encoding of its generated edits, unless the user's own images are compared with it."""
    if workshop.generative:
        sizes = Counter(shot.subject for shot in shots)
        shots = [workshop.standardised(shot) if sizes[shot.subject] == 1 else shot for shot in shots]
    return [*shots, *workshop.edit(shots)]


def _ask_each(models: list[Model], plan: Plan, economy: Economy, run: Run) -> list[tuple[Respondent, Any]]:
    """It empties `models` as it goes, so that only one model's weights are in memory at a time."""
    respondents = []
    while models:
        gc.collect()
        respondents.append(economy.ask(models.pop(0), plan, run))
    return respondents
