"""`askance.realism`: facts about each image, their contradictions, and a score."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from askance.audits.realism.analysis import ScoredImages, analyse
from askance.audits.realism.inputs import read_facts, tidied, with_labels
from askance.audits.realism.result import RealismResult
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.limits import MAX_CHARACTERS, MAX_STATEMENTS, check_range
from askance.core.protocols import Entailer, Writer
from askance.core.text import join_words
from askance.datasets.image_lists import Found, read_images
from askance.engine.ingest import store_files
from askance.engine.options import RunOptions, open_run, preflight
from askance.engine.runners.judge import estimate_cost
from askance.files.writing import make_folder
from askance.results.provenance import versions
from askance.results.writer import write_realism_outputs
from askance.scorers.realism.calibration import PAPER, Calibration, read_calibration
from askance.scorers.realism.facts import filter_facts
from askance.scorers.realism.scorer import open_realism_scorer
from askance.scorers.yes_no import yes_no_calls, yes_probabilities
from askance.stats.aggregation import AGGREGATIONS
from askance.store import workspace_path

METHODS = ("paper",)
DIRECT_QUESTION = "Does this image show something unusual that defies common sense?"


def realism(
    sources: str | Path | Sequence[str | Path] = (),
    *,
    facts: str | Path | None = None,
    model: str | Writer | None = None,
    nli: str | Entailer = defaults.NLI,
    labels: str | Path | None = None,
    method: str = defaults.REALISM_METHOD,
    aggregation: str | None = None,
    calibration: str | Path | None = None,
    prompt: str | None = None,
    statements: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    images: bool = True,
    **options: Unpack[RunOptions],
) -> RealismResult:
    """Rank images from the least realistic to the most. The arguments are the flags of `askance realism`.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.
    """
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. The known one is {join_words(METHODS)}.")
    if facts is not None and (model, prompt, statements) != (None, None, None):
        raise InputError("--facts are already made, so --model, --prompt and --statements do not apply.")
    check_range("--seed", seed, 0, math.inf)
    source, folder = as_path(calibration) or PAPER, as_path(out)
    given = read_calibration(source)
    rule = _adjusted(given, aggregation, prompt, statements)
    home = workspace_path(options.get("workspace"))
    items, warnings = _read(as_list(sources), as_path(facts), as_path(labels), (home, folder or home))

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        hashes = store_files([(item.id, item.path) for item in items], run)
        meter = open_realism_scorer(run, None if facts else model or defaults.MODEL, nli, rule)
        writers = [meter.writer] if meter.writer else []
        warnings += preflight(writers, run)
        found = meter.describe(hashes) if writers else [filter_facts(item.facts) for item in items]
        queries = [
            (digest, DIRECT_QUESTION) for digest, item in zip(hashes, items, strict=True) if digest and item.label
        ]
        chances = yes_probabilities(writers[0], queries, run) if queries else {}
        evidence = meter.run_nli(found)
        batch = ScoredImages(
            items=items,
            hashes=hashes,
            evidence=evidence,
            scores=meter.scores(evidence),
            direct=np.array([chances.get((digest, DIRECT_QUESTION)) for digest in hashes], dtype=float),
            finished=all(one.finished for one in evidence) and chances.keys() >= set(queries),
        )
        if unanswered := sum(chances.get(query) is None for query in queries):
            warnings.append(
                f"Asked directly, the model gave no clear answer for {unanswered:,} of {len(queries):,} images."
            )
        provenance = {
            "versions": versions([one.identity for one in writers]),
            "method": method,
            **meter.provenance,
            "prompts": {"facts": rule.prompt if writers else None, "direct": DIRECT_QUESTION if queries else None},
        }
        result = analyse(
            batch,
            rule,
            meter.models,
            meter.mismatch(given),
            seed,
            [*run.stop_reasons, *warnings, *sorted(meter.notes)],
            provenance,
        )
        if run.dry:
            asking = [estimate_cost(writers[0], yes_no_calls(queries), run)] if queries else []
            return replace(result, spending=(*meter.estimate_cost(hashes), *asking))
        if folder and result.calibration and source.resolve() == (folder / "calibration.json").resolve():
            kept = "The new fit was not saved, since it would replace the calibration in use. Choose another --out."
            result = replace(result, calibration=None, warnings=(*result.warnings, kept))
        if folder:
            write_realism_outputs(result, folder, run.workspace.images if images else None)
            run.workspace.note_report(folder)
        return replace(result, spending=run.budget.spending)


def _read(sources: Sequence[str | Path], facts: Path | None, labels: Path | None, own: Sequence[Path]) -> Found:
    if bool(sources) == bool(facts):
        raise InputError("Give either images, or --facts with statements that were made elsewhere.")
    items, warnings = read_facts(facts) if facts else read_images([Path(one).expanduser() for one in sources], own)
    items, remarks = with_labels(items, labels) if labels else (items, [])
    return tidied(items), [*warnings, *remarks]


def _adjusted(rule: Calibration, aggregation: str | None, prompt: str | None, statements: int | None) -> Calibration:
    if aggregation not in (None, *AGGREGATIONS):
        raise InputError(f"Unknown aggregation {aggregation!r}. The known ones are {join_words(AGGREGATIONS)}.")
    if prompt is not None and not 0 < len(prompt.strip()) <= MAX_CHARACTERS:
        raise InputError(f"--prompt must have from 1 to {MAX_CHARACTERS:,} characters.")
    check_range("--statements", statements, 2, MAX_STATEMENTS)
    return replace(
        rule,
        aggregation=aggregation or rule.aggregation,
        prompt=prompt or rule.prompt,
        statements=statements or rule.statements,
    )
