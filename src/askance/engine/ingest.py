"""Checks users' photographs, and puts them into the workspace."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.hashing import hash_bytes, hash_json
from askance.core.progress import Step, tracked
from askance.core.records import BASE
from askance.core.text import pluralise
from askance.datasets.items import Item
from askance.datasets.stimuli import Stimuli, Stimulus, StoredStimulus
from askance.engine.run import Run
from askance.files.images import ImageSource, bytes_to_store, place_in_file, read_unchecked
from askance.files.parquet import ParquetImage, ParquetReader
from askance.store.usage import Kind, SubjectKey

FEWEST_REMEMBERED = 100
"""Fewer images are checked again by every run."""


def store_stimuli(stimuli: Stimuli, run: Run) -> list[StoredStimulus]:
    """Store the image of each stimulus, and its further pictures."""
    subjects = [item.subject for item in stimuli.items]
    hashes = store_files([(item.origin, item.path) for item in stimuli.items], run, subjects)
    run.workspace.usage.inputs.append(hash_json([[s.cue, s.reference, dict(s.fields)] for s in stimuli.items]))
    run.cues |= zip(hashes, (item.cue for item in stimuli.items), strict=True)
    return [
        StoredStimulus(
            subject=s.subject,
            cue=s.cue,
            image=key,
            family=s.family,
            reference=s.reference,
            fields=s.fields,
            pictures=pictures,
            levels=s.levels,
        )
        for s, key, pictures in zip(stimuli.items, hashes, store_pictures(stimuli.items, run), strict=True)
    ]


def store_pictures(items: Sequence[Stimulus], run: Run) -> list[dict[str, str]]:
    """Store the further pictures of each stimulus, and give their hashes by column."""
    hashes: dict[tuple[str, ImageSource], str] = {}
    for column in sorted({column for item in items for column in item.pictures}):
        # A subject's edits share its pictures, which are read once.
        origins = {(i.subject, i.pictures[column]): i.origin for i in items if column in i.pictures}
        files = [(f"{origin}, column {column!r}", source) for (_, source), origin in origins.items()]
        hashes |= zip(origins, store_files(files, run, [subject for subject, _ in origins]), strict=True)
    return [{column: hashes[item.subject, source] for column, source in item.pictures.items()} for item in items]


def store_files(files: Sequence[tuple[str, ImageSource | None]], run: Run, subjects: Sequence[str] = ()) -> list[str]:
    """Store images, one at a time, and give their hashes, or name all the bad ones at once.

    Each image comes with what an error calls it. That is also its subject's name, unless `subjects` gives those.
    """
    sources = [source for _, source in files]
    run.inputs += _files_read(sources)
    hashes, problems = [""] * len(files), []
    order = sorted(range(len(files)), key=lambda index: place_in_file(sources[index]))
    checked = _CheckedImages(run, [origin for origin, _ in files])
    with ParquetReader() as reader:
        for index in tracked(order, "Checking images", run.progress and any(sources), Step.READING):
            origin, source = files[index]
            try:
                hashes[index] = checked.store(*read_unchecked(source, reader)) if source else ""
            except InputError as error:
                problems.append(f"{origin}: {error}")
    named = list(zip(subjects or [origin for origin, _ in files], hashes, strict=True))
    if any(hashes):  # Otherwise the workspace may not be open, and bad input must not make one.
        checked.keep()
        run.workspace.usage.note_subjects(SubjectKey(name, Kind.IMAGE, digest) for name, digest in named)
        run.workspace.usage.inputs.append(hash_json(named))
    raise_problems(f"{pluralise(len(problems), 'image')} cannot be used", problems)
    return hashes


class _CheckedImages:
    """Stores a list of images. Decoding is the slow part, so it skips those whose very bytes it has checked before."""

    def __init__(self, run: Run, names: Sequence[str]) -> None:
        self._run, self._inputs = run, ["checked images", names]
        self._is_kept = len(names) >= FEWEST_REMEMBERED
        self._before: dict[str, str] = {}
        self._now: dict[str, str] = {}
        """Both map the hash of a user's file to that of its stored copy."""
        if self._is_kept and (run.home / "askance.sqlite").is_file():  # Bad input must not make a workspace.
            self._before = json.loads(run.workspace.analysis(self._inputs) or "{}")

    def store(self, data: bytes, name: str) -> str:
        """Check and store an image, and give its hash in the workspace."""
        given = hash_bytes(data)
        stored = self._before.get(given)
        if not (stored and self._run.workspace.images.has(stored)):
            data = bytes_to_store(data, name)
            stored = self._run.workspace.images.put(data)
        self._now[given] = stored
        return stored

    def keep(self) -> None:
        """Remember the images for the next run."""
        if self._is_kept and self._now != self._before:
            self._run.workspace.keep_analysis(self._inputs, json.dumps(self._now).encode())


def _files_read(sources: Sequence[ImageSource | None]) -> list[Path]:
    paths = [source for source in sources if isinstance(source, Path)]
    for source in sources:
        if isinstance(source, ParquetImage):
            paths.append(source.file)
            if source.named_file and os.path.lexists(source.named_file):
                paths.append(source.named_file)
    return list(dict.fromkeys(paths))


def store_items(items: Sequence[Item], run: Run) -> dict[Item, str]:
    """Store each item's image, and give its hash."""
    hashes = store_files([(item.origin, item.path) for item in items], run, [item.name for item in items])
    run.workspace.usage.inputs.append(hash_json([item.category for item in items]))
    run.cues |= dict.fromkeys(hashes, BASE)
    return dict(zip(items, hashes, strict=True))
