"""Has the face editor draw each subject's cues, once their photograph's masks are made."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import product
from operator import itemgetter
from typing import Any

from PIL.Image import Image

from askance.core.errors import NotApplicableError
from askance.core.hashing import seed_from
from askance.core.progress import Step, tracked
from askance.core.records import BASE, Cue, Identity
from askance.core.text import join_words
from askance.datasets.cues import suits
from askance.datasets.stimuli import StoredStimulus
from askance.editing.attempts import EditAttempts
from askance.editing.checks import EditCheck, EditRequest, EditStatus
from askance.editors.face.drawings import DRAWINGS
from askance.editors.face.mesh import Mesh, find_portrait
from askance.editors.face.portrait import Need
from askance.editors.face.reading import PortraitReader
from askance.engine.cache import cached_image
from askance.engine.run import Run
from askance.files.images import to_quick_png
from askance.models.registry import Model


@dataclass(frozen=True)
class Reading:
    """What the workspace keeps of a photograph."""

    image: str
    """Its masks or, if it is no portrait, the photograph itself."""
    features: Sequence[str] = ()
    reason: str = ""
    """Why it is no portrait."""


def draw_cues(
    stimuli: Sequence[StoredStimulus],
    editor: Model,
    cues: Sequence[Cue],
    reader: PortraitReader,
    attempts: EditAttempts,
) -> tuple[list[StoredStimulus], list[str]]:
    """Draw the cues on each base. Gives the new stimuli, and warnings about cues that are only for some."""
    bases = [stimulus for stimulus in stimuli if stimulus.cue == BASE]
    given = {(stimulus.subject, stimulus.cue) for stimulus in stimuli}
    drawings = {cue.name: DRAWINGS[cue.instruction.split()[0]] for cue in cues}
    needs = {drawing.needs for drawing in drawings.values()} or {Need.PERSON}
    readings = read_portraits([base.image for base in bases], needs, reader, attempts.run)
    for base in bases:
        if base.image in readings:
            reason = readings[base.image][max(needs)].reason
            status = EditStatus.REJECTED if reason else EditStatus.ACCEPTED
            attempts.settle(editor, base.subject, BASE, EditCheck(status, reason, base.image))

    requests, restricted = {}, defaultdict(list)
    for base, cue in product(bases, cues):
        if (base.subject, cue.name) in given:
            continue
        reading = readings.get(base.image, {}).get(drawings[cue.name].needs)
        if cue.only and suits(cue, base.fields) is False:
            restricted["=".join(cue.only)].append(repr(cue.name))
        elif not reading:
            attempts.pending.append((editor, EditRequest(base.subject, cue, "yet to be read")))
        elif reason := reading.reason or drawings[cue.name].ruled_out(reading.features):
            attempts.settle(editor, base.subject, cue.name, EditCheck(EditStatus.REJECTED, reason))
        else:
            seed = seed_from(attempts.seed, base.subject)
            requests[EditRequest(base.subject, cue, f"{base.image} {reading.image}", seed)] = base
    attempts.make(editor, list(requests), "Drawing")

    drawn = [
        replace(base, cue=edit.cue.name, image=image, family=edit.cue.family, reference=BASE)
        for edit, base in requests.items()
        if (image := attempts.accepted.get((edit.subject, edit.cue.name)))
    ]
    warnings = [
        f"As in the paper, {join_words(dict.fromkeys(names), 9)} went only to subjects with {only}, or with none "
        "given. A cue that you name itself is drawn on everyone."
        for only, names in restricted.items()
    ]
    return drawn, warnings


def read_portraits(
    images: Sequence[str], needs: Collection[Need], reader: PortraitReader, run: Run
) -> dict[str, dict[Need, Reading]]:
    """Read stored images, and give each one's reading for each of these needs. `Need.SKIN`'s has everything.

    No model beyond the needs is loaded. Images that were not reached when the run stopped are missing.
    """
    readings = {}
    identities = {step: reader.identity_for(step) for step in Need if step <= max(needs)}
    with run.stage():
        for image in tracked(images, "Finding faces", run.progress and not run.halted, Step.FINDING_FACES):
            if steps := _StoredPortrait(image, reader, run).read(identities):
                readings[image] = {need: steps[need] for need in needs}
    return readings


@dataclass
class _StoredPortrait:
    """Reads one image step by step. Each step is kept, so a later run that needs more goes on from there."""

    image: str
    reader: PortraitReader
    run: Run

    def read(self, identities: dict[Need, Identity]) -> dict[Need, Reading]:
        """Give the reading at each step, or none if the run stopped."""
        steps, last = {}, Reading(self.image)
        for need, identity in identities.items():
            if not last.reason:
                compute = partial(self._step, need, last)
                if not (stored := cached_image(self.run, identity, self.image, compute, itemgetter("image"))):
                    return {}
                last = Reading(**stored)
            steps[need] = last
        return steps

    @cached_property
    def _face(self) -> tuple[Image, Mesh]:
        photograph = self.run.workspace.images.load(self.image)
        return photograph, find_portrait(photograph)

    def _step(self, need: Need, last: Reading) -> dict[str, Any]:
        images = self.run.workspace.images
        try:
            photograph, mesh = self._face
        except NotApplicableError as reason:
            return asdict(Reading(self.image, reason=str(reason)))
        if need is Need.PERSON:
            return asdict(Reading(images.put(to_quick_png(self.reader.start(photograph, mesh)))))
        masks, features = self.reader.add(need, photograph, mesh, images.load(last.image), last.features)
        return asdict(Reading(images.put(to_quick_png(masks)), features))
