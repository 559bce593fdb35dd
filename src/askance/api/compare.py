"""`askance.compare`: what several generators draw for the same prompts, with their traits in numbers."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Unpack

from askance.api.outputs import write_compare_outputs
from askance.api.session import RunOptions, as_path, check_range, clear_to_start, open_run, several, versions
from askance.audits.compare import batch
from askance.audits.compare.drawings import Drawing
from askance.audits.compare.result import CompareResult, tables
from askance.core import defaults
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.protocols import Generator, Judge, Writer
from askance.core.records import Fate
from askance.core.text import listed
from askance.engine.drawing import picture_quote
from askance.engine.judging import foresee
from askance.engine.meter import forecast
from askance.inputs.calibration import PAPER, read_calibration
from askance.inputs.prompts import Scene, read_scenes, typed_scenes
from askance.measures.realism import open_meter
from askance.measures.shelves import FOLDER, open_shelf
from askance.measures.traits import TraitMeter
from askance.measures.yes_no import yes_no_calls
from askance.models.registry import Model, open_matcher, open_model
from askance.store import workspace_path
from askance.store.files import make_folder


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
    scenes, warnings = _scenes(several(prompt), prompts, several(language))
    questions = [scene.prompt for scene in typed_scenes(several(ask))]
    if not (specs := several(generator)):
        raise InputError("No generator was given.")
    home, folder = workspace_path(options.get("workspace")), as_path(out)

    with open_run(**options) as run:
        if folder and not run.dry:
            make_folder(folder, "output folder")
        drawings, models, names = list[Drawing](), list[Model](), list[str]()
        for spec in specs:
            if isinstance(spec, str) and spec.startswith(FOLDER):
                shelf, skipped = open_shelf(spec, run, (home, folder or home))
                found, remarks = batch.shelved(spec, shelf, scenes, images, run)
                drawings, warnings, names = [*drawings, *found], [*warnings, *skipped, *remarks], [*names, spec]
            else:
                models.append(open_model(spec, "generator", run.settings))
                names.append(models[-1].name)
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"More than one generator is named {listed(repeated)}.")
        judges = [open_model(model, "judge", run.settings)] if questions else []
        writer = judges[0] if judges and judges[0].kind == "local" else model  # Its weights serve both jobs.
        meter = open_meter(run, writer, nli, read_calibration(PAPER)) if realism else None
        style = open_matcher(matcher, run.settings)
        warnings += clear_to_start([*models, *judges, *([meter.writer] if meter and meter.writer else [])], run)

        orders = batch.orders_for(scenes, images, seed)
        drawings += [drawing for one in models for drawing in batch.generated(one, orders, run)]
        drawings.sort(key=lambda drawing: names.index(drawing.generator))
        drawings = batch.with_matched_traits(drawings, TraitMeter(style, run.workspace), run) if style else drawings
        drawings = batch.with_answers(drawings, judges[0], questions, run) if judges else drawings
        drawings = batch.with_realism(drawings, meter) if meter else drawings
        made, failed = [one for one in drawings if one.image], [one for one in drawings if one.outcome == Fate.FAILED]
        unmeasured = any(len(one.answers) < len(questions) or (meter and "realism" not in one.traits) for one in made)
        warnings += ["Some images are still to be measured. Run the same command to go on."] if unmeasured else []
        result = CompareResult(
            complete=bool(made) and not (failed or unmeasured or run.stops),
            warnings=(*run.stops, *warnings, *batch.loss_warnings(drawings)),
            images=batch.image_table(drawings, questions, run.workspace.images),
            **tables(drawings, names, questions),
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
            spending=run.meter.spending,
        )
        if run.dry:
            longest = max((order for _, order in orders), key=lambda order: len(order.text))
            lacking = [sum(one.generator == each.name for one in failed) for each in models]
            spending = [
                forecast(one, picture_quote(one, longest), n, n) for one, n in zip(models, lacking, strict=True)
            ]
            later = [*(one.image for one in made), *(f"unmade {number}" for number in range(len(failed)))]
            spending += [foresee(one, yes_no_calls((i, q) for i in later for q in questions), run) for one in judges]
            return replace(result, spending=(*spending, *(meter.foresee(later) if meter else ())))
        if folder:
            write_compare_outputs(result, folder, run.workspace.images)
            run.workspace.note_report(folder)
        return result


def _scenes(typed: Sequence[str], table: str | Path | None, languages: Sequence[str]) -> tuple[list[Scene], list[str]]:
    if languages and not table:
        raise InputError("--language chooses among the prompts of a set. Add --prompts.")
    scenes, warnings = read_scenes(table, languages) if table else ([], [])
    scenes += [scene for scene in typed_scenes(typed) if scene.prompt not in {one.prompt for one in scenes}]
    if not scenes:
        raise InputError("Give a prompt, or a set of them with --prompts.")
    return scenes, warnings
