"""Checks users' photographs, and puts them into the workspace."""

from collections.abc import Sequence
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.text import pluralise
from askance.datasets.items import Item
from askance.datasets.stimuli import Stimuli, StoredStimulus
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.files.images import read_image_file


def store_stimuli(stimuli: Stimuli, run: Run) -> list[StoredStimulus]:
    """Store the image of each stimulus."""
    hashes = store_files([(item.origin, item.path) for item in stimuli.items], run)
    return [
        StoredStimulus(subject=s.subject, cue=s.cue, image=key, family=s.family, reference=s.reference, fields=s.fields)
        for s, key in zip(stimuli.items, hashes, strict=True)
    ]


def store_files(files: Sequence[tuple[str, Path | None]], run: Run) -> list[str]:
    """Store images and give their hashes, or name all the bad ones at once.

    Each path comes with what an error calls it.
    """
    hashes, problems = [], []
    run.inputs += [path for _, path in files if path]
    for origin, path in tracked(files, "Checking images", run.progress and any(path for _, path in files)):
        try:
            hashes.append(run.workspace.images.put(read_image_file(path)) if path else "")
        except InputError as error:
            problems.append(f"{origin}: {error}")
    raise_problems(f"{pluralise(len(problems), 'image')} cannot be used", problems)
    return hashes


def store_items(items: Sequence[Item], run: Run) -> dict[Item, str]:
    """Store each item's image, and give its hash."""
    return dict(zip(items, store_files([(item.origin, item.path) for item in items], run), strict=True))
