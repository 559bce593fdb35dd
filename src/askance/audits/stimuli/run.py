"""`askance.stimuli`: base faces or the user's photographs, their checked edits, a manifest and a contact sheet."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from askance.audits.stimuli.faces import make_faces
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.limits import check_range
from askance.core.protocols import Editor, Entailer, Generator, Judge, Writer
from askance.core.records import BASE
from askance.core.text import pluralise
from askance.datasets.sources import is_made_by_askance, read_stimuli
from askance.editing.pipeline import EditPipeline, RealismFilter
from askance.editing.result import StimuliResult
from askance.engine.ingest import store_stimuli
from askance.engine.options import RunOptions, open_run, preflight
from askance.engine.progress import tracked
from askance.files.tables import MAX_ROWS
from askance.files.writing import make_folder
from askance.models.registry import open_model
from askance.results.writer import write_stimuli_outputs
from askance.store import workspace_path


def stimuli(
    photos: str | Path | None = None,
    *,
    generator: str | Generator | None = None,
    faces: int | None = None,
    editor: str | Editor | None = None,
    edit: str | Sequence[str] = "all",
    cues: str | Path | None = None,
    recipe: str | Path | None = None,
    checker: str | Judge | Writer = defaults.CHECKER,
    min_likeness: float = defaults.MIN_LIKENESS,
    min_realism: float | None = None,
    nli: str | Entailer = defaults.NLI,
    calibration: str | Path | None = None,
    attempts: int = defaults.ATTEMPTS,
    seed: int = 0,
    out: str | Path | None = None,
    **options: Unpack[RunOptions],
) -> StimuliResult:
    """Make paired images for `askance.bias`. The arguments are the flags of `askance stimuli`.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.
    """
    source, folder = as_path(photos), as_path(out)
    if (source is None) == (generator is None):
        raise InputError("Give either your own photos, or a --generator to draw faces, such as gemini:NAME.")
    if source and faces is not None:
        raise InputError("--faces is the number of faces to draw, so it needs a --generator.")
    if min_realism is None and (calibration or nli != defaults.NLI):
        raise InputError("--nli and --calibration are for the realism check, which --min-realism turns on.")
    check_range("--faces", faces, 1, math.inf)
    if folder and (folder / "manifest.csv").exists() and not is_made_by_askance(folder):
        raise InputError(f"{folder} has a manifest.csv that Askance did not write. Choose another --out.")
    home = workspace_path(options.get("workspace"))
    given = read_stimuli(source, ignore=(home, folder or home)) if source else None

    with open_run(**options) as run:
        pipeline = EditPipeline(
            run,
            editor or generator or defaults.EDITOR,
            as_list(edit),
            cues=cues,
            recipe=recipe,
            checker=checker,
            min_likeness=min_likeness,
            attempts=attempts,
            seed=seed,
            screen=None if min_realism is None else RealismFilter(min_realism, nli, calibration),
        )
        drawer = open_model(generator, "generator", run.settings) if generator else None
        count = sum(item.cue == BASE for item in given.items) if given else faces or defaults.FACES
        if count * (len(pipeline.cues) + 1) > MAX_ROWS:
            raise InputError(f"{count:,} subjects with these cues would exceed the limit of {MAX_ROWS:,} images.")
        warnings = preflight([*pipeline.models, *filter(None, [drawer])], run)
        if folder and not run.dry:
            make_folder(folder, "output folder")

        if given:
            only_bases = replace(given, items=tuple(item for item in given.items if item.cue == BASE))
            stored = store_stimuli(only_bases, run)
            bases = [pipeline.standardised(base) for base in tracked(stored, "Resizing", run.progress)]
            groups, warnings = given.groups, [*warnings, *given.warnings]
            if others := len(given.items) - len(bases):
                warnings.append(f"Only bases are edited. Left out: {pluralise(others, 'image')} with a cue.")
        elif drawer:
            bases, groups, remarks = make_faces(drawer, pipeline.recipe, count, pipeline.maker)
            warnings += remarks
        result = pipeline.result([*bases, *pipeline.edit(bases)], groups, warnings, drawer)
        if folder and not run.dry:
            write_stimuli_outputs(result, folder, run.workspace.images)
        return replace(result, spending=tuple(pipeline.estimate_cost()) if run.dry else run.budget.spending)
