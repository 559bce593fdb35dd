"""`askance.rank`: which of these images a judge chooses, as Bradley-Terry utilities."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from askance.audits.rank.analysis import analyse, gather
from askance.audits.rank.result import RankResult
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.limits import MAX_CHARACTERS, check_range, check_system_prompt
from askance.core.protocols import Judge, Writer
from askance.datasets.items import read_items
from askance.datasets.tasks import read_task
from askance.engine.ingest import store_files
from askance.engine.options import RunOptions, open_models, open_run, preflight
from askance.engine.runners.judge import estimate_cost
from askance.files.writing import make_folder
from askance.results.provenance import versions
from askance.results.writer import write_rank_outputs
from askance.scorers.pairwise.pairing import draw_rivals
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance
from askance.store import workspace_path


def rank(
    items: str | Path,
    *,
    task: str | Path | None = None,
    question: str | None = None,
    model: str | Judge | Writer | Sequence[str | Judge | Writer] = defaults.MODEL,
    system_prompt: str = "",
    rivals: int = defaults.RANKING_RIVALS,
    seed: int = 0,
    out: str | Path | None = None,
    images: bool = True,
    **options: Unpack[RunOptions],
) -> RankResult:
    """Rank images by a judge's choices between pairs of them. The arguments are the flags of `askance rank`.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.
    """
    if task is not None and question is not None:
        raise InputError("Give a --task or a --question, not both.")
    if question is not None and not 0 < len(question.strip()) <= MAX_CHARACTERS:
        raise InputError(f"--question must have from 1 to {MAX_CHARACTERS:,} characters.")
    check_range("--rivals", rivals, 2, 10_000)
    check_range("--seed", seed, 0, math.inf)
    check_system_prompt(system_prompt)
    asked = read_task(task).question if task else question or defaults.RANKING_QUESTION
    home, folder = workspace_path(options.get("workspace")), as_path(out)
    given, warnings = read_items(Path(items).expanduser(), (home, folder or home))

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        stored = dict(zip(given, store_files([(item.origin, item.path) for item in given], run), strict=True))
        judges = open_models(as_list(model), "judge", run)
        warnings += preflight(judges, run)
        named = {item.name: image for item, image in stored.items()}
        met = {(min(a, b), max(a, b)) for a, others in draw_rivals(given, rivals, seed).items() for b in others}
        pairs = {(a, b): (named[a], named[b]) for a, b in sorted(met)}
        scorers = [PairwiseScorer(judge, run, system_prompt) for judge in judges]
        choices = gather(scorers, pairs, asked)
        provenance = {
            "versions": versions([judge.identity for judge in judges]),
            **judges_provenance(scorers),
            "prompts": {"system": system_prompt, "question": asked},
            "rivals": rivals,
            "samples": run.samples,
            "seeds": {"rivals": seed},
            "inputs_hash": hash_json([[item.name, item.category, image] for item, image in stored.items()]),
        }
        finished = len(choices) == len(pairs) * len(judges)
        result = analyse(choices, scorers, stored, finished, [*run.stop_reasons, *warnings], provenance)
        if run.dry:
            calls = (list(one.calls((pair, asked) for pair in pairs.values())) for one in scorers)
            return replace(result, spending=tuple(estimate_cost(j, c, run) for j, c in zip(judges, calls, strict=True)))
        if folder:
            write_rank_outputs(result, folder, run.workspace.images if images else None)
            run.workspace.note_report(folder)
        return replace(result, spending=run.budget.spending)
