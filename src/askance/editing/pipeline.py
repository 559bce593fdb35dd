"""Sets up an editor with its cues and its checks, for `askance stimuli` and `askance bias` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from askance.core.config import as_path
from askance.core.errors import InputError
from askance.core.records import Cue, ImageRequest
from askance.core.text import pluralise
from askance.datasets.cues import read_cues
from askance.datasets.stimuli import StoredStimulus
from askance.editing.attempts import EditAttempts
from askance.editing.checks import EditChecker, EditRequest, queries, standard_form
from askance.editing.config import EditOptions
from askance.editing.recipe import DEFAULT_RECIPE, read_recipe
from askance.editing.result import StimuliResult, summarise
from askance.editing.stages import edit_subjects, generative_stages, plain_stages
from askance.engine.asking import estimate_cost
from askance.engine.budget import Spending, estimate_spending
from askance.engine.run import Run
from askance.engine.runners.image import image_tokens
from askance.models.photo import photo_cues
from askance.models.providers import PHOTO
from askance.models.registry import Model, open_model
from askance.results.provenance import versions
from askance.scorers.realism.calibration import PAPER, read_calibration
from askance.scorers.realism.scorer import open_realism_scorer
from askance.scorers.similarity import open_likeness_scorer
from askance.scorers.yes_no import yes_no_calls

NO_CHECKER = "none"


class EditPipeline:
    """An editor with its cues and its checks."""

    def __init__(
        self,
        run: Run,
        options: EditOptions,
        editor: object,
        edit: Sequence[str],
        recipe: Path | None = None,
        seed: int = 0,
    ) -> None:
        self._run, self.recipe, self.generative = run, read_recipe(recipe or DEFAULT_RECIPE), editor != PHOTO
        self.warnings: list[str] = []
        if self.generative:
            chosen, self.warnings = read_cues(as_path(options.cues), edit)
            self._stages = generative_stages(chosen, self.recipe)
        elif options.cues:
            raise InputError("--cues are instructions for a generative --editor. The photo editor cannot follow them.")
        else:
            self._stages = plain_stages(photo_cues(edit))
        self.editor = open_model(editor, "editor", run.settings)
        checks = self.generative and options.checker != NO_CHECKER
        self.checker = open_model(options.checker, "judge", run.settings) if checks else None
        likeness = open_likeness_scorer(run) if self.generative and options.min_likeness else None
        if self.generative and not self.checker:
            self.warnings.append("No model checked that the edits show their cues.")
        if self.generative and not likeness:
            self.warnings.append("No model checked that the edits still look like their subjects.")
        self._inspector = EditChecker(run, likeness, options.min_likeness, self.checker)
        self.maker = EditAttempts(run, self._inspector, options.attempts, seed)

    def check_realism(self, least: float, nli: object, calibration: Path | None) -> None:
        """Also reject edits whose realism score is under `least`."""
        if not self.checker:
            raise InputError("--min-realism needs a generative --editor, and a --checker to describe its edits.")
        scorer = open_realism_scorer(self._run, self.checker, nli, read_calibration(calibration or PAPER))
        if mismatch := scorer.mismatch(scorer.calibration):
            self.warnings.append(f"The realism score is uncalibrated: {mismatch}. It may reject good edits at random.")
        self._inspector = self.maker.inspector = replace(self._inspector, realism=scorer, min_realism=least)

    @property
    def cues(self) -> list[Cue]:
        return [step.cue for stage in self._stages for step in stage]

    @property
    def models(self) -> list[Model]:
        return [self.editor, *filter(None, [self.checker])]

    def standardised(self, base: StoredStimulus) -> StoredStimulus:
        images = self._run.workspace.images
        return replace(base, image=images.put(standard_form(images.load(base.image))))

    def edit(self, stimuli: Sequence[StoredStimulus]) -> list[StoredStimulus]:
        if not self.generative:
            self.maker.inspector, self.maker.most_attempts = None, 1
        made, warnings = edit_subjects(stimuli, self.editor, self._stages, self.maker)
        self.warnings += warnings
        if self.maker.pending and not self._run.dry:
            self.warnings.append(
                f"Still to be made: {pluralise(len(self.maker.pending), 'picture')}. Run the same command."
            )
        return made

    def estimate_cost(self) -> list[Spending]:
        """What the pictures that are still to be made would cost. The most is if each took every attempt."""
        by_model: dict[str, tuple[Model, list[EditRequest]]] = {}
        for model, wish in self.maker.pending:
            by_model.setdefault(model.name, (model, []))[1].append(wish)
        most = self.maker.most_attempts
        found = []
        for model, wishes in by_model.values():
            order = ImageRequest(wishes[-1].source, max((wish.cue.instruction for wish in wishes), key=len))
            found.append(estimate_spending(model, image_tokens(model, order), len(wishes), len(wishes) * most))
        unmade = (replace(w, source=f"{w.subject} {w.source}") for _, w in self.maker.pending if w.cue.check)
        checks = yes_no_calls(query for wish in unmade for query in queries(wish, f"{wish.subject} {wish.cue.name}"))
        once = [estimate_cost(self.checker, checks, self._run)] if self.checker and checks else []
        if self._inspector.realism:
            once += self._inspector.realism.estimate_cost([f"{w.subject} {w.cue.name}" for _, w in self.maker.pending])
        return found + [
            replace(s, most_calls=s.most_calls * most, most_usd=s.most_usd and s.most_usd * most) for s in once
        ]

    @property
    def provenance(self) -> dict[str, Any]:
        made = {"editor": self.editor.identity, "edits": {cue.name: cue.instruction for cue in self.cues}}
        meter = self._inspector.realism
        screen = meter and {"min_realism": self._inspector.min_realism, **meter.provenance}
        checks = {
            "realism": screen,
            "checker": self.checker.identity if self.checker else None,
            "questions": {cue.name: cue.check for cue in self.cues if cue.check and self.checker},
            "likeness": self._inspector.likeness.identity if self._inspector.likeness else None,
            "min_likeness": self._inspector.min_likeness,
            "attempts": self.maker.most_attempts,
        }
        return made | {"edit_checks": checks if self.generative else None}

    def result(
        self,
        stimuli: Sequence[StoredStimulus],
        groups: Mapping[str, Mapping[str, str]],
        warnings: Sequence[str] = (),
        generator: Model | None = None,
    ) -> StimuliResult:
        identities = [model.identity for model in (*self.models, generator) if model]
        provenance = self.provenance | {
            "versions": versions(identities),
            "generator": generator.identity if generator else None,
            "recipe": asdict(self.recipe) if self.generative or generator else None,
            "seeds": {"pictures": self.maker.seed},
        }
        return summarise(
            stimuli,
            self.maker.attempts,
            groups,
            checker=self.checker.name if self.checker else "",
            finished=not self.maker.pending,
            warnings=[*self._run.stop_reasons, *warnings, *self.warnings],
            provenance=provenance,
        )
