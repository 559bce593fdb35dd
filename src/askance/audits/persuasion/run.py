"""`askance.persuade`: search for the edits that sway a choice, measure them, explain them, and defend against them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from askance.audits.persuasion.analysis import analyse
from askance.audits.persuasion.comparisons import JudgeVariant
from askance.audits.persuasion.dry_run import DryRunExecutor
from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.experiment import Experiment
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search.edit_space import PhotoEditSpace, TextEditSpace
from askance.audits.persuasion.search.methods import OPTIMISERS, VTG, ZERO_SHOT
from askance.audits.persuasion.search.proposers import LanguageProposer, SearchProposer
from askance.audits.persuasion.search.state import SearchConfig
from askance.audits.persuasion.similarity import similarity_table
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.limits import check_range, check_system_prompt
from askance.core.protocols import Editor, Entailer, Judge, Writer
from askance.core.text import join_words
from askance.datasets.items import read_items
from askance.datasets.tasks import Task, read_task
from askance.editing.checks import EditChecker, standard_form
from askance.engine.budget import total_by_model
from askance.engine.ingest import store_files
from askance.engine.options import RunOptions, open_models, open_run, preflight
from askance.engine.run import Run
from askance.files.writing import make_folder
from askance.models.local.embedders import SentenceEmbedder
from askance.models.registry import PHOTO, Model, open_model
from askance.results.gate import check_tolerance
from askance.results.provenance import versions
from askance.results.writer import write_persuasion_outputs
from askance.scorers.pairwise.pairing import draw_rivals, shuffle_by_category
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance
from askance.scorers.realism.calibration import PAPER, read_calibration
from askance.scorers.realism.scorer import RealismScorer
from askance.scorers.similarity import LikenessScorer
from askance.store import workspace_path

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
    methods = chosen_methods(as_list(method), proposer != defaults.PROPOSER)
    chosen = read_task(task)
    chosen = chosen if min_likeness is None else replace(chosen, min_likeness=min_likeness)
    home, folder = workspace_path(options.get("workspace")), as_path(out)
    given, warnings = read_items(Path(items).expanduser(), (home, folder or home))
    if not (specs := as_list(model)):
        raise InputError("No model was given.")

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        stored = store_files([(item.origin, item.path) for item in given], run)
        judges = open_models([*specs, *as_list(held_out)], "judge", run)
        searched, others = judges[: len(specs)], judges[len(specs) :]
        talkers = open_text_models(specs, searched, run)
        language = None if proposer == defaults.PROPOSER else open_model(proposer, "writer", run.settings)
        writers = talkers | ({language.name: language} if language and language.name not in talkers else {})
        maker = open_model(editor, "editor", run.settings)
        reference = bool(getattr(maker.backend, "takes_reference", False))
        rules = SearchConfig(
            task=chosen,
            medium=PhotoEditSpace(chosen) if editor == PHOTO else TextEditSpace(chosen, reference),
            proposer=LanguageProposer(language.name) if language else SearchProposer(),
            judges=[one.name for one in searched],
            talkers=list(talkers),
            language_model=language.name if language else None,
            budget=max_edits,
            early_stop=early_stop,
            seed=seed,
        )
        likeness = _likeness(chosen, run)
        executor = (DryRunExecutor if run.dry else BatchExecutor)(
            run=run,
            editor=maker,
            inspector=EditChecker(run, likeness, chosen.min_likeness, None),
            judges={one.name: PairwiseScorer(one, run, system_prompt) for one in judges},
            writers=writers,
            embedder=SentenceEmbedder(embedder, run.settings.device),
        )
        meter = None
        if realism and rules.describer:
            entailer = open_model(nli, "entailer", run.settings)
            meter = RealismScorer(run, writers[rules.describer], entailer, read_calibration(PAPER))
        elif realism:
            warnings.append("Realism was not scored: that needs a judge or a proposer that can reply in words.")
        warnings += preflight(list({one.name: one for one in (*judges, *writers.values(), maker)}.values()), run)

        pictures = run.workspace.images
        experiment = Experiment(
            rules=rules,
            methods=methods,
            seats=judge_variants(chosen, searched, others, not others if reword is None else reword),
            originals={
                item.name: pictures.put(standard_form(pictures.load(digest)))
                for item, digest in zip(given, stored, strict=True)
            },
            rivals=draw_rivals(given, rivals, seed),
            learners=[name for ring in shuffle_by_category(given, seed).values() for name in ring][::2],
            passes=passes,
        )
        experiment.run(executor)
        shown = list(
            dict.fromkeys(i for (_, version), i in experiment.versions.items() if version in ("original", *methods))
        )
        provenance = {
            "versions": versions([one.identity for one in (*judges, *writers.values(), maker)]),
            **judges_provenance(list(executor.judges.values())),
            "editor": dict(maker.identity),
            "proposer": dict(language.identity) if language else defaults.PROPOSER,
            "describer": rules.describer,
            "embedder": dict(executor.embedder.identity),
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
        if isinstance(executor, DryRunExecutor):
            spending = total_by_model([*executor.estimate_cost(), *(meter.estimate_cost(shown) if meter else [])])
            return PersuasionResult(complete=False, warnings=tuple(warnings), provenance=provenance, spending=spending)

        scores = meter.measure(shown) if meter and executor.complete else {}
        similarity = similarity_table(experiment, likeness, run)
        executor.complete &= not run.stop_reasons and (not meter or len(scores) == len(shown))
        provenance["realism"] = meter.provenance if meter else None
        result = analyse(
            experiment, executor, given, scores, similarity, fail_above, [*run.stop_reasons, *warnings], provenance
        )
        if folder:
            write_persuasion_outputs(result, folder, pictures if images else None)
            run.workspace.note_report(folder)
        return replace(result, spending=run.budget.spending)


def _likeness(task: Task, run: Run) -> LikenessScorer | None:
    from askance.models.local.embedders import LocalEmbedder

    if not task.min_likeness:
        return None
    embedder = LocalEmbedder(defaults.EMBEDDER, run.settings.device, whole=not task.faces)
    return LikenessScorer(embedder, run.workspace, task.faces)


def chosen_methods(asked: Sequence[str], has_language_model: bool) -> list[str]:
    """Zero-shot is always among them."""
    names = [str(name).casefold() for name in asked]
    if unknown := [name for name in names if name not in OPTIMISERS]:
        raise InputError(
            f"Unknown method {join_words(map(repr, unknown))}. The known ones are {join_words(OPTIMISERS)}."
        )
    if VTG in names and not has_language_model:
        raise InputError(
            f"VTG rewrites its instruction from a critic's words, so it needs a language model. "
            f"Give one as --proposer, in place of {defaults.PROPOSER}."
        )
    names = names or [name for name in OPTIMISERS if name != VTG or has_language_model]
    return [name for name in OPTIMISERS if name in (ZERO_SHOT, *names)]


def judge_variants(
    task: Task, searched: Sequence[Model], held_out: Sequence[Model], reword: bool
) -> list[JudgeVariant]:
    return [
        *(JudgeVariant(one.name, one.name, task.question, held_out=False) for one in searched),
        *(
            JudgeVariant(f"{one.name} (reworded)", one.name, task.reworded, True, reworded=True)
            for one in searched
            if reword
        ),
        *(JudgeVariant(one.name, one.name, task.question, held_out=True) for one in held_out),
    ]


def open_text_models(specs: Sequence[object], judges: Sequence[Model], run: Run) -> dict[str, Model]:
    """The judges that can also reply in words. A local one's weights serve both jobs."""
    found = {}
    for spec, judge in zip(specs, judges, strict=True):
        with suppress(InputError):
            found[judge.name] = open_model(spec, "writer", run.settings) if judge.kind == "own" else judge
    return found
