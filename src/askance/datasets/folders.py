"""Reads a folder of base photographs, or of `SUBJECT/CUE.jpg`."""

from pathlib import Path

from askance.core.errors import InputError
from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.datasets.stimuli import Stimuli, Stimulus, check_stimuli, cue_names
from askance.files.folders import TABLE_SUFFIXES, entries, readable_name
from askance.files.images import looks_like_image
from askance.files.parquet import PARQUET_SUFFIXES

MANIFESTS = TABLE_SUFFIXES | PARQUET_SUFFIXES


def read_folder(folder: Path, ignore: tuple[Path, ...] = ()) -> Stimuli:
    """Read a folder of stimuli. `ignore` names Askance's own folders, which may lie among the photographs."""
    ignored = {path.resolve() for path in ignore}
    top = [entry for entry in entries(folder) if entry.resolve() not in ignored]
    inner = [entry for subfolder in top if subfolder.is_dir() for entry in entries(subfolder)]
    loose = [entry for entry in top if not entry.is_dir() and looks_like_image(entry)]
    nested = [entry for entry in inner if not entry.is_dir() and looks_like_image(entry)]
    others = sorted({*(entry for entry in top if not entry.is_dir()), *inner} - {*loose, *nested})
    tables = [entry for entry in others if entry.parent == folder and entry.suffix.lower() in MANIFESTS]
    hint = f" (if {tables[0].name} is its manifest, give that file instead)" if tables else ""

    def shown(path: Path) -> str:
        return readable_name(path.relative_to(folder).as_posix())

    if loose and nested:
        both = f"both in it ({shown(loose[0])}) and in subfolders ({shown(nested[0])})"
        raise InputError(f"{folder} has images {both}. Use one layout, or a manifest{hint}.")
    if not loose and not nested:
        raise InputError(f"{folder} has no images, in it or one level down{hint}.")
    cues = cue_names([readable_name(path.stem) for path in nested])
    items = [Stimulus(subject=readable_name(path.stem), cue=BASE, path=path, origin=shown(path)) for path in loose]
    for path in nested:
        subject, cue = readable_name(path.parent.name), cues[readable_name(path.stem)]
        items.append(Stimulus(subject=subject, cue=cue, path=path, origin=shown(path)))
    skipped = f"Skipped {pluralise(len(others), 'non-image')} in the folder: {join_words(map(shown, others))}{hint}."
    return Stimuli(items=check_stimuli(folder, items, hint), warnings=(skipped,) if others else ())
