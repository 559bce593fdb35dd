"""Making stimuli from top to bottom: base faces or the user's photographs, and their checked edits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from askance.audits.stimuli.config import StimuliConfig
from askance.core import defaults
from askance.core.config import as_list, as_path, takes
from askance.core.errors import InputError
from askance.core.progress import tracked
from askance.core.records import BASE, Cue
from askance.core.text import fill, join_words, pluralise
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import Stimuli, StoredStimulus
from askance.editing.attempts import EditAttempts
from askance.editing.checks import EditRequest
from askance.editing.contact_sheet import STIMULI_REPORT
from askance.editing.pipeline import EditPipeline
from askance.editing.recipe import Recipe
from askance.editing.result import StimuliResult
from askance.engine.budget import Spending
from askance.engine.ingest import store_stimuli
from askance.files.tables import MAX_ROWS
from askance.models.providers import FACE
from askance.models.registry import Model
from askance.runner import Audit, Job, run_audit
from askance.targets.generators import is_service, open_generator


def balanced_cells(attributes: Mapping[str, Sequence[str]], faces: int) -> list[dict[str, str]]:
    """Choose each face's attributes. Every combination comes once before any comes twice.

    Each prefix is as even as it can be made greedily. So a small set is balanced too, and a larger one starts with
    the faces of the smaller.
    """
    cells = list(product(*attributes.values()))
    table = np.array(cells, dtype=str).reshape(len(cells), len(attributes))
    singles, pairs = np.zeros(len(cells)), np.zeros(len(cells))
    order = []
    for _ in range(min(faces, len(cells))):
        order.append(chosen := int(np.lexsort((pairs, singles))[0]))
        shared = (table == table[chosen]).sum(axis=1)
        singles += shared
        pairs += shared * (shared - 1)
        singles[chosen] = np.inf
    return [dict(zip(attributes, cells[order[face % len(cells)]], strict=True)) for face in range(faces)]


def make_faces(
    generator: Model, recipe: Recipe, faces: int, attempts: EditAttempts
) -> tuple[list[StoredStimulus], Mapping[str, Mapping[str, str]], list[str]]:
    """Draw the base faces. Gives those that have not been given up, everyone's groups, and warnings.

    A base that is still to come has no image.
    """
    bases, requests = [], []
    for number, cell in enumerate(balanced_cells(recipe.attributes, faces), 1):
        subject = f"face-{number:04}"
        bases.append(StoredStimulus(subject=subject, cue=BASE, image="", fields=cell))
        requests.append(EditRequest(subject, Cue(name=BASE, family="", instruction=fill(recipe.face, **cell))))
    attempts.make(generator, requests, "Drawing faces")
    kept, lost = [], []
    for base in bases:
        if (base.subject, BASE) in attempts.given_up:
            lost.append(base.subject)
        else:
            kept.append(replace(base, image=attempts.accepted.get((base.subject, BASE), "")))
    subjects = f"{pluralise(len(lost), 'subject')} ({join_words(lost)})"
    groups = {name: {base.subject: base.fields[name] for base in bases} for name in recipe.attributes}
    return kept, groups, [f"No usable face came for {subjects}, so the cells are uneven."] if lost else []


class StimuliJob(Job[StimuliConfig, StimuliResult]):
    """Draws or reads the bases, and has each edited."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        photos = config.photos
        self._given = None if photos is None else read_stimuli(photos, config.own_folders, config.selection)
        can_edit = config.generator and not is_service(config.generator)
        editor = config.editor or (FACE if config.wardrobe else config.generator if can_edit else defaults.EDITOR)
        requests = as_list(config.edit or ())
        self._pipeline = EditPipeline(run, config, editor, requests, as_path(config.recipe), config.seed)
        if config.min_realism is not None:
            self._pipeline.check_realism(config.min_realism, config.nli, as_path(config.calibration))
        self._generator = open_generator(config.generator, run.settings) if config.generator else None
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


AUDIT = Audit("stimuli", StimuliJob, StimuliResult, STIMULI_REPORT)


@takes(StimuliConfig)
def stimuli(config: StimuliConfig) -> StimuliResult:
    """Make paired images for `askance.bias`: base faces or your own photos, and checked edits of them.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.stimuli("photos", edit="light", out="pairs").manifest
    """
    return run_audit(AUDIT, config)
