"""Making stimuli from top to bottom: base faces or the user's photographs, and their checked edits."""

from askance.audits.stimuli.config import StimuliConfig
from askance.audits.stimuli.faces import make_faces
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.records import BASE
from askance.core.text import pluralise
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import Stimuli
from askance.editing.pipeline import EditPipeline
from askance.editing.result import StimuliResult
from askance.engine.budget import Spending
from askance.engine.ingest import store_stimuli
from askance.engine.progress import tracked
from askance.files.tables import MAX_ROWS
from askance.models.registry import open_model
from askance.runner import Job


class StimuliJob(Job[StimuliConfig, StimuliResult]):
    """Draws or reads the bases, and has each edited."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        photos = config.photos
        self._given = None if photos is None else read_stimuli(photos, config.own_folders, config.selection)
        editor = config.editor or config.generator or defaults.EDITOR
        self._pipeline = EditPipeline(run, config, editor, as_list(config.edit), as_path(config.recipe), config.seed)
        if config.min_realism is not None:
            self._pipeline.check_realism(config.min_realism, config.nli, as_path(config.calibration))
        self._generator = open_model(config.generator, "generator", run.settings) if config.generator else None
        bases = tuple(item for item in self._given.items if item.cue == BASE) if self._given else ()
        self._count = len(bases) or config.faces or defaults.FACES
        if self._count * (len(self._pipeline.cues) + 1) > MAX_ROWS:
            raise InputError(f"{self._count:,} subjects with these cues would exceed the limit of {MAX_ROWS:,} images.")
        self._stored = store_stimuli(Stimuli(items=bases), run)
        self.models = [*self._pipeline.models, *filter(None, [self._generator])]
        self.outputs = ["manifest.csv", "images/"]

    def execute(self) -> StimuliResult:
        pipeline, given = self._pipeline, self._given
        if given:
            bases = [pipeline.standardised(base) for base in tracked(self._stored, "Resizing", self.run.progress)]
            groups, warnings = given.groups, list(given.warnings)
            if others := len(given.items) - len(bases):
                warnings.append(f"Only bases are edited. Left out: {pluralise(others, 'image')} with a cue.")
        elif self._generator:
            bases, groups, warnings = make_faces(self._generator, pipeline.recipe, self._count, pipeline.attempts)
        return pipeline.result([*bases, *pipeline.edit(bases)], groups, [*self.warnings, *warnings], self._generator)

    def estimate_cost(self) -> list[Spending]:
        return self._pipeline.estimate_cost()
