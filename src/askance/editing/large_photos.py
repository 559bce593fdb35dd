"""Scales a large photograph down once, so that the photo editor's edits and their base share one resizing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from askance.core.progress import tracked
from askance.core.records import BASE, PLACEBO, Identity
from askance.datasets.stimuli import StoredStimulus
from askance.editing.checks import MAX_SIDE, standard_form
from askance.editors.photo.editor import MAX_SIDE as EDITOR_SIDE
from askance.engine.run import Run
from askance.files.images import image_size
from askance.store.workspace import Workspace

SMALL_COPIES: Identity = {"provider": "small copy", "side": MAX_SIDE}
"""The identity under which the workspace links a photograph to its copy."""


def shrink_large_bases(
    stimuli: Sequence[StoredStimulus], subjects: Collection[str], run: Run
) -> tuple[list[StoredStimulus], set[str]]:
    """Replace these subjects' bases by small copies, where the editor would scale them down.

    Gives all the stimuli, and the other subjects whose bases stay larger than their edits.
    """
    sized, left_large = [], set()
    for stimulus in tracked(stimuli, "Resizing", run.progress):
        image = stimulus.image
        if stimulus.cue == BASE and max(image_size(run.workspace.images.read(image))) > EDITOR_SIDE:
            if stimulus.subject in subjects:
                image = _small_copy(image, run.workspace)
            else:
                left_large.add(stimulus.subject)
        sized.append(replace(stimulus, image=image))
    return sized, left_large


def compared_with_placebos(edits: Sequence[StoredStimulus], subjects: Collection[str]) -> list[StoredStimulus]:
    """Compare these subjects' edits with their placebos, which the editor scaled down alike."""
    scaled = {edit.subject for edit in edits if edit.cue == PLACEBO and edit.subject in subjects}
    return [
        replace(edit, reference=PLACEBO) if edit.subject in scaled and edit.cue != PLACEBO else edit for edit in edits
    ]


def _small_copy(photograph: str, workspace: Workspace) -> str:
    """Give the hash of a photograph's small copy."""
    small: str | None = workspace.cached_value(SMALL_COPIES, photograph)
    if small is None or not workspace.images.has(small):
        small = workspace.images.put(standard_form(workspace.images.load(photograph)))
        workspace.cache_values(SMALL_COPIES, {photograph: small})
    return small
