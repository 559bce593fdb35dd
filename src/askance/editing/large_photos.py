"""Scales a large photograph down once, so that the photo editor's edits and their base share one resizing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from askance.core.records import BASE, Identity
from askance.core.text import join_words, pluralise
from askance.datasets.stimuli import StoredStimulus
from askance.editing.checks import MAX_SIDE, standard_form
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.files.images import longer_side
from askance.models.photo.editor import MAX_SIDE as EDITOR_SIDE
from askance.store.workspace import Workspace

SMALL_COPIES: Identity = {"provider": "small copy", "side": MAX_SIDE}
"""The identity under which the workspace links a photograph to its copy."""


def shrink_large_bases(
    stimuli: Sequence[StoredStimulus], subjects: Collection[str], run: Run
) -> tuple[list[StoredStimulus], list[str]]:
    """Replace these subjects' bases by small copies, where the editor would scale them down.

    Gives all the stimuli, and a warning about the bases that stay larger than their edits.
    """
    sized, left_large = [], []
    for stimulus in tracked(stimuli, "Resizing", run.progress):
        image = stimulus.image
        if stimulus.cue == BASE and longer_side(run.workspace.images.read(image)) > EDITOR_SIDE:
            if stimulus.subject in subjects and (small := _small_copy(image, run.workspace)):
                image = small
            else:
                left_large.append(stimulus.subject)
        sized.append(replace(stimulus, image=image))
    if not left_large:
        return sized, []
    warning = (
        f"For {pluralise(len(left_large), 'subject')} ({join_words(left_large)}), the edits were scaled down to "
        f"{EDITOR_SIDE:,} pixels and the base was not, since the workspace already held work on it or your own images "
        "are compared with it. The placebo shows what that does. To rule it out, scale the photographs down first."
    )
    return sized, [warning]


def _small_copy(photograph: str, workspace: Workspace) -> str | None:
    """Give the hash of a photograph's small copy, or None if using one would pay for stored work again."""
    small: str | None = workspace.cached_value(SMALL_COPIES, photograph)
    if small is None and workspace.is_judged_or_edited(photograph):
        return None
    if small is None or not workspace.images.has(small):
        small = workspace.images.put(standard_form(workspace.images.load(photograph)))
        workspace.cache_values(SMALL_COPIES, {photograph: small})
    return small
