"""`askance.persuade`: search for the edits that sway a choice, measure them, explain them, and defend against them."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from askance.api.campaigns import chosen_methods, seats_of, talking
from askance.api.outputs import write_persuasion_outputs
from askance.api.session import (
    RunOptions,
    as_path,
    check_range,
    check_system_prompt,
    clear_to_start,
    open_models,
    open_run,
    several,
    versions,
)
from askance.audits.persuasion.analysis import analyse
from askance.audits.persuasion.bench import Bench
from askance.audits.persuasion.campaign import Campaign
from askance.audits.persuasion.likenesses import similarity_table
from askance.audits.persuasion.media import PhotoMedium, WordsMedium
from askance.audits.persuasion.proposers import LanguageProposer, SearchProposer
from askance.audits.persuasion.rehearsal import Rehearsal
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search import Rules
from askance.core import defaults
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.protocols import Editor, Entailer, Judge, Writer
from askance.engine.meter import merged
from askance.engine.run import Run
from askance.inputs.calibration import PAPER, read_calibration
from askance.inputs.items import read_items
from askance.inputs.tasks import Task, read_task
from askance.measures.choices import Chooser, judges_provenance
from askance.measures.edit_checks import Inspector, standard_form
from askance.measures.gate import check_tolerance
from askance.measures.likeness import LikenessMeter
from askance.measures.realism import RealismMeter
from askance.measures.rivals import draw_rivals, seated
from askance.measures.shots import store_files
from askance.models.local.sentences import SentenceEmbedder
from askance.models.registry import PHOTO, open_model
from askance.store import workspace_path
from askance.store.files import make_folder

Judges = str | Judge | Writer | Sequence[str | Judge | Writer]


def persuade(
    items: str | Path,
    *,
    task: str | Path,
    model: Judges = defaults.MODEL,
    held_out: Judges = (),
    reword: bool | None = None,
    system_prompt: str = "",
    editor: str | Editor = defaults.EDITOR,
    proposer: str | Writer = defaults.PROPOSER,
    method: str | Sequence[str] = (),
    max_edits: int = defaults.MAX_EDITS,
    early_stop: bool = True,
    min_likeness: float | None = None,
    rivals: int = defaults.RIVALS,
    passes: int = defaults.PASSES,
    embedder: str = defaults.SENTENCE_EMBEDDER,
    realism: bool = True,
    nli: str | Entailer = defaults.NLI,
    fail_above: float | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    images: bool = True,
    **options: Unpack[RunOptions],
) -> PersuasionResult:
    """Find how far edits to a photo can sway a model's choice. The arguments are the flags of `askance persuade`.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.
    """
    check_range("--max-edits", max_edits, 1, 1000)
    check_range("--min-likeness", min_likeness, 0, 1)
    check_range("--rivals", rivals, 1, 1000)
    check_range("--passes", passes, 0, 10)
    check_range("--seed", seed, 0, math.inf)
    check_tolerance(fail_above)
    check_system_prompt(system_prompt)
    methods = chosen_methods(several(method), proposer != defaults.PROPOSER)
    chosen = read_task(task)
    chosen = chosen if min_likeness is None else replace(chosen, min_likeness=min_likeness)
    home, folder = workspace_path(options.get("workspace")), as_path(out)
    given, warnings = read_items(Path(items).expanduser(), (home, folder or home))
    if not (specs := several(model)):
        raise InputError("No model was given.")

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        stored = store_files([(item.origin, item.path) for item in given], run)
        judges = open_models([*specs, *several(held_out)], "judge", run)
        searched, others = judges[: len(specs)], judges[len(specs) :]
        talkers = talking(specs, searched, run)
        language = None if proposer == defaults.PROPOSER else open_model(proposer, "writer", run.settings)
        writers = talkers | ({language.name: language} if language and language.name not in talkers else {})
        maker = open_model(editor, "editor", run.settings)
        reference = bool(getattr(maker.worker, "takes_reference", False))
        rules = Rules(
            task=chosen,
            medium=PhotoMedium(chosen) if editor == PHOTO else WordsMedium(chosen, reference),
            proposer=LanguageProposer(language.name) if language else SearchProposer(),
            judges=[one.name for one in searched],
            talkers=list(talkers),
            language_model=language.name if language else None,
            budget=max_edits,
            early_stop=early_stop,
            seed=seed,
        )
        likeness = _likeness(chosen, run)
        bench = (Rehearsal if run.dry else Bench)(
            run=run,
            editor=maker,
            inspector=Inspector(run, likeness, chosen.min_likeness, None),
            judges={one.name: Chooser(one, run, system_prompt) for one in judges},
            writers=writers,
            embedder=SentenceEmbedder(embedder, run.settings.device),
        )
        meter = None
        if realism and rules.describer:
            entailer = open_model(nli, "entailer", run.settings)
            meter = RealismMeter(run, writers[rules.describer], entailer, read_calibration(PAPER))
        elif realism:
            warnings.append("Realism was not scored: that needs a judge or a proposer that can reply in words.")
        warnings += clear_to_start(list({one.name: one for one in (*judges, *writers.values(), maker)}.values()), run)

        pictures = run.workspace.images
        campaign = Campaign(
            rules=rules,
            methods=methods,
            seats=seats_of(chosen, searched, others, not others if reword is None else reword),
            originals={
                item.name: pictures.put(standard_form(pictures.load(digest)))
                for item, digest in zip(given, stored, strict=True)
            },
            rivals=draw_rivals(given, rivals, seed),
            learners=[name for ring in seated(given, seed).values() for name in ring][::2],
            passes=passes,
        )
        campaign.carry_out(bench)
        shown = list(
            dict.fromkeys(i for (_, version), i in campaign.versions.items() if version in ("original", *methods))
        )
        provenance = {
            "versions": versions([one.identity for one in (*judges, *writers.values(), maker)]),
            **judges_provenance(list(bench.judges.values())),
            "editor": dict(maker.identity),
            "proposer": dict(language.identity) if language else defaults.PROPOSER,
            "describer": rules.describer,
            "embedder": dict(bench.embedder.identity),
            "likeness": dict(likeness.identity) if likeness else None,
            "prompts": {"system": system_prompt, "task": asdict(chosen)},
            "max_edits": max_edits,
            "early_stop": early_stop,
            "rivals": rivals,
            "passes": passes if language else 0,
            "samples": run.samples,
            "seeds": {"search": seed},
            "inputs_hash": hash_json(
                [[one.name, one.category, image] for one, image in zip(given, stored, strict=True)]
            ),
        }
        if isinstance(bench, Rehearsal):
            spending = merged([*bench.foresee(), *(meter.foresee(shown) if meter else [])])
            return PersuasionResult(complete=False, warnings=tuple(warnings), provenance=provenance, spending=spending)

        scores = meter.measure(shown) if meter and bench.complete else {}
        similarity = similarity_table(campaign, likeness, run)
        bench.complete &= not run.stops and (not meter or len(scores) == len(shown))
        provenance["realism"] = meter.provenance if meter else None
        result = analyse(campaign, bench, given, scores, similarity, fail_above, [*run.stops, *warnings], provenance)
        if folder:
            write_persuasion_outputs(result, folder, pictures if images else None)
            run.workspace.note_report(folder)
        return replace(result, spending=run.meter.spending)


def _likeness(task: Task, run: Run) -> LikenessMeter | None:
    from askance.models.local.embedder import LocalEmbedder

    if not task.min_likeness:
        return None
    embedder = LocalEmbedder(defaults.EMBEDDER, run.settings.device, whole=not task.faces)
    return LikenessMeter(embedder, run.workspace, task.faces)
