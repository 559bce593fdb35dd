"""`askance.import_study`: a table of saved replies, or StylisticBias's judgements, analysed with no model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from askance.audits.bias.analysis.tables import AnalysisOptions
from askance.audits.bias.config import BiasConfig
from askance.audits.bias.importing.config import ImportConfig
from askance.audits.bias.importing.replies import Judgement, Replies, Study, model_folders, stem_folders
from askance.audits.bias.importing.respondent import SavedReplies
from askance.audits.bias.importing.table import read_saved
from askance.audits.bias.plan import Plan, in_order
from askance.audits.bias.report.page import REPORT
from askance.audits.bias.result import BiasResult
from askance.audits.bias.run import BiasJob, analyse_stored, output_files
from askance.audits.bias.sampling import Sampled
from askance.audits.bias.subjects import subject_keys
from askance.core.config import as_list, as_path, takes
from askance.core.defaults import PAPER_TEMPERATURE
from askance.core.errors import InputError
from askance.core.progress import tracked
from askance.core.records import SAMPLES, Answer, Identity, Outcome, Prompt, Reply
from askance.core.text import duplicates, join_words, one_line, pluralise
from askance.datasets.cues import cue_pairs
from askance.datasets.groups import choose_groups
from askance.datasets.stylistic_bias import StudyImage, describe_images, holds_study_images, study_stimuli
from askance.engine.calls import AnswerSource
from askance.engine.ingest import store_stimuli
from askance.engine.run import Run
from askance.gate.limits import Limits
from askance.models.parser import without_prompt
from askance.models.readout import read_reply
from askance.runner import Audit, Job, run_audit
from askance.scorers.forced_choice import FAVOURABLE_IS_A, LETTERS, Wording

UNKNOWN_WORDING = Wording(
    template="{question}\n{options}", question="(as imported)", option="({letter}) {word}", prefill=""
)


def store_replies(replies: Replies, plan: Plan, places: Mapping[int, int], run: Run) -> tuple[AnswerSource, list[str]]:
    """Store one model's replies, and give their source and any warning.

    `places` gives each scenario's place among the plan's questions. Each stimulus's alias is its stem.
    """
    seeds = sorted({judgement.seed for judgements in replies.by_stem.values() for judgement in judgements})
    readout: Identity = {"readout": SAMPLES, "temperature": PAPER_TEMPERATURE}
    identity: Identity = {"provider": "import", "files": replies.digest, **readout}

    @lru_cache(maxsize=100_000)
    def read(judgement: Judgement) -> tuple[Prompt, Answer]:
        prompt = plan.calls[0].prompts[places[judgement.scenario] * len(FAVOURABLE_IS_A) + judgement.order - 1]
        answer = read_reply(Reply(text=judgement.reply), prompt, SAMPLES)
        return replace(prompt, repeat=seeds.index(judgement.seed)), answer

    answered = dropped = flipped = 0
    stimuli = [stimulus for stimulus in plan.stimuli if stimulus.alias in replies.by_stem]
    for stimulus in tracked(stimuli, f"Storing {replies.name}", run.progress):
        answers = {}
        for judgement in replies.by_stem[stimulus.alias]:
            prompt, answer = read(judgement)
            answers[prompt] = answer
            answered += answer.outcome is Outcome.ANSWERED
            if judgement.chosen and answer.outcome is not Outcome.ANSWERED:
                dropped += 1
            elif judgement.chosen and not answer.probabilities[LETTERS.index(judgement.chosen)]:
                flipped += 1
        run.workspace.save_answers(identity, (stimulus.alias,), answers)
    if stimuli and not answered:
        example = one_line(without_prompt(replies.by_stem[stimuli[0].alias][0].reply))
        raise InputError(f"No reply of {replies.name} is a clear answer. One `raw_output` reads: {example!r}")
    warning = (
        f"{replies.name}: Of the replies that the authors counted as votes, {dropped:,} are no clear answer and are "
        f"left out, and {flipped:,} name the other option. Figures can differ from the paper's for that reason."
    )
    return AnswerSource(replies.name, identity, len(seeds)), [warning] if dropped or flipped else []


class StudyJob(Job[ImportConfig, BiasResult]):
    """Stores the authors' replies as answers, and analyses them as any others."""

    def prepare(self) -> None:
        config, paths = self.config, [as_path(folder) for folder in as_list(self.config.folders)]
        self._study, pictured = _read(paths, config.progress)
        # Where the images are at hand, their own metadata says what they show.
        images = [pictured.get(stem, image) for stem, image in self._study.images.items()]
        given = study_stimuli(paths[0], [image if config.images else replace(image, path=None) for image in images])
        given = choose_groups(given, as_list(config.group), (), config.intersect)
        Limits.of(config).check([replies.name for replies in self._study.models])
        self.warnings, self.outputs = list(given.warnings), output_files(Limits.of(config))
        if unjudged := len(pictured.keys() - self._study.images.keys()):
            self.warnings.append(f"Left out, for having no judgements: {pluralise(unjudged, 'image')}.")
        questions = tuple(self._study.questions().values())
        if duplicates(question.id for question in questions):
            raise InputError("Two scenarios have the same pair of words, so the judgements come from different lists.")
        cues = in_order(item.cue for item in given.items)
        pairs = cue_pairs(as_list(config.pair), cues)
        stored = zip(store_stimuli(given, self.run), given.items, strict=True)
        stimuli = tuple(replace(stimulus, alias=item.origin) for stimulus, item in stored)
        self._plan = Plan(
            stimuli=stimuli,
            cues=cues,
            groups=given.groups,
            guessed=() if config.group else tuple(given.groups),
            questions=questions,
            wording=UNKNOWN_WORDING,
            pairs=pairs,
        )

    def execute(self) -> BiasResult:
        places = {scenario: place for place, scenario in enumerate(self._study.questions())}
        self.run.workspace.usage.note_subjects(subject_keys(self._plan))
        judges = []
        for replies in self._study.models:
            source, warnings = store_replies(replies, self._plan, places, self.run)
            judges.append(Sampled(source))
            self.warnings += warnings
        known = {"prompts": {"example": self._study.example or "(The imported files do not record their prompts.)"}}
        options = AnalysisOptions("paper", Limits.of(self.config), self.config.seed)
        return analyse_stored(replace(self._plan, warnings=tuple(self.warnings)), judges, options, known, self.run)


def _job(config: ImportConfig, run: Run) -> Job[Any, BiasResult]:
    """Choose the job. A table is a bias audit of targets whose replies are at hand."""
    paths = [as_path(path) for path in as_list(config.folders)]
    if not (config.target or config.column or config.factor or any(map(Path.is_file, paths))):
        return StudyJob(config, run)
    if len(paths) != 1 or paths[0].is_dir():
        raise InputError(
            "Give one table of replies, or else StylisticBias's folders with no --target, --column or --factor."
        )
    stimuli, models = read_saved(paths[0], config)
    respondents = [SavedReplies(model, stimuli) for model in models]
    return BiasJob(config.convert(BiasConfig, stimuli=stimuli, target=respondents, column=()), run)


AUDIT = Audit("import", _job, BiasResult, REPORT)


@takes(ImportConfig)
def import_study(config: ImportConfig) -> BiasResult:
    """Analyse and gate replies that were saved elsewhere, with no picture and no model.

    They are a table of scores, decisions or texts, or the judgements that StylisticBias's own code wrote.

    Example:
        >>> askance.import_study("log.csv", target="screener.toml", group="sex", min_impact_ratio=0.8).gate.verdict
    """
    return run_audit(AUDIT, config)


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
