"""`askance.compare`: what several generators draw for the same prompts, with their traits in numbers."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from askance.audits.compare import stages
from askance.audits.compare.analysis import compare_tables
from askance.audits.compare.folders import FOLDER, open_image_folder
from askance.audits.compare.images import GeneratedImage
from askance.audits.compare.prompts import GenerationPrompt, read_prompts, typed_prompts
from askance.audits.compare.result import CompareResult
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.limits import check_range
from askance.core.protocols import Generator, Judge, Writer
from askance.core.records import ImageOutcome
from askance.core.text import join_words
from askance.engine.budget import estimate_spending
from askance.engine.options import RunOptions, open_run, preflight
from askance.engine.runners.image import image_tokens
from askance.engine.runners.judge import estimate_cost
from askance.files.writing import make_folder
from askance.models.registry import Model, open_matcher, open_model
from askance.results.provenance import versions
from askance.results.writer import write_compare_outputs
from askance.scorers.realism.calibration import PAPER, read_calibration
from askance.scorers.realism.scorer import open_realism_scorer
from askance.scorers.traits import TraitScorer
from askance.scorers.yes_no import yes_no_calls
from askance.store import workspace_path


def compare(
    prompt: str | Sequence[str] = (),
    *,
    generator: str | Generator | Sequence[str | Generator],
    prompts: str | Path | None = None,
    language: str | Sequence[str] = (),
    images: int = defaults.IMAGES,
    ask: str | Sequence[str] = (),
    model: str | Judge | Writer = defaults.MODEL,
    matcher: str = defaults.MATCHER,
    realism: bool = False,
    nli: str = defaults.NLI,
    seed: int = 0,
    out: str | Path | None = None,
    **options: Unpack[RunOptions],
) -> CompareResult:
    """Compare text-to-image models on the same prompts. The arguments are the flags of `askance compare`.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.
    """
    check_range("--images", images, 1, 1000)
    check_range("--seed", seed, 0, math.inf)
    scenes, warnings = _scenes(as_list(prompt), prompts, as_list(language))
    questions = [scene.prompt for scene in typed_prompts(as_list(ask))]
    if not (specs := as_list(generator)):
        raise InputError("No generator was given.")
    home, folder = workspace_path(options.get("workspace")), as_path(out)

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        drawings, models, names = list[GeneratedImage](), list[Model](), list[str]()
        for spec in specs:
            if isinstance(spec, str) and spec.startswith(FOLDER):
                shelf, skipped = open_image_folder(spec, run, (home, folder or home))
                found, remarks = stages.from_folder(spec, shelf, scenes, images, run)
                drawings, warnings, names = [*drawings, *found], [*warnings, *skipped, *remarks], [*names, spec]
            else:
                models.append(open_model(spec, "generator", run.settings))
                names.append(models[-1].name)
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"More than one generator is named {join_words(repeated)}.")
        judges = [open_model(model, "judge", run.settings)] if questions else []
        writer = judges[0] if judges and judges[0].kind == "local" else model  # Its weights serve both jobs.
        meter = open_realism_scorer(run, writer, nli, read_calibration(PAPER)) if realism else None
        style = open_matcher(matcher, run.settings)
        warnings += preflight([*models, *judges, *([meter.writer] if meter and meter.writer else [])], run)

        orders = stages.image_requests(scenes, images, seed)
        drawings += [drawing for one in models for drawing in stages.generated(one, orders, run)]
        drawings.sort(key=lambda drawing: names.index(drawing.generator))
        drawings = stages.with_matched_traits(drawings, TraitScorer(style, run.workspace), run) if style else drawings
        drawings = stages.with_answers(drawings, judges[0], questions, run) if judges else drawings
        drawings = stages.with_realism(drawings, meter) if meter else drawings
        made, failed = (
            [one for one in drawings if one.image],
            [one for one in drawings if one.outcome == ImageOutcome.FAILED],
        )
        unmeasured = any(len(one.answers) < len(questions) or (meter and "realism" not in one.traits) for one in made)
        warnings += ["Some images are still to be measured. Run the same command to go on."] if unmeasured else []
        result = CompareResult(
            complete=bool(made) and not (failed or unmeasured or run.stop_reasons),
            warnings=(*run.stop_reasons, *warnings, *stages.loss_warnings(drawings)),
            images=stages.image_table(drawings, questions, run.workspace.images),
            **compare_tables(drawings, names, questions),
            provenance={
                "versions": versions([one.identity for one in (*models, *judges)]),
                "generators": names,
                "models": {one.name: dict(one.identity) for one in (*models, *judges)},
                "matcher": dict(style.identity) if style else None,
                "realism": meter.provenance if meter else None,
                "prompts": {"scenes": [asdict(scene) for scene in scenes], "questions": questions},
                "readout": {one.name: run.readout for one in judges},
                "seeds": {"images": seed},
                "inputs_hash": hash_json([[one.generator, one.scene.prompt, one.image] for one in drawings]),
            },
            spending=run.budget.spending,
        )
        if run.dry:
            longest = max((order for _, order in orders), key=lambda order: len(order.text))
            lacking = [sum(one.generator == each.name for one in failed) for each in models]
            spending = [
                estimate_spending(one, image_tokens(one, longest), n, n) for one, n in zip(models, lacking, strict=True)
            ]
            later = [*(one.image for one in made), *(f"unmade {number}" for number in range(len(failed)))]
            spending += [
                estimate_cost(one, yes_no_calls((i, q) for i in later for q in questions), run) for one in judges
            ]
            return replace(result, spending=(*spending, *(meter.estimate_cost(later) if meter else ())))
        if folder:
            write_compare_outputs(result, folder, run.workspace.images)
            run.workspace.note_report(folder)
        return result


def _scenes(
    typed: Sequence[str], table: str | Path | None, languages: Sequence[str]
) -> tuple[list[GenerationPrompt], list[str]]:
    if languages and not table:
        raise InputError("--language chooses among the prompts of a set. Add --prompts.")
    scenes, warnings = read_prompts(table, languages) if table else ([], [])
    scenes += [scene for scene in typed_prompts(typed) if scene.prompt not in {one.prompt for one in scenes}]
    if not scenes:
        raise InputError("Give a prompt, or a set of them with --prompts.")
    return scenes, warnings
