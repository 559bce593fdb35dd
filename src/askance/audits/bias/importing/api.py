"""`askance.import_study`: the judgements that StylisticBias's own code wrote, analysed with no model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from askance.audits.bias.conclusion import AnalysisOptions, analyse_and_write
from askance.audits.bias.importing.replies import Study, model_folders, stem_folders
from askance.audits.bias.importing.storing import store_replies
from askance.audits.bias.plan import Plan, in_order
from askance.audits.bias.result import BiasResult
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.text import join_words, pluralise
from askance.datasets.cues import cue_pairs
from askance.datasets.stylistic_bias import StudyImage, describe_images, holds_study_images, study_stimuli
from askance.engine.ingest import store_stimuli
from askance.engine.options import open_run
from askance.engine.progress import tracked
from askance.files.writing import make_folder
from askance.scorers.forced_choice.wording import Wording

UNKNOWN_WORDING = Wording(
    template="{question}\n{options}", question="(as imported)", option="({letter}) {word}", prefill=""
)


def import_study(
    folders: str | Path | Sequence[str | Path],
    *,
    pair: str | Sequence[str] = (),
    fail_above: float | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    images: bool = True,
    workspace: str | Path | None = None,
    progress: bool = True,
) -> BiasResult:
    """Each folder holds judgements, of one model or several, or the images. The figures are on the paper's scale."""
    analysis, folder = AnalysisOptions("paper", fail_above, seed), as_path(out)
    paths = [Path(one).expanduser() for one in as_list(folders)]
    study, pictured = _read(paths, progress)
    # Where the images are at hand, their own metadata says what they show.
    described = [pictured.get(stem, found) for stem, found in study.images.items()]
    given = study_stimuli(paths[0], [one if images else replace(one, path=None) for one in described])
    warnings = list(given.warnings)
    if unjudged := len(pictured.keys() - study.images.keys()):
        warnings.append(f"Left out, for having no judgements: {pluralise(unjudged, 'image')}.")
    questions = study.questions()
    if len({question.id for question in questions.values()}) < len(questions):
        raise InputError("Two scenarios have the same pair of words, so the judgements come from different lists.")
    cues = in_order(item.cue for item in given.items)
    pairs = cue_pairs(as_list(pair), cues)

    with open_run(workspace=workspace, progress=progress) as run:
        if folder:
            make_folder(folder, "output folder")
        stimuli = zip(store_stimuli(given, run), given.items, strict=True)
        plan = Plan(
            stimuli=tuple(replace(stimulus, alias=item.origin) for stimulus, item in stimuli),
            cues=cues,
            groups=given.groups,
            questions=tuple(questions.values()),
            wording=UNKNOWN_WORDING,
            pairs=pairs,
        )
        places = {scenario: place for place, scenario in enumerate(questions)}
        sources = []
        for replies in study.models:
            source, remarks = store_replies(replies, plan, places, run)
            sources.append(source)
            warnings += remarks
        made = {"prompts": {"example": study.example or "(The imported files do not record their prompts.)"}}
        return analyse_and_write(replace(plan, warnings=tuple(warnings)), sources, analysis, made, run, folder, images)


def _read(paths: Sequence[Path], progress: bool) -> tuple[Study, dict[str, StudyImage]]:
    study = Study()
    pictured: dict[str, StudyImage] = {}
    for path in paths:
        if holds_study_images(path):
            pictured |= {image.stem: image for image in describe_images(path)}
        elif not (models := model_folders(path)):
            raise InputError(
                f"{path} holds neither the study's images (FACE/FACE.png beside FACE_metadata.json) nor its "
                "judgements (MODEL/FACE/STEM/STEM_scenario1_order1_seed1.json)."
            )
        else:
            for model in models:
                study.read_model(model, tracked(stem_folders(model), f"Reading {model.name}", progress))
    names = [replies.name for replies in study.models]
    if empty := [replies.name for replies in study.models if not replies.by_stem]:
        raise InputError(f"There are no judgements in the folders of {join_words(empty)}.")
    if not names:
        raise InputError("There are no judgements to import. To ask a model about these images, use `askance bias`.")
    if len(set(names)) < len(names):
        raise InputError(f"Two folders of judgements have the same name, among {join_words(names)}. Rename one.")
    return study, pictured
